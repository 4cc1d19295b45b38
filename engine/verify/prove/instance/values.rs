//! Choosing the operand that a variable stands for: its kind, bank and register, and what computes it.

use super::operands::OperandConstraint;
use super::pattern::{Builder, Plan};
use super::{GLOBAL, Key};
use crate::analysis::access;
use crate::dsl::{Kind, Test};
use crate::mir::{Form, Operand, Reg, RegFlags};
use crate::target::{Bank, PhysReg, RegClass, SubReg};
use crate::verify::term::mix;

/// How many feeders deep a source may be computed.
const MAX_DEPTH: usize = 2;

/// What all the lines ask of one value.
#[derive(Clone, Default)]
pub struct Requirements<'r> {
    pub tests: Vec<&'r Test>,
    pub is_written: bool,
    pub prefers_constant: bool,
    /// How wide it must be to have the parts that lines name.
    pub least_bits: u32,
    classes: Vec<RegClass>,
    untyped_bits: Option<u32>,
    needs_register: bool,
    needs_constant: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Sort {
    Register(Bank),
    Other(Kind),
}

/// Where a register is.
#[derive(Clone, Copy)]
enum Placement {
    Fresh,
    /// A fresh physical register, that many numbers on.
    Physical(u32),
    HighHalf,
    /// The upper part of a virtual register of twice the width.
    Part,
    Undefined,
    Is(Reg),
}

impl Requirements<'_> {
    pub fn add(&mut self, takes: OperandConstraint) {
        match takes {
            OperandConstraint::Class(class, takes_constant) => {
                self.classes.push(class);
                self.needs_register |= !takes_constant;
            }
            OperandConstraint::Bits(bits) => (self.untyped_bits, self.needs_register) = (Some(bits), true),
            OperandConstraint::Constant | OperandConstraint::Field | OperandConstraint::Index(_) => {
                self.needs_constant = true
            }
        }
    }

    fn all_classes(&self) -> Vec<RegClass> {
        let (mut classes, mut pending) = (self.classes.clone(), self.tests.clone());
        while let Some(test) = pending.pop() {
            match test {
                Test::Class(class) => classes.push(*class),
                Test::Both(both) => pending.extend(both.iter()),
                _ => {}
            }
        }
        classes
    }

    pub fn bits(&self) -> Option<u32> {
        let untyped = self.untyped_bits.map(|bits| bits.max(self.least_bits));
        self.all_classes()
            .first()
            .map(|class| class.bits())
            .or(untyped)
            .or(Some(self.least_bits).filter(|&bits| bits > 0))
    }

    fn admits(&self, sort: Sort) -> bool {
        let fits = match sort {
            Sort::Register(bank) => {
                !self.needs_constant && self.all_classes().iter().all(|class| class.has_bank(bank))
            }
            Sort::Other(_) => !self.needs_register && !self.is_written && self.least_bits == 0,
        };
        fits && self.tests.iter().all(|test| decides(test, sort) != Some(false))
    }
}

/// Whether every operand of that sort passes the test, or none does.
fn decides(test: &Test, sort: Sort) -> Option<bool> {
    match (test, sort) {
        (
            Test::Kind(Kind::Virtual | Kind::Physical) | Test::Class(_) | Test::RegFlag(_),
            Sort::Register(_),
        ) => None,
        (Test::Kind(kind), Sort::Register(_)) => Some(*kind == Kind::Reg),
        (Test::Kind(kind), Sort::Other(its)) => Some(*kind == its),
        (Test::Bank(bank), _) => Some(sort == Sort::Register(*bank)),
        (Test::Class(_) | Test::RegFlag(_), Sort::Other(_)) => Some(false),
        (Test::Not(test), _) => decides(test, sort).map(|passes| !passes),
        (Test::Both(tests) | Test::Either(tests), _) => {
            let decisive = Some(matches!(test, Test::Either(_)));
            let [a, b] = [&tests[0], &tests[1]].map(|test| decides(test, sort));
            if a == decisive || b == decisive { decisive } else { a.and(b) }
        }
        _ => None,
    }
}

