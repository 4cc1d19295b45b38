//! Finding the instances of a rule, and checking each.
//!
//! An instance is a set of choices. One that makes the rule do something new, if only get a clause further,
//! becomes a base, and its choices are changed one at a time. The first base on which a case fires gets every
//! alternative of every choice, so all opcodes and cpus. Random changes of several choices come last.

use std::collections::BTreeSet;

use fastrand::Rng;
use rustc_hash::{FxHashMap, FxHashSet};

use super::check::Check;
use super::instance::{Catalogue, Choices, Instance, InstanceBuilder, Key};
use super::mentions::rewrites;
use super::paths::{Path, Paths};
use super::smt::Solver;
use super::{Counterexample, Extent, InconclusiveReason, Subject, Verdict};
use crate::dsl::{Place, Span};
use crate::matcher::{NearMiss, Nearness};
use crate::mir::{Form, Function};
use crate::target::{Opcode, Subtarget};

/// The work that goes into instances beside the sweeps: once every case has fired, and until then.
/// The changes of one base get the first amount too.
const BUDGET: usize = 5000;
const BUDGET_TO_FIRE: usize = 30_000;
/// Building an instance is one unit of work, and so is following a path. A question to the solver is this many.
const QUESTION: usize = 30;
/// The work that goes into random changes.
const RANDOM: usize = 1000;
/// Of a choice with more alternatives than this, an ordinary base tries the first half as many and random ones.
const BREADTH: usize = 16;
/// On how many other bases and cpus an opcode is tried when the rule doesn't fire with it.
const SECOND_CHANCES: usize = 16;
/// Many such opcodes share this many tries.
const SECOND_TRIES: usize = 600;

/// Something that a rule did.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum CoveragePoint {
    /// The instance could not be built, after that many choices.
    Unbuilt(usize),
    Missed(Nearness, u32, Form),
    Outcome(usize, bool),
    /// A case, with the form, the wave size and whether output modifiers work.
    Fired(usize, Form, u32, bool),
}

#[derive(Clone)]
struct Base {
    choices: Choices,
    /// The choices that were asked for, each with its number of alternatives.
    asked: Vec<(Key, usize)>,
    /// The cases that fired.
    cases: Vec<usize>,
    /// Whether one fired in a new setting.
    is_fresh: bool,
    /// How far the rule got.
    depth: (Option<Nearness>, usize),
}

struct Search<'a> {
    subject: &'a Subject<'a>,
    builder: InstanceBuilder<'a>,
    solver: Solver,
    random: Rng,
    /// The instances built and paths followed, and how much of all the work went into sweeps.
    steps: usize,
    swept: usize,
    /// Whether the rule fired on each instance so far.
    seen: FxHashMap<u64, bool>,
    coverage: BTreeSet<CoveragePoint>,
    pending: Vec<Base>,
    bases: Vec<Base>,
    /// The cases that change code and have not been checked on any instance, and those not swept.
    unfired: Vec<usize>,
    unswept: Vec<usize>,
    nearest: FxHashMap<u32, NearMiss>,
    reason: Option<InconclusiveReason>,
    /// The instance that raised the doubt.
    suspect: Option<Counterexample>,
    has_loop: bool,
    instances: usize,
    opcodes: FxHashSet<Opcode>,
    cpus: FxHashSet<Subtarget>,
}

/// What ends a search early.
enum Stop {
    Refuted(Counterexample),
    Unfinished(InconclusiveReason),
}

type Outcome<T = ()> = Result<T, Stop>;

