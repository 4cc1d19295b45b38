//! One wave of a dispatch, which runs up to its next barrier.

use super::memory::{AccessError, WaveMemory};
use super::{KernelDescriptor, Launcher};
use crate::mir::{BlockId, Instr, Operand, Reg, RegFlags};
use crate::target::{Opcode, PhysReg, Property};
use crate::verify::instr::Precision;
use crate::verify::program::Step;
use crate::verify::simulate::{Decision, Executor, Values, Version, iterate_lanes};

const MAX_CALL_DEPTH: usize = 1000;
/// A return address is this plus the depth of the call.
const RETURN_ADDRESS_BASE: u64 = 0x7000_0000;

/// Why a wave cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum WaveError {
    #[error(transparent)]
    Access(#[from] AccessError),
    #[error("lane {0} violates the alignment, size or address range of the access")]
    Fault(usize),
    #[error("${0} is outside the {1} registers that the kernel descriptor declares")]
    RegisterLimit(PhysReg, u32),
    #[error("the instruction has no semantics")]
    MissingSemantics,
    #[error("control flow or an address depends on an instruction without exact semantics")]
    InexactControl,
    #[error("the wave traps")]
    Trap,
    #[error("{0:#x} is not the address of a function of the module")]
    CallTarget(u64),
    #[error("{0:#x} is not the return address")]
    ReturnAddress(u64),
    #[error("calls nest more than {MAX_CALL_DEPTH} deep")]
    CallDepth,
    #[error("the object file does not define `{0}`; for a private constant, compile with -save-temp-labels")]
    UnresolvedSymbol(String),
    #[error("the wave exceeds the limit of {0} instructions")]
    StepLimit(u64),
    #[error("control reaches the end of a block that has no successor")]
    FallsOffEnd,
}

/// The index of a function, a block of it, and the index of a step there.
#[derive(Clone, Copy)]
pub struct ProgramCounter {
    pub function: usize,
    pub block: BlockId,
    pub step: usize,
}

enum Transfer {
    Next,
    Barrier,
    Jump(ProgramCounter),
    End,
}

pub struct DispatchWave {
    pub executor: Executor,
    pub scratch: Vec<Vec<u8>>,
    /// `None` once the wave has ended.
    pub counter: Option<ProgramCounter>,
    call_stack: Vec<ProgramCounter>,
    step_count: u64,
}

fn find_register(instr: &Instr, is_def: bool) -> Option<PhysReg> {
    let operand = instr.regs().find(|operand| {
        operand.flags.contains(RegFlags::DEF) == is_def && !operand.flags.contains(RegFlags::IMPLICIT)
    })?;
    if let Reg::Phys(reg) = operand.reg { Some(reg) } else { None }
}

fn start_of(function: usize) -> ProgramCounter {
    ProgramCounter { function, block: BlockId::from_index(0), step: 0 }
}

impl DispatchWave {
    /// A wave at the start of `kernel`, with noise in its registers.
    pub fn new(launcher: &Launcher, kernel: usize, values: &Values) -> Self {
        let mut executor = Executor::new(&launcher.cells, launcher.programs[kernel].wave, Version::After);
        executor.storage.fill_with_noise(values);
        executor.tainted_precision = Some(Precision::Partial);
        Self {
            executor,
            scratch: Vec::new(),
            counter: Some(start_of(kernel)),
            call_stack: Vec::new(),
            step_count: 0,
        }
    }

    /// Sets each lane of a 32-bit register, if the module uses it.
    pub fn set_lanes(&mut self, launcher: &Launcher, reg: PhysReg, lanes: &[u64; 64]) {
        if let Some(location) = launcher.cells.find_dword(reg) {
            self.executor.storage.write(location, !0, lanes, None);
        }
    }

    /// Sets a scalar register of 32 or 64 bits.
    pub fn set_scalar(&mut self, launcher: &Launcher, reg: PhysReg, value: u64) {
        for index in 0..reg.halves.div_ceil(2) {
            let dword = PhysReg { first: reg.first + 2 * u16::from(index), halves: 2 };
            self.set_lanes(launcher, dword, &[value >> (32 * index) & 0xffff_ffff; 64]);
        }
    }

    fn get_address(&self, launcher: &Launcher, reg: Option<PhysReg>) -> u64 {
        let get_dword = |index: u16| {
            let location = launcher.cells.find_dword(PhysReg { first: reg?.first + 2 * index, halves: 2 })?;
            Some(self.executor.storage.scalar(location).0)
        };
        get_dword(0).unwrap_or(0) | get_dword(1).unwrap_or(0) << 32
    }

    /// Runs until the next barrier or the end. After an error, `counter` is at the instruction that failed.
    pub fn run(
        &mut self,
        launcher: &Launcher,
        descriptor: &KernelDescriptor,
        values: &Values,
        memory: &mut WaveMemory,
    ) -> Result<(), WaveError> {
        while let Some(counter) = self.counter {
            let steps = &launcher.programs[counter.function].blocks[counter.block.index()];
            let Some(step) = steps.body.get(counter.step) else {
                self.counter = Some(ProgramCounter {
                    block: steps.next.ok_or(WaveError::FallsOffEnd)?,
                    step: 0,
                    ..counter
                });
                continue;
            };
            self.step_count += 1;
            if self.step_count > launcher.max_steps {
                return Err(WaveError::StepLimit(launcher.max_steps));
            }
            let (next, function) = (
                ProgramCounter { step: counter.step + 1, ..counter },
                launcher.programs[counter.function].function,
            );
            check_registers(&function[step.instr], descriptor, function.subtarget())?;
            let transfer = if step.semantics.precision == Precision::Opaque {
                self.run_opaque(launcher, step, next)?
            } else {
                self.run_step(launcher, step, values, memory, next)?
            };
            self.counter = match transfer {
                Transfer::Next | Transfer::Barrier => Some(next),
                Transfer::Jump(target) => Some(target),
                Transfer::End => None,
            };
            if matches!(transfer, Transfer::Barrier) {
                break;
            }
        }
        Ok(())
    }

