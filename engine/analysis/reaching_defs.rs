//! The uses and the reaching definition of a physical register, across blocks.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::access;
use super::indexed_function::{IndexedFunction, MAX_SCAN_INSTRS};
use super::liveness::{has_unnamed_uses, union_masks};
use crate::mir::{BlockId, InstrId, Reg};
use crate::target::PhysReg;

/// The most instructions and blocks that a search for uses visits.
const MAX_USE_SEARCH_STEPS: usize = 4000;

impl IndexedFunction<'_> {
    /// Every instruction that may read the value of the scalar register `phys_reg` after `id`. `None` if the
    /// search exceeds its limit, if the register is reserved, or if a caller or opaque instruction may read it.
    pub fn find_reached_uses(&self, id: InstrId, phys_reg: PhysReg) -> Option<SmallVec<InstrId, 4>> {
        let reg = Reg::Phys(phys_reg);
        if !access::is_scalar(self, reg) || self.info().reserved(phys_reg) {
            return None;
        }
        let (mut users, mut visited) = (SmallVec::new(), FxHashMap::<BlockId, u64>::default());
        let mut worklist = vec![(self.block_of(id), self.next(id), access::lanes(self, reg))];
        let mut fuel = MAX_USE_SEARCH_STEPS;
        while let Some((block, start, mut mask)) = worklist.pop() {
            fuel = fuel.checked_sub(1)?;
            for id in self.instrs_from(start) {
                fuel = fuel.checked_sub(1)?;
                if has_unnamed_uses(&self[id]) {
                    return None;
                }
                if union_masks(access::reads(&self[id]), reg) & mask != 0 && !users.contains(&id) {
                    users.push(id);
                }
                mask &= !access::overwritten(&self[id], reg);
                if mask == 0 {
                    break;
                }
            }
            for &successor in &self.block(block).successors {
                let live_in = if self.tracks_liveness() { self.live_in(successor, reg) } else { u64::MAX };
                let visited_mask = visited.entry(successor).or_default();
                let added = mask & live_in & !*visited_mask;
                if added != 0 {
                    *visited_mask |= added;
                    worklist.push((successor, self.first(successor), added));
                }
            }
        }
        Some(users)
    }

    /// The last instruction to write part of `reg` before `id`, if that is the same one on every path.
    pub fn find_unique_reaching_def(&self, id: InstrId, reg: PhysReg) -> Option<InstrId> {
        let mut unique_def = None;
        let is_unique =
            |def: Option<InstrId>| def.is_some_and(|def| def != id && *unique_def.get_or_insert(def) == def);
        if self.all_reaching_defs(id, Reg::Phys(reg), MAX_SCAN_INSTRS, is_unique) { unique_def } else { None }
    }

    /// Whether `predicate` holds for the last write of `reg` on each path to `id`, which is `None` for a path
    /// from the entry without one. False if the search visits more than `fuel` instructions and blocks.
    pub fn all_reaching_defs(
        &self,
        id: InstrId,
        reg: Reg,
        mut fuel: usize,
        mut predicate: impl FnMut(Option<InstrId>) -> bool,
    ) -> bool {
        let (mut worklist, mut visited) = (vec![(self.block_of(id), self.prev(id))], FxHashSet::default());
        while let Some((block, last)) = worklist.pop() {
            let def = self.instrs_back_from(last).find(|&candidate| {
                fuel = fuel.saturating_sub(1);
                fuel == 0 || access::may_write(&self[candidate], reg)
            });
            let predecessors = if def.is_none() { self.cfg().predecessors(block) } else { &[] };
            fuel = fuel.saturating_sub(predecessors.len());
            if fuel == 0 || (def.is_some() || block.index() == 0) && !predicate(def) {
                return false;
            }
            worklist.extend(
                predecessors
                    .iter()
                    .filter(|&&from| visited.insert(from))
                    .map(|&from| (from, self.last(from))),
            );
        }
        true
    }
}
