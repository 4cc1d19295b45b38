//! The interface through which the prover follows a run.
//!
//! A symbolic integer has a value in the current run, on which legality and the analyses act as on any other. The
//! evaluator tells the tracer what it computes from such an integer and what it decides by one.

use std::fmt::Debug;

use super::value::Value;
use crate::dsl::builtins::Number;
use crate::dsl::{Binary, RuleId};
use crate::mir::{Instr, Int};
use crate::target::{Arg, OperandType};
use crate::transform::SymbolicConstants;

/// Follows one run, and collects the condition under which other values take the same path.
pub trait SymbolicTracer: Debug + Send + Sync {
    /// An arithmetic operator or a comparison.
    fn apply_binary(&self, operator: Binary, a: Int, b: Int) -> Option<Value>;
    /// A built-in on numbers; `None` if the arguments must be concretized instead.
    fn apply_builtin(&self, builtin: Number, a: Int, b: Int) -> Option<Value>;
    /// Whether `a` is an inline constant.
    fn test_inline(&self, a: Int, ty: OperandType) -> bool;
    /// Called before each legality or size query. `args` are the explicit operands of `instr`.
    fn record_encoding(&self, instr: &Instr, args: &[Arg]);
    /// Restricts the path to the current value of `a`.
    fn concretize(&self, a: Int) -> i64;
    /// The same, for a constant that the value analysis reads. Its other values are not explored.
    fn assume(&self, a: Int) -> i64;
    /// Called with each dword that the rule passes to an analysis that compares constants.
    fn record_analysis_argument(&self, a: Int);
    /// The symbolic form of a sign-extended dword that such an analysis returns.
    fn lift_dword(&self, value: i32) -> Int;
    /// Called with the result of each condition. `id` is the same each time that one is evaluated.
    fn record_condition(&self, id: usize, is_true: bool);
    /// Called when a case has passed all checks.
    fn record_fired(&self, rule: RuleId, case: usize);
}

impl SymbolicConstants for &dyn SymbolicTracer {
    fn record_encoding(&self, instr: &Instr, args: &[Arg]) {
        (**self).record_encoding(instr, args);
    }

    fn concretize(&self, number: Int) {
        (**self).concretize(number);
    }

    fn sign_extend(&self, number: Int, bits: u32) -> Option<Int> {
        self.apply_builtin(Number::Sext, number, i64::from(bits).into())?.traced_int()
    }
}
