//! MARIA, through high-level nets.
