//! Running a rule on one instance for all values of its constants.
//!
//! Each run follows some values, and notes which others would go the same way. The solver then finds values
//! that no run has covered, until there are none.

use std::sync::{Arc, Mutex};

use super::constants::{PathTrace, Tracer};
use super::instance::{Instance, get_domain};
use super::regions;
use super::smt::{SatResult, Solver};
use super::{InconclusiveReason, Subject};
use crate::matcher::{NearMiss, Settings};
use crate::mir::{Function, InstrId};
use crate::target::{Arg, OperandType};
use crate::verify::term::{Op, Term, Terms};

/// The most ways that a rule may go on one instance.
const MAX_PATHS: usize = 300;

/// Numbers that most guards and encodings tell apart.
const USUAL: [i64; 10] = [0, -1, 5, 8, 16, 0xff, 0xffff, 0x1234, 0x1234_5678, 0x3f80_0000];

/// How many values from the solver are tried again.
const REMEMBERED: usize = 64;

/// One way that the rule goes.
pub struct Path {
    pub trace: PathTrace,
    /// The instance with symbols for its constants.
    pub before: Function,
    /// What the rule made of that, if it changed anything.
    pub after: Option<Function>,
    pub misses: Vec<NearMiss>,
}

/// The paths of one instance, found one at a time.
pub struct Paths<'a> {
    subject: &'a Subject<'a>,
    instance: &'a Instance,
    /// The places of each constant, and whether all can be encoded there.
    places: Vec<Vec<(InstrId, usize)>>,
    encodable: Term,
    terms: Terms,
    uncovered: Term,
    /// The values of the last run.
    last: Vec<i64>,
    count: usize,
}

impl<'a> Paths<'a> {
    pub fn new(subject: &'a Subject<'a>, instance: &'a Instance) -> Self {
        let (function, all, mut terms) = (&instance.function, instance.constants(), Terms::default());
        let (mut places, mut encodable) = (Vec::<Vec<_>>::new(), terms.constant(1, 1));
        let is_source = |(id, index): (InstrId, usize)| {
            function[id].opcode.operands()[index].ty() != OperandType::Immediate
        };
        for &(id, at) in &all {
            // For an analysis, what is equal stays so: every way to be unequal would be a path.
            let is_same =
                |its: &Vec<_>| is_source(its[0]) && instance.constant(its[0]) == instance.constant((id, at));
            let same = places
                .iter()
                .position(is_same)
                .filter(|_| subject.mentions.reads_constants && is_source((id, at)));
            let input = same.unwrap_or(places.len());
            places.resize_with(places.len().max(input + 1), Vec::new);
            places[input].push((id, at));
            if let Some(domain) = get_domain(function, &function[id], at)
                .filter(|domain| domain.contains(&instance.constant((id, at))))
            {
                let number = terms.input(input, 64, false);
                let offset = terms.with(Op::Add, number, domain.start().wrapping_neg() as u64);
                let count = terms.constant((domain.end() - domain.start() + 1) as u64, 64);
                let fits = terms.apply(Op::Ult, 1, &[offset, count]);
                encodable = terms.and(encodable, fits);
            }
            let mut args = instance.args(id);
            all.iter().filter(|place| place.0 == id).for_each(|place| args[place.1] = Arg::Imm(0));
            let encoding = regions::encoding(function.subtarget(), function[id].opcode, &args, at);
            // An example may hold what its cpu cannot encode, and is then taken at its word.
            if encoding(0).1 {
                let number = terms.input(input, 64, false);
                let fits = regions::operand_region(&mut terms, number, (function[id].opcode, at), |value| {
                    encoding(value).1
                });
                encodable = terms.binary(Op::And, encodable, fits);
            }
        }
        Self { subject, instance, places, encodable, terms, uncovered: encodable, last: Vec::new(), count: 0 }
    }

    /// Values that no run has covered, if the usual ones or those that the solver has `found` before will do.
    fn guess(&self, found: &[i64]) -> Option<Vec<i64>> {
        if self.terms.value(self.uncovered).is_some() {
            return None;
        }
        let is_new =
            |values: &Vec<i64>| self.terms.evaluate(self.uncovered, |input| values[input] as u64) == 1;
        let pool = [&USUAL, &found[found.len().saturating_sub(REMEMBERED)..]].concat();
        let changes = pool.iter().flat_map(|&value| (0..self.last.len()).map(move |input| (input, value)));
        let near = changes.map(|(input, value)| {
            let mut values = self.last.clone();
            values[input] = value;
            values
        });
        let mut random = fastrand::Rng::with_seed(self.count as u64);
        let mut any = |from: &[i64]| self.last.iter().map(|_| from[random.usize(..from.len())]).collect();
        let far = (0..8 * USUAL.len() * self.last.len())
            .map(|round| any(if round % 2 == 0 { &USUAL } else { &pool }));
        near.chain(far).find(is_new)
    }

    pub fn next(&mut self, solver: &mut Solver) -> Result<Option<Path>, InconclusiveReason> {
        let mut values: Vec<i64> =
            self.places.iter().map(|places| self.instance.constant(places[0])).collect();
        if self.count == MAX_PATHS {
            return Err(InconclusiveReason::PathLimit(MAX_PATHS));
        } else if self.count == 0 {
            // The instance as it stands comes first.
        } else if let Some(guessed) = self.guess(&solver.found) {
            values = guessed;
        } else {
            match solver.solve(&self.terms, self.uncovered)? {
                SatResult::Unsat => return Ok(None),
                SatResult::Unknown => return Err(solver.get_limit_reason()),
                SatResult::Sat(model) => {
                    for (input, value) in model {
                        values[input] = value as i64;
                        if !solver.found.contains(&values[input]) {
                            solver.found.push(values[input]);
                        }
                    }
                }
            }
        }
        self.count += 1;
        self.last.clone_from(&values);
        let mut path = self.run(values);
        let PathTrace { terms, condition, assumed, .. } = &mut path.trace;
        let elsewhere = terms.and_not(*assumed, *condition);
        self.uncovered = terms.binary(Op::And, self.uncovered, elsewhere);
        *condition = terms.binary(Op::And, *condition, self.encodable);
        self.terms = terms.clone();
        Ok(Some(path))
    }

    fn run(&mut self, values: Vec<i64>) -> Path {
        let mut before = self.instance.function.clone();
        let mut trace = PathTrace::new(std::mem::take(&mut self.terms), values, before.subtarget().clone());
        for (input, places) in self.places.iter().enumerate() {
            let term = trace.terms.input(input, 64, false);
            let number = trace.number(term);
            places.iter().for_each(|&(id, index)| before[id].operands[index] = number.into());
        }
        if self.subject.mentions.reads_constants {
            trace.record_dwords(&before);
        }
        trace.record_overlaps(&before);
        let tracer = Arc::new(Tracer(Mutex::new(trace)));
        let settings =
            Settings { symbols: Some(tracer.clone()), why_not: Some(self.subject.id), ..Settings::default() };
        let (after, misses) = self.subject.apply(settings, self.instance, &before);
        let trace = Arc::into_inner(tracer).and_then(|tracer| tracer.0.into_inner().ok());
        Path { trace: trace.expect("the run has ended"), before, after, misses }
    }
}
