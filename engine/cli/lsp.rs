//! `rewrite lsp`.

use std::path::PathBuf;

use super::Outcome;
use crate::serve_language_server;

/// Serve an editor over the Language Server Protocol, on standard input and output
#[derive(clap::Args)]
#[command(
    after_help = "Example, for Neovim:\n  vim.lsp.start({ name = 'rewrite', cmd = { 'rewrite', 'lsp' } })"
)]
pub struct Args {
    /// A directory whose rule files are checked together [default: any directory named `rules`]
    #[arg(long, value_name = "PATH")]
    rules: Vec<PathBuf>,
    /// Some clients always pass this.
    #[arg(long, hide = true)]
    stdio: bool,
}

pub fn run(args: Args) -> Outcome {
    Ok(serve_language_server(&args.rules)?)
}
