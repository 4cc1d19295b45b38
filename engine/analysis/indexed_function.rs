//! A function with its structural analyses: def-use chains, control flow, dominators and loops.

use std::cell::OnceCell;
use std::ops::Deref;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::access;
use super::cfg::Cfg;
use super::dominators::DominatorTree;
use super::edit_log::{Edit, EditLog};
use super::loop_info::LoopInfo;
use super::use_def::{UsageSummary, UseDefChains};
use crate::mir::{Form, Function, InstrId, Reg, RegFlags, VReg};
use crate::target::{Opcode, PhysReg, Property};

/// The most instructions that a query scans before it returns the conservative answer. This keeps the
/// time for a block linear in its length.
pub const MAX_SCAN_INSTRS: usize = 1000;

/// The analyses that depend only on the edges. Each is computed on first use.
#[derive(Default)]
pub(crate) struct ControlFlowCache {
    cfg: OnceCell<Cfg>,
    dominators: OnceCell<DominatorTree>,
    loop_info: OnceCell<Arc<LoopInfo>>,
}

/// The state that the editor keeps consistent with the function.
pub(crate) struct Indexes {
    pub use_def: UseDefChains,
    pub usage: OnceCell<UsageSummary>,
    pub control_flow: ControlFlowCache,
    pub edit_log: EditLog,
}

/// The lower layer of the analysis manager, on which the other analyses are computed. Dereferences to the [`Function`].
pub struct IndexedFunction<'f> {
    pub(super) function: &'f mut Function,
    pub(super) indexes: Indexes,
}

impl Deref for IndexedFunction<'_> {
    type Target = Function;

    #[inline]
    fn deref(&self) -> &Function {
        self.function
    }
}

impl<'f> IndexedFunction<'f> {
    pub(super) fn new(function: &'f mut Function) -> Self {
        let indexes = Indexes {
            use_def: UseDefChains::new(function),
            usage: OnceCell::new(),
            control_flow: ControlFlowCache::default(),
            edit_log: EditLog::default(),
        };
        Self { function, indexes }
    }

    /// The edits so far, oldest first.
    pub fn edits(&self) -> &[Edit] {
        &self.indexes.edit_log.edits
    }

    /// The control-flow graph.
    pub fn cfg(&self) -> &Cfg {
        self.indexes.control_flow.cfg.get_or_init(|| Cfg::new(self))
    }

    /// The dominator tree.
    pub fn dominators(&self) -> &DominatorTree {
        self.indexes.control_flow.dominators.get_or_init(|| DominatorTree::new(self.cfg()))
    }

    /// The loops. A clone of the pointer outlives a change to the edges.
    pub fn loop_info(&self) -> &Arc<LoopInfo> {
        self.indexes.control_flow.loop_info.get_or_init(|| Arc::new(LoopInfo::new(self.cfg())))
    }

    pub(super) fn usage(&self) -> &UsageSummary {
        self.indexes.usage.get_or_init(|| UsageSummary::new(self))
    }

    /// Whether any instruction reads part of `reg`, or did before an edit.
    pub fn is_ever_read(&self, reg: PhysReg) -> bool {
        self.usage().is_read(reg)
    }

    /// Whether any instruction has `opcode`, or had it before an edit.
    pub fn has_opcode(&self, opcode: Opcode) -> bool {
        self.usage().opcodes.contains(&opcode)
    }

    /// The opcodes for which [`Self::has_opcode`] holds.
    pub fn list_opcodes(&self) -> impl Iterator<Item = Opcode> {
        self.usage().opcodes.iter().copied()
    }

    /// A scheduling barrier between `from` and `to`, in either order, that `opcode` must not cross.
    pub fn find_scheduling_barrier(&self, opcode: Opcode, from: InstrId, to: InstrId) -> Option<InstrId> {
        if from == to || opcode.may_cross_scheduling_barrier(0) || self.usage().scheduling_barriers.is_empty()
        {
            return None;
        }
        let is_blocking = |&id: &InstrId| {
            self[id].opcode.has(Property::SideEffects)
                && self[id].opcode == Opcode::scheduling_barrier()
                && self.is_present(id)
                && !opcode.may_cross_scheduling_barrier(self[id].get_immediate(0).unwrap_or(0))
        };
        let crossed =
            if self.dominates(from, to) { self.on_paths(from, to) } else { self.on_paths(to, from) };
        crossed.as_deref().unwrap_or(&self.usage().scheduling_barriers).iter().copied().find(is_blocking)
    }

    /// Whether `reg` has the same value wherever it can be read.
    #[inline]
    pub fn is_stable(&self, reg: Reg) -> bool {
        match reg {
            Reg::None => true,
            Reg::Virt(..) => self.form() == Form::Ssa,
            Reg::Phys(reg) => reg.is_constant() || !self.usage().is_modified(reg),
        }
    }

    /// The instructions that define `vreg`.
    #[inline]
    pub fn defs(&self, vreg: VReg) -> &[InstrId] {
        self.indexes.use_def.defs(vreg)
    }

    /// The definition of `vreg`, if it has exactly one.
    #[inline]
    pub fn unique_def(&self, vreg: VReg) -> Option<InstrId> {
        if let &[def] = self.defs(vreg) { Some(def) } else { None }
    }

    /// The number of source operands with `vreg`, those of debug instructions excluded.
    #[inline]
    pub fn use_count(&self, vreg: VReg) -> usize {
        self.indexes.use_def.use_count(vreg)
    }

