//! `rewrite generate`: random functions to try rules on.

use std::path::PathBuf;

use rayon::prelude::*;

use super::options::TargetArgs;
use super::{Failure, Outcome, output};
use crate::Generator;
use crate::diagnostic::Diagnostic;
use crate::mir::Form;
use crate::target::Subtarget;

/// So many functions are held in memory at a time.
const BATCH: usize = 4096;
/// The oldest generation that has the opcodes which every function needs.
const OLDEST: u32 = 9;

const EXAMPLES: &str = "\
Examples:
  rewrite generate --mcpu gfx1100 --form allocated --count 1000 -o random.mir
  rewrite generate --mcpu gfx900 | rewrite --rules mine.rules --validate -o /dev/null";

/// Write random, valid MIR functions, to try rules on with --validate
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The form of the functions
    #[arg(long, default_value = "ssa", value_parser = ["ssa", "virtual", "allocated"])]
    form: String,
    /// How many functions
    #[arg(long, value_name = "N", default_value_t = 1000)]
    count: usize,
    /// Choose other functions
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Where to write; `-` is standard output
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: Args) -> Outcome {
    let options = args.target.options()?;
    let [name, features] = [&options.cpu, &options.features].map(|flag| flag.clone().unwrap_or_default());
    let cpu = Subtarget::new("amdgcn", &name, &features).ok().filter(|cpu| cpu.generation() >= OLDEST);
    let cpu = cpu.ok_or(Failure::Usage(Diagnostic::error("name a cpu from gfx900 on, with `--mcpu`")))?;
    let form = match args.form.as_str() {
        "ssa" => Form::Ssa,
        "virtual" => Form::Virtual,
        _ => Form::Allocated,
    };
    let generator = Generator::new(options, cpu, form);
    output::write(&args.output, |out| {
        let attributes = if features.is_empty() { features } else { format!(" -mattr={features}") };
        writeln!(out, "# RUN: llc -mtriple=amdgcn -mcpu={name}{attributes} -run-pass=none -o - %s")?;
        for first in (0..args.count).step_by(BATCH) {
            let numbers = (first..args.count.min(first.saturating_add(BATCH))).into_par_iter();
            let functions: Result<Vec<_>, _> =
                numbers.map(|number| generator.function(args.seed, number)).collect();
            let functions = functions.map_err(|error| std::io::Error::other(error.render(false)))?;
            functions.iter().try_for_each(|function| out.write_all(function))?;
        }
        Ok(())
    })
}
