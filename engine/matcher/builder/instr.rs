//! Building an instruction: from a list of operands, or as an edited copy of another.

use smallvec::SmallVec;

use crate::analysis::access;
use crate::dsl::Listing;
use crate::matcher::evaluator::Evaluator;
use crate::matcher::ir::{Argument, Template, Term};
use crate::matcher::operators::{get_operand_bits, get_operand_index};
use crate::matcher::value::{InstrRef, Value};
use crate::mir::{Form, Instr, InstrFlags, Operand, Reg, RegFlags, RegOperand};
use crate::target::{Commutation, Opcode, PhysReg, Property};
use crate::transform::{NamedReg, PendingInstr};

/// A value for an operand, and the flags that the rule wrote before it.
#[derive(Clone, Copy)]
struct OperandValue {
    value: Value,
    flags: RegFlags,
}

/// An operand name or index, and its value.
type Field = (Value, OperandValue);

/// An implicit operand that the rule adds.
#[derive(Clone, Copy)]
struct ImplicitOperand {
    operand: RegOperand,
    /// Whether the rule wrote it out, so that it may stand for one of the opcode's own.
    is_spelled: bool,
    is_tied: bool,
}

/// An instruction under construction. `pending` has only its implicit operands.
struct PartialInstr {
    pending: PendingInstr,
    explicit: SmallVec<Option<Operand>, 12>,
}

/// The register as a result or a source. Flags that describe its old role do not carry over to the other.
fn convert_role(operand: RegOperand, is_def: bool, stated_flags: RegFlags) -> RegOperand {
    let kept_flags = match (operand.flags.contains(RegFlags::DEF), is_def) {
        (true, true) => RegFlags::DEAD | RegFlags::UNDEF | RegFlags::RENAMABLE,
        (false, false) => RegFlags::KILLED | RegFlags::UNDEF | RegFlags::RENAMABLE,
        _ => RegFlags::RENAMABLE,
    };
    let mut flags = operand.flags & kept_flags | stated_flags;
    flags.set(RegFlags::DEF, is_def);
    RegOperand { reg: operand.reg, flags, tied_def: None }
}

/// Ties the last read of `reg` to its last write. In SSA, where a result is a new register, it is tied to the first.
fn tie_operand(instr: &mut Instr, reg: Reg, is_ssa_value: bool) -> Option<()> {
    let find_last = |is_def| {
        let is_match =
            |operand: &RegOperand| operand.reg == reg && operand.flags.contains(RegFlags::DEF) == is_def;
        instr.operands.iter().rposition(|operand| operand.as_reg().is_some_and(is_match))
    };
    let is_virtual_def =
        |operand: &RegOperand| operand.flags.contains(RegFlags::DEF) && matches!(operand.reg, Reg::Virt(..));
    let first_result = (is_ssa_value && instr.regs().next().is_some_and(is_virtual_def)).then_some(0);
    let (result, source) = (find_last(true).or(first_result)?, find_last(false)?);
    instr.operands[source].as_reg_mut()?.tied_def = Some(result.try_into().ok()?);
    Some(())
}

impl Evaluator<'_, '_> {
    pub fn build_instr(&mut self, template: &Template) -> Option<InstrRef> {
        match self.eval(&template.head) {
            Value::Instr(base)
                if template.opcode.is_none()
                    && template.results.is_empty()
                    && template.operands.is_empty() =>
            {
                self.edit_fields(base, template)
            }
            head => self.compose_instr(head, template),
        }
    }

    #[inline]
    fn eval_field(&mut self, (key, argument): &(Term, Argument)) -> Option<Field> {
        let (key, value) = (self.eval(key), self.eval(&argument.value));
        (!value.is_none() || argument.is_dropped)
            .then_some((key, OperandValue { value, flags: argument.flags }))
    }

