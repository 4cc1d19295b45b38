//! Running a program on one simulated wave.

mod branch_override;
mod evaluate;
mod executor;
mod memory;
mod storage;
mod values;

pub use branch_override::{BranchOverride, Chooser, Decision, Guide, NoOverride};
pub use executor::Executor;
pub use memory::{DwordAddress, Memory, StoredDword, Stores, get_initial_dword};
pub use values::Values;

use std::collections::BTreeSet;

use self::executor::UndefinedBehaviour;
use self::memory::TrialMemory;
use super::instr::{Item, Precision, Sink, Store, hash_text};
use super::program::{Program, Step};
use super::term::{Term, mask, mix};
use crate::mir::{BlockId, InstrId};
use crate::target::PhysReg;

/// The indices of the set bits of `lanes`.
pub fn iterate_lanes(lanes: u64) -> impl Iterator<Item = usize> {
    let nonzero = |lanes: u64| Some(lanes).filter(|&lanes| lanes != 0);
    std::iter::successors(nonzero(lanes), move |rest| nonzero(rest & (rest - 1)))
        .map(|rest| rest.trailing_zeros() as usize)
}

/// Which version of a function is running.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Version {
    /// Undefined bits are tracked, since the other version may give them any value.
    Before,
    /// Undefined bits read as noise.
    After,
}

/// One word that an event showed. Its lanes are in [`Trace::words`].
#[derive(Clone, Copy, Debug)]
pub struct Observation {
    pub item: Item,
    pub word: u8,
    pub operand: Option<usize>,
    pub varying: bool,
    start: usize,
}

#[derive(Clone, Debug)]
pub struct EventRecord {
    pub instr: InstrId,
    pub identity: u64,
    pub exec: u64,
    pub observed: Vec<Observation>,
    /// The stores since the previous event.
    pub stores: Stores,
}

/// Why a run stopped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum End {
    #[default]
    Finished,
    /// It reached a limit.
    CutShort,
    /// Control came to depend on an undefined value.
    Undefined,
}

/// What a run did.
#[derive(Debug, Default)]
pub struct Trace {
    pub events: Vec<EventRecord>,
    /// Values and their undefined bits.
    words: Vec<(u32, u32)>,
    pub end: End,
    /// The stores after the last event.
    pub last_stores: Stores,
    /// With [`Wave::logs_overlaps`], the pairs of instructions of which one stored a byte that the other accessed.
    pub overlaps: BTreeSet<(InstrId, InstrId)>,
    /// The first instruction at which each lane violated a requirement of a memory access.
    pub faults: Vec<(InstrId, u64)>,
    /// The return, and the callee-saved registers that it leaves modified.
    pub unrestored: Option<(InstrId, Vec<PhysReg>)>,
    pub blocks_run: usize,
    /// The block and position of the steps that ran, with some lane active if they work on lanes.
    pub steps_run: Vec<Vec<bool>>,
}

impl Trace {
    /// The lanes that have faulted.
    pub fn get_faulted_lanes(&self) -> u64 {
        self.faults.iter().fold(0, |lanes, fault| lanes | fault.1)
    }

    /// The value of `observed` in `lane`, and its undefined bits.
    pub fn word(&self, observed: &Observation, lane: usize) -> (u32, u32) {
        self.words[observed.start + if observed.varying { lane } else { 0 }]
    }
}

/// When to cut a run short.
#[derive(Clone, Copy)]
pub struct Limits {
    pub blocks: usize,
    pub events: usize,
}

impl Limits {
    /// Enough for some turns of every loop.
    pub fn for_program(program: &Program) -> Self {
        Self { blocks: 400 + 20 * program.blocks.len(), events: !0 }
    }
}

enum Flow {
    Next,
    Jump(BlockId),
    Finish,
}

/// How memory accesses are compared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MemoryModel {
    /// Loads see earlier stores, and the stored bytes are compared at each event.
    Ordered,
    /// Memory never changes, and each store is an event. Any reordering of accesses is then unobservable.
    Unordered,
}

