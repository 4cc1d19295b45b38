//! Known bits, integer ranges and float intervals of 32-bit SSA values, through PHIs and loops.
//!
//! Facts describe the lanes that ran the definition. They are computed on demand: a query solves the
//! part of its backward slice that no earlier query has solved.

mod facts;
mod float;
mod integer;
mod transfer;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

pub use facts::ValueFacts;
pub use float::{FloatFacts, NanKind};
pub use integer::IntegerFacts;
pub use transfer::{TransferContext, transfer};

use super::access;
use super::edit_log::Edit;
use super::indexed_function::IndexedFunction;
use crate::mir::{Form, Instr, InstrId, Reg};
use crate::target::{Opcode, PhysReg, SubReg};

/// From this iteration on, PHIs are widened.
const WIDENING_ITERATION: usize = 2;
/// A slice that has not converged after this many iterations gets no facts.
const MAX_ITERATIONS: usize = 24;
/// How many values may be solved for each instruction. Only edits that discard the cache can reach it.
const MAX_SOLVED_PER_INSTRUCTION: usize = 64;

impl<'a> TransferContext<'a> {
    /// The context for a function whose immediates are plain numbers.
    pub fn new(function: &'a IndexedFunction) -> Self {
        let is_ieee = function.info().mode.ieee && function.is_stable(Reg::Phys(PhysReg::MODE));
        let quiets_nans = is_ieee || function.subtarget().generation() >= 12;
        Self { function, quiets_nans, resolve_immediate: &|number| number.value }
    }
}

/// The facts of one function's values, kept valid across edits.
#[derive(Default)]
pub struct KnownBits {
    cache: FxHashMap<Reg, ValueFacts>,
    /// The length of the edit history that `cache` has been checked against.
    checked_edit_count: usize,
    solved_count: usize,
    /// The result of [`Self::is_applicable`], and the length of the edit history that it reflects.
    applicability: Option<(bool, usize)>,
}

fn get_definition<'a>(function: &'a IndexedFunction, reg: Reg) -> Option<&'a Instr> {
    let Reg::Virt(vreg, _) = reg else { return None };
    function.unique_def(vreg).map(|id| &function[id])
}

impl KnownBits {
    /// Whether `function` is in SSA, and every active lane of a user has run the definition. A direct write of `$exec`
    /// may enable a lane that has not, in which the register holds anything.
    pub fn is_applicable(&mut self, function: &IndexedFunction) -> bool {
        let writes_exec_directly = |id: InstrId| {
            access::writes(&function[id]).any(|result| access::overlaps(result.reg, access::EXEC))
                && !function[id].opcode.is_structured_pseudo()
        };
        let is_applicable = match self.applicability {
            None => !function.all_instrs().any(writes_exec_directly),
            Some((was_applicable, edit_count)) => {
                let mut edits = function.edits()[edit_count..].iter();
                was_applicable
                    && !edits.any(|edit| matches!(*edit, Edit::Instr { id, .. } if writes_exec_directly(id)))
            }
        };
        self.applicability = Some((is_applicable, function.edits().len()));
        is_applicable && function.form() == Form::Ssa
    }

    /// The facts of `reg`. Nothing is known unless [`Self::is_applicable`], or of a register that is physical or not 32 bits wide.
    pub fn get_facts(
        &mut self,
        function: &IndexedFunction,
        context: TransferContext,
        reg: Reg,
    ) -> ValueFacts {
        if get_definition(function, reg).is_none() || !self.is_applicable(function) {
            return ValueFacts::UNKNOWN;
        }
        self.check_edits(function, context);
        if !self.cache.contains_key(&reg)
            && self.solved_count <= MAX_SOLVED_PER_INSTRUCTION * function.instr_capacity()
        {
            self.solve(function, context, reg);
        }
        self.get_cached(reg)
    }

    fn get_cached(&self, reg: Reg) -> ValueFacts {
        self.cache.get(&reg).copied().unwrap_or(ValueFacts::UNKNOWN)
    }