    /// The explicit operand at `index` of `opcode` that `new` makes of `old`: `Some(None)` if it drops it.
    #[inline]
    fn make_operand(
        &self,
        named: &mut SmallVec<NamedReg, 4>,
        opcode: Opcode,
        index: usize,
        old: Option<Operand>,
        new: OperandValue,
    ) -> Option<Option<Operand>> {
        let is_def = index < opcode.def_count() || old.is_some_and(|old| old.is(RegFlags::DEF));
        Some(Some(match new.value {
            Value::None => return Some(None),
            Value::Reg(operand, origin) => {
                if !matches!((operand.reg, self.function.form()), (Reg::Virt(..), Form::Ssa)) {
                    named.push(NamedReg { operand, origin, is_def });
                }
                Operand::Reg(convert_role(operand, is_def, new.flags))
            }
            _ if is_def => return None,
            Value::Int(value) => Operand::Imm(value),
            Value::Symbolic(symbol, value) => Operand::Symbolic(symbol, value),
            Value::Bool(value) => Operand::Imm(value.into()),
            Value::Float(value) => Operand::Imm(value.convert(get_operand_bits(opcode, index))?),
            Value::Operand(operand) => operand,
            _ => return None,
        }))
    }

    fn set_operand(
        &self,
        partial: &mut PartialInstr,
        opcode: Opcode,
        index: usize,
        new: OperandValue,
    ) -> Option<()> {
        let operand = partial.explicit.get_mut(index)?;
        *operand = self.make_operand(&mut partial.pending.named, opcode, index, *operand, new)?;
        Some(())
    }

    /// `instr` as a successor of `base`, which passes on what the overlap checks know of its operands.
    #[inline]
    pub fn derive_instr(&self, base: InstrRef, instr: Instr) -> PendingInstr {
        let Some(base) = base.pending.map(|id| self.state.arena.get_instr(id)) else {
            return PendingInstr { based_on: base.id, ..instr.into() };
        };
        PendingInstr { based_on: base.based_on, named: base.named.clone(), ..instr.into() }
    }

    /// Stores a finished instruction, without the names of registers that later edits have replaced.
    #[inline]
    pub fn add_instr(&mut self, mut pending: PendingInstr, base: Option<InstrRef>) -> InstrRef {
        if base.is_some_and(|base| base.pending.is_some()) {
            pending
                .named
                .retain(|named| pending.instr.regs().any(|operand| operand.reg == named.operand.reg));
        }
        self.state.arena.add_instr(pending, base.and_then(|base| base.id))
    }

    /// A copy that differs only in its fields, as most new instructions do.
    fn edit_fields(&mut self, base: InstrRef, template: &Template) -> Option<InstrRef> {
        let mut pending = self.derive_instr(base, self.get_instr(base).clone());
        let opcode = pending.instr.opcode;
        for field in &template.fields {
            let (key, value) = self.eval_field(field)?;
            let index = get_operand_index(opcode, key)?;
            let old = *pending.instr.operands.get(index).filter(|old| !old.is_implicit())?;
            let new = self.make_operand(&mut pending.named, opcode, index, Some(old), value)?;
            pending.instr.operands[index] = self.finish_operand(new, opcode, index)?;
        }
        pending.instr.flags |= template.flags;
        Some(self.add_instr(pending, Some(base)))
    }

    #[inline(never)]
    fn compose_instr(&mut self, head: Value, template: &Template) -> Option<InstrRef> {
        let opcode = template.opcode.as_ref().map_or(head, |opcode| self.eval(opcode));
        let opcode = self.get_opcode(opcode)?;
        let (mut sources, mut implicit) = (SmallVec::new(), SmallVec::new());
        for argument in &template.operands {
            self.eval_operands(argument, &mut sources, &mut implicit)?;
        }
        let mut fields = SmallVec::<Field, 4>::new();
        for field in &template.fields {
            fields.push(self.eval_field(field)?);
        }
        let mut results = SmallVec::<OperandValue, 2>::new();
        for result in &template.results {
            results.push(OperandValue { value: self.eval(&result.value).some()?, flags: result.flags });
        }

        let base = head.instr().filter(|_| sources.is_empty());
        let mut partial = match base {
            Some(base) => self.convert_instr(base, opcode, &mut fields)?,
            None => self.start_instr(opcode, results.len(), &sources, fields.is_empty())?,
        };
        for (index, &result) in results.iter().enumerate() {
            self.set_operand(&mut partial, opcode, index, result)?;
            if !partial.explicit[index]?.is(RegFlags::DEF) {
                return None;
            }
        }
        for &(key, value) in &fields {
            self.set_operand(&mut partial, opcode, get_operand_index(opcode, key)?, value)?;
        }
        let mut pending = self.finish_instr(partial, &implicit)?;
        pending.instr.flags |= template.flags;
        let instr = self.add_instr(pending, base);
        // With a result, it is a new instruction and replaces nothing.
        Some(InstrRef { id: instr.id.filter(|_| results.is_empty()), ..instr })
    }

