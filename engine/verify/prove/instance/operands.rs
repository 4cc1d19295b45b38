//! What each operand of an opcode takes.

use std::ops::RangeInclusive;

use super::choices::Picker;
use crate::mir::{Function, Instr, Operand, Reg, RegFlags};
use crate::target::{
    GenericImmediate, Opcode, OperandName, OperandType, PhysReg, Property, RegClass, SubReg, Subtarget,
};

/// What an operand takes.
#[derive(Clone, Copy)]
pub enum OperandConstraint {
    /// A register of that class, or a constant if the flag is set.
    Class(RegClass, bool),
    /// Any register of that width.
    Bits(u32),
    Index(SubReg),
    Constant,
    /// A modifier, or another field of the encoding.
    Field,
}

/// The explicit operands of an opcode. The generic ones work on pieces of `bits`, and a sequence on `pieces` of them.
pub fn layout(cpu: &Subtarget, opcode: Opcode, bits: u32, pieces: &[u32]) -> Option<Vec<OperandConstraint>> {
    let halves = u8::try_from(bits / 16).ok()?;
    let index = |piece: u32| {
        Some(OperandConstraint::Index(SubReg {
            first: u8::try_from(piece).ok()?.checked_mul(halves)?,
            halves,
        }))
    };
    let (piece, whole) = (OperandConstraint::Bits(bits), OperandConstraint::Bits(bits * pieces.len() as u32));
    let declared =
        |(at, info): (usize, &crate::target::OperandInfo)| match (cpu.operand_class(opcode, at), info.ty()) {
            (Some(class), ty) => Some(OperandConstraint::Class(class, ty.is_source())),
            (None, OperandType::Label | OperandType::Generic) => None,
            (None, _) if opcode.has(Property::CopyLike) || at < opcode.def_count() => Some(piece),
            (None, _) if is_constant(opcode, at) => Some(OperandConstraint::Constant),
            (None, _) => Some(OperandConstraint::Field),
        };
    Some(match opcode {
        Opcode::PHI => return None,
        Opcode::REG_SEQUENCE => {
            let sources =
                pieces.iter().map(|&place| Some([piece, index(place)?])).collect::<Option<Vec<_>>>()?;
            [vec![whole], sources.concat()].concat()
        }
        Opcode::SUBREG_TO_REG => vec![whole, OperandConstraint::Field, piece, index(pieces[0])?],
        Opcode::INSERT_SUBREG => vec![whole, whole, piece, index(pieces[0])?],
        Opcode::EXTRACT_SUBREG => vec![piece, whole, index(pieces[0])?],
        _ => opcode.operands().iter().enumerate().map(declared).collect::<Option<_>>()?,
    })
}

/// Whether an immediate at `index` becomes a symbol. The others are enumerated.
pub fn is_constant(opcode: Opcode, index: usize) -> bool {
    let Some(info) = opcode.operands().get(index) else { return false };
    if opcode.has(Property::Generic) {
        return info.ty() == OperandType::Immediate
            || opcode.get_generic_immediate() == Some(GenericImmediate::Integer);
    }
    // These only repeat what the source modifiers say, or belong to the frame layout.
    let name = info.name().map(OperandName::name);
    let is_unused =
        matches!(name, Some("op_sel" | "op_sel_hi" | "neg_lo" | "neg_hi")) || opcode.has(Property::Spill);
    let is_field = info.ty() == OperandType::Immediate
        && opcode != Opcode::SUBREG_TO_REG
        && !is_unused
        && field_values(opcode, index).len() == 1;
    is_field
        || info.ty().is_source()
        || opcode.has(Property::WideMove)
        || info.ty() == OperandType::Unknown && opcode.has(Property::Salu)
        || info.ty().is_mandatory_literal()
}

/// The values that the encoding holds in a symbolic operand, where the legality check does not limit them.
pub fn get_domain(function: &Function, instr: &Instr, index: usize) -> Option<RangeInclusive<i64>> {
    let info = instr.opcode.operands().get(index)?;
    if instr.opcode.has(Property::Generic) {
        let bits = function.get_result_type(instr)?.element_type().bits();
        return match instr.opcode.get_generic_immediate() {
            Some(_) => (bits < 64).then(|| -1 << (bits - 1)..=(1 << (bits - 1)) - 1),
            None => Some(1..=i64::from(bits) - 1),
        };
    }
    match info.name().filter(|_| info.ty() == OperandType::Immediate)?.name() {
        "bound_ctrl" | "fi" | "unorm" | "r128" | "a16" | "tfe" | "lwe" | "da" | "d16" | "done" | "vm"
        | "compr" => Some(0..=1),
        "row_mask" | "bank_mask" | "dmask" => Some(0..=15),
        "cpol" => Some(0..=31),
        "bitop3" => Some(0..=255),
        "offset" if instr.opcode.has(Property::Ds) => Some(0..=0xffff),
        "simm16" if !instr.opcode.has(Property::Sopk) => Some(0..=0xffff),
        _ => None,
    }
}

