//! Checking that two versions of a function behave alike, by running both.

mod barriers;
mod changes;
mod compare;
mod final_code;

use std::fmt;
use std::ops::AddAssign;

pub use compare::Difference;
pub use final_code::validate_final_code;

use self::changes::Changes;
use super::Semantics;
use super::instr::{Precision, hash_text};
use super::program::{BindOptions, Program, Purpose, Step, is_invariant};
use super::simulate::{
    BranchOverride, Chooser, End, Guide, Limits, MemoryModel, NoOverride, Trace, Values, Version, Wave,
};
use super::term::mix;
use crate::mir::{BlockId, Function, InstrId, MemoryFlags, Operand};
use crate::target::{Opcode, PhysReg, Property};

/// How hard to look.
#[derive(Clone, Copy, Debug, Default)]
pub struct ValidationOptions {
    /// Selects the inputs.
    pub seed: u64,
    /// The least number of trials; by default 10 to 100, the more the smaller the function.
    pub trials: Option<usize>,
}

/// How many trials in a row may reach nothing new before the rest is given up.
const MAX_STALLED_TRIALS: usize = 24;

/// How much of the changed code was run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reach {
    /// The instructions that are in one version only.
    pub changed: usize,
    /// Those that ran, with some lane active, in a trial that went on to the end of the function.
    pub reached: usize,
}

impl AddAssign for Reach {
    fn add_assign(&mut self, other: Self) {
        self.changed += other.changed;
        self.reached += other.reached;
    }
}

impl fmt::Display for Reach {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Rounded down, so that 100% means all.
        let tenths = (1000 * self.reached).checked_div(self.changed).unwrap_or(1000);
        let Self { reached, changed } = self;
        write!(
            formatter,
            "reached {reached} of {changed} changed instructions ({}.{}%)",
            tenths / 10,
            tenths % 10
        )
    }
}

/// The outcome for one function.
#[derive(Debug, Default)]
pub struct Validation {
    /// How much of the changed code was run.
    pub reach: Reach,
    /// The numbers of the blocks with changed code that was not.
    pub unreached_blocks: Vec<u32>,
    /// The first difference found.
    pub difference: Option<Difference>,
}

/// The changed steps of one version that have not run yet.
struct Pending(Vec<(BlockId, usize, InstrId)>);

impl Pending {
    fn new(program: &Program, changed: &[bool]) -> Self {
        let steps = program.function.blocks().zip(&program.blocks).flat_map(|(block, steps)| {
            steps
                .body
                .iter()
                .chain(&steps.exit)
                .enumerate()
                .map(move |(index, step)| (block, index, step.instr))
        });
        Self(steps.filter(|(.., instr)| changed[instr.index()]).collect())
    }

    fn mark_covered(&mut self, trace: &Trace) {
        self.0.retain(|(block, index, _)| trace.steps_run[block.index()].get(*index) != Some(&true));
    }

    fn instructions(&self) -> usize {
        self.0.iter().map(|step| step.2).collect::<rustc_hash::FxHashSet<_>>().len()
    }
}

/// Two versions of a function, ready to run.
pub(super) struct Pair<'a> {
    pub old: Program<'a>,
    pub new: Program<'a>,
    pub changes: Changes,
}

impl<'a> Pair<'a> {
    pub fn new(before: &'a Function, after: &'a Function, semantics: &Semantics) -> Self {
        Self::with(Changes::between(before, after), before, after, semantics)
    }

    fn with(changes: Changes, before: &'a Function, after: &'a Function, semantics: &Semantics) -> Self {
        // A load that was invariant still is, though merging it with a plain one drops the flag.
        let ([old_invariant, _], [new_invariant, new_plain]) =
            (count_loaded_bytes(before, &changes.altered[0]), count_loaded_bytes(after, &changes.altered[1]));
        let are_altered_loads_invariant = old_invariant > new_invariant && new_plain > 0;
        let options =
            BindOptions { are_altered_loads_invariant, ..BindOptions::new(semantics, Purpose::Rewrite) };
        let old = Program::new(
            before,
            BindOptions { relaxed: &changes.before, altered: &changes.altered[0], ..options },
        );
        let new = Program::new(after, BindOptions { altered: &changes.altered[1], ..options });
        Self { old, new, changes }
    }

    fn collect_constants(&self) -> Vec<u32> {
        let Self { old, new, changes } = self;
        [collect_constants(old.function, &changes.before), collect_constants(new.function, &changes.after)]
            .concat()
    }

    /// The opcode of an altered instruction that lacks exact semantics and passes `filter`. Calls and returns only pass values on.
    fn find_inexact(&self, filter: impl Fn(&Step) -> bool) -> Option<Opcode> {
        [&self.old, &self.new].into_iter().find_map(|program| {
            let steps = program.blocks.iter().flat_map(|steps| &steps.body);
            let inexact = steps.filter(|step| {
                step.is_altered && step.semantics.precision != Precision::Exact && filter(step)
            });
            inexact
                .map(|step| program.function[step.instr].opcode)
                .find(|opcode| !opcode.has(Property::Call) && !opcode.has(Property::Return))
        })
    }

