//! Proving rules with an SMT solver. `docs/prove.md` says what a proof covers.
//!
//! The prover knows nothing of the rule language's meaning. It builds small functions that a rule matches,
//! runs the real engine on them with symbols for their constants, and has the solver compare the result.

mod check;
mod constants;
mod execute;
mod instance;
mod memory;
mod mentions;
mod observable;
mod paths;
mod regions;
mod search;
mod smt;
mod verdicts;

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use self::instance::{Catalogue, Instance};
pub(super) use self::mentions::Mentions;
use self::smt::Solver;
pub use self::verdicts::{VerdictFile, VerdictKind};
use super::Semantics;
use crate::dsl::{Rule, RuleId};
use crate::matcher::{NearMiss, Settings};
use crate::mir::{Function, Operand};
use crate::pipeline::Pipeline;
use crate::target::{Opcode, Subtarget};

/// What the prover concludes about a rule.
#[derive(Debug)]
pub enum Verdict {
    /// Right on every instance, for all values.
    Proved(Extent),
    /// Wrong.
    Refuted(Counterexample),
    /// Neither, for that reason, which may have come up on that instance.
    NotProved(InconclusiveReason, Option<Counterexample>),
    /// It fired on no instance; this is what stopped it last.
    NeverFires(String),
    /// It only searches, hints, reports or starts other rules.
    ChangesNothing,
}

/// The instances that a rule was proved on.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs)]
pub struct Extent {
    pub instances: usize,
    pub opcodes: usize,
    pub cpus: usize,
}

/// Why a rule is neither proved nor refuted.
#[derive(Clone, Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message says it")]
pub enum InconclusiveReason {
    #[error("it depends on what {} computes, which the semantics don't spell out", .0.name())]
    Semantics(Opcode),
    #[error("a solver query exceeded --query-work {0}")]
    QueryWorkLimit(u64),
    #[error("the solver queries exceeded --rule-work {0}")]
    RuleWorkLimit(u64),
    #[error("a solver query exceeded --timeout {}", .0.as_secs())]
    QueryTimeout(Duration),
    #[error("the proof exceeded --rule-timeout {}", .0.as_secs())]
    RuleTimeout(Duration),
    #[error("path limit exceeded: more than {0} symbolic paths")]
    PathLimit(usize),
    #[error("it fires only on examples with a loop, which were only tested on random inputs")]
    Loop,
    #[error("it reads a constant in a way that symbols cannot follow, so only sample values were tested")]
    LostConstant,
    #[error("the solver found a difference that the simulator does not repeat")]
    NoReplay,
    #[error("the case in line {0} never fired: {1}")]
    Case(usize, String),
    #[error("z3 failed: {0}")]
    Solver(String),
}

/// A function that the rule gets wrong, or may: a MIR file, with the difference in its comments.
#[derive(Debug)]
pub struct Counterexample(String);

impl Counterexample {
    fn new(
        subject: &Subject,
        instance: &Instance,
        before: &Function,
        after: &Function,
        remark: &str,
    ) -> Self {
        let remarks = format!("{remark}\nafter `{}`:\n{}", subject.rule.name, body(after));
        let remarks: String = remarks
            .lines()
            .filter(|line| !line.trim().is_empty())
            .map(|line| format!("# {line}\n"))
            .collect();
        let mut operands = before.all_instrs().flat_map(|id| &before[id].operands);
        let head = instance.head(operands.any(|operand| matches!(operand, Operand::Global(..))));
        Self(format!(
            "# RUN: llc {} -run-pass=none -o - %s\n{remarks}{head}body: |\n{}...\n",
            instance.flags(),
            body(before)
        ))
    }
}

impl fmt::Display for Counterexample {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

fn body(function: &Function) -> String {
    let mut text = Vec::new();
    function.print_body(&mut text);
    String::from_utf8_lossy(&text).into_owned()
}

/// When the prover gives up. Work is counted in z3's resource units, which are the same on every machine.
#[derive(Clone, Copy, Debug)]
pub struct ProofLimits {
    /// The work for one solver query.
    pub query_work: u64,
    /// The work for all queries of one rule.
    pub rule_work: u64,
    /// The elapsed time for one query. It guards against a solver that hangs.
    pub query_timeout: Duration,
    /// The elapsed time for one rule.
    pub rule_timeout: Option<Duration>,
}

impl Default for ProofLimits {
    fn default() -> Self {
        Self {
            query_work: 20_000_000,
            rule_work: 60_000_000,
            query_timeout: Duration::from_secs(600),
            rule_timeout: None,
        }
    }
}

/// Proves rules, on any number of threads.
pub struct Prover<'a> {
    semantics: &'a Semantics,
    catalogue: Catalogue,
    solver: PathBuf,
    limits: ProofLimits,
}

/// A rule under proof.
struct Subject<'a> {
    id: RuleId,
    rule: &'a Rule,
    /// Runs that rule alone.
    pipeline: &'a Pipeline,
    mentions: Mentions,
    semantics: &'a Semantics,
}

impl Subject<'_> {
    /// The function after the rule's first rewrite, if it makes one, and the misses on the way.
    fn apply(
        &self,
        settings: Settings,
        instance: &Instance,
        before: &Function,
    ) -> (Option<Function>, Vec<NearMiss>) {
        let (settings, mut after) = (Settings { limit: Some(1), trace: true, ..settings }, before.clone());
        // A rule that stops the run with an error compiles nothing wrongly.
        let report = self.pipeline.run_with(&settings, &instance.source, &mut after).unwrap_or_default();
        let is_ours = report.statistics.traces.first().is_some_and(|trace| trace.rule == self.id);
        (is_ours.then_some(after), report.statistics.near_misses)
    }
}

impl<'a> Prover<'a> {
    /// `solver` is the z3 program. Without `cpu`, all cpus are tried.
    pub fn new(
        semantics: &'a Semantics,
        cpu: Option<&Subtarget>,
        solver: PathBuf,
        limits: ProofLimits,
    ) -> Self {
        Self { semantics, catalogue: Catalogue::new(semantics, cpu), solver, limits }
    }

    /// Proves one rule. `pipeline` must run a pass of that rule alone.
    pub fn prove(&self, pipeline: &Pipeline, id: RuleId) -> Verdict {
        let (rules, semantics) = (pipeline.rules(), self.semantics);
        let rule = rules.rule(id);
        let subject = Subject { id, rule, pipeline, mentions: Mentions::of(rules, rule), semantics };
        search::prove(&subject, &self.catalogue, Solver::new(self.solver.clone(), self.limits))
    }
}
