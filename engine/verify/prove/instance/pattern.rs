//! From the lines of a pattern to instructions.

use rustc_hash::FxHashMap;

use super::catalogue::Needs;
use super::choices::{Key, Picker};
use super::operands::{self, OperandConstraint};
use super::values::Requirements;
use super::{Instance, InstanceBuilder, context, frame, is_legal};
use crate::analysis::access;
use crate::dsl::builtins::Target;
use crate::dsl::{self, Builtin, Constant, Expr, Given, Line, Pattern, Role, Shape, StepKind};
use crate::mir::{Form, Function, Instr, InstrFlags, Operand, Reg, RegFlags, RegOperand};
use crate::target::{Opcode, OperandName, OperandType, PhysReg, Property, Subtarget};
use crate::verify::instr::hash_text;
use crate::verify::term::mix;

/// The widths to try where the opcode leaves them open.
const WIDTHS: [u32; 8] = [32, 64, 128, 16, 96, 256, 160, 512];

/// One instruction to make.
pub struct Plan<'r> {
    /// Tells its choices from those of the others.
    pub owner_key: u64,
    pub opcode: Opcode,
    pub given: Vec<Given<'r, Pattern>>,
    pub line: Option<&'r Line>,
}

/// An instance under construction. A variable goes by its slot, and any other operand by a hash of its place.
pub struct Builder<'r, 'p> {
    pub function: Function,
    pub picker: &'r mut Picker<'p>,
    pub needed: &'r mut Needs,
    pub operand_defs: &'r [Opcode],
    pub requirements: FxHashMap<u64, Requirements<'r>>,
    pub values: FxHashMap<u64, Operand>,
    /// The registers of the operands so far, and the next free number in each bank.
    pub registers: Vec<Reg>,
    pub free: [u32; 3],
    /// The copies into virtual registers that are only read.
    pub inputs: Vec<Instr>,
    pub body: Vec<Instr>,
    /// How many feeders are under construction.
    pub depth: usize,
}

impl InstanceBuilder<'_> {
    pub(super) fn build(&self, picker: &mut Picker) -> Option<Instance> {
        let mut lines = Vec::new();
        for index in self.ordered_lines(picker) {
            lines.push((index, picker.one_of(Key::OPCODE, mix(1, index as u64), &self.opcodes[index])?));
        }
        let (cpus, mut needed) = (&self.catalogue.cpus, Needs::default());
        needed.opcodes.extend(lines.iter().map(|&(_, opcode)| opcode));
        // The choices may turn out to need more of the cpu; the next one that has it all is then taken.
        for (cpu, features) in
            cpus.iter().cycle().skip(picker.index(Key::CPU.0, 0, cpus.len())).take(cpus.len())
        {
            if needed.are_met_by(cpu) {
                let instance = self.build_for(cpu, features, &lines, picker, &mut needed);
                if needed.are_met_by(cpu) {
                    return instance;
                }
            }
        }
        None
    }

    fn build_for(
        &self,
        cpu: &Subtarget,
        features: &str,
        lines: &[(usize, Opcode)],
        picker: &mut Picker,
        needed: &mut Needs,
    ) -> Option<Instance> {
        let plan = |&(index, opcode): &(usize, Opcode)| {
            let line = &self.rule.lines[index];
            Some(Plan {
                owner_key: mix(1, index as u64),
                opcode,
                given: line.named_layout(opcode)?,
                line: Some(line),
            })
        };
        let mut plans = lines.iter().map(plan).collect::<Option<Vec<_>>>()?;
        let opcodes: Vec<_> = plans.iter().map(|plan| plan.opcode).collect();
        let has_floats = opcodes.iter().any(|opcode| opcode.implicit_uses().contains(&PhysReg::MODE));
        let (function, source) = frame::empty(cpu, features, has_floats, picker)?;
        let mut builder = Builder {
            function,
            picker,
            needed,
            operand_defs: &self.operand_defs,
            requirements: FxHashMap::default(),
            values: FxHashMap::default(),
            registers: Vec::new(),
            free: [0; 3],
            inputs: Vec::new(),
            body: Vec::new(),
            depth: 0,
        };
        plans.iter_mut().try_for_each(|plan| builder.prepare(plan))?;
        for (index, plan) in plans.iter().enumerate() {
            if index > 0 && !plan.opcode.has(Property::Generic) {
                builder.gap(plan.owner_key)?;
            }
            builder.instruction(plan, None)?;
        }
        Some(Instance { function: builder.finish()?, source, features: features.to_owned(), opcodes })
    }

    /// The shared lines and those of one case, each `def` line above the lines that read it.
    fn ordered_lines(&self, picker: &mut Picker) -> Vec<usize> {
        let rule = self.rule;
        let line_of =
            |step: &dsl::Step| if let StepKind::Line(line, _) = step.kind { Some(line) } else { None };
        let with_lines =
            rule.cases.iter().filter(|case| case.plan.iter().any(|step| line_of(step).is_some()));
        let plans: Vec<&[_]> = [&[][..]].into_iter().chain(with_lines.map(|case| &case.plan[..])).collect();
        let own = picker.one_of("case", 0, &plans).unwrap_or_default();
        let mut left: Vec<_> = rule.plan.iter().chain(own).filter_map(line_of).collect();
        left.sort_by_key(|&line| {
            (
                [Role::Def, Role::Sequence].iter().position(|&it| it == rule.lines[line].role).unwrap_or(2),
                line,
            )
        });
        let mut ordered = Vec::new();
        while !left.is_empty() {
            let feeds = |writer: usize, reader: usize| {
                let writes_it = |slot| rule.lines[writer].written().any(|written| written == slot);
                writer != reader
                    && rule.lines[writer].role == Role::Def
                    && rule.lines[reader].read().any(writes_it)
            };
            let ready = left.iter().position(|&line| !left.iter().any(|&other| feeds(other, line)));
            ordered.push(left.remove(ready.unwrap_or(0)));
        }
        ordered
    }
}

