//! `rewrite validate`: run two versions of each function and compare them.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::options::TargetArgs;
use super::{Failure, Outcome};
use crate::diagnostic::{Diagnostic, Source};
use crate::{Coverage, Mir, Reach, Semantics, Validation, ValidationOptions, Validator};

const MOST_BLOCKS_NAMED: usize = 6;

const EXAMPLES: &str = "\
Examples:
  rewrite validate before.mir after.mir
  llc -mcpu=gfx900 -run-pass=si-fold-operands k.mir -o - | rewrite validate --mcpu gfx900 k.mir -";

/// Run two versions of each function on a simulated wave, and show where they differ
#[derive(clap::Args)]
#[command(
    after_help = EXAMPLES,
    override_usage = "rewrite validate [OPTIONS] BEFORE AFTER\n       rewrite validate --coverage FILE..."
)]
pub struct Args {
    /// The MIR before and after a rewrite; `-` is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    trials: TrialArgs,
    /// Count the ALU instructions in the files that have semantics, instead of comparing
    #[arg(long, conflicts_with_all = ["trials", "seed"])]
    coverage: bool,
    #[command(flatten)]
    semantics: SemanticsArgs,
    #[command(flatten)]
    target: TargetArgs,
}

/// The flags that say how hard to look.
#[derive(clap::Args)]
struct TrialArgs {
    /// In validating, run each function at least this often [default: 10 to 100, by its size]
    #[arg(long, value_name = "N")]
    trials: Option<usize>,
    /// In validating, choose other inputs
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

impl TrialArgs {
    fn get_options(&self) -> ValidationOptions {
        ValidationOptions { seed: self.seed, trials: self.trials }
    }
}

/// The flag that extends the semantics.
#[derive(clap::Args)]
pub struct SemanticsArgs {
    /// Add the instruction semantics in this file, or in the .sem files of this folder
    #[arg(long, value_name = "PATH")]
    semantics: Vec<PathBuf>,
}

impl SemanticsArgs {
    pub fn load(&self) -> Result<Semantics, Diagnostic> {
        Semantics::load(&self.semantics)
    }
}

/// The flags that make a run check itself.
#[derive(clap::Args)]
pub struct ValidateArgs {
    /// Run each function before and after on a simulated wave, and name the rule that changes what it does
    #[arg(long)]
    validate: bool,
    #[command(flatten)]
    trials: TrialArgs,
    #[command(flatten)]
    semantics: SemanticsArgs,
}

impl ValidateArgs {
    /// The validator, if `--validate` was given.
    pub fn load(&self) -> Result<Option<Validator>, Diagnostic> {
        self.validate.then(|| self.validator()).transpose()
    }

    pub fn validator(&self) -> Result<Validator, Diagnostic> {
        if !self.validate {
            return Ok(Validator::default());
        }
        Ok(Validator::new(self.semantics.load()?, self.trials.get_options()))
    }
}

impl Validator {
    /// Says on standard error how much of the changed code was checked.
    pub(super) fn show_reach(&self) {
        if self.is_enabled() {
            _ = writeln!(io::stderr(), "validate: no difference; {}", self.get_reach());
        }
    }
}

pub fn run(args: Args) -> Outcome {
    match &args.files[..] {
        _ if args.coverage => coverage(&args),
        [before, after] if before != "-" || after != "-" => compare(&args, before, after),
        _ => Err(Failure::Usage(Diagnostic::error("name two files, the MIR before and the MIR after"))),
    }
}

fn compare(args: &Args, before: &Path, after: &Path) -> Outcome {
    let semantics = args.semantics.load()?;
    let before = Mir::try_from(args.target.read_module(before)?)?;
    // llc drops the RUN line, so the target of the first file serves for both.
    let after = Source::read(after)?;
    let after = Mir::parse(&after.name, &after.text, before.get_target())?;
    report(&before.validate(&after, &semantics, args.trials.get_options())?)
}

fn report(results: &[(String, Validation)]) -> Outcome {
    let mut out = io::stdout().lock();
    let (mut total, mut changed, mut differing) = (Reach::default(), 0, 0);
    for (name, Validation { reach, unreached_blocks, difference }) in results {
        changed += usize::from(reach.changed > 0);
        if let Some(difference) = difference {
            differing += 1;
            writeln!(out, "{name}: {difference}")?;
            continue;
        }
        total += *reach;
        if reach.reached < reach.changed {
            let mut blocks: Vec<_> = unreached_blocks
                .iter()
                .take(MOST_BLOCKS_NAMED)
                .map(|number| format!("bb.{number}"))
                .collect();
            blocks.extend((unreached_blocks.len() > MOST_BLOCKS_NAMED).then(|| "...".to_owned()));
            let (missed, all) = (reach.changed - reach.reached, reach.changed);
            writeln!(
                out,
                "{name}: not checked: {missed} of {all} changed instructions, in {}",
                blocks.join(", ")
            )?;
        }
    }
    let reach = if total.changed == 0 { String::new() } else { format!("; {total}") };
    writeln!(out, "functions: {}, changed: {changed}, differing: {differing}{reach}", results.len())?;
    if differing == 0 { Ok(()) } else { Err(Failure::Finding(Vec::new())) }
}

fn coverage(args: &Args) -> Outcome {
    let semantics = args.semantics.load()?;
    let mut total = Coverage::default();
    for file in &args.files {
        Mir::try_from(args.target.read_module(file)?)?.count_coverage(&semantics, &mut total);
    }
    let (exact, partial, opaque) = (total.exact, total.partial, total.opaque.values().sum::<usize>());
    let mut missing: Vec<_> = total.opaque.into_iter().collect();
    missing.sort_by_key(|&(opcode, count)| (std::cmp::Reverse(count), opcode));
    let mut out = io::stdout().lock();
    for (opcode, count) in missing {
        writeln!(out, "{count:8} {opcode}")?;
    }

    let all = exact + partial + opaque;
    let share = |count: usize| format!("{count} ({:.2}%)", 100.0 * count as f64 / all.max(1) as f64);
    let [exact, partial, opaque] = [exact, partial, opaque].map(share);
    Ok(writeln!(out, "ALU instructions: {all}, exact: {exact}, approximated: {partial}, opaque: {opaque}")?)
}