    /// Adds the operand of `argument`, or all those of its list.
    fn eval_operands(
        &mut self,
        argument: &Argument,
        sources: &mut SmallVec<OperandValue, 8>,
        implicit: &mut SmallVec<ImplicitOperand, 4>,
    ) -> Option<()> {
        let (value, is_implicit) = (self.eval(&argument.value), argument.flags.contains(RegFlags::IMPLICIT));
        for &value in
            if argument.is_spread { self.get_elements(value)? } else { std::slice::from_ref(&value) }
        {
            match value {
                Value::Reg(operand, _) if is_implicit => {
                    let operand = RegOperand { flags: operand.flags - RegFlags::RENAMABLE, ..operand };
                    let operand =
                        convert_role(operand, argument.flags.contains(RegFlags::DEF), argument.flags);
                    implicit.push(ImplicitOperand { operand, is_spelled: true, is_tied: argument.is_tied });
                }
                Value::Reg(operand, _)
                    if argument.is_spread && operand.flags.contains(RegFlags::IMPLICIT) =>
                {
                    implicit.push(ImplicitOperand { operand, is_spelled: false, is_tied: false });
                }
                Value::None if is_implicit => {}
                _ => sources.push(OperandValue { value: value.some()?, flags: argument.flags }),
            }
        }
        Some(())
    }

    /// The implicit operands that `opcode` calls for, with room for the explicit ones.
    fn make_implicit_operands(&self, opcode: Opcode) -> Vec<Operand> {
        let make_operand = |&reg: &PhysReg, flags| {
            let reg = if reg == PhysReg::VCC { self.function.subtarget().vcc() } else { reg };
            Operand::with_flags(Reg::Phys(reg), flags | RegFlags::IMPLICIT)
        };
        let mut operands = Vec::with_capacity(opcode.operands().len() + 3);
        operands.extend(opcode.implicit_defs().iter().map(|reg| make_operand(reg, RegFlags::DEF)));
        operands.extend(opcode.implicit_uses().iter().map(|reg| make_operand(reg, RegFlags::empty())));
        operands
    }

    /// A new instruction with its listed `sources`.
    fn start_instr(
        &self,
        opcode: Opcode,
        result_count: usize,
        sources: &[OperandValue],
        lists_sources: bool,
    ) -> Option<PartialInstr> {
        let (result_count, explicit_count) = match opcode.has(Property::Variadic) {
            true => (result_count, result_count + sources.len()),
            false => (opcode.def_count(), opcode.operands().len()),
        };
        let mut partial = PartialInstr {
            pending: Instr::new(opcode, self.make_implicit_operands(opcode)).into(),
            explicit: std::iter::repeat_n(None, explicit_count).collect(),
        };
        partial.explicit[..result_count].fill(Some(Operand::with_flags(Reg::None, RegFlags::DEF)));
        if lists_sources || !sources.is_empty() {
            let listing = Listing::of(opcode, sources.len())?;
            let is_listed =
                |&index: &usize| opcode.operands().get(index).is_none_or(|info| listing.includes(info));
            for (index, &source) in (result_count..explicit_count).filter(is_listed).zip(sources) {
                self.set_operand(&mut partial, opcode, index, source)?;
            }
        }
        if opcode.has(Property::MayRaiseFpException) {
            // What every matched floating-point instruction allows, the new one may too.
            let matched = self.state.get_matched_instrs().map(|instr| self.get_instr(instr));
            let flags = matched
                .filter(|instr| instr.opcode.has(Property::MayRaiseFpException))
                .map(|instr| instr.flags);
            partial.pending.instr.flags = flags.reduce(|a, b| a & b).unwrap_or(InstrFlags::empty());
        }
        Some(partial)
    }