impl Plan<'_> {
    pub(super) fn pattern(&self, at: usize) -> Option<&Pattern> {
        if let Some(Given::This(pattern)) = self.given.get(at) { Some(pattern) } else { None }
    }

    /// What the value of an operand goes by.
    pub(super) fn name(&self, at: usize) -> u64 {
        match self.pattern(at).map(|pattern| &pattern.shape) {
            Some(&(Shape::Variable(slot) | Shape::Within(slot, _))) => slot.into(),
            _ => {
                let name = self.opcode.operands().get(at).and_then(|info| info.name());
                mix(self.owner_key, name.map_or(at as u64, |name| hash_text(name.name())))
            }
        }
    }
}

impl<'r> Builder<'r, '_> {
    /// Places the fields whose keys are no names, and notes what the line demands of its variables.
    fn prepare(&mut self, plan: &mut Plan<'r>) -> Option<()> {
        let (line, opcode, cpu) = (plan.line?, plan.opcode, self.function.subtarget());
        for (number, (key, pattern)) in (0..).zip(&line.fields) {
            let at = match *key {
                dsl::Key::Name(_) => continue,
                dsl::Key::Computed(Expr::Constant(Constant::Int(at))) => {
                    usize::try_from(at).ok().filter(|&at| at < 64)?
                }
                _ => {
                    let takes_register = |&at: &usize| {
                        cpu.operand_class(opcode, at).is_some() || opcode.has(Property::CopyLike)
                    };
                    let sources = (opcode.def_count()..opcode.operands().len()).filter(takes_register);
                    let places = if opcode == Opcode::REG_SEQUENCE { vec![1, 3] } else { sources.collect() };
                    self.picker.one_of("key", mix(plan.owner_key, number), &places)?
                }
            };
            plan.given.resize_with(plan.given.len().max(at + 1), || Given::Nothing);
            plan.given[at] = Given::This(pattern);
        }
        for (at, given) in plan.given.iter().enumerate() {
            let &Given::This(pattern) = given else { continue };
            if let Shape::Part(whole, sub) = pattern.shape {
                let least = &mut self.requirements.entry(whole.into()).or_default().least_bits;
                *least = (*least).max(16 * u32::from(sub.first + sub.halves)).max(2 * sub.bits());
                continue;
            }
            let requirements = self.requirements.entry(plan.name(at)).or_default();
            requirements.tests.extend(&pattern.test);
            requirements.is_written |= at < opcode.def_count();
            if let Some(class) = cpu.operand_class(opcode, at) {
                requirements.add(OperandConstraint::Class(class, opcode.operands()[at].ty().is_source()));
            }
        }
        Some(())
    }

    /// The width of a register that an operand's pattern has settled.
    fn known_bits(&self, plan: &Plan, at: usize) -> Option<u32> {
        match (plan.pattern(at).map(|pattern| &pattern.shape), self.values.get(&plan.name(at))) {
            (Some(Shape::Part(_, sub)), _) => Some(sub.bits()),
            (Some(Shape::Within(_, whole)), _) => {
                self.function.bits(self.values.get(&u64::from(*whole))?.as_reg()?.reg)
            }
            (_, Some(value)) => self.function.bits(value.as_reg()?.reg),
            _ => self.requirements.get(&plan.name(at))?.bits(),
        }
    }

    fn layout(&mut self, plan: &Plan, result: Option<Reg>) -> Option<Vec<OperandConstraint>> {
        let (opcode, owner_key) = (plan.opcode, plan.owner_key);
        let whole = result.and_then(|reg| self.function.bits(reg)).or_else(|| self.known_bits(plan, 0));
        let joins = matches!(opcode, Opcode::REG_SEQUENCE | Opcode::SUBREG_TO_REG | Opcode::INSERT_SUBREG);
        if (0..opcode.operands().len())
            .any(|at| self.function.subtarget().operand_class(opcode, at).is_some())
        {
            return operands::layout(self.function.subtarget(), opcode, 32, &[]);
        }
        let known = self.known_bits(plan, 1).filter(|_| opcode == Opcode::REG_SEQUENCE || !joins);
        let known = if joins { known } else { whole.or(known) };
        let widths: Vec<_> = known.into_iter().chain(WIDTHS).collect();
        let bits = self.picker.one_of("width", owner_key, &widths)?;
        let count = match (whole.filter(|_| joins), plan.line) {
            (_, Some(line))
                if opcode == Opcode::REG_SEQUENCE && line.rest.is_none() && line.sources.is_some() =>
            {
                plan.given.len() as u32 / 2
            }
            (Some(whole), _) => whole / bits,
            _ if joins => self.picker.one_of("pieces", owner_key, &[2, 3, 4])?,
            _ => 2,
        };
        let mut pieces: Vec<_> = (0..count.max(2)).collect();
        if (joins || opcode == Opcode::EXTRACT_SUBREG) && self.picker.flag("order", owner_key) {
            pieces.reverse();
        }
        operands::layout(self.function.subtarget(), opcode, bits, &pieces)
    }

    /// Adds an instruction to the body. A feeder has its `result` given.
    pub(super) fn instruction(&mut self, plan: &Plan, result: Option<Reg>) -> Option<()> {
        if plan.opcode.has(Property::Generic) {
            return self.build_generic(plan, result);
        }
        let (opcode, layout) = (plan.opcode, self.layout(plan, result)?);
        let mut operands = vec![Operand::Imm(0); layout.len()];
        let defs = opcode.def_count().min(layout.len());
        let tied_source = |def| opcode.operands().iter().position(|info| info.tied_to() == Some(def));
        for at in (defs..layout.len()).chain(0..defs) {
            let repeats =
                opcode.has(Property::DivScale) && opcode.operand_index(OperandName::SRC1) == Some(at);
            let mut operand = match (result, tied_source(at)) {
                (Some(result), _) if at == 0 => Operand::with_flags(result, RegFlags::empty()),
                (_, Some(source)) if self.function.form() != Form::Ssa => {
                    *self.values.entry(plan.name(at)).or_insert(operands[source])
                }
                _ if repeats => *self
                    .values
                    .entry(plan.name(at))
                    .or_insert(operands[opcode.operand_index(OperandName::SRC0)?]),
                _ => self.operand(plan, at, layout[at])?,
            };
            if let Some(operand) = operand.as_reg_mut() {
                operand.flags |= plan.pattern(at).map_or(RegFlags::empty(), |pattern| pattern.flags);
                if at < defs {
                    self.claim(operand.reg)?;
                    operand.flags = (operand.flags | RegFlags::DEF) - RegFlags::UNDEF;
                    operand.flags.set(RegFlags::EARLY_CLOBBER, opcode.operands()[at].is_early_clobber());
                }
            }
            operands[at] = operand;
        }
        self.is_well_formed(opcode, &layout, &operands).then_some(())?;
        let mut instr = operands::instruction(self.function.subtarget(), opcode, operands);
        self.decorate(plan, &mut instr)?;
        is_legal(&self.function, &instr).then(|| self.body.push(instr))
    }

    /// The target description leaves the widths and banks of generic opcodes unchecked. A copy may mix a half and a word.
    fn is_well_formed(&self, opcode: Opcode, layout: &[OperandConstraint], operands: &[Operand]) -> bool {
        let is_scalar =
            |operand: &Operand| operand.as_reg().is_none_or(|it| access::is_scalar(&self.function, it.reg));
        layout.iter().zip(operands).all(|(takes, operand)| match (*takes, operand) {
            (OperandConstraint::Bits(_), _) if is_scalar(&operands[0]) && !is_scalar(operand) => false,
            (OperandConstraint::Bits(bits), Operand::Reg(operand)) => {
                self.function.bits(operand.reg).is_some_and(|its| {
                    its == bits
                        || opcode == Opcode::COPY
                            && (its + bits == 48 || operand.reg == Reg::Phys(PhysReg::SCC))
                })
            }
            (OperandConstraint::Index(expected), Operand::SubRegIndex(sub)) => expected.halves == sub.halves,
            (OperandConstraint::Bits(_) | OperandConstraint::Index(_), _) => false,
            _ => true,
        })
    }

    /// Adds the flags and the implicit operands that the line asks for, and perhaps commutes the instruction.
    pub(super) fn decorate(&mut self, plan: &Plan, instr: &mut Instr) -> Option<()> {
        if instr.opcode.has(Property::MayRaiseFpException) {
            let loose = [InstrFlags::empty(), InstrFlags::NSZ, InstrFlags::NNAN | InstrFlags::NINF];
            instr.flags = InstrFlags::NOFPEXCEPT | self.picker.one_of("flags", plan.owner_key, &loose)?;
        }
        // SDWA preserves the rest of its result through a tied implicit source.
        if instr.opcode.operand_index(OperandName::DST_UNUSED).and_then(|index| instr.get_immediate(index))
            == Some(2)
        {
            let result = instr.operands[0].as_reg()?.reg;
            let reg = if let Reg::Phys(_) = result {
                result
            } else {
                self.value(mix(plan.owner_key, 2), true)?.as_reg()?.reg
            };
            instr.operands.push(Operand::Reg(RegOperand {
                reg,
                flags: RegFlags::IMPLICIT,
                tied_def: Some(0),
            }));
        }
        context::choose_memory_operand(&mut self.function, instr, plan.owner_key, self.picker);
        let Some(line) = plan.line else { return Some(()) };
        instr.flags |= line.flags;
        for pattern in &line.implicit {
            let Some(Operand::Reg(expected)) = self.stated(pattern) else { continue };
            let is_def = |flags: RegFlags| flags.contains(RegFlags::DEF);
            let own =
                instr.operands[instr.opcode.operands().len()..].iter_mut().filter_map(Operand::as_reg_mut);
            match own.into_iter().find(|it| {
                access::overlaps(it.reg, expected.reg) && is_def(it.flags) == is_def(pattern.flags)
            }) {
                Some(own) => own.flags |= pattern.flags,
                None => {
                    instr.operands.push(Operand::with_flags(expected.reg, pattern.flags | RegFlags::IMPLICIT))
                }
            }
        }
        if line.commutative
            && !instr.opcode.has(Property::Generic)
            && self.picker.flag("commuted", plan.owner_key)
        {
            let commuted =
                self.function.subtarget().commute(instr.opcode, &super::args(&self.function, instr))?;
            instr.opcode = commuted.opcode;
            commuted.apply(&mut instr.operands);
        }
        Some(())
    }

    /// The operand that a pattern spells out. The solver finds the numbers that need computing.
    pub(super) fn stated(&self, pattern: &Pattern) -> Option<Operand> {
        let cpu = self.function.subtarget();
        let reg = match pattern.shape {
            Shape::Equal(Expr::Constant(Constant::Int(number))) => return Some(Operand::Imm(number)),
            Shape::Equal(Expr::Constant(Constant::SubReg(sub))) => return Some(Operand::SubRegIndex(sub)),
            Shape::Equal(Expr::Constant(Constant::Reg(reg))) => reg,
            Shape::Equal(Expr::Builtin(Builtin::Target(Target::Exec), _)) => Reg::Phys(cpu.exec()),
            Shape::Equal(Expr::Builtin(Builtin::Target(Target::Vcc), _)) => Reg::Phys(cpu.vcc()),
            Shape::Variable(slot) => return self.values.get(&slot.into()).copied(),
            _ => return None,
        };
        Some(Operand::with_flags(reg, RegFlags::empty()))
    }

    fn operand(&mut self, plan: &Plan, at: usize, takes: OperandConstraint) -> Option<Operand> {
        let (name, pattern) = (plan.name(at), plan.pattern(at));
        if let Some(stated) = pattern.and_then(|pattern| self.stated(pattern)) {
            return Some(stated);
        }
        let value = match (takes, pattern.map(|pattern| &pattern.shape)) {
            (OperandConstraint::Field, _) if matches!(plan.given.get(at), Some(Given::Zero)) => {
                Operand::Imm(0)
            }
            (OperandConstraint::Constant, _) if plan.opcode.operands()[at].ty() == OperandType::Immediate => {
                Operand::Imm(operands::get_initial_value(plan.opcode, at))
            }
            (OperandConstraint::Field, _) => operands::field(self.picker, name, plan.opcode, at),
            (OperandConstraint::Index(sub), _) => Operand::SubRegIndex(sub),
            (_, Some(&Shape::Part(whole, sub))) => self.part(whole.into(), name, takes, Some(sub))?,
            (_, Some(&Shape::Within(_, whole))) => self.part(whole.into(), name, takes, None)?,
            (_, shape) => {
                let requirements = self.requirements.entry(name).or_default();
                requirements.add(takes);
                requirements.is_written |= at < plan.opcode.def_count();
                requirements.prefers_constant |= matches!(shape, Some(Shape::Equal(_)));
                self.value(name, at >= plan.opcode.def_count())?
            }
        };
        self.values.insert(name, value);
        Some(value)
    }
}