/// A wave that can run one program many times.
pub struct Wave<'a> {
    program: &'a Program<'a>,
    model: MemoryModel,
    executor: Executor,
    trace: Trace,
    /// Whether to fill in [`Trace::overlaps`].
    pub logs_overlaps: bool,
}

/// The state of one run, apart from the registers.
struct Environment<'a> {
    values: &'a Values<'a>,
    memory: TrialMemory<'a>,
    branch_override: &'a mut dyn BranchOverride,
}

impl<'a> Wave<'a> {
    pub fn new(program: &'a Program<'a>, version: Version, model: MemoryModel) -> Self {
        Self {
            program,
            model,
            executor: Executor::new(&program.cells, program.wave, version),
            trace: Trace::default(),
            logs_overlaps: false,
        }
    }

    /// Sets whether the inexact results of altered instructions count as undefined.
    pub fn set_tainting(&mut self, is_enabled: bool) {
        self.executor.tainted_precision = is_enabled.then_some(Precision::Approximate);
    }

    /// Runs from the state that `values` gives.
    pub fn run(
        &mut self,
        values: &Values,
        branch_override: &mut dyn BranchOverride,
        limits: Limits,
    ) -> Trace {
        let program = self.program;
        self.executor.storage.reset(program, values, self.executor.version);
        self.trace.steps_run = vec![Vec::new(); program.blocks.len()];
        let mut environment =
            Environment { values, memory: TrialMemory::new(values, self.logs_overlaps), branch_override };
        let mut next = program.function.blocks().next();
        while let Some(block) = next {
            self.trace.blocks_run += 1;
            if self.trace.blocks_run > limits.blocks || self.trace.events.len() >= limits.events {
                self.trace.end = End::CutShort;
                break;
            }
            environment.branch_override.enter(block);
            next = self.run_block(block, &mut environment);
        }
        self.trace.overlaps = environment.memory.take_overlaps();
        self.trace.last_stores = environment.memory.flush();
        std::mem::take(&mut self.trace)
    }

    fn run_block(&mut self, block: BlockId, environment: &mut Environment) -> Option<BlockId> {
        let steps = &self.program.blocks[block.index()];
        let mut ran = std::mem::take(&mut self.trace.steps_run[block.index()]);
        ran.resize(steps.body.len() + steps.exit.len(), false);
        let mut next = steps.next;
        for (step, ran) in steps.body.iter().zip(&mut ran) {
            match self.run_step(step, environment, ran) {
                Ok(Flow::Next) => continue,
                Ok(Flow::Jump(target)) => next = Some(target),
                Ok(Flow::Finish) => next = None,
                Err(UndefinedBehaviour) => (next, self.trace.end) = (None, End::Undefined),
            }
            break;
        }
        for (step, ran) in steps.exit.iter().zip(&mut ran[steps.body.len()..]) {
            _ = self.run_step(step, environment, ran);
        }
        self.trace.steps_run[block.index()] = ran;
        next
    }