/// The value that a symbolic operand has in the first run.
pub fn get_initial_value(opcode: Opcode, index: usize) -> i64 {
    match opcode.operands().get(index).and_then(|info| info.name()) {
        Some(OperandName::ROW_MASK | OperandName::BANK_MASK) => 15,
        Some(OperandName::DMASK) => 1,
        _ => 0,
    }
}

/// Every value of an enumerated field, the plain one first.
pub fn field_values(opcode: Opcode, at: usize) -> &'static [i64] {
    use OperandName as N;
    let info = |at: usize| opcode.operands().get(at);
    let is_float = info(at + 1).is_some_and(|source| source.ty().is_float()) || opcode.is_lane_select();
    let selects_halves = opcode.has(Property::OpSel) && !opcode.has(Property::RealTrue16);
    let name = info(at).and_then(|info| info.name());
    match name {
        _ if info(at).is_some_and(|info| info.ty() == OperandType::Modifiers) => match is_float {
            true if opcode.has(Property::Vop3p) => &[8, 0, 4, 12, 9, 10, 11, 1, 2, 3, 5, 6, 7, 13, 14, 15],
            false if opcode.has(Property::Vop3p) => &[8, 0, 4, 12],
            false if opcode.has(Property::Sdwa) => &[0, 16],
            // Bit 3 of the first source selects the half of the result.
            true if selects_halves && name == Some(N::SRC0_MODIFIERS) => {
                &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]
            }
            false
                if selects_halves && name == Some(N::SRC0_MODIFIERS) && !opcode.has(Property::CrossLane) =>
            {
                &[0, 4, 8, 12]
            }
            true if selects_halves => &[0, 1, 2, 3, 4, 5, 6, 7],
            false
                if selects_halves
                    && !(name == Some(N::SRC2_MODIFIERS) && opcode.has(Property::CrossLane)) =>
            {
                &[0, 4]
            }
            true => &[0, 1, 2, 3],
            false => &[0],
        },
        Some(N::CLAMP) => &[0, 1],
        Some(N::OMOD) => &[0, 1, 2, 3],
        Some(N::DST_SEL | N::SRC0_SEL | N::SRC1_SEL) => &[6, 0, 1, 2, 3, 4, 5],
        Some(N::DST_UNUSED) => &[0, 1, 2],
        Some(name) if matches!(name.name(), "gds" | "swz") => &[0, 1],
        None if at == 1 && opcode.get_generic_immediate() == Some(GenericImmediate::IntegerPredicate) => {
            &[32, 33, 34, 35, 36, 37, 38, 39, 40, 41]
        }
        None if at == 1 && opcode.get_generic_immediate() == Some(GenericImmediate::FloatPredicate) => {
            &[1, 0, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]
        }
        // An indexed pseudo holds the number of `sub0` or `sub1`.
        None if opcode.implicit_uses().contains(&PhysReg::M0) && !opcode.has(Property::SideEffects) => {
            &[3, 11]
        }
        _ => &[0],
    }
}

/// The value of a field, as chosen.
pub fn field(picker: &mut Picker, owner_key: u64, opcode: Opcode, at: usize) -> Operand {
    Operand::Imm(picker.one_of("field", owner_key, field_values(opcode, at)).unwrap_or(0))
}

/// An instruction with those explicit operands, and the implicit ones of its opcode.
pub fn instruction(cpu: &Subtarget, opcode: Opcode, mut operands: Vec<Operand>) -> Instr {
    for (regs, flags) in
        [(opcode.implicit_defs(), RegFlags::DEF), (opcode.implicit_uses(), RegFlags::empty())]
    {
        let narrowed = regs.iter().map(|&reg| if reg == PhysReg::VCC { cpu.vcc() } else { reg });
        operands.extend(narrowed.map(|reg| Operand::with_flags(Reg::Phys(reg), flags | RegFlags::IMPLICIT)));
    }
    Instr::new(opcode, operands)
}
