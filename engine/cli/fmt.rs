//! `rewrite fmt`.

use std::path::{Path, PathBuf};

use super::{Failure, Outcome, failure, output};
use crate::diagnostic::{Diagnostic, Source};
use crate::{find_rule_files, format_rules, format_unified_diff};

const EXAMPLES: &str = "\
Examples:
  rewrite fmt rules/              Format the .rules files under a folder, in place
  rewrite fmt --check rules/      Show what would change, and fail if anything would
  rewrite fmt - < mine.rules      Format standard input";

/// Lay out rule files in the standard way
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Rule files or folders; `-` is standard input, and is written to standard output
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Write nothing: print a diff, and exit with 1 if there is one
    #[arg(long)]
    check: bool,
}

pub fn run(args: Args) -> Outcome {
    let (mut errors, mut passes) = (Vec::new(), true);
    for path in &args.paths {
        let files = if path == "-" { vec![path.clone()] } else { find_rule_files(path)? };
        if files.is_empty() {
            failure::show(&Diagnostic::warning(format!("{} has no .rules files", path.display())));
        }
        for file in files {
            match format_file(&file, args.check) {
                Ok(is_acceptable) => passes &= is_acceptable,
                Err(Failure::Finding(found)) => errors.extend(found),
                Err(other) => return Err(other),
            }
        }
    }
    if passes && errors.is_empty() { Ok(()) } else { Err(errors.into()) }
}

/// Whether the file is formatted afterwards. Line ends and a byte-order mark alone are no reason to touch it.
fn format_file(file: &Path, check: bool) -> Outcome<bool> {
    let source = Source::read(file)?;
    let text = format_rules(&source.name, &source.text)?;
    if check {
        output::print_findings(&format_unified_diff(&source.name, &source.text, &text))?;
    } else if text != source.text || file == "-" {
        output::write(file, |out| out.write_all(text.as_bytes()))?;
    }
    Ok(!check || text == source.text)
}