    /// The cache stays valid while each edited definition implies the cached facts of its result. An edit that
    /// reads an unsolved register is checked without facts for it.
    fn check_edits(&mut self, function: &IndexedFunction, context: TransferContext) {
        let edits = &function.edits()[self.checked_edit_count..];
        self.checked_edit_count += edits.len();
        let keeps_facts = |instr: &Instr, result: Reg| {
            let dword_count = function.bits(result).unwrap_or(0) / 32;
            let dwords = (0..dword_count as u8)
                .filter_map(|index| access::part(function, result, SubReg { first: 2 * index, halves: 2 }));
            dwords.filter_map(|reg| self.cache.get_key_value(&reg)).all(|(&reg, &cached)| {
                cached.union(transfer(context, instr, reg, &mut |source| self.get_cached(source))) == cached
            })
        };
        let is_valid = self.cache.is_empty()
            || edits.iter().all(|edit| match *edit {
                Edit::Instr { id, .. } if function.is_present(id) => {
                    let mut results = access::writes(&function[id]).map(|result| result.reg);
                    results.all(|reg| match reg {
                        Reg::Phys(physical) => physical != PhysReg::MODE,
                        _ => keeps_facts(&function[id], access::whole(reg)),
                    })
                }
                _ => true,
            });
        if !is_valid {
            self.cache.clear();
        }
    }

    /// The unsolved registers that `root` depends on, in postorder, each with its sources.
    fn collect_slice(
        &self,
        function: &IndexedFunction,
        context: TransferContext,
        root: Reg,
    ) -> Vec<(Reg, SmallVec<Reg, 3>)> {
        let (mut slice, mut visited) = (Vec::new(), FxHashSet::default());
        let mut stack = vec![(root, None)];
        while let Some((reg, expanded_sources)) = stack.pop() {
            if let Some(sources) = expanded_sources {
                slice.push((reg, sources));
            } else if !self.cache.contains_key(&reg) && visited.insert(reg) {
                let mut sources = SmallVec::new();
                if let Some(instr) = get_definition(function, reg) {
                    transfer(context, instr, reg, &mut |source| {
                        sources.push(source);
                        ValueFacts::UNKNOWN
                    });
                }
                stack.push((reg, Some(sources.clone())));
                stack.extend(sources.into_iter().map(|source| (source, None)));
            }
        }
        slice
    }

    /// Optimistic iteration: a register that is not in the cache yet has no value, and a PHI ignores it.
    fn solve(&mut self, function: &IndexedFunction, context: TransferContext, root: Reg) {
        let slice = self.collect_slice(function, context, root);
        self.solved_count += slice.len();
        for iteration in 0..MAX_ITERATIONS {
            let (mut has_changed, mut has_pending_source) = (false, false);
            for (reg, sources) in &slice {
                has_pending_source |= sources.iter().any(|source| !self.cache.contains_key(source));
                let Some((facts, is_phi)) = self.evaluate(function, context, *reg, sources) else { continue };
                let next = match self.cache.get(reg) {
                    Some(&old) if is_phi && iteration >= WIDENING_ITERATION => old.widen(old.union(facts)),
                    Some(&old) => old.union(facts),
                    None => facts,
                };
                has_changed |= self.cache.insert(*reg, next) != Some(next);
            }
            if !has_pending_source && (iteration == 0 || !has_changed) {
                return;
            }
            if !has_changed {
                // Only undefined values enter the cycles that are still pending.
                for (reg, _) in &slice {
                    self.cache.entry(*reg).or_insert(ValueFacts::UNKNOWN);
                }
            }
        }
        self.cache.extend(slice.into_iter().map(|(reg, _)| (reg, ValueFacts::UNKNOWN)));
    }

    /// The facts of `reg` and whether a PHI defines it, or `None` while its sources have no value.
    fn evaluate(
        &self,
        function: &IndexedFunction,
        context: TransferContext,
        reg: Reg,
        sources: &[Reg],
    ) -> Option<(ValueFacts, bool)> {
        let Some(instr) = get_definition(function, reg) else { return Some((ValueFacts::UNKNOWN, false)) };
        let is_phi = instr.opcode == Opcode::PHI;
        if !is_phi && sources.iter().any(|source| !self.cache.contains_key(source)) {
            return None;
        }
        // Repeating one input of a PHI in place of a pending one leaves the union unchanged.
        let mut substitute = ValueFacts::UNKNOWN;
        if sources.iter().any(|source| !self.cache.contains_key(source)) {
            substitute = sources.iter().find_map(|source| self.cache.get(source).copied())?;
        }
        let mut source_facts = |source| self.cache.get(&source).copied().unwrap_or(substitute);
        Some((transfer(context, instr, reg, &mut source_facts), is_phi))
    }
}
