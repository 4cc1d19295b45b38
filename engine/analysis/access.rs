//! What registers overlap, and what an instruction reads and writes.
//!
//! Lanes are 16 bits wide and count from the start of the register that is asked about.

use smallvec::SmallVec;

use crate::mir::{Function, Instr, InstrFlags, MemOperand, MemoryFlags, Operand, Reg, RegFlags, RegOperand};
use crate::target::{Bank, Opcode, PhysReg, Property, RegClass, SubReg};

const MAX_LANES: u32 = 64;

/// `$exec`, both halves.
pub const EXEC: Reg = Reg::Phys(PhysReg::EXEC);

/// The first lane and the number of lanes, in the register file or in a virtual register.
fn extent(reg: Reg) -> (u32, u32) {
    match reg {
        Reg::None => (0, 0),
        Reg::Phys(reg) => (reg.first.into(), reg.halves.into()),
        Reg::Virt(_, SubReg::NONE) => (0, MAX_LANES),
        Reg::Virt(_, sub) => (sub.first.into(), sub.halves.into()),
    }
}

/// `count` lanes from the first.
pub fn low_lanes(count: u32) -> u64 {
    u64::MAX.checked_shr(MAX_LANES.saturating_sub(count)).unwrap_or(0)
}

/// All the lanes of a register.
pub fn lanes(function: &Function, reg: Reg) -> u64 {
    low_lanes(function.bits(reg).map_or(extent(reg).1, |bits| bits.div_ceil(16)))
}

/// The lanes of `whole` that `part` overlaps. Lanes past the end of a virtual `whole` may be set.
#[inline]
pub fn mask(part: Reg, whole: Reg) -> u64 {
    match (part, whole) {
        (Reg::Phys(_), Reg::Phys(_)) => {}
        (Reg::Virt(a, _), Reg::Virt(b, _)) if a == b => {}
        _ => return 0,
    }
    let ((first, count), (origin, width)) = (extent(part), extent(whole));
    let (start, end) = (first.max(origin), (first + count).min(origin + width));
    if start < end { low_lanes(end - start) << (start - origin) } else { 0 }
}

/// Whether two registers share a bit.
#[inline(always)]
pub fn overlaps(a: Reg, b: Reg) -> bool {
    match (a, b) {
        (Reg::Virt(first, _), Reg::Virt(second, _)) => first == second && mask(a, b) != 0,
        (Reg::Phys(a), Reg::Phys(b)) => a.overlaps(b),
        _ => false,
    }
}

/// Whether `part` is `whole`, or lies inside it.
#[inline]
pub fn covers(whole: Reg, part: Reg) -> bool {
    overlaps(whole, part) && mask(whole, part) == low_lanes(extent(part).1)
}

/// A virtual register without its subregister index; any other as it is.
pub fn whole(reg: Reg) -> Reg {
    if let Reg::Virt(vreg, _) = reg { Reg::Virt(vreg, SubReg::NONE) } else { reg }
}

/// The part of a register that `sub` selects, if MIR can name it.
pub fn part(function: &Function, reg: Reg, sub: SubReg) -> Option<Reg> {
    let width = function.bits(reg)?.div_ceil(16);
    if sub == SubReg::NONE || (sub.first, u32::from(sub.halves)) == (0, width) {
        return Some(reg);
    }
    if u32::from(sub.first) + u32::from(sub.halves) > width {
        return None;
    }
    match reg {
        Reg::None => None,
        Reg::Phys(reg) => reg.part(sub).map(Reg::Phys),
        Reg::Virt(vreg, outer) => {
            let sub = SubReg { first: outer.first + sub.first, halves: sub.halves };
            sub.name().map(|_| Reg::Virt(vreg, sub))
        }
    }
}

/// The bank of a register, unless its class leaves a choice.
#[inline]
pub fn bank(function: &Function, reg: Reg) -> Option<Bank> {
    match reg {
        Reg::None => None,
        Reg::Phys(reg) => Some(reg.bank()),
        Reg::Virt(vreg, _) => function.vreg(vreg).get_bank(),
    }
}

/// The class of a register, or of the part that its subregister index selects.
#[inline]
pub fn class_of(function: &Function, reg: Reg) -> Option<RegClass> {
    match reg {
        Reg::None => None,
        Reg::Phys(reg) => reg.class(),
        Reg::Virt(vreg, SubReg::NONE) => function.vreg(vreg).class,
        Reg::Virt(vreg, sub) => function.vreg(vreg).class?.part(sub),
    }
}

/// Whether a register holds one value for the whole wave.
pub fn is_scalar(function: &Function, reg: Reg) -> bool {
    matches!(bank(function, reg), Some(Bank::Sgpr | Bank::Special))
}

/// The register operands that an instruction writes.
pub fn writes(instr: &Instr) -> impl Iterator<Item = &RegOperand> {
    instr.regs().filter(|operand| operand.flags.contains(RegFlags::DEF))
}

/// The register operands whose value an instruction reads.
pub fn reads(instr: &Instr) -> impl Iterator<Item = &RegOperand> {
    instr.regs().filter(|operand| is_read(operand))
}

/// Whether the value of the register is read.
#[inline]
pub fn is_read(operand: &RegOperand) -> bool {
    !operand.flags.intersects(RegFlags::DEF | RegFlags::UNDEF)
}

/// Whether the instruction works only on the lanes in `$exec`. A vector `COPY` does, without saying so.
pub fn depends_on_exec(function: &Function, instr: &Instr) -> bool {
    let is_vector_result = |operand: &RegOperand| !is_scalar(function, operand.reg);
    let names_exec =
        |operand: &RegOperand| operand.flags.contains(RegFlags::IMPLICIT) && overlaps(operand.reg, EXEC);
    reads(instr).any(names_exec)
        || (instr.opcode != Opcode::IMPLICIT_DEF && writes(instr).any(is_vector_result))
}

