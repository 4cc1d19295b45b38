//! The main command: rewrite a MIR file.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use super::options::TargetArgs;
use super::rules::RuleArgs;
use super::validate::ValidateArgs;
use super::watch::WatchArgs;
use super::{Failure, Outcome, failure, output};
use crate::diagnostic::{Diagnostic, Source};
use crate::mir::Module;
use crate::{OutputFormat, OutputText, ProcessOptions, Profile, Stage, find_files};

#[derive(clap::Args)]
pub struct Args {
    /// The MIR file; `-` or nothing for standard input. A search or `--diff` takes several, and folders
    #[arg(value_name = "FILE")]
    pub inputs: Vec<PathBuf>,
    /// Where to write; `-` is standard output. Rewritten MIR may replace its input, whose comments are then kept
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    pub output: PathBuf,
    /// Run these passes in order, instead of the default pipeline; `none` only reads and prints
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub run_pass: Vec<String>,
    /// Print what changed in each function, instead of the MIR
    #[arg(long)]
    diff: bool,
    /// Leave out the successors that can be inferred, as llc does
    #[arg(long)]
    pub simplify_mir: bool,
    /// Stop after this many rewrites in each function, to find the first bad one by bisection
    #[arg(long, value_name = "N")]
    max_rewrites: Option<usize>,
    /// Show on standard error where the time went
    #[arg(long)]
    time_passes: bool,
    /// Print each match of a search as a line of JSON
    #[arg(long, conflicts_with = "diff")]
    json: bool,
    #[command(flatten)]
    validate: ValidateArgs,
    #[command(flatten)]
    watch: WatchArgs,
    #[command(flatten)]
    pub rules: RuleArgs,
    #[command(flatten)]
    ignored: IgnoredLlcArgs,
    #[command(flatten)]
    pub target: TargetArgs,
}

/// Flags of llc's RUN lines that ask for nothing we don't do anyway: each new instruction is checked.
#[derive(clap::Args)]
struct IgnoredLlcArgs {
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true)]
    verify_machineinstrs: Vec<String>,
    #[arg(long, hide = true)]
    verify_regalloc: bool,
    #[arg(long, hide = true)]
    verify_coalescing: bool,
    #[arg(short = 'x', hide = true, value_parser = ["mir"])]
    language: Option<String>,
}

pub fn run(args: Args) -> Outcome {
    if args.inputs.is_empty() && io::stdin().is_terminal() {
        let error = Diagnostic::error("no input").help("name a MIR file, or see `rewrite --help`");
        return Err(Failure::Usage(error));
    }
    let inputs = if args.inputs.is_empty() { &["-".into()] } else { &args.inputs[..] };
    args.watch.repeat(&args.rules, inputs, Some(&args.output), || match inputs {
        [input] if !input.is_dir() => run_on_file(&args, input),
        _ => run_on_many(&args, inputs),
    })
}

fn run_on_file(args: &Args, input: &Path) -> Outcome {
    let options = args.to_process_options()?;
    let profile = &options.profile;
    let (rules, module) = rayon::join(
        || profile.measure(Stage::Rules, || args.rules.load_rules(&args.run_pass)),
        || profile.measure(Stage::Input, || args.target.read_module(input)),
    );
    let (rules, module) = (rules?, module?.simplified(args.simplify_mir));
    args.rules.refuse_overwrite(&args.output)?;
    if args.diff || rules.only_searches() {
        output::refuse_overwrite(&args.output, [input])?;
    }
    let module = module.with_comments(output::is_same_file(&args.output, input));
    let result = rules.process(&module, &options)?;
    options.validator.show_reach();
    result.warnings.iter().for_each(failure::show);
    profile.measure(Stage::Output, || match &result.text {
        OutputText::Mir(mir) => output::write(&args.output, |out| mir.write_to(out)),
        OutputText::Styled(text) => output::write_styled(&args.output, text),
    })?;
    if args.time_passes {
        _ = io::stderr().write_all(profile.format_report(&rules, &result).as_bytes());
    }
    // All is written, and giving the memory back piece by piece would take a tenth of a short run.
    if !args.watch.watch {
        io::stdout().flush()?;
        signal_hook::low_level::exit(0);
    }
    Ok(())
}

/// Searches or diffs a corpus. A file that cannot be read is reported, and the others still count.
fn run_on_many(args: &Args, inputs: &[PathBuf]) -> Outcome {
    let rules = args.rules.load_rules(&args.run_pass)?;
    if !args.diff && !rules.only_searches() {
        let error = Diagnostic::error("only one file can be rewritten at a time")
            .help("several files or a folder need `--diff`, or a rule without `=>` to search for");
        return Err(Failure::Usage(error));
    }
    args.rules.refuse_overwrite(&args.output)?;
    let (target, options) = (args.target.options()?, args.to_process_options()?);
    let (mut errors, mut file_text) = (Vec::new(), String::new());
    for input in inputs {
        let files = if input == "-" { vec![input.clone()] } else { find_files(input, is_mir_file)? };
        if files.is_empty() {
            failure::show(&Diagnostic::warning(format!("{} has no .mir files", input.display())));
        }
        output::refuse_overwrite(&args.output, &files)?;
        for file in files {
            let process_file = || -> Result<String, crate::Error> {
                let module = Module::split(&Source::read(&file)?, &target)?;
                let result = rules.process(&module, &options)?;
                result.warnings.iter().for_each(failure::show);
                Ok(result.text.to_string())
            };
            match process_file() {
                Ok(text) if args.output == *"-" => output::print(&text)?,
                Ok(text) => file_text.push_str(&text),
                Err(error) => errors.extend(error.into_diagnostics()),
            }
        }
    }
    output::write_styled(&args.output, &file_text)?;
    if !errors.is_empty() {
        return Err(errors.into());
    }
    options.validator.show_reach();
    Ok(())
}

fn is_mir_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "mir")
}

impl Args {
    pub fn to_process_options(&self) -> Result<ProcessOptions, Diagnostic> {
        Ok(ProcessOptions {
            format: match (self.json, self.diff) {
                (true, _) => OutputFormat::JsonMatches,
                (_, true) => OutputFormat::Diff,
                _ => OutputFormat::Mir,
            },
            max_rewrites: self.max_rewrites,
            search_all_passes: self.run_pass.is_empty(),
            time_rules: self.time_passes,
            validator: self.validate.validator()?,
            profile: Profile::default(),
        })
    }
}