impl Builder<'_, '_> {
    /// A new operand for `name`. If it is a `source` register, it gets a value.
    pub(super) fn value(&mut self, name: u64, is_source: bool) -> Option<Operand> {
        let requirements = self.requirements.get(&name).cloned().unwrap_or_default();
        let registers = [Bank::Vgpr, Bank::Sgpr, Bank::Agpr].map(Sort::Register);
        let mut sorts = [registers, [Kind::Imm, Kind::FrameIndex, Kind::Global].map(Sort::Other)];
        sorts.rotate_left(requirements.prefers_constant.into());
        // A choice keeps its meaning when another opcode admits other sorts.
        let (sorts, chosen) =
            (sorts.as_flattened(), self.picker.index("sort", name, sorts.as_flattened().len()));
        match sorts.iter().cycle().skip(chosen).take(sorts.len()).find(|&&sort| requirements.admits(sort))? {
            &Sort::Register(bank) => self.register(name, bank, &requirements, is_source),
            Sort::Other(Kind::FrameIndex) => Some(Operand::FrameIndex(0)),
            Sort::Other(Kind::Global) => Some(Operand::Global(self.function.intern(GLOBAL), 0)),
            Sort::Other(_) => Some(Operand::Imm(0)),
        }
    }

    /// A part of the variable `whole`: the one named, or any as wide as the operand takes.
    pub(super) fn part(
        &mut self,
        whole: u64,
        name: u64,
        takes: OperandConstraint,
        named: Option<SubReg>,
    ) -> Option<Operand> {
        if !self.values.contains_key(&whole) {
            let requirements = self.requirements.entry(whole).or_default();
            requirements.needs_register = true;
            if named.is_none() {
                requirements.add(takes);
            }
            let value = self.value(whole, true)?;
            self.values.insert(whole, value);
        }
        let whole = self.values[&whole].as_reg()?.reg;
        let mut expected = Requirements::default();
        expected.add(takes);
        let bits = expected.bits()?;
        let index = self.picker.index("part", name, (self.function.bits(whole)? / bits) as usize) as u32;
        let any = SubReg { first: (index * bits / 16) as u8, halves: (bits / 16) as u8 };
        Some(Operand::with_flags(
            access::part(&self.function, whole, named.unwrap_or(any))?,
            RegFlags::empty(),
        ))
    }

    fn placements(
        &self,
        bank: Bank,
        bits: u32,
        requirements: &Requirements,
        is_source: bool,
    ) -> Vec<Placement> {
        let (form, cpu) = (self.function.form(), self.function.subtarget());
        let is_read_only = is_source && !requirements.is_written;
        let mut placements = match form {
            Form::Allocated if bits == 16 => {
                vec![Placement::Physical(0), Placement::HighHalf, Placement::Physical(128)]
            }
            Form::Allocated if bank == Bank::Sgpr => vec![Placement::Physical(0), Placement::Physical(1)],
            Form::Allocated => vec![Placement::Physical(0), Placement::Physical(1), Placement::Physical(128)],
            _ if is_read_only => vec![Placement::Fresh, Placement::Physical(0), Placement::Part],
            _ => vec![Placement::Fresh, Placement::Physical(0)],
        };
        placements.extend(is_read_only.then_some(Placement::Undefined));
        if bank == Bank::Sgpr && bits == cpu.wave_size() {
            placements.extend([cpu.vcc(), cpu.exec()].map(|reg| Placement::Is(Reg::Phys(reg))));
        }
        for &other in
            self.registers.iter().filter(|&&other| access::bank(&self.function, other) == Some(bank))
        {
            match other {
                Reg::Phys(other) if other.is_general() => {
                    // The same, overlapping from either side, or just past it.
                    let firsts =
                        [0, 2, -2, i16::from(other.halves)].map(|step| other.first.checked_add_signed(step));
                    let regs = firsts
                        .into_iter()
                        .flatten()
                        .map(|first| PhysReg { first, halves: (bits / 16) as u8 });
                    let regs = regs.filter(|reg| reg.exists() && reg.is_general() && reg.bank() == bank);
                    placements.extend(regs.map(|reg| Placement::Is(Reg::Phys(reg))));
                }
                _ if self.function.bits(other) == Some(bits) && (is_read_only || form != Form::Ssa) => {
                    placements.push(Placement::Is(other))
                }
                _ => {}
            }
        }
        placements
    }