pub fn prove(subject: &Subject, catalogue: &Catalogue, solver: Solver) -> Verdict {
    let rule = subject.rule;
    let cases: Vec<_> = (0..rule.cases.len()).filter(|&case| rewrites(rule, &rule.cases[case])).collect();
    if cases.is_empty() {
        return Verdict::ChangesNothing;
    }
    let mut search = Search {
        subject,
        builder: InstanceBuilder::new(rule, &subject.mentions, catalogue),
        solver,
        random: Rng::with_seed(0),
        steps: 0,
        swept: 0,
        seen: FxHashMap::default(),
        coverage: BTreeSet::new(),
        pending: Vec::new(),
        bases: Vec::new(),
        unfired: cases.clone(),
        unswept: cases.clone(),
        nearest: FxHashMap::default(),
        reason: None,
        suspect: None,
        has_loop: false,
        instances: 0,
        opcodes: FxHashSet::default(),
        cpus: FxHashSet::default(),
    };
    match search.run() {
        Err(Stop::Refuted(counterexample)) => Verdict::Refuted(counterexample),
        Err(Stop::Unfinished(reason)) => {
            // The last question was cut short, so a timeout says nothing more.
            search.reason = search
                .reason
                .filter(|first| {
                    !matches!(
                        first,
                        InconclusiveReason::QueryWorkLimit(_) | InconclusiveReason::QueryTimeout(_)
                    )
                })
                .or(Some(reason));
            search.verdict(cases.len())
        }
        Ok(()) => search.verdict(cases.len()),
    }
}

