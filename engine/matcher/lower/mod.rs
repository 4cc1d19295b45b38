//! Lowering checked rules to the IR.
//!
//! Variables that stand for trivial terms are substituted, so a pattern binds nothing at run time. Every node goes
//! through the partial evaluator, and a call is inlined where an argument is known.

mod actions;
mod expr;
mod lowerer;
mod pattern;
mod search;

pub use lowerer::Lowerer;
