//! The rewrites that an e-graph can hold: those that replace one instruction and change nothing else.

use smallvec::SmallVec;

use super::candidate::get_only_result;
use crate::analysis::IndexedFunction;
use crate::analysis::access::{self, EXEC};
use crate::matcher::RuleRewrite;
use crate::mir::{Instr, Operand, Reg, RegFlags, RegOperand, VReg};
use crate::target::{Opcode, SubReg};

pub struct TreeRewrite {
    /// Pure instructions that each define one new register, in order.
    pub temporaries: SmallVec<Instr, 1>,
    pub root: Instr,
    /// Whether `root` is a copy that stands for a `replace` action.
    pub is_alias: bool,
}

/// `result = COPY source`, at the location of `original`.
pub fn make_copy(original: &Instr, result: VReg, source: Reg) -> Instr {
    let operands = vec![
        Operand::with_flags(Reg::Virt(result, SubReg::NONE), RegFlags::DEF),
        Operand::with_flags(source, RegFlags::empty()),
    ];
    Instr {
        origin: original.origin,
        debug_location: original.debug_location,
        ..Instr::new(Opcode::COPY, operands)
    }
}

impl TreeRewrite {
    /// `None` if `found` changes more than its root.
    pub fn from_rewrite(
        function: &IndexedFunction,
        RuleRewrite { rewrite, follow_ups, .. }: RuleRewrite,
    ) -> Option<Self> {
        let (id, original) = (rewrite.root, &function[rewrite.root]);
        let is_local =
            rewrite.insertions.iter().all(|insertion| insertion.replaces(id) && !insertion.instr.bundled)
                && rewrite.removals[..] == [id]
                && rewrite.classes.iter().all(|&(vreg, class)| {
                    function.vreg(vreg).class.is_some_and(|old| class.is_subclass_of(old))
                })
                && follow_ups.len() + rewrite.hints.len() + rewrite.edge_edits.len() == 0
                && !rewrite.placeholders.has_spill_slots();
        is_local.then_some(())?;
        let mut temporaries: SmallVec<Instr, 1> =
            rewrite.insertions.into_iter().map(|insertion| insertion.instr).collect();
        let root = match rewrite.renames[..] {
            [] => temporaries.pop()?,
            [(old, new)] if get_only_result(original) == Some(old) => make_copy(original, old, new),
            _ => return None,
        };
        // No candidate may extend the live range of a physical register, as another may overwrite it.
        let keeps_live_range = |source: &RegOperand| match source.reg {
            Reg::Virt(vreg, _) => function.use_count(vreg) > 0 || function.defs(vreg).is_empty(),
            reg => {
                reg == EXEC
                    || function.is_stable(reg)
                    || (temporaries.is_empty() && access::may_read(function, original, reg))
            }
        };
        let is_new = |result: &RegOperand| result.reg.as_vreg().is_some_and(VReg::is_placeholder);
        let is_temporary = |instr: &Instr| {
            access::is_pure(function, instr)
                && access::writes(instr).filter(|result| is_new(result)).count() == 1
                && access::writes(instr)
                    .all(|result| is_new(result) || result.flags.contains(RegFlags::IMPLICIT))
        };
        let is_tree = temporaries.iter().chain([&root]).flat_map(access::reads).all(keeps_live_range)
            && temporaries.iter().all(is_temporary);
        is_tree.then_some(Self { temporaries, root, is_alias: !rewrite.renames.is_empty() })
    }
}
