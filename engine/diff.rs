//! Showing what changed in a function.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use similar::{ChangeTag, TextDiff};

use crate::mir::Function;

/// The colour of a `file:line`.
pub const LOCATION_STYLE: Style = AnsiColor::Magenta.on_default();

/// A function's body as text.
pub fn format_body(function: &Function) -> String {
    let mut text = Vec::new();
    function.print_body(&mut text);
    String::from_utf8_lossy(&text).into_owned()
}

/// A unified diff with colour codes, which `anstream` removes unless the output is a terminal.
/// It is empty if the texts are equal.
pub fn format_unified(name: &str, before: &str, after: &str) -> String {
    let mut text = String::new();
    if before == after {
        return text;
    }
    let mut line = |style: Style, content: String| _ = writeln!(text, "{style}{content}{style:#}");
    line(Style::new().bold(), format!("--- {name}"));
    line(Style::new().bold(), format!("+++ {name}"));
    for hunk in TextDiff::from_lines(before, after).unified_diff().iter_hunks() {
        line(AnsiColor::Cyan.on_default(), hunk.header().to_string());
        for change in hunk.iter_changes() {
            let style = match change.tag() {
                ChangeTag::Delete => AnsiColor::Red.on_default(),
                ChangeTag::Insert => AnsiColor::Green.on_default(),
                ChangeTag::Equal => Style::new(),
            };
            line(style, format!("{}{}", change.tag(), change.value().trim_end_matches('\n')));
        }
    }
    text
}