/// Whether the instruction may read any of `reg`.
pub fn may_read(function: &Function, instr: &Instr, reg: Reg) -> bool {
    instr.opaque.is_some()
        || reads(instr).any(|operand| overlaps(operand.reg, reg))
        || (overlaps(reg, EXEC) && depends_on_exec(function, instr))
}

/// Whether the instruction may write any of `reg`, through any operand or a call.
pub fn may_write(instr: &Instr, reg: Reg) -> bool {
    // No call mask lists these two, but every calling convention restores them.
    let callee_may =
        |reg: PhysReg| !reg.overlaps(PhysReg::EXEC) && reg != PhysReg::MODE && !reg.is_constant();
    instr.opaque.is_some()
        || instr.operands.iter().any(|operand| match (*operand, reg) {
            (Operand::Reg(RegOperand { flags, .. }), _) if !flags.contains(RegFlags::DEF) => false,
            // A partial write marked `undef` gives up the other lanes.
            (Operand::Reg(RegOperand { reg: Reg::Virt(a, _), flags, .. }), Reg::Virt(b, _))
                if flags.contains(RegFlags::UNDEF) =>
            {
                a == b
            }
            (Operand::Reg(operand), _) => overlaps(operand.reg, reg),
            (Operand::RegMask(mask), Reg::Phys(reg)) => callee_may(reg) && !mask.preserves(reg),
            (Operand::CustomRegMask(_), Reg::Phys(reg)) => callee_may(reg),
            _ => false,
        })
}

/// Whether a result is an `implicit-def` that the opcode doesn't call for.
pub fn is_extra_write(instr: &Instr, result: &RegOperand) -> bool {
    result.flags.contains(RegFlags::IMPLICIT)
        && !instr.opcode.implicit_defs().iter().any(|&own| covers(Reg::Phys(own), result.reg))
}

/// The lanes of `reg` whose old value is certainly gone after the instruction.
///
/// Only explicit results and the opcode's own implicit ones count: any other `implicit-def`, like an
/// `IMPLICIT_DEF` of a physical register, may be bookkeeping for a tuple that is written in parts.
pub fn overwritten(instr: &Instr, reg: Reg) -> u64 {
    if matches!(
        (instr.opcode, reg),
        (Opcode::BUNDLE | Opcode::KILL, _) | (Opcode::IMPLICIT_DEF, Reg::Phys(_))
    ) {
        return 0;
    }
    let real = writes(instr).filter(|result| !is_extra_write(instr, result));
    real.fold(0, |lanes, operand| lanes | mask(operand.reg, reg))
}

/// The positions of the implicit operands that the opcode doesn't call for.
pub fn extras(instr: &Instr) -> SmallVec<usize, 4> {
    let mut extras: SmallVec<usize, 4> = (instr.explicit_count()..instr.operands.len()).collect();
    for (own, written) in [(instr.opcode.implicit_defs(), true), (instr.opcode.implicit_uses(), false)] {
        for &own in own {
            // In wave32 the operand is `$vcc_lo` where the opcode says `$vcc`.
            let is_it = |operand: &RegOperand| {
                operand.flags.contains(RegFlags::DEF) == written
                    && matches!(operand.reg, Reg::Phys(reg) if reg.first == own.first)
            };
            if let Some(found) =
                extras.iter().position(|&index| instr.operands[index].as_reg().is_some_and(is_it))
            {
                extras.remove(found);
            }
        }
    }
    extras
}

/// Whether the instruction may change memory, or anything else that no operand names.
pub fn has_effects(function: &Function, instr: &Instr) -> bool {
    let opcode = instr.opcode;
    [Property::MayStore, Property::SideEffects, Property::Call]
        .into_iter()
        .any(|property| opcode.has(property))
        || opcode == Opcode::INLINEASM
        || (opcode.has(Property::MayLoad) && (instr.memory.is_none() || is_ordered(function, instr)))
}

/// Whether a memory operand says that the access is volatile or atomic.
pub fn is_ordered(function: &Function, instr: &Instr) -> bool {
    function.memory_operands(instr).iter().any(MemOperand::is_ordered)
}

/// Whether the instruction only loads memory that nothing writes while the function runs.
pub fn is_invariant_load(function: &Function, instr: &Instr) -> bool {
    let is_invariant = |operand: &MemOperand| {
        operand.flags.contains(MemoryFlags::INVARIANT)
            && !operand.flags.contains(MemoryFlags::STORE)
            && !operand.is_ordered()
    };
    instr.memory.is_some() && function.memory_operands(instr).iter().all(is_invariant)
}

/// Whether the instruction does nothing but write its results.
pub fn is_pure(function: &Function, instr: &Instr) -> bool {
    let opcode = instr.opcode;
    let is_marker = opcode.has(Property::Meta) && !matches!(opcode, Opcode::IMPLICIT_DEF | Opcode::KILL);
    let may_trap = opcode.has(Property::MayRaiseFpException) && !instr.flags.contains(InstrFlags::NOFPEXCEPT);
    !(has_effects(function, instr)
        || is_marker
        || may_trap
        || opcode.has(Property::Terminator)
        || opcode == Opcode::BUNDLE)
        && writes(instr).next().is_some()
}

/// Whether it is a debug instruction, which no decision may depend on.
#[inline]
pub fn is_debug(instr: &Instr) -> bool {
    instr.opcode.has(Property::Debug)
}