    fn run_step(
        &mut self,
        step: &Step,
        environment: &mut Environment,
        ran: &mut bool,
    ) -> Result<Flow, UndefinedBehaviour> {
        let (semantics, executor, values) = (&*step.semantics, &mut self.executor, environment.values);
        let (exec, exec_undefined) = executor.storage.scalar(self.program.exec);
        if exec_undefined != 0 {
            return Err(UndefinedBehaviour);
        }
        environment.memory.instr = step.instr;
        *ran |= exec != 0 || !semantics.is_vector;
        executor.evaluate(step, values, &environment.memory, exec, Decision::default());
        if let Some(condition) = semantics.condition() {
            let (natural, undefined) =
                (executor.get_value(condition.value)[0], executor.get_shadow(condition.shadow)[0]);
            let width = semantics.terms.width(condition.value);
            let lanes = if width == 1 { 1 } else { exec & mask(width) };
            let decision = environment.branch_override.decide(natural, undefined, lanes, width == 1);
            if decision != Decision::default() {
                executor.evaluate(step, values, &environment.memory, exec, decision);
            }
        }
        let is_taken = executor.write_registers(step, values, exec)?;
        if self.model == MemoryModel::Ordered {
            executor.write_memory(step, &mut environment.memory, exec)?;
            let faults = executor.find_faults(step, exec);
            if faults != 0 && faults & !self.trace.get_faulted_lanes() != 0 {
                self.trace.faults.push((step.instr, faults));
            }
        } else {
            semantics.stores.iter().try_for_each(|store| self.record_store(step, store, exec))?;
        }
        if let Some(event) = semantics.event.filter(|event| exec != 0 || !event.needs_lanes) {
            let stores = if self.model == MemoryModel::Ordered {
                environment.memory.flush()
            } else {
                Stores::default()
            };
            self.record_event(step, event.identity, exec, stores);
            if event.ends {
                self.record_unrestored_registers(step.instr, values);
                return Ok(Flow::Finish);
            }
        }
        Ok(step.target.filter(|_| is_taken).map_or(Flow::Next, Flow::Jump))
    }

    fn record_unrestored_registers(&mut self, id: InstrId, values: &Values) {
        if self.program.function[id].opcode.returns_to_caller() {
            let mut modified = self.executor.storage.find_modified_registers(self.program, values);
            modified.retain(|&reg| self.program.must_preserve(reg));
            self.trace.unrestored = Some((id, modified));
        }
    }

    /// Records dword number `word` of a term and its shadow.
    fn observe(&mut self, step: &Step, [value, shadow]: [Term; 2], word: u8) -> (bool, usize) {
        let (terms, start) = (&step.semantics.terms, self.trace.words.len());
        let (varying, stride) = (terms[value].varying, usize::from(terms[shadow].varying));
        let (value, shadow) = (self.executor.get_value(value), self.executor.get_shadow(shadow));
        let lanes = 0..if varying { self.program.wave.into() } else { 1 };
        let shift = 32 * word;
        self.trace.words.extend(
            lanes.map(|lane| ((value[lane] >> shift) as u32, (shadow[lane * stride] >> shift) as u32)),
        );
        (varying, start)
    }

    fn record_event(&mut self, step: &Step, identity: u64, exec: u64, stores: Stores) {
        let mut observed = Vec::new();
        for output in &step.semantics.outputs {
            if let Sink::Observe { item, word, operand } = output.sink {
                let (varying, start) = self.observe(step, [output.value, output.shadow], 0);
                observed.push(Observation { item, word, operand, varying, start });
            }
        }
        self.trace.events.push(EventRecord { instr: step.instr, identity, exec, observed, stores });
    }

    fn record_store(&mut self, step: &Step, store: &Store, exec: u64) -> Result<(), UndefinedBehaviour> {
        let (enable, enable_undefined) =
            (self.executor.get_value(store.enable[0]), self.executor.get_shadow(store.enable[1]));
        if iterate_lanes(exec).any(|lane| enable_undefined[lane] != 0) {
            return Err(UndefinedBehaviour);
        }
        let exec = iterate_lanes(exec).fold(0, |lanes, lane| lanes | enable[lane] << lane);
        if exec == 0 {
            return Ok(());
        }
        let fields = [
            (Item::Address, store.address, 0),
            (Item::Address, store.address, 1),
            (Item::Data, store.data, 0),
        ];
        let observed = fields.map(|(item, terms, word)| {
            let (varying, start) = self.observe(step, terms, word);
            Observation { item, word, operand: None, varying, start }
        });
        let identity = mix(hash_text(store.space.name()), step.semantics.terms.width(store.data[0]).into());
        self.trace.events.push(EventRecord {
            instr: step.instr,
            identity,
            exec,
            observed: observed.into(),
            stores: Stores::default(),
        });
        Ok(())
    }
}
