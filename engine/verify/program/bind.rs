//! From the ports of an instruction's semantics to cells.

use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashSet;

use super::cells::{self, Owner};
use super::{BindOptions, Cells, InputSource, Location, Purpose, Step, SymbolReference};
use crate::mir::{Form, Function, Instr, InstrFlags, InstrId, Operand, Reg, RegFlags, RegOperand};
use crate::target::{Bank, Feature, Opcode, OperandName, PhysReg, Property, SubReg};
use crate::verify::instr::{Access, Context, InstrSemantics, Kind, Port, Register, Shape, Sink, hash_text};

/// The register that reads as zero and drops what is written to it.
static NULL: LazyLock<Option<PhysReg>> =
    LazyLock::new(|| PhysReg::from_name("sgpr_null64").or(PhysReg::from_name("sgpr_null")));

/// The mode register, laid out as the hardware has it.
pub fn mode_register(function: &Function) -> u32 {
    let mode = function.info().mode;
    let bits = [
        mode.fp32_input_denormals,
        mode.fp32_output_denormals,
        mode.fp64_fp16_input_denormals,
        mode.fp64_fp16_output_denormals,
        mode.dx10_clamp,
        mode.ieee,
    ];
    (4..).zip(bits).map(|(bit, on)| u32::from(on) << bit).sum()
}

/// A register operand's storage.
#[derive(Clone, Copy)]
pub struct Run {
    owner: Owner,
    first: u32,
    pub halves: u8,
    pub vector: bool,
}

pub struct Binder<'a, 'b> {
    pub function: &'a Function,
    pub cells: Cells,
    pub unresolved_symbol: Option<String>,
    pub(super) options: BindOptions<'b>,
    pub(super) context: Context,
    pub(super) scratch_resource: Option<PhysReg>,
    /// The bytes of code since the last instruction that read the program counter.
    bytes_since_program_counter: Option<u32>,
    /// Of the block so far: the registers written, and those that hold a copy of `$exec`.
    written: FxHashSet<Reg>,
    pub(super) exec_copies: Vec<Reg>,
    /// The SSA registers that hold an immediate.
    pub(super) constants: FxHashSet<Reg>,
}

impl<'a, 'b> Binder<'a, 'b> {
    pub fn new(function: &'a Function, options: BindOptions<'b>, cells: Cells) -> Self {
        let subtarget = function.subtarget();
        let sets_mode = function
            .all_instrs()
            .flat_map(|id| function[id].regs())
            .any(|operand| operand.reg == Reg::Phys(PhysReg::MODE) && operand.flags.contains(RegFlags::DEF));
        let context = Context {
            wave: subtarget.wave_size() as u8,
            generation: subtarget.generation() as u8,
            features: options.semantics.features_of(subtarget),
            mode: (!sets_mode
                && (function.info().is_entry || !matches!(options.purpose, Purpose::Execution(_))))
            .then(|| mode_register(function)),
            is_entry: function.info().is_entry,
            wide_literals: Feature::from_name("64-bit-literals")
                .is_some_and(|feature| subtarget.has(feature)),
        };
        Self {
            function,
            cells,
            unresolved_symbol: None,
            scratch_resource: super::find_info_register(function, "scratchRSrcReg"),
            bytes_since_program_counter: None,
            options,
            context,
            written: FxHashSet::default(),
            exec_copies: Vec::new(),
            constants: find_constants(function),
        }
    }

    pub fn start_block(&mut self) {
        self.bytes_since_program_counter = None;
        self.written.clear();
        self.exec_copies.clear();
    }

    /// Whether the instruction only informs the compiler, and the program runs as on hardware.
    pub fn is_ignored(&self, id: InstrId) -> bool {
        self.function[id].opcode.has(Property::Meta) && matches!(self.options.purpose, Purpose::Execution(_))
    }

    pub fn reads_a_result_of_this_block(&self, id: InstrId) -> bool {
        let mut reads = self.function[id]
            .regs()
            .filter(|use_| !use_.flags.intersects(RegFlags::DEF | RegFlags::IMPLICIT));
        reads.any(|operand| self.written.contains(&operand.reg))
    }