    /// A copy of `base` with another opcode or the same. Takes from `fields` those that mean old operands.
    fn convert_instr(
        &self,
        base: InstrRef,
        opcode: Opcode,
        fields: &mut SmallVec<Field, 4>,
    ) -> Option<PartialInstr> {
        let old = self.get_instr(base);
        let (explicit, implicit) = old.operands.split_at(old.explicit_count());
        let operands =
            if opcode == old.opcode { implicit.to_vec() } else { self.make_implicit_operands(opcode) };
        let pending = self.derive_instr(base, Instr { opcode, operands, ..*old });
        let mut partial = PartialInstr { pending, explicit: explicit.iter().copied().map(Some).collect() };
        if opcode == old.opcode {
            return Some(partial);
        }
        let means_new_operand = |key: Value| key.int().is_none() && get_operand_index(opcode, key).is_some();
        for &(key, value) in fields.iter().filter(|(key, _)| !means_new_operand(*key)) {
            match get_operand_index(old.opcode, key) {
                Some(index) => self.set_operand(&mut partial, old.opcode, index, value)?,
                None if value.value.is_none() => {}
                None => return None,
            }
        }
        fields.retain(|(key, _)| means_new_operand(*key));

        let extras = access::extras(old);
        let own_indexes = (explicit.len()..old.operands.len()).filter(|index| !extras.contains(index));
        let mut old_implicit: SmallVec<RegOperand, 4> =
            own_indexes.filter_map(|index| old.operands[index].as_reg().copied()).collect();
        let mut unused = std::mem::take(&mut partial.explicit);
        for index in 0..opcode.operands().len() {
            let mut operand =
                find_old_index(old, opcode, index).and_then(|old_index| unused.get_mut(old_index)?.take());
            if operand.is_none()
                && !fields.iter().any(|(key, _)| get_operand_index(opcode, *key) == Some(index))
            {
                operand = self.take_implicit_vcc(&mut old_implicit, opcode, index);
            }
            partial.explicit.push(operand);
        }
        for operand in partial.pending.instr.operands.iter_mut().filter_map(Operand::as_reg_mut) {
            let is_same = |old: &RegOperand| {
                old.reg == operand.reg && !(old.flags ^ operand.flags).contains(RegFlags::DEF)
            };
            let was_explicit = unused
                .iter_mut()
                .find_map(|old| old.take_if(|old| old.as_reg().is_some_and(is_same))?.as_reg().copied());
            if let Some(old) = was_explicit.or(old_implicit.iter().copied().find(is_same)) {
                operand.flags |= old.flags & (RegFlags::DEAD | RegFlags::KILLED | RegFlags::UNDEF);
            }
        }
        partial.pending.instr.operands.extend(extras.iter().map(|&index| old.operands[index]));
        // A source that the new opcode lacks must have had no effect.
        let has_no_effect =
            |operand: &Operand| operand.is(RegFlags::DEF) || self.is_equal((*operand).into(), Value::Int(0));
        unused.iter().flatten().all(has_no_effect).then_some(partial)
    }

    /// The long encodings name the `$vcc` that the short ones imply.
    fn take_implicit_vcc(
        &self,
        implicit: &mut SmallVec<RegOperand, 4>,
        opcode: Opcode,
        index: usize,
    ) -> Option<Operand> {
        let (subtarget, is_def) = (self.function.subtarget(), index < opcode.def_count());
        subtarget.operand_class(opcode, index)?;
        let is_vcc = |operand: &RegOperand| {
            operand.flags.contains(RegFlags::DEF) == is_def && operand.reg == Reg::Phys(subtarget.vcc())
        };
        let vcc = implicit.remove(implicit.iter().position(is_vcc)?);
        Some(Operand::Reg(convert_role(vcc, is_def, RegFlags::empty())))
    }

