//! Words that the main command would take for MIR files, though they are meant as something else.

use std::path::PathBuf;

use clap::CommandFactory;

use super::{Cli, Failure, Outcome};
use crate::diagnostic::{Diagnostic, did_you_mean};
use crate::is_rule_file;

/// Refuses a rule file among the inputs, and a misspelt or misplaced command.
pub fn check_inputs(inputs: &[PathBuf]) -> Outcome {
    let refuse = |message: String, help: String| Err(Failure::Usage(Diagnostic::error(message).help(help)));
    if let Some(word) = inputs.first().filter(|first| first.extension().is_none() && !first.exists()) {
        let (word, cli) = (word.to_string_lossy(), Cli::command());
        let commands = cli.get_subcommands().map(clap::Command::get_name);
        if cli.find_subcommand(&*word).is_some() {
            return refuse(format!("`{word}` comes before its flags"), format!("write `rewrite {word} …`"));
        } else if let Some(command) = did_you_mean(&word, commands) {
            return refuse(
                format!("there is no command or file `{word}`"),
                format!("did you mean `{command}`?"),
            );
        }
    }
    match inputs.iter().find(|input| is_rule_file(input)) {
        Some(file) => {
            refuse(format!("{} is not MIR", file.display()), format!("write `--rules {}`", file.display()))
        }
        None => Ok(()),
    }
}
