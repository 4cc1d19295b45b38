//! The extractor's view of the e-graph: for each value, the e-nodes that are legal at its position.

use smallvec::SmallVec;

use crate::analysis::access;
use crate::dsl::RuleId;
use crate::matcher::InstrRef;
use crate::mir::{Instr, InstrId, Reg, RegFlags, VReg};
use crate::target::SubReg;

/// One way to compute a value.
pub struct Candidate {
    pub instr: InstrRef,
    /// The rule that found it, and the index of the candidate of the same value that the rule matched.
    pub derivation: Option<(RuleId, usize)>,
    /// Whether it is a copy that only says that two values are equal.
    pub is_alias: bool,
    pub cost: u32,
    /// The indexes of the values that it reads, sorted and unique.
    pub inputs: SmallVec<u32, 4>,
}

impl Candidate {
    pub fn new(instr: InstrRef, derivation: Option<(RuleId, usize)>, is_alias: bool) -> Self {
        Self { instr, derivation, is_alias, cost: 0, inputs: SmallVec::new() }
    }
}

/// An instruction of the function, or a temporary that some candidate needs.
pub struct SsaValue {
    /// Its position; a temporary goes just before this.
    pub id: InstrId,
    pub is_temporary: bool,
    /// Whether it stays whatever candidates are chosen.
    pub is_pinned: bool,
    /// The first is the current one.
    pub candidates: SmallVec<Candidate, 1>,
}

impl SsaValue {
    /// The rules that lead from the first candidate to the one at `index`.
    pub fn get_derivation(&self, index: usize) -> Vec<RuleId> {
        let get_step = |index: usize| self.candidates[index].derivation;
        // A temporary's only candidate has no parent.
        let steps = std::iter::successors(get_step(index), |&(_, parent)| {
            get_step(parent).filter(|_| !self.is_temporary)
        });
        let mut rules = Vec::from_iter(steps.map(|(rule, _)| rule));
        rules.reverse();
        rules
    }
}

/// The one virtual register that `instr` writes, if its other results are dead.
pub fn get_only_result(instr: &Instr) -> Option<VReg> {
    let mut live_results = access::writes(instr).filter(|result| !result.flags.contains(RegFlags::DEAD));
    match (live_results.next()?.reg, live_results.next()) {
        (Reg::Virt(vreg, SubReg::NONE), None) => Some(vreg),
        _ => None,
    }
}

/// The whole virtual register that is the first source of `instr`.
pub fn get_copied_register(instr: &Instr) -> Option<VReg> {
    if let Reg::Virt(vreg, SubReg::NONE) = access::reads(instr).next()?.reg { Some(vreg) } else { None }
}
