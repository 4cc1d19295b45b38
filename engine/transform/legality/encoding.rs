//! The cpu can encode every new instruction, and every register can take the class that it then needs.

use smallvec::SmallVec;

use super::checker::{Checker, SymbolicConstants};
use super::types::can_replace_generic;
use crate::analysis::{IndexedFunction, access};
use crate::mir::{Form, Instr, InstrId, Operand, Reg, RegFlags, RegOperand, VReg};
use crate::target::{Arg, Bank, Feature, Illegal, Opcode, RegClass, SubReg};
use crate::transform::rewrite::{ClassUpdates, Rewrite, rename_uses};
use crate::transform::violation::{CheckResult, Violation};

/// A number that is an inline constant for no operand, and a literal for any integer one.
const SAMPLE_LITERAL: i64 = 0x1234;
/// The number of operands that are converted without a heap allocation.
const INLINE_ARGS: usize = 12;

/// Presents instructions to the target description.
///
/// A `matched` parameter lists the matched instructions. A rewrite may repeat their defects: many of LLVM's
/// tests have opcodes or registers that their cpu lacks.
#[derive(Clone, Copy)]
pub struct Encoder<'a> {
    /// The function.
    pub function: &'a IndexedFunction<'a>,
    /// `None` outside a proof.
    pub symbols: Option<&'a dyn SymbolicConstants>,
}

impl Encoder<'_> {
    fn get_updated_class(self, classes: &[(VReg, RegClass)], vreg: VReg) -> Option<RegClass> {
        let update = classes.iter().rfind(|&&(other, _)| other == vreg);
        update.map_or(self.function.vreg(vreg).class, |&(_, class)| Some(class))
    }

    /// Calls `query` with the explicit operands of `instr`, as they are once `classes` are applied.
    #[inline]
    pub fn with_args<T>(
        self,
        instr: &Instr,
        classes: &[(VReg, RegClass)],
        query: impl FnOnce(&mut [Arg]) -> T,
    ) -> T {
        let mut args = SmallVec::<Arg, INLINE_ARGS>::from([Arg::Other; INLINE_ARGS]);
        if instr.operands.len() > INLINE_ARGS {
            args.resize(instr.operands.len(), Arg::Other);
        }
        let mut count = 0;
        for (arg, operand) in
            args.iter_mut().zip(&instr.operands).take_while(|(_, operand)| !operand.is(RegFlags::IMPLICIT))
        {
            (*arg, count) = (self.function.arg(operand), count + 1);
            if let Arg::Virt { id, class, .. } = arg
                && !classes.is_empty()
            {
                *class = self.get_updated_class(classes, VReg::from_index(*id as usize));
            }
        }
        if let Some(symbols) = self.symbols {
            symbols.record_encoding(instr, &args[..count]);
        }
        query(&mut args[..count])
    }

    /// The encoded size of `instr` in bytes.
    pub fn get_size(self, instr: &Instr) -> u32 {
        self.with_args(instr, &[], |args| self.function.subtarget().size(instr.opcode, args))
    }

    /// Checks `instr` against the target description, once `classes` are applied.
    pub fn check_legal(
        self,
        instr: &Instr,
        classes: &[(VReg, RegClass)],
        matched: impl Iterator<Item = InstrId> + Clone,
    ) -> Result<(), Illegal> {
        let (subtarget, mut matched) = (self.function.subtarget(), matched.map(|id| &self.function[id]));
        let is_agpr = |operand: &RegOperand| access::bank(self.function, operand.reg) == Some(Bank::Agpr);
        let is_unsupported = |old: &Instr| {
            !subtarget.encodes(old.opcode) || (!subtarget.has(Feature::MAI_INSTS) && old.regs().any(is_agpr))
        };
        self.with_args(instr, classes, |args| match subtarget.legal(instr.opcode, args) {
            Err(Illegal::Opcode | Illegal::NoSuchRegister(_)) if matched.clone().any(is_unsupported) => {
                match subtarget.legal_operands(instr.opcode, args) {
                    Err(Illegal::NoSuchRegister(_)) => Ok(()),
                    result => result,
                }
            }
            // Instruction selection creates literals that no fold may. Such a literal still counts as one.
            Err(Illegal::LiteralWidth(index))
                if let index = usize::from(index)
                    && matched.any(|old| {
                        (old.opcode, old.operands.get(index)) == (instr.opcode, instr.operands.get(index))
                    }) =>
            {
                args[index] = Arg::Imm(SAMPLE_LITERAL);
                subtarget.legal(instr.opcode, args)
            }
            result => result,
        })
    }

    /// Checks that `instr` is legal, and appends the constraints of its operands to `classes`. `original` is
    /// the instruction of which it is an edited copy.
    pub fn check_instr(
        self,
        instr: &Instr,
        original: Option<&Instr>,
        classes: &mut ClassUpdates,
        matched: impl Iterator<Item = InstrId> + Clone,
    ) -> Result<(), Violation> {
        let (function, opcode) = (self.function, instr.opcode);
        self.check_legal(instr, classes, matched.clone())
            .map_err(|cause| Violation::NotEncodable(opcode, cause))?;
        if opcode == Opcode::COPY
            && let [Operand::Reg(result), Operand::Reg(source), ..] = instr.operands[..]
            && function
                .get_type(result.reg)
                .zip(function.get_type(source.reg))
                .is_some_and(|(first, second)| first != second)
        {
            return Err(Violation::Type(source.reg));
        }
        let original = original.filter(|original| original.opcode == opcode);
        let reg_at = |instr: &Instr, index: usize| Some(instr.operands.get(index)?.as_reg()?.reg);
        for (index, operand) in
            instr.operands.iter().enumerate().take_while(|(_, operand)| !operand.is(RegFlags::IMPLICIT))
        {
            let Operand::Reg(RegOperand { reg, .. }) = *operand else { continue };
            if function.form() != Form::Ssa
                && let Some(tied_index) = opcode.operands().get(index).and_then(|info| info.tied_to())
                && reg_at(instr, tied_index) != Some(reg)
                && original.is_none_or(|original| reg_at(original, tied_index) == reg_at(original, index))
            {
                return Err(Violation::RegClass(reg));
            }
            let old_reg = original.and_then(|original| reg_at(original, index));
            if old_reg == Some(reg) {
                continue;
            }
            if let Some(class) = function.subtarget().operand_class(opcode, index) {
                self.constrain_class(reg, class, classes)?;
                continue;
            }
            // LLVM has only aligned scalar tuples and subregisters.
            let exists = match reg {
                Reg::Phys(phys_reg) if phys_reg.class().is_none() => {
                    matched.clone().any(|id| function[id].regs().any(|operand| operand.reg == reg))
                }
                Reg::Virt(_, sub) if sub != SubReg::NONE => access::class_of(function, reg).is_some(),
                _ => true,
            };
            if !exists || old_reg.is_some_and(|old_reg| !self.can_substitute(reg, old_reg, opcode)) {
                return Err(Violation::RegClass(reg));
            }
        }
        Ok(())
    }

    /// Whether `new` may replace `old` in an operand without a class. Only copies move a value between banks.
    fn can_substitute(self, new: Reg, old: Reg, opcode: Opcode) -> bool {
        let is_same_kind =
            matches!((new, old), (Reg::Virt(..), Reg::Virt(..)) | (Reg::Phys(_), Reg::Phys(_)));
        let is_same_bank = || access::bank(self.function, new) == access::bank(self.function, old);
        opcode == Opcode::COPY || (is_same_kind && (opcode == Opcode::REG_SEQUENCE || is_same_bank()))
    }

    fn constrain_class(
        self,
        reg: Reg,
        required: RegClass,
        classes: &mut ClassUpdates,
    ) -> Result<(), Violation> {
        let Reg::Virt(vreg, sub) = reg else { return Ok(()) };
        // A generic register has no class, and fits no operand that has one.
        let class = self.get_updated_class(classes, vreg).ok_or(Violation::RegClass(reg))?;
        let constrained = match sub {
            SubReg::NONE if class.is_subclass_of(required) => return Ok(()),
            SubReg::NONE => class.common_subclass(required),
            _ => class.with_part_in(sub, required),
        };
        let constrained = constrained.ok_or(Violation::RegClass(reg))?;
        if constrained != class {
            classes.push((vreg, constrained));
        }
        Ok(())
    }
}