    /// Adds the rule's implicit operands, and puts the explicit ones first. Missing modifiers are 0.
    fn finish_instr(
        &self,
        PartialInstr { mut pending, explicit }: PartialInstr,
        implicit: &[ImplicitOperand],
    ) -> Option<PendingInstr> {
        let (opcode, vcc) = (pending.instr.opcode, Reg::Phys(self.function.subtarget().vcc()));
        let operands = &mut pending.instr.operands;
        let mut unspelled_indexes: SmallVec<usize, 4> =
            (0..if implicit.is_empty() { 0 } else { operands.len() }).collect();
        for &ImplicitOperand { operand, is_spelled, .. } in implicit {
            let is_same = |old: &RegOperand| {
                !(old.flags ^ operand.flags).contains(RegFlags::DEF)
                    && (old.reg == operand.reg || (operand.reg, old.reg) == (Reg::Phys(PhysReg::VCC), vcc))
            };
            pending.names_implicit_defs |= is_spelled && operand.flags.contains(RegFlags::DEF);
            match unspelled_indexes
                .iter()
                .position(|&index| is_spelled && operands[index].as_reg().is_some_and(is_same))
            {
                Some(position) => {
                    operands[unspelled_indexes.remove(position)].as_reg_mut()?.flags |= operand.flags
                }
                None => operands.push(Operand::Reg(operand)),
            }
        }
        for (index, &operand) in explicit.iter().enumerate() {
            operands.push(self.finish_operand(operand, opcode, index)?);
        }
        operands.rotate_right(explicit.len());
        for reg in implicit.iter().filter(|implicit| implicit.is_tied).map(|implicit| implicit.operand.reg) {
            tie_operand(
                &mut pending.instr,
                reg,
                self.function.form() == Form::Ssa && matches!(reg, Reg::Virt(..)),
            )?;
        }
        Some(pending)
    }

    /// An explicit operand as it goes into an instruction.
    #[inline]
    fn finish_operand(&self, operand: Option<Operand>, opcode: Opcode, index: usize) -> Option<Operand> {
        let is_optional = || self.function.subtarget().operand_class(opcode, index).is_none();
        let mut operand = operand.or_else(|| is_optional().then_some(Operand::Imm(0)))?;
        if let Some(result) = operand.as_reg_mut().filter(|operand| operand.flags.contains(RegFlags::DEF)) {
            if result.reg == Reg::None {
                return None;
            }
            if opcode.operands().get(index).is_some_and(|info| info.is_early_clobber()) {
                result.flags |= RegFlags::EARLY_CLOBBER;
            }
        }
        Some(operand)
    }

    pub fn find_commutation(&self, instr: &Instr) -> Option<Commutation> {
        self.with_encoder(|encoder| {
            encoder.with_args(instr, &[], |args| self.function.subtarget().commute(instr.opcode, args))
        })
    }

    /// The same computation with the commutable sources exchanged.
    pub fn commute(&mut self, base: InstrRef) -> Option<InstrRef> {
        let old = self.get_instr(base);
        let commutation = self.find_commutation(old)?;
        let mut pending = self.derive_instr(base, Instr { opcode: commutation.opcode, ..old.clone() });
        commutation.apply(&mut pending.instr.operands);
        Some(self.add_instr(pending, Some(base)))
    }
}

/// The index in `old` of the operand that becomes the one at `index` of `opcode`: by name, or else by index for a
/// result and where either opcode has unnamed operands.
fn find_old_index(old: &Instr, opcode: Opcode, index: usize) -> Option<usize> {
    if let Some(named) = opcode.operands()[index].name().and_then(|name| old.opcode.operand_index(name)) {
        return Some(named);
    }
    let has_unnamed =
        || old.opcode.operands().iter().chain(opcode.operands()).any(|info| info.name().is_none());
    let is_result = index < opcode.def_count().min(old.opcode.def_count());
    (is_result || old.explicit_count() == opcode.operands().len() && has_unnamed()).then_some(index)
}
