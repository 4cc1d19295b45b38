//! `rewrite prove`: check rules for all values, with z3.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::rules::RuleArgs;
use super::validate::SemanticsArgs;
use super::{Failure, Outcome, output};
use crate::diagnostic::{Diagnostic, Source};
use crate::target::Subtarget;
use crate::{Extent, Proof, ProofLimits, ProofOptions, Verdict, VerdictFile, VerdictKind};

const EXAMPLES: &str = "\
Examples:
  rewrite prove mine.rules
  rewrite prove --only si-shrink-instructions --mcpu gfx1100";

/// Check each rule for all values with z3, or show a function that it gets wrong
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Rule files or folders, as for --rules [default: the shipped rules]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Prove for this cpu only [default: every cpu]
    #[arg(long, value_name = "CPU")]
    mcpu: Option<String>,
    /// Also write each counterexample to DIR/RULE.mir
    #[arg(long, value_name = "DIR")]
    counterexamples: Option<PathBuf>,
    /// For a rule that is not proved, show the function that raised the doubt
    #[arg(long)]
    show_doubts: bool,
    /// Fail if a rule's verdict is weaker than in this file
    #[arg(long, value_name = "FILE")]
    verdicts: Option<PathBuf>,
    /// Write the verdicts of the selected rules to that file instead, and keep the others
    #[arg(long, requires = "verdicts")]
    update_verdicts: bool,
    /// The solver [default: z3 on the PATH]
    #[arg(long, value_name = "PROGRAM", env = "REWRITE_Z3")]
    z3: Option<PathBuf>,
    /// Give up a solver query after this many of z3's resource units
    #[arg(long, value_name = "UNITS", default_value_t = ProofLimits::default().query_work, value_parser = clap::value_parser!(u64).range(1..=u32::MAX.into()))]
    query_work: u64,
    /// Give up a rule after this many of z3's resource units
    #[arg(long, value_name = "UNITS", default_value_t = ProofLimits::default().rule_work)]
    rule_work: u64,
    /// Also give up a solver query after this long
    #[arg(long, value_name = "SECONDS", default_value_t = ProofLimits::default().query_timeout.as_secs(), value_parser = clap::value_parser!(u64).range(1..))]
    timeout: u64,
    /// Also give up a rule after this long
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..))]
    rule_timeout: Option<u64>,
    #[command(flatten)]
    semantics: SemanticsArgs,
    #[command(flatten)]
    rules: RuleArgs,
}

pub fn run(mut args: Args) -> Outcome {
    let cpu = args.mcpu.as_deref().map(|cpu| Subtarget::new("amdgcn", cpu, "")).transpose();
    let cpu = cpu.map_err(|error| Failure::Usage(Diagnostic::error(error.to_string())))?;
    args.rules.rules.append(&mut args.paths);
    let limits = ProofLimits {
        query_work: args.query_work,
        rule_work: args.rule_work,
        query_timeout: Duration::from_secs(args.timeout),
        rule_timeout: args.rule_timeout.map(Duration::from_secs),
    };
    let (options, rules) = (ProofOptions { solver: args.z3.clone(), cpu, limits }, args.rules.to_options());
    let recorded = match &args.verdicts {
        Some(path) if path.exists() || !args.update_verdicts => VerdictFile::parse(&Source::read(path)?)?,
        _ => VerdictFile::default(),
    };
    let mut printed = Ok(());
    let proofs = rules.prove(&args.semantics.load()?, &options, |proof| {
        if printed.is_ok() {
            printed = print_proof(&args, proof);
        }
    })?;
    printed?;
    let count = |kind| proofs.iter().filter(|proof| proof.verdict.kind() == kind).count();
    let totals = VerdictKind::ALL.map(|kind| format!("{}: {}", kind.name(), count(kind)));
    writeln!(io::stdout(), "rules: {}, {}", proofs.len(), totals.join(", "))?;
    let mut errors = Vec::new();
    match &args.verdicts {
        Some(path) if args.update_verdicts => update_verdicts(path, recorded, &proofs)?,
        Some(_) => {
            let regressions =
                proofs.iter().filter_map(|proof| recorded.find_regression(&proof.rule, proof.verdict.kind()));
            errors.extend(regressions.map(|message| {
                Diagnostic::error(message).help("if that is intended, add `--update-verdicts --only RULE`")
            }));
        }
        None => {}
    }
    if errors.is_empty() && count(VerdictKind::Refuted) == 0 { Ok(()) } else { Err(Failure::Finding(errors)) }
}

fn update_verdicts(path: &Path, mut file: VerdictFile, proofs: &[Proof]) -> Outcome {
    file.0.extend(proofs.iter().map(|proof| (proof.rule.clone(), proof.verdict.kind())));
    output::write(path, |out| write!(out, "{file}"))
}

fn print_proof(args: &Args, Proof { rule, location, verdict }: &Proof) -> Outcome {
    let (detail, instance) = match verdict {
        Verdict::Proved(Extent { instances, opcodes, cpus }) => {
            (format!(" (instances: {instances}, opcodes: {opcodes}, cpus: {cpus})"), None)
        }
        Verdict::Refuted(counterexample) => (format!(" ({location})"), Some(counterexample)),
        Verdict::NotProved(reason, instance) => {
            (format!(": {reason}"), instance.as_ref().filter(|_| args.show_doubts))
        }
        Verdict::NeverFires(obstacle) => (format!(": {obstacle}"), None),
        Verdict::ChangesNothing => (String::new(), None),
    };
    writeln!(io::stdout(), "{:16}{rule}{detail}", verdict.kind().name())?;
    let Some(instance) = instance else { return Ok(()) };
    writeln!(io::stdout(), "{}", instance.to_string().trim_end())?;
    let Some(directory) = &args.counterexamples else { return Ok(()) };
    std::fs::create_dir_all(directory)
        .map_err(|error| Failure::error(format!("cannot create {}: {error}", directory.display())))?;
    output::write(&directory.join(format!("{rule}.mir")), |out| write!(out, "{instance}"))
}
