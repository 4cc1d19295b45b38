//! `rewrite compile`: LLVM IR to machine code, with the rules running inside llc.

use std::io::{self, Write};
use std::path::PathBuf;

use super::options::TargetArgs;
use super::plugin::{HookArgs, ToolchainArgs, show_coverage};
use super::rules::RuleArgs;
use super::validate::ValidateArgs;
use super::{Failure, Outcome, failure, output};
use crate::compile::{CompileOptions, Compiler, Engine, FallbackPolicy, FileType, HookOptions, Input};

const EXAMPLES: &str = "\
Flags that are not listed here go to llc. Join their values with `=`.

Examples:
  rewrite compile --mcpu gfx1100 kernel.ll -o kernel.s
  rewrite compile -mcpu=gfx942 -O3 -filetype=obj kernel.bc -o kernel.o";

/// Compile LLVM IR with llc and the rules, and guard each kernel against regressions
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// LLVM IR or bitcode; `-` for standard input
    #[arg(value_name = "FILE")]
    input: PathBuf,
    /// Where to write; `-` is standard output
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// What to write
    #[arg(long, value_enum, default_value = "asm")]
    filetype: FileType,
    /// Also write the emitted code as MIR, for `rewrite validate` and searches
    #[arg(long, value_name = "PATH")]
    final_mir: Option<PathBuf>,
    #[command(flatten)]
    validate: ValidateArgs,
    #[command(flatten)]
    rules: RuleArgs,
    #[command(flatten)]
    hooks: HookArgs,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    llc: LlcArgs,
}

/// The flags that say how to run llc.
#[derive(clap::Args)]
#[command(next_help_heading = "Compiling")]
pub struct LlcArgs {
    #[command(flatten)]
    toolchain: ToolchainArgs,
    /// A flag for llc; may be repeated
    #[arg(long, value_name = "FLAG", allow_hyphen_values = true)]
    llc_arg: Vec<String>,
    /// Keep every rewrite, even where a kernel then loses occupancy or gains scratch
    #[arg(long)]
    no_fallback: bool,
    /// Fail where a function would otherwise be compiled with fewer rules
    #[arg(long, conflicts_with = "no_fallback")]
    deny_fallback: bool,
}

impl LlcArgs {
    pub fn get_options(&self, target: &TargetArgs) -> Outcome<CompileOptions> {
        let fallback = match (self.no_fallback, self.deny_fallback) {
            (true, _) => FallbackPolicy::Disable,
            (_, true) => FallbackPolicy::Deny,
            _ => FallbackPolicy::Allow,
        };
        let (llc, llc_flags) = (self.toolchain.llc.clone(), self.llc_arg.clone());
        let options =
            CompileOptions { target: target.options()?, fallback, llc, llc_flags, ..Default::default() };
        options.check_llc_flags().map_err(Failure::Usage)?;
        Ok(options)
    }
}

pub fn run(args: Args) -> Outcome {
    for path in std::iter::once(&args.output).chain(&args.final_mir) {
        output::refuse_overwrite(path, [&args.input])?;
        args.rules.refuse_overwrite(path)?;
    }
    let options = CompileOptions { file_type: args.filetype, ..args.llc.get_options(&args.target)? };
    let hooks = HookOptions { includes_final_code: args.final_mir.is_some(), ..args.hooks.get_options()? };
    let rules = args.rules.load_rules_with_early_warnings(&[])?;
    let engine = Engine::new(&rules, &hooks, args.validate.load()?);
    let engine = engine.map_err(Failure::Usage)?;
    let input = Input::read(&args.input)?;
    let compilation = Compiler::new(&engine, options)?.compile(&input, &|_| {})?;
    _ = io::stderr().write_all(compilation.messages.as_bytes());
    show_coverage(&engine);
    compilation.fallback_warning.iter().for_each(failure::show);
    if let Some(path) = &args.final_mir {
        output::write(path, |out| out.write_all(compilation.final_mir.as_bytes()))?;
    }
    output::write(&args.output, |out| out.write_all(&compilation.code))
}
