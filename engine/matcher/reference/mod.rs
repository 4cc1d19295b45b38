//! The reference interpreter: it follows a rule's plan as written, with no decision tree or partial evaluation.
//!
//! It explains near misses, runs rules for the prover, and is the oracle for the compiled interpreter in tests.

mod mismatch;
mod near_miss;
mod pattern;
mod plan;
mod state;

pub use state::{NearMiss, Nearness, Reference};
