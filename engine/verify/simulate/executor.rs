//! Executing one step on the registers of a wave.

use super::evaluate::Evaluator;
use super::storage::{Lanes, Storage};
use super::{Decision, Memory, Values, Version, iterate_lanes};
use crate::verify::instr::{Precision, Sink};
use crate::verify::program::{Cells, InputSource, Step};
use crate::verify::term::{Term, mask};

/// Control flow or a store address depends on undefined bits.
pub struct UndefinedBehaviour;

pub struct Executor {
    pub storage: Storage,
    evaluator: Evaluator,
    wave: u8,
    pub version: Version,
    /// Results of altered instructions that are known with this precision, or less, count as undefined.
    pub tainted_precision: Option<Precision>,
    /// Whether the last evaluation computed the shadows.
    has_shadows: bool,
}

impl Executor {
    pub fn new(cells: &Cells, wave: u8, version: Version) -> Self {
        let (storage, evaluator) = (Storage::new(cells, wave), Evaluator::new(wave));
        Self { storage, evaluator, wave, version, tainted_precision: None, has_shadows: false }
    }

    /// The value of `term` in the last evaluation.
    pub fn get_value(&self, term: Term) -> &Lanes {
        self.evaluator.row(term)
    }

    /// The value of the shadow `term` in the last evaluation.
    pub fn get_shadow(&self, term: Term) -> &Lanes {
        if self.has_shadows { self.evaluator.row(term) } else { &[0; 64] }
    }

    /// Computes the outputs of `step` without changing any state.
    pub fn evaluate(
        &mut self,
        step: &Step,
        values: &Values,
        memory: &dyn Memory,
        exec: u64,
        decision: Decision,
    ) {
        let semantics = &*step.semantics;
        let relevant_lanes = if semantics.reads_other_lanes { mask(self.wave) } else { exec };
        let (storage, input_count) = (&self.storage, semantics.inputs.len());
        let (version, tainted_precision) = (self.version, self.tainted_precision);
        let is_undefined = |source: &InputSource| match *source {
            InputSource::Location(location) => storage.has_undefined(location, relevant_lanes),
            InputSource::Undefined | InputSource::UndefinedRegister(_) => version == Version::Before,
            InputSource::Inexact(precision) => {
                step.is_altered && tainted_precision.is_some_and(|least| precision >= least)
            }
            _ => false,
        };
        self.has_shadows =
            step.sources.iter().any(is_undefined) || semantics.has_loads && memory.has_undefined();
        self.evaluator.run(semantics, self.has_shadows, (values, memory, exec), |number, row| {
            let (is_shadow, index) = (number >= input_count, number % input_count);
            let uniform = match step.sources[index] {
                InputSource::Location(location) if is_shadow => return storage.read_undefined(location, row),
                ref source if is_shadow => {
                    if is_undefined(source) {
                        !0
                    } else {
                        0
                    }
                }
                InputSource::Location(location) => return storage.read(location, row),
                InputSource::UndefinedRegister(location) => return storage.read_noise(location, values, row),
                InputSource::StoredBytes => {
                    return row
                        .iter_mut()
                        .enumerate()
                        .for_each(|(lane, count)| *count = memory.count_stored_bytes(lane).into());
                }
                InputSource::Undefined => values.noise(step.instr.index() << 8 | index),
                InputSource::Inexact(_) => 0,
                InputSource::Symbolic(_) => unreachable!("the prover substitutes values before it simulates"),
                InputSource::Constant(value) => value,
                InputSource::Frame(position) => values.address(position as u64),
                InputSource::Address { object, offset } => values.address(object).wrapping_add_signed(offset),
                InputSource::SteerClear => decision.clear,
                InputSource::SteerFlip => decision.flip,
            };
            let input = semantics.inputs[index];
            row[..if input.varying { 64 } else { 1 }].fill(uniform & mask(input.width));
        });
    }

    /// Writes the register results of the last evaluation, and returns whether the branch is taken.
    pub fn write_registers(
        &mut self,
        step: &Step,
        values: &Values,
        exec: u64,
    ) -> Result<bool, UndefinedBehaviour> {
        for &location in &step.clobbers {
            if self.version == Version::Before {
                self.storage.clobber(location, exec);
            } else {
                let mut noise = [0; 64];
                self.storage.read_noise(location, values, &mut noise);
                self.storage.write(location, exec, &noise, None);
            }
        }
        let mut is_taken = false;
        for (output, &location) in step.semantics.outputs.iter().zip(&step.locations) {
            let value = self.evaluator.row(output.value);
            let shadow = self.has_shadows.then(|| self.evaluator.row(output.shadow));
            match (output.sink, location) {
                (Sink::Write(_), Some(location)) => self.storage.write(location, exec, value, shadow),
                (_, Some(location)) => self.storage.write(location, !0, value, shadow),
                (Sink::Branch, _) if shadow.is_some_and(|shadow| shadow[0] != 0) => {
                    return Err(UndefinedBehaviour);
                }
                (Sink::Branch, _) => is_taken = value[0] != 0,
                _ => {}
            }
        }
        Ok(is_taken)
    }

    /// Performs the stores of the last evaluation.
    pub fn write_memory(
        &self,
        step: &Step,
        memory: &mut dyn Memory,
        exec: u64,
    ) -> Result<(), UndefinedBehaviour> {
        for store in &step.semantics.stores {
            let [address, data, enable] = [store.address, store.data, store.enable]
                .map(|[value, shadow]| (self.get_value(value), self.get_shadow(shadow)));
            let (width, policy) =
                (step.semantics.terms.width(store.data[0]), self.get_value(store.policy[0])[0] as u8);
            for lane in iterate_lanes(exec) {
                if enable.1[lane] != 0 || enable.0[lane] != 0 && address.1[lane] != 0 {
                    return Err(UndefinedBehaviour);
                }
                if enable.0[lane] != 0 {
                    memory.store(
                        store.space,
                        lane,
                        address.0[lane],
                        width,
                        [data.0[lane] as u32, data.1[lane] as u32],
                        policy,
                    );
                }
            }
        }
        Ok(())
    }

    /// The lanes that fault in the last evaluation. A scalar access faults in all of them.
    pub fn find_faults(&self, step: &Step, exec: u64) -> u64 {
        let (semantics, mut faults) = (&*step.semantics, 0);
        for output in semantics.outputs.iter().filter(|output| output.sink == Sink::Fault) {
            let read = |row: &Lanes, term: Term, lane: usize| {
                row[if semantics.terms[term].varying { lane } else { 0 }] != 0
            };
            for lane in iterate_lanes(if semantics.is_vector { exec } else { mask(self.wave) }) {
                let is_undefined = read(self.get_shadow(output.shadow), output.shadow, lane);
                let is_fault = if is_undefined {
                    self.version == Version::Before
                } else {
                    read(self.get_value(output.value), output.value, lane)
                };
                faults |= u64::from(is_fault) << lane;
            }
        }
        faults
    }
}