    fn register(
        &mut self,
        name: u64,
        bank: Bank,
        requirements: &Requirements,
        is_source: bool,
    ) -> Option<Operand> {
        let (mut bits, classes) = (requirements.bits().unwrap_or(32), requirements.all_classes());
        if classes.is_empty()
            && bits <= 32
            && self.function.form() == Form::Allocated
            && self.picker.flag("half", name)
        {
            bits = 48 - bits;
        }
        self.needed.accumulators |= bank == Bank::Agpr;
        let placement =
            self.picker.one_of("spot", name, &self.placements(bank, bits, requirements, is_source))?;
        let usual = |bits| self.function.subtarget().class_for(bank, bits);
        let reg = match placement {
            Placement::Is(reg) => reg,
            Placement::Physical(skipped) => Reg::Phys(self.physical(bank, bits, skipped)?),
            Placement::HighHalf => {
                Reg::Phys(self.physical(bank, 32, 0)?.part(SubReg { first: 1, halves: 1 })?)
            }
            Placement::Undefined if self.function.form() == Form::Allocated => {
                Reg::Phys(self.physical(bank, bits, 0)?)
            }
            Placement::Fresh | Placement::Undefined => {
                let class =
                    classes.iter().try_fold(usual(bits)?, |class, &other| class.common_subclass(other))?;
                Reg::Virt(self.function.new_vreg(class.is_allocatable().then_some(class)?), SubReg::NONE)
            }
            Placement::Part => Reg::Virt(self.function.new_vreg(usual(2 * bits)?), SubReg::NONE),
        };
        match placement {
            Placement::Undefined => return Some(Operand::with_flags(reg, RegFlags::UNDEF)),
            Placement::Is(_) => {}
            _ if is_source => self.feed(name, reg)?,
            _ => {}
        }
        let upper = SubReg { first: (bits / 16) as u8, halves: (bits / 16) as u8 };
        let reg =
            if let Placement::Part = placement { access::part(&self.function, reg, upper)? } else { reg };
        if let Reg::Phys(reg) = reg {
            // A tuple that the allocator never makes is no concern of a rule's.
            (reg.class().is_some() || bits == 16).then_some(())?;
        }
        if !self.registers.contains(&reg) {
            self.registers.push(reg);
        }
        Some(Operand::with_flags(reg, RegFlags::empty()))
    }

    /// A physical register that nothing uses yet, `skipped` numbers past the first that is aligned.
    pub(super) fn physical(&mut self, bank: Bank, bits: u32, skipped: u32) -> Option<PhysReg> {
        let words = bits.div_ceil(32);
        let alignment = words.next_power_of_two().min(if bank == Bank::Sgpr { 4 } else { 2 });
        let free = self.free.get_mut(bank as usize)?;
        let number = free.next_multiple_of(alignment) + skipped;
        *free = number + words;
        PhysReg::general(bank, number, bits)
    }

    /// Gives a source its value: an input of the function, or the result of an opcode that the rule mentions.
    fn feed(&mut self, name: u64, reg: Reg) -> Option<()> {
        if !self.feed_from_opcode(name, reg)?
            && let Reg::Virt(..) = reg
        {
            let input = self.overwrite(reg)?;
            self.inputs.push(input);
        }
        Some(())
    }

    /// Defines `reg` by an opcode that the rule mentions, if that is the choice. Returns whether it is.
    pub(super) fn feed_from_opcode(&mut self, name: u64, reg: Reg) -> Option<bool> {
        let count = if self.depth < MAX_DEPTH { self.operand_defs.len() } else { 0 };
        let Some(index) = self.picker.index(Key::OPERAND_DEF, name, count + 1).checked_sub(1) else {
            return Some(false);
        };
        self.needed.opcodes.push(self.operand_defs[index]);
        self.depth += 1;
        self.instruction(
            &Plan {
                owner_key: mix(2, name),
                opcode: self.operand_defs[index],
                given: Vec::new(),
                line: None,
            },
            Some(reg),
        )?;
        self.depth -= 1;
        Some(true)
    }

    /// Checks that a register may be written: in SSA only once, and outside it only whole.
    pub(super) fn claim(&self, reg: Reg) -> Option<()> {
        let Reg::Virt(_, sub) = reg else { return Some(()) };
        let is_written = self.inputs.iter().chain(&self.body).any(|instr| access::may_write(instr, reg));
        (sub == SubReg::NONE && !(is_written && self.function.form() == Form::Ssa)).then_some(())
    }
}
