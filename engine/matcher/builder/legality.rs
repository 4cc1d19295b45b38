//! Describing the current match to the legality check.

use smallvec::SmallVec;

use crate::dsl::{Line, Role, Rule, Shape};
use crate::matcher::evaluator::Evaluator;
use crate::matcher::failure::MatchFailure;
use crate::matcher::ir::Term;
use crate::matcher::value::InstrRef;
use crate::mir::{Instr, InstrId, RegFlags};
use crate::target::Illegal;
use crate::transform::{
    Encoder, Match, MatchRole, MatchedInstr, RegBinding, Rewrite, VariableId, check_rewrite,
};

pub(super) fn get_match_role(pattern: &Line) -> MatchRole {
    match pattern.role {
        Role::Sequence => MatchRole::Sequence,
        Role::Def => MatchRole::Def,
        Role::Use => MatchRole::Use,
    }
}

impl Evaluator<'_, '_> {
    /// The patterns of `rule` that have matched, each with the id of its instruction and what it matched there.
    pub(super) fn get_matched_patterns<'r>(
        &self,
        rule: &'r Rule,
    ) -> impl Iterator<Item = (&'r Line, InstrId, InstrRef)> {
        let patterns = rule.lines.iter().zip(&self.state.matched);
        patterns.filter_map(|(pattern, &instr)| Some((pattern, instr?.id?, instr?)))
    }

    #[inline]
    pub fn with_encoder<T>(&self, query: impl FnOnce(Encoder) -> T) -> T {
        query(Encoder { function: self.function, symbols: self.tracer.as_ref().map(|tracer| tracer as _) })
    }

    pub fn check_legal(&self, instr: &Instr) -> Result<(), Illegal> {
        self.with_encoder(|encoder| encoder.check_legal(instr, &[], self.state.get_matched_ids()))
    }

    /// The encoded size of `instr` in bytes.
    pub fn get_size(&self, instr: &Instr) -> u32 {
        self.with_encoder(|encoder| encoder.get_size(instr))
    }

    /// The occurrences of the variables that are bound to a register which may be overwritten.
    fn collect_bindings(&mut self, rule: &Rule, variables: &[Option<Term>]) -> SmallVec<RegBinding, 8> {
        let (mut bindings, mut unstable_regs) = (SmallVec::new(), SmallVec::<_, 8>::new());
        for (slot, term) in variables.iter().enumerate() {
            let reg = term.as_ref().and_then(|term| self.eval(term).reg());
            unstable_regs.extend(reg.filter(|&reg| !self.function.is_stable(reg)).map(|reg| (slot, reg)));
        }
        if unstable_regs.is_empty() {
            return bindings;
        }
        for (instr_index, (pattern, ..)) in self.get_matched_patterns(rule).enumerate() {
            for (slot, is_def) in
                pattern.read().map(|slot| (slot, false)).chain(pattern.written().map(|slot| (slot, true)))
            {
                let reg = unstable_regs.iter().find(|(other, _)| *other == usize::from(slot));
                bindings.extend(reg.map(|&(_, reg)| RegBinding {
                    instr_index,
                    variable: VariableId(slot.into()),
                    reg,
                    is_def,
                }));
            }
        }
        bindings
    }

    /// Runs [`check_rewrite`] for the current match of `rule`, whose variables have the values of `variables`.
    pub(super) fn check_match(
        &mut self,
        rule: &Rule,
        variables: &[Option<Term>],
        allows_no_change: bool,
        rewrite: &mut Rewrite,
    ) -> Result<(), MatchFailure> {
        let bindings =
            if rule.lines.len() > 1 { self.collect_bindings(rule, variables) } else { SmallVec::new() };
        let mut instrs = SmallVec::<MatchedInstr, 4>::new();
        for (pattern, id, instr) in self.get_matched_patterns(rule) {
            instrs.push(MatchedInstr {
                id,
                instr: self.get_instr(instr),
                role: get_match_role(pattern),
                is_kept: pattern.keep,
                names_implicit_operands: !pattern.implicit.is_empty(),
                names_implicit_defs: pattern
                    .implicit
                    .iter()
                    .any(|implicit| implicit.flags.contains(RegFlags::DEF)),
                has_constant_result: pattern
                    .results
                    .iter()
                    .flatten()
                    .any(|result| matches!(result.shape, Shape::Equal(_))),
            });
        }
        self.with_encoder(|Encoder { symbols, .. }| {
            let assumed_mode = self.state.assumed_mode;
            let matched =
                Match { instrs: &instrs, bindings: &bindings, symbols, allows_no_change, assumed_mode };
            Ok(check_rewrite(self.function, &matched, rewrite)?)
        })
    }
}
