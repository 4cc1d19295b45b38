//! The values and their candidates as `explain` shows them.

use super::candidate::{Candidate, SsaValue};
use crate::dsl::RuleId;
use crate::matcher::Interpreter;
use crate::mir::Function;

/// One way to compute a value.
#[derive(Clone, Debug)]
pub struct CandidateSummary {
    /// The instruction.
    pub text: String,
    /// The rules that lead to it from the original; empty for the original.
    pub chain: Vec<RuleId>,
    /// Its own cost, without that of its inputs.
    pub cost: u32,
    /// The classes that it reads, as [`ClassSummary::id`].
    pub inputs: Vec<u32>,
}

/// A value after saturation.
#[derive(Clone, Debug)]
pub struct ClassSummary {
    /// Its number within the function and pass.
    pub id: u32,
    /// The index of the pass.
    pub pass: usize,
    /// The offset in the input of its instruction.
    pub origin: u32,
    pub candidates: Vec<CandidateSummary>,
    /// The extracted candidate; `None` if nothing needs the value any more.
    pub chosen: Option<usize>,
}

/// The values that have a choice, and those that they read.
pub fn summarize(
    interpreter: &Interpreter,
    function: &Function,
    pass: usize,
    values: &[SsaValue],
    chosen: &[Option<usize>],
) -> Vec<ClassSummary> {
    let mut is_shown = Vec::from_iter(values.iter().map(|value| value.candidates.len() > 1));
    let readers = values.iter().filter(|value| value.candidates.len() > 1 || value.is_temporary);
    readers
        .flat_map(|value| &value.candidates)
        .flat_map(|candidate| &candidate.inputs)
        .for_each(|&input| is_shown[input as usize] = true);
    let summarize_value = |(id, value): (usize, &SsaValue)| {
        let summarize_candidate = |(index, candidate): (usize, &Candidate)| CandidateSummary {
            text: function.display(interpreter.get_instr(function, candidate.instr)).to_string(),
            chain: value.get_derivation(index),
            cost: candidate.cost,
            inputs: candidate.inputs.iter().copied().filter(|&input| is_shown[input as usize]).collect(),
        };
        let candidates = value.candidates.iter().enumerate().map(summarize_candidate).collect();
        ClassSummary {
            id: id as u32,
            pass,
            origin: function[value.id].origin,
            candidates,
            chosen: chosen[id],
        }
    };
    values.iter().enumerate().filter(|(id, _)| is_shown[*id]).map(summarize_value).collect()
}
