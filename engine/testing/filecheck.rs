//! Matching output against CHECK lines, with the meaning that LLVM's FileCheck gives them.

use std::ops::Range;
use std::sync::Arc;

use clap::{CommandFactory, Parser};

use super::checks::{self, Check, Kind, Variables};
use crate::diagnostic::{Diagnostic, Source};
use crate::flag_spelling;

/// FileCheck's command line.
#[derive(Parser)]
#[command(disable_help_flag = true)]
pub struct Options {
    /// The file with the CHECK lines.
    pub file: String,
    #[arg(long)]
    check_prefix: Vec<String>,
    #[arg(long, value_delimiter = ',')]
    check_prefixes: Vec<String>,
    #[arg(long)]
    implicit_check_not: Vec<String>,
    #[arg(long)]
    allow_empty: bool,
    #[arg(long)]
    allow_unused_prefixes: bool,
    #[arg(long)]
    match_full_lines: bool,
    #[arg(long)]
    enable_var_scope: bool,
    #[arg(short = 'D')]
    define: Vec<String>,
}

impl Options {
    /// Reads a command, from the word `FileCheck` on.
    pub fn parse(words: &[String]) -> Result<Self, Diagnostic> {
        Self::try_parse_from(flag_spelling::convert_llc_flags(
            &Self::command(),
            words.iter().map(Into::into).collect(),
        ))
        .map_err(|error| {
            let text = error.to_string();
            Diagnostic::error(format!(
                "FileCheck{}",
                text.split("\n\n").next().unwrap_or_default().trim_start_matches("error")
            ))
        })
    }

    /// The prefixes of the lines that count.
    pub fn prefixes(&self) -> Vec<String> {
        let given = [&self.check_prefix[..], &self.check_prefixes].concat();
        if given.is_empty() { vec!["CHECK".to_owned()] } else { given }
    }
}

/// Checks `output` against the CHECK lines of `file`. The error is that of the first line that fails.
pub fn check(file: &Arc<Source>, output: &Source, options: &Options) -> Result<(), Diagnostic> {
    let prefixes = options.prefixes();
    let checks = checks::read(file, &prefixes)?;
    let unused = prefixes.iter().find(|&prefix| !checks.iter().any(|check| check.prefix == *prefix));
    if let Some(prefix) = unused.filter(|_| checks.is_empty() || !options.allow_unused_prefixes) {
        let error = Diagnostic::error(format!("there is no `{prefix}:` line"));
        return Err(error.help("`rewrite test --update` writes them"));
    }
    if output.text.is_empty() && !options.allow_empty {
        return Err(Diagnostic::error("there is no output to check"));
    }
    let defined = options.define.iter().filter_map(|definition| definition.split_once('='));
    let variables = defined.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
    let output = Source::new(&output.name, checks::collapse_whitespace(&output.text));
    let mut scan = CheckScanner { file, output: &output, options, variables };
    // Labels are found first, and each other check must match between the labels around it.
    let mut start = 0;
    for section in checks.split_inclusive(|check| check.kind == Kind::Label) {
        let label = section.last().filter(|check| check.kind == Kind::Label);
        let rest = start..output.text.len();
        let end = label.map_or(Ok(rest.end), |label| scan.require(label, rest).map(|found| found.end))?;
        if options.enable_var_scope && start > 0 {
            scan.variables.retain(|name, _| name.starts_with('$'));
        }
        scan.check_section(section, start..end)?;
        start = end;
    }
    match checks.last() {
        Some(last) if last.kind == Kind::Label => scan.forbid(&[], start..output.text.len()),
        _ => Ok(()),
    }
}

struct CheckScanner<'a> {
    file: &'a Arc<Source>,
    output: &'a Arc<Source>,
    options: &'a Options,
    variables: Variables,
}

