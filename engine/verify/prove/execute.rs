//! Running a function on terms, along every path, and saying when two versions differ.

use rustc_hash::FxHashMap;

use super::constants::PathTrace;
use super::memory::{self, SymbolicStore};
use crate::mir::BlockId;
use crate::target::PhysReg;
use crate::verify::instr::{Item, Sink};
use crate::verify::program::{Extent, InputSource, Location, Program, Step};
use crate::verify::simulate::Version;
use crate::verify::term::{Op, Space, Term, Terms};

/// The most blocks that all the paths through one function may run.
const MAX_BLOCKS: usize = 400;

/// What an input of the terms stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unknown {
    Constant(usize),
    Register(PhysReg),
    Address(u64),
    /// What undefined bits happen to be.
    Noise(usize),
    /// What an `undef` operand reads from a scalar or vector cell.
    CellNoise(usize, bool),
    Frame(i32),
    /// The address at which stores are compared.
    Probe,
}

/// A value and its undefined bits.
type Tracked = [Term; 2];

#[derive(Clone)]
struct EventRecord {
    identity: u64,
    active: Term,
    stores: Vec<SymbolicStore>,
    observed: Vec<((Item, u8), Tracked)>,
}

/// One path so far.
#[derive(Clone)]
pub struct Run {
    /// The scalar cells, then the vector ones.
    cells: [Vec<Tracked>; 2],
    taken: Term,
    events: Vec<EventRecord>,
    blocks: Vec<BlockId>,
    /// The stores since the last event.
    stores: Vec<SymbolicStore>,
    stored_bytes: Term,
    has_faulted: Term,
}

/// The terms of both versions of a function.
pub struct SymbolicState<'t> {
    pub terms: Terms,
    pub unknowns: Vec<Unknown>,
    numbers: FxHashMap<Unknown, usize>,
    trace: &'t PathTrace,
}

impl<'t> SymbolicState<'t> {
    pub fn new(trace: &'t PathTrace) -> Self {
        Self { terms: Terms::default(), unknowns: Vec::new(), numbers: FxHashMap::default(), trace }
    }

    fn unknown(&mut self, unknown: Unknown, width: u8, varying: bool) -> Term {
        let number = *self.numbers.entry(unknown).or_insert_with(|| {
            self.unknowns.push(unknown);
            self.unknowns.len() - 1
        });
        self.terms.input(number, width, varying)
    }

    /// With its known bits filled in, which often makes the two versions the same term.
    fn constant(&mut self, index: usize) -> Term {
        let whole = self.unknown(Unknown::Constant(index), 64, false);
        let Some(bits) = self.trace.pinned_bits(index) else { return whole };
        let low = self.terms.constant(self.trace.values[index] as u64, bits);
        if bits == 64 {
            return low;
        }
        let high = self.terms.extract(whole, bits, 64 - bits);
        self.terms.concat(high, low)
    }

    /// A term of the trail.
    pub fn import(&mut self, term: Term) -> Term {
        let inputs: Vec<_> = (0..self.trace.values.len()).map(|index| self.constant(index)).collect();
        self.terms.import(&self.trace.terms, &[term], |_, index, _| inputs[index])[0]
    }

    fn defined(&mut self, value: Term) -> Tracked {
        [value, self.terms.constant(0, self.terms.width(value))]
    }

    fn undefined(&mut self, version: Version, width: u8, varying: bool) -> Tracked {
        if version == Version::Before {
            return [0, !0].map(|bits| self.terms.constant(bits, width));
        }
        let noise = self.unknown(Unknown::Noise(self.unknowns.len()), width, varying);
        self.defined(noise)
    }

    /// Every path from the entry. `None` if the function has a loop, or too many paths.
    pub fn runs(&mut self, program: &Program, version: Version) -> Option<Vec<Run>> {
        let mut pending = vec![(self.start(program, version), program.function.blocks().next())];
        let mut ended = Vec::new();
        for _ in 0..MAX_BLOCKS {
            match pending.pop() {
                None => return Some(ended),
                Some((run, None)) => ended.push(run),
                Some((run, Some(block))) if run.blocks.contains(&block) => return None,
                Some((run, Some(block))) => pending.extend(self.block(program, version, run, block)),
            }
        }
        None
    }

