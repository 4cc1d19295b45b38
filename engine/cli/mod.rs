//! The command line. Each command is one file with an `Args` and a `run`.

mod check;
mod compile;
mod completions;
mod explain;
mod export;
mod failure;
mod fmt;
mod generate;
mod lsp;
mod options;
mod output;
mod plugin;
mod prove;
mod rules;
mod run;
mod simulate;
mod stats;
mod target;
mod test;
mod usage_hints;
mod validate;
mod watch;

use std::num::NonZeroUsize;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

use self::failure::{Failure, Outcome};
pub use self::test::parse_test_command;

use crate::convert_llc_flags;

/// Declares the subcommands. A command's help is the doc comment on its `Args`.
macro_rules! commands {
    ($($variant:ident => $module:ident,)*) => {
        #[derive(clap::Subcommand)]
        enum Command {
            $($variant($module::Args),)*
        }

        impl Command {
            fn run(self) -> Outcome {
                match self {
                    $(Self::$variant(args) => $module::run(args),)*
                }
            }
        }
    };
}

commands! {
    Target => target,
    Compile => compile,
    Plugin => plugin,
    Validate => validate,
    Prove => prove,
    Simulate => simulate,
    Generate => generate,
    Check => check,
    Explain => explain,
    Test => test,
    Fmt => fmt,
    Export => export,
    Lsp => lsp,
    Stats => stats,
    Completions => completions,
}

const EXAMPLES: &str = "\
Examples:
  rewrite --mcpu gfx900 kernel.mir                 Apply the shipped rules and print the result
  rewrite --rules mine.rules --diff kernel.mir     Show what your own rules change
  rewrite -run-pass=si-fold-operands -o - k.mir    Run one pass, spelled as for llc
  rewrite -e '?d = S_OR_B32 ?x, 0' corpus/         Search a folder for a pattern
  rewrite compile --mcpu gfx1100 k.ll -o k.s       Compile IR with llc and the rules

Exit status: 0 done, 1 a finding (bad rule, bad MIR, failed test, difference), 2 bad usage.";

/// Rewrites LLVM's AMDGPU Machine IR with rules that are loaded at run time.
#[derive(Parser)]
#[command(name = "rewrite", version, after_help = EXAMPLES, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    run: run::Args,
    /// Use this many threads [default: one per core]
    #[arg(long, short = 'j', global = true, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

/// More threads than this only cost memory.
const MAX_THREADS: usize = 256;

/// Runs the program on the process's arguments.
pub fn main() -> ExitCode {
    let command = Cli::command();
    let arguments = convert_llc_flags(&command, std::env::args_os().collect());
    let cli = Cli::from_arg_matches_mut(&mut command.get_matches_from(arguments))
        .unwrap_or_else(|error| error.exit());
    cli.execute().map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

impl Cli {
    fn execute(self) -> Outcome {
        let threads = self.threads.map_or(0, |threads| threads.get().min(MAX_THREADS));
        // The main thread works too, which saves starting one and waiting for it.
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .stack_size(8 << 20)
            .use_current_thread()
            .build_global()
            .map_err(|error| Failure::error(format!("cannot start threads: {error}")))?;
        match self.command {
            Some(command) => command.run(),
            None => usage_hints::check_inputs(&self.run.inputs).and_then(|()| run::run(self.run)),
        }
    }
}