impl CheckScanner<'_> {
    fn check_section(&mut self, checks: &[Check], region: Range<usize>) -> Result<(), Diagnostic> {
        let (mut at, mut forbidden) = (region.start, Vec::new());
        for group in checks.chunk_by(|a, b| a.kind == Kind::Dag && b.kind == Kind::Dag) {
            let (check, rest) = (&group[0], at..region.end);
            let found = match check.kind {
                Kind::Not => {
                    forbidden.push(check);
                    continue;
                }
                Kind::Dag => self.check_dag_group(group, rest)?,
                Kind::Empty => self.check_empty_line(check, rest)?,
                Kind::Next => self.check_on_line(check, rest, 1)?,
                Kind::Same => self.check_on_line(check, rest, 0)?,
                Kind::Plain | Kind::Label => self.require(check, rest)?,
                Kind::Count(count) => (1..count).try_fold(self.require(check, rest)?, |so_far, _| {
                    self.require(check, so_far.end..region.end).map(|next| so_far.start..next.end)
                })?,
            };
            self.forbid(&std::mem::take(&mut forbidden), at..found.start)?;
            at = found.end;
        }
        self.forbid(&forbidden, at..region.end)
    }

    fn error(&self, check: &Check, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(message).label(self.file, check.range.clone(), "this check")
    }

    fn find(&mut self, check: &Check, region: Range<usize>) -> Result<Option<Range<usize>>, Diagnostic> {
        let whole_line = self.options.match_full_lines && check.kind != Kind::Not;
        let found =
            checks::find(&check.pattern, &self.output.text[region.clone()], whole_line, &mut self.variables);
        let found = found.map_err(|problem| self.error(check, problem))?;
        Ok(found.map(|found| region.start + found.start..region.start + found.end))
    }

    fn require(&mut self, check: &Check, region: Range<usize>) -> Result<Range<usize>, Diagnostic> {
        self.find(check, region.clone())?.ok_or_else(|| {
            let error = self.error(check, "the output lacks an expected text");
            if check.kind == Kind::Next {
                return error.label(self.output, self.next_line(region.start), "the next line is this");
            }
            let error =
                error.label(self.output, self.output.rest_of_line(region.start), "searched from here");
            match self.find_closest_line(check, region) {
                Some(line) => error.label(self.output, line, "this comes nearest"),
                None => error,
            }
        })
    }

    /// The line among the next few that is most like the pattern.
    fn find_closest_line(&self, check: &Check, region: Range<usize>) -> Option<Range<usize>> {
        const LINES: usize = 100;
        let lines = std::iter::successors(Some(self.next_line(region.start)), |line| {
            Some(self.next_line(line.start))
        });
        let likeness = |line: Range<usize>| {
            (strsim::sorensen_dice(&check.pattern, &self.output.text[line.clone()]), line)
        };
        let best = lines
            .take(LINES)
            .take_while(|line| line.start < region.end)
            .map(likeness)
            .reduce(|a, b| if b.0 > a.0 { b } else { a });
        best.filter(|(likeness, _)| *likeness > 0.5).map(|(_, line)| line)
    }

    fn next_line(&self, at: usize) -> Range<usize> {
        self.output.rest_of_line((self.output.rest_of_line(at).end + 1).min(self.output.text.len()))
    }

    /// A match that must come this many lines after the one before.
    fn check_on_line(
        &mut self,
        check: &Check,
        region: Range<usize>,
        lines: usize,
    ) -> Result<Range<usize>, Diagnostic> {
        let found = self.require(check, region.clone())?;
        if self.output.text[region.start..found.start].matches('\n').count() == lines {
            return Ok(found);
        }
        let wanted =
            if lines == 0 { self.output.rest_of_line(region.start) } else { self.next_line(region.start) };
        let error = self.error(check, "an expected text is on another line");
        Err(error.label(self.output, wanted, "expected on this line").label(self.output, found, "found here"))
    }

    fn check_empty_line(&self, check: &Check, region: Range<usize>) -> Result<Range<usize>, Diagnostic> {
        let line = self.next_line(region.start);
        if line.is_empty() && line.start > region.start && line.start <= region.end {
            return Ok(line);
        }
        Err(self.error(check, "the next line is not empty").label(self.output, line, "this line"))
    }

    /// Matches that may come in any order, but not overlap. Gives the stretch that they span.
    fn check_dag_group(&mut self, group: &[Check], region: Range<usize>) -> Result<Range<usize>, Diagnostic> {
        let mut taken: Vec<Range<usize>> = Vec::new();
        for check in group {
            let mut found = self.require(check, region.clone())?;
            while let Some(other) =
                taken.iter().find(|other| other.start < found.end && found.start < other.end)
            {
                found = self.require(check, other.end..region.end)?;
            }
            taken.push(found);
        }
        Ok(taken.into_iter().reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(region))
    }

    fn forbid(&mut self, checks: &[&Check], region: Range<usize>) -> Result<(), Diagnostic> {
        for check in checks {
            if let Some(found) = self.find(check, region.clone())? {
                return Err(self.error(check, "the output has a forbidden text").label(
                    self.output,
                    found,
                    "found here",
                ));
            }
        }
        for pattern in &self.options.implicit_check_not {
            let found = checks::find(pattern, &self.output.text[region.clone()], false, &mut self.variables);
            if let Some(found) = found.map_err(Diagnostic::error)? {
                let error =
                    Diagnostic::error(format!("the output has `{pattern}` where no check expects it"));
                return Err(error.label(
                    self.output,
                    region.start + found.start..region.start + found.end,
                    "found here",
                ));
            }
        }
        Ok(())
    }
}