    /// The instructions that have `vreg` as a source, debug instructions included, sorted by id.
    pub fn users(&self, vreg: VReg) -> SmallVec<InstrId, 4> {
        self.indexes.use_def.users(self, vreg)
    }

    /// [`Self::users`] without debug instructions.
    pub fn non_debug_users(&self, vreg: VReg) -> SmallVec<InstrId, 4> {
        let mut users = self.users(vreg);
        users.retain(|&id| !access::is_debug(&self[id]));
        users
    }

    /// The non-debug instructions from `first` to the end of its block.
    pub fn instrs_from(&self, first: Option<InstrId>) -> impl Iterator<Item = InstrId> {
        std::iter::successors(first, |&id| self.next(id)).filter(|&id| !access::is_debug(&self[id]))
    }

    /// The non-debug instructions from `last` back to the start of its block.
    pub fn instrs_back_from(&self, last: Option<InstrId>) -> impl Iterator<Item = InstrId> {
        std::iter::successors(last, |&id| self.prev(id)).filter(|&id| !access::is_debug(&self[id]))
    }

    /// The non-debug instructions after `id` in its block.
    pub fn following(&self, id: InstrId) -> impl Iterator<Item = InstrId> {
        self.instrs_from(self.next(id))
    }

    /// The non-debug instructions before `id` in its block, nearest first.
    pub fn preceding(&self, id: InstrId) -> impl Iterator<Item = InstrId> {
        self.instrs_back_from(self.prev(id))
    }

    /// Whether `first` is before `second` in the same block.
    #[inline]
    pub fn precedes_in_block(&self, first: InstrId, second: InstrId) -> bool {
        self.block_of(first) == self.block_of(second) && self.precedes(first, second)
    }

    /// The instructions after `first` and before `last`, if `last` follows in the block within [`MAX_SCAN_INSTRS`].
    pub fn between(&self, first: InstrId, last: InstrId) -> Option<SmallVec<InstrId, 16>> {
        if !self.precedes_in_block(first, last) {
            return None;
        }
        let instrs = self.following(first).take_while(|&id| self.precedes(id, last));
        let instrs: SmallVec<_, _> = instrs.take(MAX_SCAN_INSTRS + 1).collect();
        (instrs.len() <= MAX_SCAN_INSTRS).then_some(instrs)
    }

    /// The instructions on any path from `first` to `last` that doesn't pass `first` again, if `first`
    /// dominates `last` and they number at most [`MAX_SCAN_INSTRS`].
    pub fn on_paths(&self, first: InstrId, last: InstrId) -> Option<SmallVec<InstrId, 16>> {
        let (start, end) = (self.block_of(first), self.block_of(last));
        if start == end || !self.dominates(first, last) {
            return self.between(first, last);
        }
        let mut instrs: SmallVec<_, _> =
            self.following(first).chain(self.preceding(last)).take(MAX_SCAN_INSTRS + 1).collect();
        let (mut worklist, mut visited) =
            (self.cfg().predecessors(end).to_vec(), FxHashSet::from_iter([start]));
        while instrs.len() + visited.len() <= MAX_SCAN_INSTRS {
            let Some(block) = worklist.pop() else { return Some(instrs) };
            if visited.insert(block) {
                instrs.extend(self.instrs_from(self.first(block)).take(MAX_SCAN_INSTRS));
                worklist.extend(self.cfg().predecessors(block));
            }
        }
        None
    }

    /// Whether `first` strictly dominates `second`.
    #[inline]
    pub fn dominates(&self, first: InstrId, second: InstrId) -> bool {
        let (first_block, second_block) = (self.block_of(first), self.block_of(second));
        if first_block == second_block {
            return self.precedes(first, second);
        }
        self.dominators().dominates(first_block, second_block)
    }

    /// The last instruction to write any of `reg` before `user`: in SSA anywhere, otherwise in the block.
    #[inline]
    pub fn find_def(&self, reg: Reg, user: InstrId) -> Option<InstrId> {
        match reg {
            Reg::Virt(vreg, _) if self.is_stable(reg) => self.unique_def(vreg),
            _ => self.preceding(user).take(MAX_SCAN_INSTRS).find(|&id| access::may_write(&self[id], reg)),
        }
    }

    /// The instructions that read the value that `def` wrote to `reg`: in SSA anywhere, otherwise in the block.
    pub fn find_users(&self, reg: Reg, def: InstrId) -> SmallVec<InstrId, 4> {
        if let Reg::Virt(vreg, _) = reg
            && self.is_stable(reg)
        {
            return self.non_debug_users(vreg);
        }
        let mut users = SmallVec::new();
        for id in self.following(def).take(MAX_SCAN_INSTRS) {
            let mut uses =
                access::reads(&self[id]).filter(|source| access::overlaps(source.reg, reg)).peekable();
            if uses.peek().is_some() {
                users.push(id);
            }
            let is_killed =
                uses.any(|source| source.flags.contains(RegFlags::KILLED) && access::covers(source.reg, reg));
            if is_killed || access::may_write(&self[id], reg) {
                break;
            }
        }
        users
    }

    /// Panics if an index differs from a recomputed one.
    pub(super) fn verify(&self) {
        self.indexes.use_def.verify(self);
        self.indexes.usage.get().inspect(|usage| usage.verify(self));
        if let Some(cfg) = self.indexes.control_flow.cfg.get() {
            assert_eq!(cfg.predecessors, Cfg::new(self).predecessors, "stale control-flow graph");
        }
    }
}