    pub(super) fn run(&self, reg: Reg) -> Option<Run> {
        match reg {
            Reg::None => None,
            Reg::Phys(reg) => Some(Run {
                owner: Owner::Physical,
                first: reg.first.into(),
                halves: reg.halves,
                vector: cells::is_vector(reg),
            }),
            Reg::Virt(vreg, sub) => {
                // One-bit classes hold lane masks.
                let (halves, vector) = match self.function.vreg(vreg).class {
                    Some(class) if class.bits() < 16 => (self.context.wave / 16, false),
                    Some(class) => ((class.bits() / 16) as u8, class.bank() != Some(Bank::Sgpr)),
                    // A generic register has a value in each lane, whatever its bank.
                    None => ((self.function.bits(reg).unwrap_or(32).div_ceil(32) * 2).min(254) as u8, true),
                };
                let halves = if sub == SubReg::NONE { halves } else { sub.halves };
                Some(Run { owner: Owner::Virtual(vreg), first: sub.first.into(), halves, vector })
            }
        }
    }

    /// The step for the start of the block, if there is one, and the step in place.
    pub fn instruction(&mut self, id: InstrId) -> (Option<Step>, Step) {
        let instr = &self.function[id];
        let instr_semantics = self.options.semantics.get_instr_semantics(&self.shape(id));
        let entry = instr_semantics.entry.clone().map(|entry| self.bind(id, entry, &[]));
        let step = self.bind(id, instr_semantics, &[]);
        if step.semantics.inputs.iter().any(|input| input.port == Port::ProgramCounter) {
            self.bytes_since_program_counter = Some(0);
        } else if let Some(bytes) = &mut self.bytes_since_program_counter {
            let args: Vec<_> = instr.operands[..instr.explicit_count()]
                .iter()
                .map(|operand| self.function.arg(operand))
                .collect();
            *bytes += self.function.subtarget().size(instr.opcode, &args);
        }
        for result in instr.regs().filter(|operand| operand.flags.contains(RegFlags::DEF)) {
            self.written.insert(result.reg);
            self.exec_copies.retain(|&copy| copy != result.reg);
        }
        let exec = Reg::Phys(self.function.subtarget().exec());
        if let [Operand::Reg(copy), Operand::Reg(source), ..] = instr.operands[..]
            && source.reg == exec
            && (instr.opcode == Opcode::COPY || instr.opcode.has(Property::MoveImm))
            && self.exec_copies.len() < 8
        {
            self.exec_copies.push(copy.reg);
        }
        (entry, step)
    }

    fn operand_run(&self, id: InstrId, index: usize) -> Option<Run> {
        self.run(self.function[id].operands[index].as_reg()?.reg)
    }

    /// The copy from a PHI's operand into the cells that carry it over the edge.
    pub fn phi_input(&mut self, phi: InstrId, index: usize) -> Step {
        let incoming =
            self.operand_run(phi, 0).map(|run| Run { owner: Owner::Incoming(phi), first: 0, ..run });
        let defined = !self.function[phi].operands[index].is(RegFlags::UNDEF);
        self.copy(phi, [incoming, self.operand_run(phi, index).filter(|_| defined)])
    }

    /// The copy from those cells into the PHI's result.
    pub fn phi_result(&mut self, phi: InstrId) -> Step {
        let result = self.operand_run(phi, 0);
        self.copy(phi, [result, result.map(|run| Run { owner: Owner::Incoming(phi), first: 0, ..run })])
    }

    fn copy(&mut self, id: InstrId, runs: [Option<Run>; 2]) -> Step {
        let kind = |(run, def): (&Option<Run>, bool)| {
            let Run { halves, vector, .. } = (*run)?;
            Some(Kind::Register(Register::new(halves, vector, def)))
        };
        let shape = Shape {
            opcode: if runs[1].is_some() { Opcode::COPY } else { Opcode::IMPLICIT_DEF },
            unknown_name: 0,
            operands: runs.iter().zip([true, false]).map(|run| kind(run).unwrap_or(Kind::Nothing)).collect(),
            flags: InstrFlags::empty(),
            access: Access::default(),
            context: self.context,
        };
        Step { target: None, ..self.bind(id, self.options.semantics.get_instr_semantics(&shape), &runs) }
    }

