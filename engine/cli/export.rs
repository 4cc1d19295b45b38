//! `rewrite export`.

use std::path::PathBuf;

use super::Outcome;
use super::output;
use crate::diagnostic::format_count;
use crate::export_shipped_rules;

const EXAMPLES: &str = "\
Examples:
  rewrite export my-rules                      Write the files
  rewrite --rules my-rules --diff kernel.mir   Use them, once edited";

/// Write the shipped rules to a directory, to read or edit them
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The directory; it is created if it doesn't exist
    directory: PathBuf,
    /// Overwrite files that differ from the shipped ones
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args) -> Outcome {
    let file_count = export_shipped_rules(&args.directory, args.force)?;
    output::print(&format!("Wrote {} to {}\n", format_count(file_count, "file"), args.directory.display()))
}
