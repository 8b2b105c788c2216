//! Between objects and rows: repositories, entities and JPA.

pub mod cascade;
pub mod derived;
pub mod entity;
pub mod flush;
pub mod key;
pub mod repository;
pub mod session;