impl Search<'_> {
    fn run(&mut self) -> Outcome {
        for choices in self.builder.starts() {
            if self.attempt(choices)? {
                // An example shows what matters to its author, so each is worth a look around.
                let start = self.pending.pop();
                start.map_or(Ok(()), |start| self.expand(start))?;
            }
        }
        while self.work() < self.budget() {
            let wants_firing = self.unfired.is_empty();
            let rank = |base: &Base| {
                (self.opens_case(base), base.is_fresh, wants_firing && !base.cases.is_empty(), base.depth)
            };
            match (0..self.pending.len()).rev().max_by_key(|&index| rank(&self.pending[index])) {
                Some(best) => {
                    let base = self.pending.remove(best);
                    self.expand(base)?;
                }
                None if self.unfired.is_empty() || self.bases.is_empty() => break,
                None => self.walk(false)?,
            }
        }
        let end = self.work() + RANDOM;
        while self.work() < end {
            self.walk(true)?;
        }
        Ok(())
    }

    fn work(&self) -> usize {
        self.steps + QUESTION * self.solver.questions - self.swept
    }

    fn budget(&self) -> usize {
        match &self.pending {
            pending if pending.iter().any(|base| self.opens_case(base)) => usize::MAX,
            _ if !self.unfired.is_empty() => BUDGET_TO_FIRE,
            pending if pending.iter().any(|base| base.is_fresh) => 2 * BUDGET,
            _ => BUDGET,
        }
    }

    fn opens_case(&self, base: &Base) -> bool {
        base.cases.iter().any(|case| self.unswept.contains(case))
    }

    /// Changes each choice of a base in turn.
    fn expand(&mut self, base: Base) -> Outcome {
        let (is_sweep, work) = (self.opens_case(&base), self.work());
        self.unswept.retain(|case| !base.cases.contains(case));
        self.bases.push(base.clone());
        // A sweep tries every alternative. The instructions that compute a source, and the cpus after the first sweep,
        // are sampled. The short lists go first.
        let (mut asked, mut refused) = (base.asked.clone(), Vec::new());
        asked.sort_by_key(|&(key, count)| (key.0 == Key::OPCODE, count > BREADTH));
        for (key, count) in asked {
            let is_due = is_sweep && key.0 != Key::OPERAND_DEF && !(key == Key::CPU && self.swept > 0)
                || key.0 == Key::CONTEXT && base.choices.is_start() && !base.cases.is_empty();
            let sampled = count > BREADTH && !is_due && !(is_sweep && key.0 == Key::OPERAND_DEF);
            for index in 0..if sampled { BREADTH } else { count } {
                if !is_due && self.work() > work + BUDGET {
                    break;
                }
                let alternative =
                    if sampled && index >= BREADTH / 2 { self.random.usize(..count) } else { index };
                if !self.attempt(base.choices.with(key, alternative))? && is_sweep && key.0 == Key::OPCODE {
                    refused.push((key, alternative));
                }
            }
        }
        // An opcode may need another cpu or other operands than the base has.
        let others = self.bases.iter().chain(&self.pending).filter(|other| !other.cases.is_empty());
        let others: Vec<_> = others.map(|other| other.choices.clone()).collect();
        let chances = (SECOND_TRIES / refused.len().max(1)).clamp(1, SECOND_CHANCES);
        let limit = self.work() + BUDGET;
        for (key, alternative) in refused {
            for chance in 0..if self.work() < limit { chances } else { 0 } {
                let other = match chance % 2 {
                    0 => others[self.random.usize(..others.len())].clone(),
                    _ => base.choices.with(Key::CPU, chance / 2 + 1),
                };
                if self.attempt(other.with(key, alternative))? {
                    break;
                }
            }
        }
        if is_sweep {
            self.swept += self.work() - work;
        }
        Ok(())
    }

    /// Changes several choices of some base at once.
    fn walk(&mut self, from_firing: bool) -> Outcome {
        let bases =
            self.bases.iter().chain(&self.pending).filter(|base| !from_firing || !base.cases.is_empty());
        let bases: Vec<_> = bases.filter(|base| !base.asked.is_empty()).collect();
        self.steps += 1;
        let Some(base) = self.random.choice(bases) else { return Ok(()) };
        let mut choices = base.choices.clone();
        for _ in 0..self.random.usize(2..=4) {
            // One change may bring up further choices.
            let Some((key, count)) = self.random.choice(self.builder.make(&choices).1) else { break };
            choices = choices.with(key, self.random.usize(..count));
        }
        self.attempt(choices).map(drop)
    }

    /// Builds and checks one instance. Returns whether the rule fires on it.
    fn attempt(&mut self, choices: Choices) -> Outcome<bool> {
        self.solver.check_limits().map_err(Stop::Unfinished)?;
        let (instance, asked) = self.builder.make(&choices);
        let (mut base, mut coverage) =
            (Base { choices, asked, cases: Vec::new(), is_fresh: false, depth: (None, 0) }, Vec::new());
        match instance {
            None if self.instances > 0 => return Ok(false),
            None => coverage.push(CoveragePoint::Unbuilt(base.asked.len())),
            Some(instance) => {
                let fingerprint = instance.fingerprint();
                if let Some(&fired) = self.seen.get(&fingerprint) {
                    return Ok(fired);
                }
                self.examine(&instance, &mut base, &mut coverage)?;
                self.seen.insert(fingerprint, !base.cases.is_empty());
            }
        }
        let (known, fired) = (self.coverage.len(), !base.cases.is_empty());
        self.steps += 1;
        base.is_fresh = coverage
            .iter()
            .any(|sign| matches!(sign, CoveragePoint::Fired(..)) && !self.coverage.contains(sign));
        self.coverage.extend(coverage);
        if self.coverage.len() > known || fired && base.choices.is_start() {
            self.pending.push(base);
        }
        Ok(fired)
    }

    fn examine(
        &mut self,
        instance: &Instance,
        base: &mut Base,
        coverage: &mut Vec<CoveragePoint>,
    ) -> Outcome {
        let (subject, function) = (self.subject, &instance.function);
        let (mut paths, mut holds) = (Paths::new(subject, instance), true);
        loop {
            self.solver.check_limits().map_err(Stop::Unfinished)?;
            let mut path = match paths.next(&mut self.solver) {
                Ok(Some(path)) => path,
                Ok(None) => break,
                Err(reason) => {
                    self.raise(reason, instance, [function, function]);
                    holds = false;
                    break;
                }
            };
            self.steps += 1;
            let fired = path.trace.fired.filter(|&(rule, _)| rule == subject.id).map(|(_, case)| case);
            self.note(&mut path, function.form(), base, coverage);
            let is_thorough = !matches!(
                self.reason,
                Some(InconclusiveReason::QueryWorkLimit(_) | InconclusiveReason::QueryTimeout(_))
            );
            match (Check { subject, instance, solver: &mut self.solver, is_thorough }).run(&mut path) {
                Ok(Some(counterexample)) => return Err(Stop::Refuted(counterexample)),
                Err(InconclusiveReason::Loop) => {
                    self.has_loop = true;
                    return Ok(());
                }
                Err(reason) => {
                    let [before, after] = [&path.before, path.after.as_ref().unwrap_or(&path.before)]
                        .map(|it| path.trace.substitute(it));
                    self.raise(reason, instance, [&before, &after]);
                    holds = false;
                }
                Ok(None) => {}
            }
            let (mode, wave) = (function.info().mode, function.subtarget().wave_size());
            let scales = !(mode.ieee || mode.fp32_output_denormals || mode.fp64_fp16_output_denormals);
            coverage.extend(fired.map(|case| CoveragePoint::Fired(case, function.form(), wave, scales)));
            base.cases.extend(fired);
        }
        self.unfired.retain(|case| !base.cases.contains(case));
        if holds && !base.cases.is_empty() {
            self.instances += 1;
            self.opcodes.extend(instance.opcodes.iter().copied());
            self.cpus.insert(function.subtarget().clone());
        }
        Ok(())
    }

    /// Keeps the first doubt, unless there is a timeout: after that, no more are waited for.
    fn raise(&mut self, reason: InconclusiveReason, instance: &Instance, [before, after]: [&Function; 2]) {
        let is_timeout = |reason: &InconclusiveReason| {
            matches!(reason, InconclusiveReason::QueryWorkLimit(_) | InconclusiveReason::QueryTimeout(_))
        };
        if self.reason.as_ref().is_none_or(|first| is_timeout(&reason) && !is_timeout(first)) {
            self.suspect =
                Some(Counterexample::new(self.subject, instance, before, after, &reason.to_string()));
            self.reason = Some(reason);
        }
    }

    fn note(&mut self, path: &mut Path, form: Form, base: &mut Base, coverage: &mut Vec<CoveragePoint>) {
        coverage
            .extend(path.trace.outcomes.iter().map(|&(expr, is_true)| CoveragePoint::Outcome(expr, is_true)));
        let mut nearness = None;
        for miss in path.misses.drain(..) {
            coverage.push(CoveragePoint::Missed(miss.nearness, miss.clause.start, form));
            nearness = nearness.max(Some(miss.nearness));
            if self.nearest.get(&miss.clause.start).is_none_or(|known| known.nearness < miss.nearness) {
                self.nearest.insert(miss.clause.start, miss);
            }
        }
        base.depth = base.depth.max((nearness, path.trace.outcomes.len()));
    }

    fn verdict(mut self, cases: usize) -> Verdict {
        let extent = Extent { instances: self.instances, opcodes: self.opcodes.len(), cpus: self.cpus.len() };
        let reason = match (self.reason.take(), self.unfired.first()) {
            (Some(reason), _) => reason,
            (None, None) => return Verdict::Proved(extent),
            (None, Some(_)) if self.has_loop => InconclusiveReason::Loop,
            (None, Some(_)) if self.unfired.len() == cases => {
                return Verdict::NeverFires(self.obstacle(None));
            }
            (None, Some(&case)) => {
                let span = self.subject.rule.cases[case].span;
                InconclusiveReason::Case(self.line_of(span), self.obstacle(Some(span)))
            }
        };
        Verdict::NotProved(reason, self.suspect)
    }

    fn line_of(&self, span: Span) -> usize {
        Place { source: self.subject.rule.place.source.clone(), span }.line()
    }

    /// The furthest clause that stopped the rule, within a case if one is given.
    fn obstacle(&self, case: Option<Span>) -> String {
        let within =
            |miss: &&NearMiss| case.is_none_or(|case| case.range().contains(&(miss.clause.start as usize)));
        let furthest =
            self.nearest.values().filter(within).max_by_key(|miss| (miss.nearness, miss.clause.start));
        let Some(miss) = furthest else {
            return "no instance gets that far; an `example` would show the way".to_owned();
        };
        let text = self.subject.rule.place.source.text.get(miss.clause.range()).unwrap_or_default();
        format!(
            "at `{}` in line {}, {}",
            text.lines().next().unwrap_or_default().trim(),
            self.line_of(miss.clause),
            miss.reason
        )
    }
}
