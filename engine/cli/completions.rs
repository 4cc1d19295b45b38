//! `rewrite completions`.

use std::path::Path;

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Outcome, output};

/// Print a completion script for a shell
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  rewrite completions bash > ~/.local/share/bash-completion/completions/rewrite"
)]
pub struct Args {
    /// The shell
    shell: Shell,
}

pub fn run(args: Args) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "rewrite", &mut script);
    output::write(Path::new("-"), |out| out.write_all(&script))
}