    fn start(&mut self, program: &Program, version: Version) -> Run {
        let cells =
            [(&program.cells.scalars, false), (&program.cells.vectors, true)].map(|(cells, varying)| {
                let contents = cells.iter().map(|cell| {
                    let value = match cell.physical() {
                        Some(PhysReg::MODE) => self.terms.constant(program.mode.into(), 32),
                        Some(reg) if version == Version::After || program.is_defined_on_entry(reg) => {
                            self.unknown(Unknown::Register(reg), 32, varying)
                        }
                        _ if cell.is_epoch() => self.terms.constant(0, 32),
                        _ => return self.undefined(version, 32, varying),
                    };
                    self.defined(value)
                });
                contents.collect()
            });
        let [stored_bytes, has_faulted] = [32, 1].map(|width| self.terms.constant(0, width));
        Run {
            cells,
            taken: self.terms.constant(1, 1),
            events: Vec::new(),
            blocks: Vec::new(),
            stores: Vec::new(),
            stored_bytes,
            has_faulted,
        }
    }

    /// The ways out of a block, and where each leads.
    fn block(
        &mut self,
        program: &Program,
        version: Version,
        mut run: Run,
        block: BlockId,
    ) -> Vec<(Run, Option<BlockId>)> {
        let (steps, mut exits) = (&program.blocks[block.index()], Vec::new());
        run.blocks.push(block);
        let mut pending = vec![(run, 0)];
        'runs: while let Some((mut run, start)) = pending.pop() {
            for (index, step) in steps.body.iter().enumerate().skip(start) {
                // An event that needs lanes does not happen without them, so the run forks.
                if step.semantics.event.is_some_and(|event| event.needs_lanes) {
                    let [exec, _] = self.read(&run, program.exec, None);
                    let (mut idle, has_lanes) = (run.clone(), self.terms.any(exec));
                    self.assume(&mut idle, has_lanes, 0);
                    self.assume(&mut run, has_lanes, 1);
                    if self.terms.value(idle.taken) != Some(0) {
                        pending.push((idle, index + 1));
                    }
                }
                if let Some([jumps, undefined]) = self.step(program, version, &mut run, step) {
                    self.assume(&mut run, undefined, 0);
                    let mut other = run.clone();
                    self.assume(&mut other, jumps, 1);
                    self.assume(&mut run, jumps, 0);
                    exits.push((other, step.target));
                }
                if step.semantics.event.is_some_and(|event| event.ends) {
                    exits.push((run, None));
                    continue 'runs;
                }
            }
            exits.push((run, steps.next));
        }
        exits.retain(|(run, _)| self.terms.value(run.taken) != Some(0));
        for (run, _) in &mut exits {
            steps.exit.iter().for_each(|step| _ = self.step(program, version, run, step));
        }
        exits
    }

    fn assume(&mut self, run: &mut Run, term: Term, value: u64) {
        let holds = self.terms.is(term, value);
        run.taken = self.terms.binary(Op::And, run.taken, holds);
    }

    /// Runs one step, and gives the condition of its branch if it has one.
    fn step(&mut self, program: &Program, version: Version, run: &mut Run, step: &Step) -> Option<Tracked> {
        let instr_semantics = &*step.semantics;
        let [exec, exec_undefined] = self.read(run, program.exec, None);
        self.assume(run, exec_undefined, 0);
        let active = self.terms.own_bit(exec);
        let mut inputs = Vec::new();
        for (input, &origin) in instr_semantics.inputs.iter().zip(&step.sources) {
            let value = match origin {
                InputSource::Location(location) => {
                    inputs.push(self.read(
                        run,
                        location,
                        (!instr_semantics.reads_other_lanes).then_some(active),
                    ));
                    continue;
                }
                InputSource::UndefinedRegister(location) if version == Version::After => {
                    let words: Vec<_> = location
                        .cells()
                        .map(|cell| {
                            self.unknown(Unknown::CellNoise(cell, location.vector), 32, location.vector)
                        })
                        .collect();
                    self.assemble(location, &words)
                }
                InputSource::Undefined | InputSource::UndefinedRegister(_) => {
                    inputs.push(self.undefined(version, input.width, input.varying));
                    continue;
                }
                InputSource::Constant(bits) => self.terms.constant(bits, 64),
                InputSource::Symbolic(symbol) => self.import(self.trace.get_term(symbol)),
                InputSource::Address { object, offset } => {
                    let address = self.unknown(Unknown::Address(object), 32, false);
                    let address = self.terms.resize(address, 64);
                    self.terms.with(Op::Add, address, offset as u64)
                }
                // As in the simulator, a stack object is aligned to 64 bytes and lies in the first megabyte.
                InputSource::Frame(position) => {
                    let (index, zeros) =
                        (self.unknown(Unknown::Frame(position), 14, false), self.terms.constant(0, 6));
                    self.terms.concat(index, zeros)
                }
                InputSource::StoredBytes => run.stored_bytes,
                InputSource::SteerFlip | InputSource::SteerClear | InputSource::Inexact(_) => {
                    self.terms.constant(0, 64)
                }
            };
            let value = self.terms.resize(value, input.width);
            inputs.push(self.defined(value));
        }
        let store_terms = instr_semantics
            .stores
            .iter()
            .flat_map(|store| [store.address, store.data, store.enable, store.policy]);
        let output_terms = instr_semantics.outputs.iter().map(|output| [output.value, output.shadow]);
        let (roots, count) = (Vec::from_iter(output_terms.chain(store_terms).flatten()), inputs.len());
        let results =
            self.terms.import_with(&instr_semantics.terms, &roots, |terms, node, args| match node.op {
                Op::Input(index) => Some(inputs[index as usize % count][index as usize / count]),
                Op::Load(load) => Some(memory::evaluate_load(
                    terms,
                    &run.stores,
                    run.events.len(),
                    load,
                    node.width,
                    args,
                    exec,
                )),
                _ => None,
            });
        let (results, store_results) = results.as_chunks().0.split_at(instr_semantics.outputs.len());
        for (store, &[address, data, enable, policy]) in
            instr_semantics.stores.iter().zip(store_results.as_chunks().0)
        {
            let (enable, undefined_address) =
                (enable.map(|bit| self.terms.and(bit, active)), self.terms.any(address[1]));
            let is_undefined = self.terms.and(enable[0], undefined_address);
            run.has_faulted = [is_undefined, enable[1]]
                .into_iter()
                .fold(run.has_faulted, |any, bit| self.terms.or(any, bit));
            run.stores.push(SymbolicStore {
                space: store.space,
                address: address[0],
                data,
                enable: enable[0],
                policy: policy[0],
            });
            if store.space == Space::Global {
                let more = self.terms.with(Op::Add, run.stored_bytes, (self.terms.width(data[0]) / 8).into());
                run.stored_bytes = self.terms.select(enable[0], more, run.stored_bytes);
            }
        }
        for &location in &step.clobbers {
            let lost = self.undefined(version, 32, location.vector);
            self.write(run, location, Some(active), lost);
        }
        let (mut branch, mut observed) = (None, Vec::new());
        for ((output, &location), &result) in instr_semantics.outputs.iter().zip(&step.locations).zip(results)
        {
            match (output.sink, location) {
                (Sink::Write(_), Some(location)) => self.write(run, location, Some(active), result),
                (_, Some(location)) => self.write(run, location, None, result),
                (Sink::Observe { item, word, .. }, _) => {
                    observed.push(((item, word), result.map(|term| self.terms.resize(term, 32))));
                }
                (Sink::Fault, _) => {
                    let fault = self.terms.or(result[0], result[1]);
                    let fault = if instr_semantics.is_vector { self.terms.and(fault, active) } else { fault };
                    run.has_faulted = self.terms.or(run.has_faulted, fault);
                }
                (Sink::Branch, _) => branch = Some(result),
                _ => {}
            }
        }
        if let Some(event) = instr_semantics.event {
            run.events.push(EventRecord {
                identity: event.identity,
                active,
                observed,
                stores: std::mem::take(&mut run.stores),
            });
        }
        branch.filter(|_| step.target.is_some())
    }

    /// With `active`, the value is right only in those lanes, and simpler for it.
    fn read(&mut self, run: &Run, location: Location, active: Option<Term>) -> Tracked {
        [0, 1].map(|part| {
            let word = |cell: usize| {
                let word = run.cells[usize::from(location.vector)][cell][part];
                let node = self.terms[word];
                if node.op == Op::Select && Some(node.args[0]) == active { node.args[1] } else { word }
            };
            let words: Vec<_> = location.cells().map(word).collect();
            self.assemble(location, &words)
        })
    }

    /// The value of `location`, given those of its cells.
    fn assemble(&mut self, location: Location, words: &[Term]) -> Term {
        match location.extent {
            Extent::Half(half) => self.terms.extract(words[0], 16 * half, 16),
            Extent::Word => words[0],
            Extent::Pair => self.terms.concat(words[1], words[0]),
        }
    }

    fn write(&mut self, run: &mut Run, location: Location, active: Option<Term>, value: Tracked) {
        let terms = &mut self.terms;
        for (cell, first) in location.cells().zip([0, 32]) {
            for (old, value) in run.cells[usize::from(location.vector)][cell].iter_mut().zip(value) {
                let new = match location.extent {
                    Extent::Half(half) => {
                        let other = terms.extract(*old, 16 - 16 * half, 16);
                        if half == 0 { terms.concat(other, value) } else { terms.concat(value, other) }
                    }
                    Extent::Word | Extent::Pair => terms.extract(value, first, 32),
                };
                *old =
                    active.filter(|_| location.vector).map_or(new, |active| terms.select(active, new, *old));
            }
        }
    }

    /// Which terms the runs depend on, by index.
    pub fn used_by(&self, runs: &[Run]) -> Vec<bool> {
        let observed = runs.iter().flat_map(|run| &run.events).flat_map(|event| &event.observed);
        let stores = runs
            .iter()
            .flat_map(|run| &run.events)
            .flat_map(|event| &event.stores)
            .flat_map(|store| [store.address, store.data[0]]);
        self.terms.reachable(
            observed.flat_map(|&(_, tracked)| tracked).chain(stores).chain(runs.iter().map(|run| run.taken)),
        )
    }

    /// A bit that is set in some lane exactly when the two versions can be told apart.
    pub fn difference(&mut self, before: &[Run], after: &[Run], wave: u8) -> Term {
        let mut any = self.terms.constant(0, 1);
        for (old, new) in before.iter().flat_map(|old| after.iter().map(move |new| (old, new))) {
            let mut differs = self.terms.constant((old.events.len() != new.events.len()).into(), 1);
            let probe = self.unknown(Unknown::Probe, 64, false);
            for (epoch, (old, new)) in old.events.iter().zip(&new.events).enumerate() {
                let in_items = self.difference_within(old, new, wave);
                let in_stores =
                    memory::compare_stores(&mut self.terms, [&old.stores, &new.stores], epoch, probe);
                differs = [in_items, in_stores].into_iter().fold(differs, |any, bit| self.terms.or(any, bit));
            }
            let in_stores =
                memory::compare_stores(&mut self.terms, [&old.stores, &new.stores], old.events.len(), probe);
            let only_new_faults = self.terms.and_not(new.has_faulted, old.has_faulted);
            differs =
                [in_stores, only_new_faults].into_iter().fold(differs, |any, bit| self.terms.or(any, bit));
            // A lane that faults has no defined behaviour.
            differs = self.terms.and_not(differs, old.has_faulted);
            let both = self.terms.binary(Op::And, old.taken, new.taken);
            let here = self.terms.binary(Op::And, both, differs);
            any = self.terms.binary(Op::Or, any, here);
        }
        any
    }

    fn difference_within(&mut self, old: &EventRecord, new: &EventRecord, wave: u8) -> Term {
        let terms = &mut self.terms;
        let mut differs = terms.constant((old.identity != new.identity).into(), 1);
        for &(name, [value, undefined]) in &old.observed {
            let mut wrong = terms.not(undefined);
            if let Some(&(_, [other, _])) = new.observed.iter().find(|(its, _)| *its == name) {
                let changed = terms.binary(Op::Xor, value, other);
                wrong = terms.binary(Op::And, wrong, changed);
            }
            let here = if terms[wrong].varying {
                let any = terms.any(wrong);
                terms.binary(Op::And, any, old.active)
            } else if terms.depends_on(wrong, |node| node.op == Op::Ballot) {
                // Each lane answers for one bit, so that a lane mask needs no look at the other lanes.
                let bits = if wave == 64 { terms.concat(wrong, wrong) } else { wrong };
                terms.own_bit(bits)
            } else {
                terms.any(wrong)
            };
            differs = terms.binary(Op::Or, differs, here);
        }
        differs
    }
}