    fn run_step(
        &mut self,
        launcher: &Launcher,
        step: &Step,
        values: &Values,
        memory: &mut WaveMemory,
        next: ProgramCounter,
    ) -> Result<Transfer, WaveError> {
        let (exec, exec_undefined) = self.executor.storage.scalar(launcher.programs[next.function].exec);
        if exec_undefined != 0 {
            return Err(WaveError::InexactControl);
        }
        // The lanes of an atomic take turns.
        let is_atomic = step.semantics.has_loads && !step.semantics.stores.is_empty();
        let turns: Vec<u64> =
            if is_atomic { iterate_lanes(exec).map(|lane| 1 << lane).collect() } else { vec![exec] };
        let mut is_taken = false;
        for lanes in turns {
            self.executor.evaluate(step, values, memory, lanes, Decision::default());
            is_taken =
                self.executor.write_registers(step, values, lanes).map_err(|_| WaveError::InexactControl)?;
            self.executor.write_memory(step, memory, lanes).map_err(|_| WaveError::InexactControl)?;
            memory.error.take().map_or(Ok(()), Err)?;
            if let Some(lane) = iterate_lanes(self.executor.find_faults(step, lanes)).next() {
                return Err(WaveError::Fault(lane));
            }
        }
        Ok(step
            .target
            .filter(|_| is_taken)
            .map_or(Transfer::Next, |block| Transfer::Jump(ProgramCounter { block, step: 0, ..next })))
    }

    /// Runs a call, a return or an instruction that only synchronizes.
    fn run_opaque(
        &mut self,
        launcher: &Launcher,
        step: &Step,
        next: ProgramCounter,
    ) -> Result<Transfer, WaveError> {
        let function = launcher.programs[next.function].function;
        let (instr, opcode) = (&function[step.instr], function[step.instr].opcode);
        if opcode.has(Property::Call) {
            let address = self.get_address(launcher, find_register(instr, false));
            let callee = *launcher.entry_points.get(&address).ok_or(WaveError::CallTarget(address))?;
            launcher.check_symbols(callee)?;
            if let Some(link) = find_register(instr, true) {
                self.set_scalar(launcher, link, RETURN_ADDRESS_BASE + self.call_stack.len() as u64);
                self.call_stack.push(next);
            }
            return if self.call_stack.len() > MAX_CALL_DEPTH {
                Err(WaveError::CallDepth)
            } else {
                Ok(Transfer::Jump(start_of(callee)))
            };
        }
        if opcode.returns_to_caller() {
            let (address, target) =
                (self.get_address(launcher, find_register(instr, false)), self.call_stack.pop());
            let is_expected = address == RETURN_ADDRESS_BASE + self.call_stack.len() as u64;
            return target
                .filter(|_| is_expected)
                .map(Transfer::Jump)
                .ok_or(WaveError::ReturnAddress(address));
        }
        let is_empty_asm =
            matches!(instr.operands.first(), Some(&Operand::Other(text)) if function.text(text) == "&\"\"");
        let has_explicit_register =
            instr.operands[..instr.explicit_count()].iter().any(|operand| operand.as_reg().is_some());
        match opcode {
            _ if opcode.has(Property::Return) => Ok(Transfer::End),
            _ if opcode.has(Property::Trap) => Err(WaveError::Trap),
            Opcode::INLINEASM if is_empty_asm => Ok(Transfer::Next),
            _ if opcode.has(Property::WaitOrPadding) => Ok(Transfer::Next),
            // The simulator has no hardware register but the mode, whose writes have semantics.
            _ if opcode.has(Property::Sopk) && opcode.implicit_defs() == [PhysReg::MODE] => {
                Ok(Transfer::Next)
            }
            _ if opcode == Opcode::INLINEASM
                || has_explicit_register
                || opcode.has(Property::Terminator)
                || step.semantics.event.is_none() =>
            {
                Err(WaveError::MissingSemantics)
            }
            _ if opcode.has(Property::Convergent) => Ok(Transfer::Barrier),
            _ => Ok(Transfer::Next),
        }
    }
}

fn check_registers(
    instr: &Instr,
    descriptor: &KernelDescriptor,
    cpu: &crate::target::Subtarget,
) -> Result<(), WaveError> {
    for operand in instr.regs().filter(|operand| !operand.flags.contains(RegFlags::IMPLICIT)) {
        if let Reg::Phys(reg) = operand.reg
            && let Some(limit) = descriptor.get_register_limit(cpu, reg)
            && reg.number() + reg.bits().div_ceil(32) > limit
        {
            return Err(WaveError::RegisterLimit(reg, limit));
        }
    }
    Ok(())
}
