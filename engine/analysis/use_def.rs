//! The definitions and uses of each virtual register, and the physical registers and opcodes that a function uses.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::access;
use crate::mir::{Function, Instr, InstrId, Operand, Reg, RegFlags, RegOperand, VReg};
use crate::target::{Opcode, PhysReg, Property};

/// The instructions that have one virtual register as an operand.
#[derive(Clone, Default)]
struct Chain {
    defs: SmallVec<InstrId, 2>,
    /// Includes debug instructions. Removal is lazy, so that it takes constant time.
    users: SmallVec<InstrId, 4>,
    /// Whether `users` may hold instructions that no longer use the register.
    has_stale_users: bool,
    /// The number of source operands, those of debug instructions excluded.
    use_count: u32,
    may_have_kill_flag: bool,
}

/// The def-use chains of all virtual registers. A placeholder register has no definitions and no uses.
pub(crate) struct UseDefChains {
    chains: Vec<Chain>,
}

impl UseDefChains {
    pub fn new(function: &Function) -> Self {
        let mut use_def = Self { chains: Vec::new() };
        use_def.grow(function.vreg_count());
        if function.vreg_count() > 0 {
            function.all_instrs().for_each(|id| use_def.add_instr(id, &function[id]));
        }
        use_def
    }

    /// Adds empty chains for the registers that were created since the last call.
    pub fn grow(&mut self, vreg_count: usize) {
        self.chains.resize_with(vreg_count, Chain::default);
    }

    #[inline]
    pub fn defs(&self, vreg: VReg) -> &[InstrId] {
        self.chains.get(vreg.index()).map_or(&[], |chain| &chain.defs)
    }

    #[inline]
    pub fn use_count(&self, vreg: VReg) -> usize {
        self.chains.get(vreg.index()).map_or(0, |chain| chain.use_count as usize)
    }

    /// The distinct users of `vreg`, sorted by id.
    pub fn users(&self, function: &Function, vreg: VReg) -> SmallVec<InstrId, 4> {
        let Some(chain) = self.chains.get(vreg.index()) else { return SmallVec::new() };
        let mut users = SmallVec::from(chain.users.as_slice());
        if chain.has_stale_users {
            let is_use = |operand: &RegOperand| {
                operand.reg.as_vreg() == Some(vreg) && !operand.flags.contains(RegFlags::DEF)
            };
            users.retain(|&id| function.is_present(id) && function[id].regs().any(is_use));
        }
        if !users.is_sorted_by(|first, second| first < second) {
            users.sort_unstable();
            users.dedup();
        }
        users
    }

    /// Whether a use of `vreg` may have had a `killed` flag. The caller must clear all such flags.
    pub fn take_kill_flag(&mut self, vreg: VReg) -> bool {
        std::mem::take(&mut self.chains[vreg.index()].may_have_kill_flag)
    }

    pub fn add_instr(&mut self, id: InstrId, instr: &Instr) {
        let is_debug = access::is_debug(instr);
        instr.regs().for_each(|operand| self.add_operand(id, operand, is_debug));
    }

    pub fn remove_instr(&mut self, id: InstrId, instr: &Instr) {
        let is_debug = access::is_debug(instr);
        instr.regs().for_each(|operand| self.remove_operand(id, operand, is_debug));
    }

    /// Updates the chains after `new` has replaced `old` under the same `id`.
    pub fn replace_instr(&mut self, id: InstrId, old: &Instr, new: &Instr) {
        let (was_debug, is_debug) = (access::is_debug(old), access::is_debug(new));
        // Outside SSA a register may have many definitions, which makes removing one slow.
        let defined_reg = |operand: &RegOperand| access::whole(operand.reg);
        if was_debug != is_debug
            || !access::writes(old).map(defined_reg).eq(access::writes(new).map(defined_reg))
        {
            self.remove_instr(id, old);
            self.add_instr(id, new);
            return;
        }
        let as_use = |operand: Option<&Operand>| {
            operand?.as_reg().copied().filter(|operand| !operand.flags.contains(RegFlags::DEF))
        };
        for index in 0..old.operands.len().max(new.operands.len()) {
            let (old_use, new_use) = (as_use(old.operands.get(index)), as_use(new.operands.get(index)));
            if old_use != new_use {
                old_use.inspect(|operand| self.remove_operand(id, operand, is_debug));
                new_use.inspect(|operand| self.add_operand(id, operand, is_debug));
            }
        }
    }

    #[inline]
    fn add_operand(&mut self, id: InstrId, operand: &RegOperand, is_debug: bool) {
        let Reg::Virt(vreg, _) = operand.reg else { return };
        let chain = &mut self.chains[vreg.index()];
        if operand.flags.contains(RegFlags::DEF) {
            if chain.defs.last() != Some(&id) {
                chain.defs.push(id);
            }
            return;
        }
        chain.use_count += u32::from(!is_debug);
        chain.may_have_kill_flag |= operand.flags.contains(RegFlags::KILLED);
        if chain.users.last() != Some(&id) {
            chain.users.push(id);
        }
    }

