//! `rewrite stats`: what the rules gain on a corpus.

mod table;

use std::io::Write;
use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressStyle};

use super::compile::LlcArgs;
use super::options::TargetArgs;
use super::plugin::HookArgs;
use super::rules::RuleArgs;
use super::{Failure, Outcome, failure};
use crate::compile::{Compiler, Engine, HookOptions};
use crate::diagnostic::Diagnostic;
use crate::stats::{CorpusRunner, is_ir_file};

const EXAMPLES: &str = "\
MIR gives counts for each rule. IR is also compiled with and without the rules, and the final code
is compared. Flags that are not listed here go to llc.

Examples:
  rewrite stats --rules mine.rules shaders/
  rewrite stats --mcpu gfx1100 --disable swap --json kernels/*.ll
  rewrite stats --rules mine.rules --run-pass peepholes --after si-load-store-opt kernels/";

/// Count what each rule does on a corpus, and compare the final code
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Files, or directories to search for .mir, .ll and .bc files
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// How many regressions, def-use pairs and sequences to list
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    /// Print JSON instead of tables
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    rules: RuleArgs,
    #[command(flatten)]
    hooks: HookArgs,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    llc: LlcArgs,
}

pub fn run(args: Args) -> Outcome {
    let rules = args.rules.load_rules_with_early_warnings(&args.hooks.run_pass)?;
    let mut unreadable_paths = Vec::new();
    let files = find_inputs(&args.paths, &mut unreadable_paths)?;
    let create_engine = || {
        let hooks = HookOptions { includes_idle_stages: args.top > 0, ..args.hooks.get_options()? };
        Engine::new(&rules, &hooks, None).map_err(Failure::Usage)
    };
    let engine = files.iter().any(|file| is_ir_file(file)).then(create_engine).transpose()?;
    let options = args.llc.get_options(&args.target)?;
    let target = options.target.clone();
    let compiler = engine.as_ref().map(|engine| Compiler::new(engine, options)).transpose()?;

    let style =
        ProgressStyle::with_template("{bar:30} {pos}/{len} files, {eta} left").expect("a valid template");
    let progress = ProgressBar::new(files.len() as u64).with_style(style);
    progress.tick();
    let runner = CorpusRunner { rules: &rules, target, compiler, top_count: args.top };
    let mut summary = runner.measure_files(&files, |diagnostic| {
        if let Some(diagnostic) = diagnostic {
            progress.suspend(|| failure::show(diagnostic));
        }
        progress.inc(1);
    });
    progress.finish_and_clear();

    summary.failures.extend(unreadable_paths);
    summary.failures.sort();
    let text = if args.json {
        format!("{:#}\n", serde_json::json!(summary))
    } else {
        table::format_tables(&summary)
    };
    anstream::stdout().write_all(text.as_bytes())?;
    if summary.failures.is_empty() { Ok(()) } else { Err(Failure::Finding(Vec::new())) }
}

/// The files under `paths`. A path that cannot be read is reported, and added to `failures`.
fn find_inputs(paths: &[PathBuf], failures: &mut Vec<String>) -> Outcome<Vec<PathBuf>> {
    let is_input =
        |path: &Path| is_ir_file(path) || path.extension().is_some_and(|extension| extension == "mir");
    let mut files = Vec::new();
    for path in paths {
        match crate::find_files(path, is_input) {
            Ok(found) => files.extend(found),
            Err(error) => {
                failure::show(&error);
                failures.push(error.message);
            }
        }
    }
    if files.is_empty() && failures.is_empty() {
        return Err(Failure::Usage(Diagnostic::error(
            "there is no .mir, .ll or .bc file in these directories",
        )));
    }
    Ok(files)
}
