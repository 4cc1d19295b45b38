//! `--update`: writing what the rules give as what the tests expect.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::TestResult;
use super::checks::{self, Kind};
use crate::diagnostic::{Diagnostic, Source};
use crate::file_output;

/// Replacements in one file.
#[derive(Debug)]
pub struct Edit {
    pub file: String,
    pub changes: Vec<(Range<usize>, String)>,
}

/// What one FileCheck was given.
pub struct Observed {
    pub prefixes: Vec<String>,
    pub output: Arc<Source>,
}

/// Makes the updates, and counts those tests as passed. Gives the files that changed.
pub fn apply_updates(results: &mut [TestResult]) -> Result<Vec<String>, Diagnostic> {
    let mut files = BTreeMap::<_, Vec<_>>::new();
    for test_result in results {
        if let Some(edit) = test_result.update.take() {
            files.entry(edit.file).or_default().extend(edit.changes);
            test_result.failures.clear();
        }
    }
    for (file, changes) in &mut files {
        let mut text = Source::read(file)?.text.clone();
        changes.sort_by_key(|(range, _)| Reverse((range.start, range.end)));
        changes.dedup();
        changes.iter().for_each(|(range, new)| text.replace_range(range.clone(), new));
        file_output::write_text(Path::new(file), &text)?;
    }
    Ok(files.into_keys().collect())
}

/// CHECK lines that spell out each function's body, above it, in place of the old ones.
///
/// There are none if the old ones say what no output can restore, such as `CHECK-NOT`, or if two runs
/// that differ have no prefix of their own.
pub fn generate_checks(source: &Arc<Source>, runs: &[Observed]) -> Option<Edit> {
    let text = &source.text;
    let prefixes: Vec<_> = runs.iter().flat_map(|run| run.prefixes.clone()).collect();
    let old = checks::read(source, &prefixes).ok()?;
    if old.iter().any(|check| !matches!(check.kind, Kind::Plain | Kind::Next | Kind::Label)) {
        return None;
    }
    let line_start = |at: usize| text[..at].rfind('\n').map_or(0, |newline| newline + 1);
    // A check after code or after other comment text doesn't take that text with it.
    let get_removed_range = |check: &Range<usize>| {
        let start = line_start(check.start);
        match text[start..check.start].trim_end_matches([' ', '\t', '#', ';']).len() {
            0 => start..(check.end + 1).min(text.len()),
            kept_length => start + kept_length..check.end,
        }
    };
    let mut changes: Vec<_> =
        old.iter().map(|check| (get_removed_range(&check.range), String::new())).collect();
    let outputs: Vec<_> = runs.iter().map(|run| split_documents(&run.output.text)).collect();
    let functions = split_documents(text);
    if outputs.iter().any(|output| output.len() != functions.len()) {
        return None;
    }
    let mut used = Vec::new();
    for (index, function) in functions.iter().enumerate() {
        let bodies: Vec<_> = outputs.iter().map(|output| &output[index].body).collect();
        let chosen = choose_prefixes(runs, &bodies)?;
        used.extend(chosen.iter().map(|&(prefix, _)| prefix));
        let lines = chosen.iter().map(|&(prefix, run)| format_checks(prefix, &outputs[run][index])).collect();
        changes.push((function.start..function.start, lines));
    }
    // FileCheck refuses a prefix that no line has.
    let mut unused: Vec<_> = prefixes.iter().filter(|prefix| !used.contains(prefix)).collect();
    unused.sort();
    unused.dedup();
    let ending = if text.ends_with('\n') { "" } else { "\n" };
    let fillers = unused.iter().map(|prefix| format!("# {prefix}: {{{{.*}}}}\n"));
    changes.push((text.len()..text.len(), std::iter::once(ending.to_owned()).chain(fillers).collect()));
    Some(Edit { file: source.name.clone(), changes })
}

/// One function of a MIR file.
struct Document<'t> {
    /// The offset of its `---`.
    start: usize,
    name: &'t str,
    body: Vec<&'t str>,
}

fn split_documents(text: &str) -> Vec<Document<'_>> {
    let (mut documents, mut marker, mut in_body, mut offset) = (Vec::<Document>::new(), None, false, 0);
    for line in text.split_inclusive('\n') {
        if line.starts_with("---") {
            marker = Some(offset);
        } else if let Some(name) = line.strip_prefix("name:") {
            documents.push(Document {
                start: marker.take().unwrap_or(offset),
                name: name.trim(),
                body: Vec::new(),
            });
        }
        if !line.starts_with([' ', '\n']) {
            in_body = line.starts_with("body:");
        } else if let Some(document) = documents.last_mut().filter(|_| in_body) {
            document.body.push(line.trim());
        }
        offset += line.len();
    }
    documents
}

/// Prefixes that cover each run once, the most widely shared first, each with a run that has it.
fn choose_prefixes<'r>(runs: &'r [Observed], bodies: &[&Vec<&str>]) -> Option<Vec<(&'r String, usize)>> {
    let (mut chosen, mut covered) = (Vec::new(), vec![false; runs.len()]);
    let list_runs_with = |prefix: &String| {
        (0..runs.len()).filter(|&run| runs[run].prefixes.contains(prefix)).collect::<Vec<_>>()
    };
    while let Some(run) = covered.iter().position(|covered| !covered) {
        let agree = |prefix: &&String| {
            list_runs_with(prefix).iter().all(|&other| !covered[other] && bodies[other] == bodies[run])
        };
        let prefix =
            runs[run].prefixes.iter().filter(agree).max_by_key(|prefix| list_runs_with(prefix).len())?;
        list_runs_with(prefix).into_iter().for_each(|other| covered[other] = true);
        chosen.push((prefix, run));
    }
    Some(chosen)
}

fn format_checks(prefix: &str, function: &Document) -> String {
    let mut text = format!("# {prefix}-LABEL: name: {}{{{{$}}}}\n", function.name);
    let mut follows = false;
    for line in &function.body {
        if !line.is_empty() {
            let line = line.replace("{{", "{{[{][{]}}").replace("[[", "{{\\[\\[}}");
            text += &format!("# {prefix}{} {line}{{{{$}}}}\n", if follows { "-NEXT:" } else { ":" });
        }
        follows = !line.is_empty();
    }
    text
}
