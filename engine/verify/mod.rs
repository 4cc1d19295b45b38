//! Knowing that a rewrite is right: instruction semantics, a wave simulator and a prover.

mod bisect;
mod generate;
mod instr;
mod launch;
mod program;
mod prove;
mod semantics;
mod simulate;
mod term;
mod validate;
mod validator;

pub use generate::Generator;
pub use launch::{Argument, CodeObject, Dispatch, Launcher};
pub use prove::{
    Counterexample, Extent, InconclusiveReason, ProofLimits, Prover, Verdict, VerdictFile, VerdictKind,
};
pub use semantics::Semantics;
pub use validate::{Coverage, Difference, Reach, Validation, ValidationOptions, validate};
pub use validator::Validator;
