//! Reading CHECK lines and matching their patterns.

use std::ops::Range;
use std::sync::Arc;

use fancy_regex::{Regex, escape};
use rustc_hash::FxHashMap;

use crate::diagnostic::{Diagnostic, Source};

/// The values of `[[NAME:…]]` so far.
pub type Variables = FxHashMap<String, String>;

/// What follows the prefix of a CHECK line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Plain,
    Next,
    Same,
    Empty,
    Not,
    Dag,
    Label,
    Count(usize),
}

/// One CHECK line.
#[derive(Clone, Debug)]
pub struct Check {
    pub kind: Kind,
    pub prefix: String,
    pub pattern: String,
    /// From the prefix to the end of the line.
    pub range: Range<usize>,
}

/// The lines of a file that have one of the prefixes.
pub fn read(source: &Arc<Source>, prefixes: &[String]) -> Result<Vec<Check>, Diagnostic> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let (mut checks, mut offset) = (Vec::new(), 0);
    for line in source.text.split_inclusive('\n') {
        for (colon, _) in line.match_indices(':') {
            let start = line[..colon].trim_end_matches(is_word).len();
            let (word, range) = (&line[start..colon], source.rest_of_line(offset + start));
            if matches!(word, "RUN" | "COM") {
                break;
            }
            let directive =
                |prefix: &String| Some((prefix.clone(), parse_kind(word.strip_prefix(prefix.as_str())?)?));
            if let Some((prefix, kind)) = prefixes.iter().find_map(directive) {
                let pattern = line[colon + 1..].trim().to_owned();
                if pattern.is_empty() != (kind == Kind::Empty) {
                    let what = if pattern.is_empty() { "needs a pattern" } else { "takes no pattern" };
                    return Err(Diagnostic::error(format!("`{word}:` {what}")).label(source, range, ""));
                }
                checks.push(Check { kind, prefix, pattern, range });
                break;
            }
        }
        offset += line.len();
    }
    Ok(checks)
}

fn parse_kind(suffix: &str) -> Option<Kind> {
    Some(match suffix {
        "" => Kind::Plain,
        "-NEXT" => Kind::Next,
        "-SAME" => Kind::Same,
        "-EMPTY" => Kind::Empty,
        "-NOT" => Kind::Not,
        "-DAG" => Kind::Dag,
        "-LABEL" => Kind::Label,
        _ => Kind::Count(suffix.strip_prefix("-COUNT-")?.parse().ok().filter(|&count| count > 0)?),
    })
}

/// Makes each run of blanks one space, as FileCheck does to both patterns and input.
pub fn collapse_whitespace(text: &str) -> String {
    let mut squeezed = String::with_capacity(text.len());
    for character in text.chars().map(|c| if c == '\t' { ' ' } else { c }) {
        if character != ' ' || !squeezed.ends_with(' ') {
            squeezed.push(character);
        }
    }
    squeezed
}

/// The first match of a pattern in `text`; it sets the variables that the pattern defines.
/// With `whole_line`, the match must fill its line.
pub fn find(
    pattern: &str,
    text: &str,
    whole_line: bool,
    variables: &mut Variables,
) -> Result<Option<Range<usize>>, String> {
    let pattern = collapse_whitespace(pattern);
    if !whole_line && !pattern.contains("{{") && !pattern.contains("[[") {
        return Ok(text.find(&pattern).map(|start| start..start + pattern.len()));
    }
    let (body, defined) = translate(&pattern, variables)?;
    let regex = if whole_line { format!("(?m)^ *{body} *$") } else { format!("(?m){body}") };
    let bad = |error: fancy_regex::Error| format!("bad regular expression: {error}");
    let Some(captures) = Regex::new(&regex).map_err(bad)?.captures(text).map_err(bad)? else {
        return Ok(None);
    };
    for (index, name) in defined.into_iter().enumerate() {
        variables.insert(
            name.to_owned(),
            captures.name(&format!("v{index}")).map_or("", |found| found.as_str()).to_owned(),
        );
    }
    Ok(captures.get(0).map(|found| found.range()))
}

/// A pattern as a regular expression, and the variables that its groups `v0`, `v1`… define.
fn translate<'p>(pattern: &'p str, variables: &Variables) -> Result<(String, Vec<&'p str>), String> {
    let (mut regex, mut defined, mut rest) = (String::new(), Vec::new(), pattern);
    while let Some(character) = rest.chars().next() {
        if let Some(inner) = rest.strip_prefix("{{") {
            let end = inner.find("}}").ok_or("`{{` is never closed")?;
            regex += &format!("(?:{})", convert_posix_regex(&inner[..end]));
            rest = &inner[end + 2..];
        } else if let Some(inner) = rest.strip_prefix("[[").filter(|inner| !inner.starts_with('[')) {
            let end = find_variable_end(inner).ok_or("`[[` is never closed")?;
            regex += &match inner[..end].split_once(':') {
                _ if inner.starts_with(['#', '@']) => {
                    return Err("numeric variables are not supported".to_owned());
                }
                Some((name, value)) => {
                    defined.push(name);
                    format!("(?<v{}>{})", defined.len() - 1, convert_posix_regex(value))
                }
                None => match (
                    defined.iter().rposition(|name| *name == &inner[..end]),
                    variables.get(&inner[..end]),
                ) {
                    (Some(index), _) => format!("\\k<v{index}>"),
                    (None, Some(value)) => escape(value).into_owned(),
                    (None, None) => return Err(format!("the variable `{}` is not defined", &inner[..end])),
                },
            };
            rest = &inner[end + 2..];
        } else {
            regex += &escape(&rest[..character.len_utf8()]);
            rest = &rest[character.len_utf8()..];
        }
    }
    Ok((regex, defined))
}

/// Where the `]]` stands that closes a variable, whose definition may have brackets of its own.
fn find_variable_end(text: &str) -> Option<usize> {
    let (mut depth, mut bytes) = (0_usize, text.bytes().enumerate());
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b']' if depth == 0 && text[at..].starts_with("]]") => return Some(at),
            b'\\' => _ = bytes.next(),
            b'[' => depth += 1,
            b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    None
}

/// In FileCheck's regular expressions a negated class never matches a line break.
fn convert_posix_regex(regex: &str) -> String {
    regex.replace("[^]", "[^\\]").replace("[^-", "[^\\-").replace("[^", "[^\\n")
}