    /// `runs` stand in for the first operands.
    fn bind(&mut self, id: InstrId, instr_semantics: Arc<InstrSemantics>, runs: &[Option<Run>]) -> Step {
        let instr = &self.function[id];
        let sources =
            instr_semantics.inputs.iter().map(|input| self.origin(instr, input.port, runs)).collect();
        let location = |sink| match sink {
            Sink::Write(port) | Sink::WriteEveryLane(port) => self.location(instr, port, runs),
            _ => None,
        };
        let locations = instr_semantics.outputs.iter().map(|output| output.sink).map(location).collect();
        let target = instr.operands.iter().find_map(|operand| match *operand {
            Operand::Block(block) => Some(block),
            _ => None,
        });
        Step {
            instr: id,
            is_altered: self.options.altered.get(id.index()) == Some(&true),
            semantics: instr_semantics,
            sources,
            locations,
            clobbers: Vec::new(),
            target,
        }
    }

    fn location(&mut self, instr: &Instr, port: Port, runs: &[Option<Run>]) -> Option<Location> {
        match port {
            Port::Operand { index, first, halves } => {
                let run = match runs.get(index) {
                    Some(&run) => run?,
                    None => match instr.operands[index].as_reg()?.reg {
                        Reg::Phys(reg) if NULL.is_some_and(|null| null.overlaps(reg)) => return None,
                        reg => self.run(reg)?,
                    },
                };
                Some(self.cells.location(run.owner, run.first + u32::from(first), halves, run.vector))
            }
            Port::Slot { index, first, halves, vector } => {
                let Operand::FrameIndex(slot) = instr.operands[index] else { return None };
                let offset =
                    OperandName::from_name("offset").and_then(|name| instr.opcode.operand_index(name));
                let offset = match offset.and_then(|index| instr.operands.get(index)) {
                    Some(&Operand::Imm(bytes)) => u32::from(bytes as u16) / 2,
                    _ => 0,
                };
                Some(self.cells.location(
                    Owner::Slot(self.find_stack_position(slot)),
                    offset + u32::from(first),
                    halves,
                    vector,
                ))
            }
            Port::Fixed(reg) => Some(self.cells.physical(reg)),
            Port::Epoch => Some(self.cells.location(Owner::Epoch, 0, 2, false)),
            _ => None,
        }
    }

    fn origin(&mut self, instr: &Instr, port: Port, runs: &[Option<Run>]) -> InputSource {
        let is_executed = matches!(self.options.purpose, Purpose::Execution(_));
        match port {
            Port::Undefined(_) => return InputSource::Undefined,
            Port::SteerFlip => return InputSource::SteerFlip,
            Port::SteerClear => return InputSource::SteerClear,
            Port::Inexact(precision) => return InputSource::Inexact(precision),
            Port::Epoch if matches!(self.options.purpose, Purpose::LatePasses) => {
                return InputSource::Constant(0);
            }
            Port::Fixed(reg)
                if !is_executed && instr.regs().any(|operand| is_undefined_use(operand, reg)) =>
            {
                return InputSource::UndefinedRegister(self.cells.physical(reg));
            }
            Port::StoredBytes => return InputSource::StoredBytes,
            Port::ProgramCounter if is_executed => return InputSource::Constant(0),
            Port::ProgramCounter => {
                return InputSource::Address { object: hash_text("program counter"), offset: 0 };
            }
            Port::Operand { index, .. } if runs.is_empty() => match instr.operands[index] {
                Operand::Symbolic(symbol, _) => return InputSource::Symbolic(symbol),
                Operand::Imm(value) => return InputSource::Constant(value as u64),
                Operand::FrameIndex(slot) => return InputSource::Frame(self.find_stack_position(slot)),
                Operand::Global(text, offset) => return self.bind_symbol(self.function.text(text), offset),
                Operand::Other(text) => return self.bind_symbol(self.function.text(text), 0),
                operand if operand.is(RegFlags::UNDEF) && !operand.is(RegFlags::DEF) && !is_executed => {
                    return self
                        .location(instr, port, runs)
                        .map_or(InputSource::Undefined, InputSource::UndefinedRegister);
                }
                _ => {}
            },
            _ => {}
        }
        self.location(instr, port, runs).map_or(InputSource::Constant(0), InputSource::Location)
    }

