mod frontend;
mod ir;
mod lift;
mod limits;
mod property;
mod replay;
mod source;