pub(super) fn check_encodings(checker: Checker, encoder: Encoder, rewrite: &mut Rewrite) -> CheckResult {
    let (function, matched) = (checker.function, checker.matched.iter().map(|matched| matched.id));
    let reclassed_count = rewrite.classes.len();
    for insertion in &rewrite.insertions {
        let original = insertion.based_on.map(|id| &function[id]);
        encoder.check_instr(&insertion.instr, original, &mut rewrite.classes, matched.clone())?;
    }
    for index in 0..reclassed_count {
        let vreg = rewrite.classes[index].0;
        for id in function.defs(vreg).iter().copied().chain(function.non_debug_users(vreg)) {
            if !rewrite.removes(id) {
                let result = encoder.check_instr(&function[id], None, &mut rewrite.classes, matched.clone());
                result.map_err(|violation| violation.at(id))?;
            }
        }
    }
    (0..rewrite.renames.len())
        .try_for_each(|index| check_rename(checker, encoder, rewrite.renames[index], rewrite))
}

fn check_rename(
    checker: Checker,
    encoder: Encoder,
    (old, new): (VReg, Reg),
    rewrite: &mut Rewrite,
) -> CheckResult {
    let (function, old_reg) = (checker.function, Reg::from(old));
    if !function.is_stable(old_reg) || !function.is_stable(new) || access::overlaps(old_reg, new) {
        return Err(Violation::UndefinedSource(new).into());
    }
    if let Some(is_compatible) = can_replace_generic(function, old_reg, new) {
        return if is_compatible { Ok(()) } else { Err(Violation::TypeChanged(new).into()) };
    }
    let (Some(class), true) =
        (encoder.get_updated_class(&rewrite.classes, old), function.bits(old_reg) == function.bits(new))
    else {
        return Err(Violation::RegClass(new).into());
    };
    // A register of the old one's class is legal in all its uses.
    if matches!(new, Reg::Virt(_, SubReg::NONE))
        && encoder.constrain_class(new, class, &mut rewrite.classes).is_ok()
    {
        return Ok(());
    }
    let is_implicit_use = |operand: &RegOperand| {
        operand.flags.contains(RegFlags::IMPLICIT) && operand.reg.as_vreg() == Some(old)
    };
    for id in function.non_debug_users(old) {
        let user = &function[id];
        if rewrite.removes(id) {
            continue;
        }
        if user.opaque.is_some() || user.opcode == Opcode::INLINEASM || user.regs().any(is_implicit_use) {
            return Err(Violation::Structure.at(id));
        }
        let renamed = rename_uses(function, user, old, new).ok_or(Violation::RegClass(new).at(id))?;
        let matched = checker.matched.iter().map(|matched| matched.id);
        encoder
            .check_instr(&renamed, Some(user), &mut rewrite.classes, matched)
            .map_err(|violation| violation.at(id))?;
    }
    Ok(())
}
