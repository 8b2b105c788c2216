//! SPIN, through PROMELA.
