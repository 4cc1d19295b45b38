//! RUN lines, read into commands. No shell is involved.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use crate::diagnostic::{Diagnostic, Source};

/// One RUN line with its continuations.
pub struct RunLine {
    /// Its first line.
    pub range: Range<usize>,
    /// The commands between the pipes.
    pub commands: Vec<Command>,
}

/// One command of a pipeline.
#[derive(Default)]
pub struct Command {
    /// The program and its arguments.
    pub words: Vec<String>,
    /// `not`: it must fail.
    pub negated: bool,
    /// `2>&1`: its messages join its output.
    pub merges_messages: bool,
    /// `< FILE`.
    pub input: Option<String>,
}

/// The RUN lines of a file.
pub fn parse_run_lines(source: &Arc<Source>) -> Result<Vec<RunLine>, Diagnostic> {
    let (mut found, mut pending, mut offset) = (Vec::new(), None, 0);
    for line in source.text.split_inclusive('\n') {
        let comment =
            line.trim_start().strip_prefix(['#', ';']).map(|rest| rest.trim_start_matches('#').trim());
        if let Some(command) = comment.and_then(|comment| comment.strip_prefix("RUN:")) {
            let (range, mut text) = pending.take().unwrap_or((source.rest_of_line(offset), String::new()));
            text += command.trim_end_matches('\\');
            if command.ends_with('\\') {
                pending = Some((range, text));
            } else {
                let bad =
                    |message| Diagnostic::error(message).label(source, range.clone(), "in this RUN line");
                found.push(RunLine { commands: parse_commands(&text, &source.name).map_err(bad)?, range });
            }
        }
        offset += line.len();
    }
    match pending {
        Some((range, _)) => Err(Diagnostic::error("no RUN line continues this one").label(source, range, "")),
        None if found.is_empty() => Err(Diagnostic::error(format!("{} has no RUN line", source.name))
            .help("start it with `# RUN: llc -mcpu=gfx900 -run-pass=PASS %s -o - | FileCheck %s`")),
        None => Ok(found),
    }
}

fn parse_commands(text: &str, file: &str) -> Result<Vec<Command>, String> {
    let directory = Path::new(file)
        .parent()
        .and_then(Path::to_str)
        .filter(|directory| !directory.is_empty())
        .unwrap_or(".");
    let words = shlex::split(text).ok_or("a quote is never closed")?;
    let command = |words: &[String]| {
        let mut command = Command::default();
        let mut words = words.iter().map(|word| substitute(word, file, directory));
        while let Some(word) = words.next() {
            match word.as_str() {
                "not" if command.words.is_empty() => command.negated = !command.negated,
                "2>&1" => command.merges_messages = true,
                "<" => command.input = words.next(),
                ">" | ">>" | "2>" | "&&" | "||" | ";" => {
                    return Err(format!("`{word}` needs a shell; join commands with `|`"));
                }
                _ => command.words.push(word),
            }
        }
        if command.words.is_empty() { Err("a command is missing".to_owned()) } else { Ok(command) }
    };
    words.split(|word| word == "|").map(command).collect()
}

/// Replaces `%s` and `%S` where a path can start, so that `%subreg.sub0` in an inline rule survives.
fn substitute(word: &str, file: &str, directory: &str) -> String {
    let mut pieces = word.split('%');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) =
            piece.split_at(piece.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(piece.len()));
        text += &match name {
            "s" => format!("{file}{rest}"),
            "S" | "p" => format!("{directory}{rest}"),
            _ => format!("%{piece}"),
        };
    }
    text
}
