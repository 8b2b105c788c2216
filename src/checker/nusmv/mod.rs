//! NuSMV, through SMV.