    #[inline]
    fn remove_operand(&mut self, id: InstrId, operand: &RegOperand, is_debug: bool) {
        let Reg::Virt(vreg, _) = operand.reg else { return };
        let chain = &mut self.chains[vreg.index()];
        if operand.flags.contains(RegFlags::DEF) {
            chain.defs.retain(|def| *def != id);
        } else {
            chain.use_count -= u32::from(!is_debug);
            chain.has_stale_users = true;
        }
    }

    /// Panics if the chains differ from recomputed ones.
    pub fn verify(&self, function: &Function) {
        let expected = Self::new(function);
        assert_eq!(self.chains.len(), expected.chains.len(), "stale register count");
        for (index, (actual_chain, expected_chain)) in self.chains.iter().zip(&expected.chains).enumerate() {
            let vreg = VReg::from_index(index);
            let summarize = |use_def: &Self| {
                let mut defs = SmallVec::<InstrId, 2>::from(use_def.defs(vreg));
                defs.sort_unstable();
                (defs, use_def.users(function, vreg), use_def.use_count(vreg))
            };
            assert_eq!(summarize(self), summarize(&expected), "stale def-use chain of {vreg:?}");
            assert!(
                actual_chain.may_have_kill_flag >= expected_chain.may_have_kill_flag,
                "untracked kill of {vreg:?}"
            );
        }
    }
}

/// The physical register units and the opcodes of all instructions. Removing an instruction clears none.
pub(crate) struct UsageSummary {
    is_read: Vec<bool>,
    is_defined: Vec<bool>,
    /// One call for each distinct register mask.
    calls: Vec<Instr>,
    pub opcodes: FxHashSet<Opcode>,
    pub scheduling_barriers: Vec<InstrId>,
}

impl UsageSummary {
    pub fn new(function: &Function) -> Self {
        let units = vec![false; PhysReg::UNITS];
        let (calls, opcodes, scheduling_barriers) = Default::default();
        let mut usage =
            Self { is_read: units.clone(), is_defined: units, calls, opcodes, scheduling_barriers };
        function.all_instrs().for_each(|id| usage.add_instr(id, &function[id]));
        usage
    }

    pub fn add_instr(&mut self, id: InstrId, instr: &Instr) {
        if access::is_debug(instr) {
            return;
        }
        self.opcodes.insert(instr.opcode);
        if instr.opcode.has(Property::SideEffects) && instr.opcode == Opcode::scheduling_barrier() {
            self.scheduling_barriers.push(id);
        }
        for &operand in &instr.operands {
            match operand {
                Operand::Reg(RegOperand { reg: Reg::Phys(reg), flags, .. }) => {
                    let units =
                        if flags.contains(RegFlags::DEF) { &mut self.is_defined } else { &mut self.is_read };
                    match &mut units[reg.units()] {
                        // The common 32-bit case avoids a call to `memset`.
                        [low, high] => (*low, *high) = (true, true),
                        units => units.fill(true),
                    }
                }
                Operand::RegMask(_) | Operand::CustomRegMask(_)
                    if self.calls.iter().all(|call| call.operands != [operand]) =>
                {
                    self.calls.push(Instr::new(instr.opcode, vec![operand]));
                }
                _ => {}
            }
        }
        if instr.opaque.is_some() {
            self.is_read.fill(true);
            self.is_defined.fill(true);
        }
    }

    pub fn is_read(&self, reg: PhysReg) -> bool {
        self.is_read[reg.units()].contains(&true)
    }

    /// Whether an operand defines part of `reg`. Register masks don't count.
    pub fn is_defined(&self, reg: PhysReg) -> bool {
        self.is_defined[reg.units()].contains(&true)
    }

    /// Whether an operand or a register mask writes part of `reg`.
    pub fn is_modified(&self, reg: PhysReg) -> bool {
        self.is_defined(reg) || self.calls.iter().any(|call| access::may_write(call, Reg::Phys(reg)))
    }

    /// Panics if an operand of `function` is not recorded.
    pub fn verify(&self, function: &Function) {
        let instrs = function.all_instrs().map(|id| &function[id]).filter(|instr| !access::is_debug(instr));
        for operand in instrs.flat_map(Instr::regs) {
            let Reg::Phys(reg) = operand.reg else { continue };
            let units = if operand.flags.contains(RegFlags::DEF) { &self.is_defined } else { &self.is_read };
            assert!(!units[reg.units()].contains(&false), "unrecorded access to {reg:?}");
        }
    }
}