    /// The opcode of an altered instruction that lacks exact semantics.
    pub fn find_inexact_opcode(&self) -> Option<Opcode> {
        self.find_inexact(|_| true)
    }
}

/// The bytes that the `altered` instructions load as invariant, and those that they load otherwise.
fn count_loaded_bytes(function: &Function, altered: &[bool]) -> [u64; 2] {
    let mut counts = [0; 2];
    let accesses = function
        .all_instrs()
        .filter(|id| altered[id.index()])
        .flat_map(|id| function.memory_operands(&function[id]));
    for access in accesses.filter(|access| access.flags.contains(MemoryFlags::LOAD)) {
        counts[usize::from(!is_invariant(access))] += access.size.unwrap_or(0);
    }
    counts
}

/// Runs trials of a pair.
struct TrialRunner<'a> {
    pair: &'a Pair<'a>,
    waves: [Wave<'a>; 2],
}

impl<'a> TrialRunner<'a> {
    fn new(pair: &'a Pair<'a>) -> Self {
        let wave = |program, version| Wave::new(program, version, MemoryModel::Ordered);
        Self { pair, waves: [wave(&pair.old, Version::Before), wave(&pair.new, Version::After)] }
    }

    fn run_before(&mut self, values: &Values, branch_override: &mut dyn BranchOverride) -> Trace {
        self.waves[0].run(values, branch_override, Limits::for_program(&self.pair.old))
    }

    fn run_after(
        &mut self,
        values: &Values,
        branch_override: &mut dyn BranchOverride,
        before: &Trace,
    ) -> Trace {
        let limits = Limits {
            blocks: 4 * before.blocks_run + self.pair.new.blocks.len(),
            events: before.events.len() + 1,
        };
        self.waves[1].run(values, branch_override, limits)
    }

    /// Whether accesses of the first version overlap although LLVM says that they cannot, so no real input is like this one.
    fn violates_alias_facts(&mut self, values: &Values, decisions: &mut dyn BranchOverride) -> bool {
        let function = self.pair.old.function;
        let Some(oracle) = function.compiler_facts().and_then(|facts| facts.alias_oracle.as_ref()) else {
            return false;
        };
        self.waves[0].logs_overlaps = true;
        let overlaps = self.run_before(values, decisions).overlaps;
        self.waves[0].logs_overlaps = false;
        overlaps.into_iter().any(|(first, second)| {
            function.block_of(first) == function.block_of(second) && !oracle.may_alias(first, second)
        })
    }

    /// Compares two traces. A difference is run again without the inexact results, to tell whether it depends on them.
    fn compare(
        &mut self,
        traces: [&Trace; 2],
        values: &Values,
        trial: usize,
        decisions: &(impl BranchOverride + Clone),
        is_steered: bool,
    ) -> Option<Difference> {
        let Pair { old, new, .. } = self.pair;
        let difference =
            compare::first_difference([(old, traces[0]), (new, traces[1])], values, trial, is_steered)?;
        if self.violates_alias_facts(values, &mut decisions.clone()) {
            return None;
        }
        let Some(opcode) = self.pair.find_inexact_opcode() else { return Some(difference) };
        if let Some(opcode) = self.pair.find_inexact(|step| step.semantics.event.is_some()) {
            return Some(Difference { missing_semantics: Some(opcode), ..difference });
        }
        self.waves.iter_mut().for_each(|wave| wave.set_tainting(true));
        let before = self.run_before(values, &mut decisions.clone());
        let after = self.run_after(values, &mut decisions.clone(), &before);
        self.waves.iter_mut().for_each(|wave| wave.set_tainting(false));
        let certain = compare::first_difference([(old, &before), (new, &after)], values, trial, is_steered);
        certain.or(Some(Difference { missing_semantics: Some(opcode), ..difference }))
    }
}

/// Keeps the first difference, unless only `found` is independent of missing semantics. Returns whether the kept one is.
fn keep_difference(kept: &mut Option<Difference>, found: Option<Difference>) -> bool {
    let is_certain = found.as_ref().is_some_and(|found| found.missing_semantics.is_none());
    if is_certain || kept.is_none() {
        *kept = found;
    }
    is_certain
}

/// Runs both versions without overriding branches, from random states in which some lanes of registers are `given`.
pub(super) fn replay(pair: &Pair, given: &[((PhysReg, u32), u32)], trials: usize) -> Option<Difference> {
    let (constants, mut runner, mut difference) = (pair.collect_constants(), TrialRunner::new(pair), None);
    for trial in 0..trials {
        let values = Values::new(0, trial, pair.old.wave, &constants).with(given);
        let before = runner.run_before(&values, &mut NoOverride);
        let after = runner.run_after(&values, &mut NoOverride, &before);
        if keep_difference(
            &mut difference,
            runner.compare([&before, &after], &values, trial, &NoOverride, false),
        ) {
            break;
        }
    }
    difference
}

