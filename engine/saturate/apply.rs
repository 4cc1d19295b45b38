//! Writing the chosen candidates into the function.
//!
//! Each candidate is right whatever the others are, so this is a series of ordinary rewrites, and the function is
//! valid after each.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::candidate::{SsaValue, get_copied_register, get_only_result};
use crate::analysis::{FunctionAnalyses, access};
use crate::dsl::RuleId;
use crate::matcher::{Interpreter, RewriteSink, RuleRewrite};
use crate::mir::{InstrId, Operand, Reg, VReg};
use crate::transform::{Encoder, InsertPosition, Insertion, PlaceholderMap, Placeholders, Rewrite};

/// Commits what the extractor has chosen.
pub trait ExtractionSink: RewriteSink {
    /// Commits `found`, which the rules in `derivation` have prepared. See [`crate::transform::commit_and_sweep`]
    /// for `is_removable`.
    fn commit_extracted(
        &mut self,
        found: &mut RuleRewrite,
        derivation: &[RuleId],
        is_removable: &[bool],
    ) -> PlaceholderMap;
}

pub fn apply_choices(
    interpreter: &Interpreter,
    sink: &mut dyn ExtractionSink,
    values: &[SsaValue],
    chosen: &[Option<usize>],
    placeholders: &Placeholders,
) {
    let mut is_removable = vec![false; sink.get_function().instr_capacity()];
    for (value, _) in
        values.iter().zip(chosen).filter(|(value, chosen)| chosen.is_none() && !value.is_temporary)
    {
        is_removable[value.id.index()] = true;
    }
    let (mut aliases, mut allocated_temporaries) = (Vec::new(), FxHashMap::<VReg, VReg>::default());
    let mut choices = values.iter().zip(chosen);
    // A value's temporaries come just before it.
    while let Some(temporary_count) = choices.clone().position(|(value, _)| !value.is_temporary) {
        let needed =
            choices.by_ref().take(temporary_count + 1).filter_map(|(value, &index)| Some((value, index?)));
        let changes: SmallVec<_, 2> =
            needed.filter(|(value, index)| value.is_temporary || *index > 0).collect();
        let Some(&(last, last_index)) = changes.last().filter(|_| !sink.is_at_limit()) else { continue };
        let mut derivation = last.get_derivation(last_index);
        let Some(rule) = derivation.pop() else { continue };
        let (mut found, mut temporaries) = (RuleRewrite::new(rule, last.id), SmallVec::<VReg, 2>::new());
        found.rewrite.placeholders.clone_from(placeholders);
        for &(value, index) in &changes {
            let mut instr = interpreter.get_instr(sink.get_function(), value.candidates[index].instr).clone();
            for operand in instr.operands.iter_mut().filter_map(Operand::as_reg_mut) {
                if let Reg::Virt(vreg, _) = &mut operand.reg
                    && vreg.is_placeholder()
                {
                    *vreg = allocated_temporaries.get(vreg).copied().unwrap_or(*vreg);
                }
            }
            temporaries.extend(
                access::writes(&instr)
                    .filter_map(|result| result.reg.as_vreg())
                    .filter(|_| value.is_temporary),
            );
            let position = if value.is_temporary { InsertPosition::Before } else { InsertPosition::Replace };
            found.rewrite.insert(Insertion::new(instr, value.id, position));
        }
        if is_still_legal(sink.get_function(), &mut found.rewrite, &temporaries) {
            let allocated = sink.commit_extracted(&mut found, &derivation, &is_removable);
            for placeholder in temporaries {
                allocated.resolve_vreg(allocated_temporaries.entry(placeholder).or_insert(placeholder));
            }
            aliases.extend(last.candidates[last_index].is_alias.then_some((last.id, rule)));
        }
    }
    // Last, as the candidates name the registers that this removes.
    aliases.into_iter().for_each(|(id, rule)| forward_alias(sink, id, rule));
}

/// Two candidates may need one register in classes that have nothing in common. The later is then dropped, and so is
/// every candidate that reads one of its `temporaries`.
fn is_still_legal(function: &FunctionAnalyses, rewrite: &mut Rewrite, temporaries: &[VReg]) -> bool {
    let is_defined = |vreg: VReg| !vreg.is_placeholder() || temporaries.contains(&vreg);
    let encoder = Encoder { function, symbols: None };
    rewrite.insertions.iter().all(|Insertion { instr, anchor, .. }| {
        access::reads(instr).filter_map(|source| source.reg.as_vreg()).all(is_defined)
            && encoder
                .check_instr(instr, Some(&function[*anchor]), &mut rewrite.classes, std::iter::empty())
                .is_ok()
    })
}

/// Removes the copy at `id`, if its users can read its source.
fn forward_alias(sink: &mut dyn ExtractionSink, id: InstrId, rule: RuleId) {
    let function = sink.get_function();
    if let Some((old, new)) = get_only_result(&function[id]).zip(get_copied_register(&function[id]))
        && function
            .vreg(new)
            .class
            .zip(function.vreg(old).class)
            .is_some_and(|(new, old)| new.is_subclass_of(old))
        && function.is_present(id)
        && !sink.is_at_limit()
    {
        let mut found = RuleRewrite::new(rule, id);
        found.rewrite.remove(id);
        found.rewrite.renames.push((old, new.into()));
        sink.commit_extracted(&mut found, &[], &[]);
    }
}