    /// llc renumbers stack objects by their positions when it reads a function.
    fn find_stack_position(&self, id: i32) -> i32 {
        self.function.stack_object_position(id).map_or(id, |position| position as i32)
    }

    pub(super) fn is_set_by_late_passes(&self, instr: &Instr, index: usize) -> bool {
        let name = instr.opcode.operands().get(index).and_then(|info| info.name());
        matches!(self.options.purpose, Purpose::LatePasses)
            && name.is_some_and(|name| name.name() == "cpol" || name.name().starts_with("wait"))
    }

    fn bind_symbol(&mut self, text: &str, addend: i64) -> InputSource {
        // A relative relocation counts from its literal, which follows the 4 bytes of the instruction.
        let distance =
            self.bytes_since_program_counter.filter(|_| text.contains("rel32")).map_or(0, |bytes| bytes + 4);
        let offset = addend.wrapping_sub(distance.into());
        match self.options.purpose {
            Purpose::Rewrite => InputSource::Address { object: hash_text(text), offset: addend },
            Purpose::LatePasses => InputSource::Address { object: hash_text(text), offset },
            Purpose::Execution(resolve) => {
                InputSource::Constant(resolve(SymbolReference { text, offset }).unwrap_or_else(|| {
                    self.unresolved_symbol.get_or_insert_with(|| text.to_owned());
                    0
                }))
            }
        }
    }

    /// Adds what a register mask, or the `undef` on a partial write, leaves undefined. All cells must be known by now.
    pub fn add_clobbers(&mut self, step: &mut Step) {
        let function = self.function;
        let instr = &function[step.instr];
        for operand in &instr.operands {
            match *operand {
                Operand::Reg(RegOperand { reg: Reg::Virt(vreg, sub), flags, .. })
                    if sub != SubReg::NONE
                        && flags.contains(RegFlags::DEF | RegFlags::UNDEF)
                        && !flags.contains(RegFlags::IMPLICIT)
                        && !instr.bundled =>
                {
                    let Some(run) = self.run(Reg::Virt(vreg, SubReg::NONE)) else { continue };
                    let words = (0..u32::from(run.halves)).step_by(2);
                    step.clobbers
                        .extend(words.map(|first| self.cells.location(run.owner, first, 2, run.vector)));
                }
                Operand::RegMask(_) | Operand::CustomRegMask(_) => {
                    let preserves = |reg| matches!(operand, Operand::RegMask(mask) if mask.preserves(reg));
                    let used = self
                        .cells
                        .scalars
                        .iter()
                        .chain(&self.cells.vectors)
                        .filter_map(|cell| cell.physical());
                    let lost: Vec<PhysReg> =
                        used.filter(|&reg| !preserves(reg) && !function.info().reserved(reg)).collect();
                    step.clobbers.extend(lost.into_iter().map(|reg| self.cells.physical(reg)));
                }
                _ => {}
            }
        }
    }
}

/// Whether `operand` is an implicit `undef` read of `reg`.
fn is_undefined_use(operand: &RegOperand, reg: PhysReg) -> bool {
    let flags = operand.flags & (RegFlags::IMPLICIT | RegFlags::UNDEF | RegFlags::DEF);
    flags == RegFlags::IMPLICIT | RegFlags::UNDEF
        && matches!(operand.reg, Reg::Phys(used) if used.contains(reg))
}

fn find_constants(function: &Function) -> FxHashSet<Reg> {
    let mut constants = FxHashSet::default();
    if function.form() != Form::Ssa {
        return constants;
    }
    for instr in function.all_instrs().map(|id| &function[id]) {
        if let [Operand::Reg(RegOperand { reg: result @ Reg::Virt(..), .. }), source, ..] = instr.operands[..]
            && (instr.opcode == Opcode::COPY || instr.opcode.has(Property::MoveImm))
            && (source.as_int().is_some()
                || source.as_reg().is_some_and(|source| constants.contains(&source.reg)))
        {
            constants.insert(result);
        }
    }
    constants
}