fn count_trials(function: &Function, options: ValidationOptions) -> usize {
    options.trials.unwrap_or((20_000 / (function.instr_capacity() + 1)).clamp(10, 100))
}

/// Runs both versions from the same states, and compares what they do.
pub fn validate(
    before: &Function,
    after: &Function,
    semantics: &Semantics,
    options: ValidationOptions,
) -> Validation {
    let changes = Changes::between(before, after);
    if changes.is_empty() {
        return Validation::default();
    }
    let pair = Pair::with(changes, before, after, semantics);
    let (constants, Pair { old, new, changes }) = (pair.collect_constants(), &pair);
    let mut pending = [Pending::new(old, &changes.before), Pending::new(new, &changes.after)];
    let changed = pending.iter().map(Pending::instructions).sum();
    let (mut runner, mut guide) = (TrialRunner::new(&pair), Guide::new(old, new));
    let (seed, min_trials) = (mix(options.seed, hash_text(before.name())), count_trials(before, options));

    let (mut trial, mut stalled_trials, mut difference) = (0, 0, None);
    let count_pending = |pending: &[Pending; 2]| pending[0].0.len() + pending[1].0.len();
    while trial < min_trials || count_pending(&pending) > 0 && stalled_trials < MAX_STALLED_TRIALS {
        let values = Values::new(seed, trial, old.wave, &constants);
        guide.aim(pending.iter().flat_map(|pending| &pending.0).map(|step| step.0));
        let mut chooser =
            Chooser::new(&mut guide, mix(seed, !(trial as u64)), trial < min_trials && trial % 3 == 0);
        let old_trace = runner.run_before(&values, &mut chooser);
        let follower = chooser.into_follower();
        let new_trace = runner.run_after(&values, &mut follower.clone(), &old_trace);
        let traces = [&old_trace, &new_trace];
        let found = runner.compare(traces, &values, trial, &follower, follower.was_steered);

        let previous_count = count_pending(&pending);
        if old_trace.end == End::Finished {
            pending.iter_mut().zip(traces).for_each(|(pending, trace)| pending.mark_covered(trace));
        }
        if keep_difference(&mut difference, found) {
            break;
        }
        stalled_trials = if count_pending(&pending) < previous_count { 0 } else { stalled_trials + 1 };
        trial += 1;
    }
    let numbers = pending
        .iter()
        .zip([before, after])
        .flat_map(|(pending, function)| pending.0.iter().map(|step| function.block(step.0).number()));
    let unreached_blocks = numbers.collect::<std::collections::BTreeSet<_>>().into_iter().collect();
    let reached = changed - pending.iter().map(Pending::instructions).sum::<usize>();
    let difference = difference.or_else(|| barriers::find_barrier_crossing(before, after, changes));
    Validation { reach: Reach { changed, reached }, unreached_blocks, difference }
}

/// The words of the immediates in changed instructions.
fn collect_constants(function: &Function, changed: &[bool]) -> Vec<u32> {
    let operands =
        function.all_instrs().filter(|id| changed[id.index()]).flat_map(|id| &function[id].operands);
    let words = operands.flat_map(|operand| match *operand {
        Operand::Imm(value) => [value as u32, (value >> 32) as u32],
        _ => [0; 2],
    });
    words.filter(|&word| word != 0).collect()
}

/// How many ALU instructions have semantics.
#[derive(Clone, Debug, Default)]
pub struct Coverage {
    /// Those whose every result is spelt out.
    pub exact: usize,
    /// Those whose definition has an unknown function inside it, as for the approximate reciprocal.
    pub partial: usize,
    /// Those with no definition, by opcode.
    pub opaque: std::collections::BTreeMap<&'static str, usize>,
}

impl Coverage {
    /// Counts the scalar and vector ALU instructions of `function`.
    pub(crate) fn add(&mut self, function: &Function, semantics: &Semantics) {
        let program = Program::new(function, BindOptions::new(semantics, Purpose::Rewrite));
        for step in program.blocks.iter().flat_map(|steps| &steps.body) {
            let opcode = function[step.instr].opcode;
            let others =
                [Property::Sopp, Property::Terminator, Property::Call, Property::MayLoad, Property::MayStore];
            let is_alu = opcode.has(Property::Salu) || opcode.has(Property::Valu);
            if !is_alu
                || others.iter().any(|&property| opcode.has(property))
                || step.semantics.outputs.is_empty()
            {
                continue;
            }
            match step.semantics.precision {
                Precision::Exact => self.exact += 1,
                Precision::Approximate | Precision::Partial => self.partial += 1,
                Precision::Opaque => *self.opaque.entry(opcode.name()).or_default() += 1,
            }
        }
    }
}
