//! Finding things in MIR's YAML by byte offset.
//!
//! The YAML is never rebuilt: it is copied to the output with a few edits. So this only locates
//! keys, scalars and comments, which takes a small fraction of a YAML library's time.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr, memrchr};

/// The offset of the newline that ends the line at `from`, or the end of the text.
pub fn line_end(bytes: &[u8], from: usize) -> usize {
    memchr(b'\n', &bytes[from..]).map_or(bytes.len(), |found| from + found)
}

/// The start of the line after the one at `from`, or the end of the text.
pub fn next_line(bytes: &[u8], from: usize) -> usize {
    (line_end(bytes, from) + 1).min(bytes.len())
}

/// The offset of the first byte from `from` on that is neither a space nor a tab.
pub fn skip_blanks(bytes: &[u8], mut from: usize) -> usize {
    while matches!(bytes.get(from), Some(b' ' | b'\t')) {
        from += 1;
    }
    from
}

fn is_empty_line(bytes: &[u8], line: usize) -> bool {
    matches!(bytes.get(skip_blanks(bytes, line)), None | Some(b'\n' | b'#'))
}

/// The start of the first line from `line` on that is neither blank nor a comment.
pub fn skip_empty_lines(bytes: &[u8], mut line: usize) -> usize {
    while line < bytes.len() && is_empty_line(bytes, line) {
        line = next_line(bytes, line);
    }
    line
}

/// The start of the first line after the byte at `from` that doesn't start with a space.
/// Bodies and lists are most of a file, and this takes them many bytes at a time.
pub fn next_unindented_line(bytes: &[u8], mut from: usize) -> Option<usize> {
    const STEP: usize = 64;
    let is_it = |pair: &[u8], at: usize| (pair[at] == b'\n') & (pair[at + 1] != b' ');
    // Such lines come in runs, and most are short.
    let first = next_line(bytes, from);
    if *bytes.get(first)? != b' ' {
        return Some(first);
    }
    from = first;
    while let Some(chunk) = bytes[from..].first_chunk::<{ STEP + 1 }>()
        && !(0..STEP).fold(false, |found, at| found | is_it(chunk, at))
    {
        from += STEP;
    }
    (from..bytes.len() - 1).find(|&at| is_it(bytes, at)).map(|newline| newline + 1)
}

/// The start of a line from `line` on, before which all start with a space and the last is not empty.
fn skip_indented_lines(bytes: &[u8], line: usize) -> usize {
    if bytes.get(line) != Some(&b' ') {
        return line;
    }
    let mut at = next_unindented_line(bytes, line).unwrap_or(bytes.len()) - 1;
    while let Some(start) = memrchr(b'\n', &bytes[line..at]).map(|newline| line + newline + 1) {
        if !is_empty_line(bytes, start) {
            return start;
        }
        at = start - 1;
    }
    line
}

/// Where the value ends whose further lines start at `line`, under a key at column `indent`.
pub fn value_end(bytes: &[u8], mut line: usize, indent: usize) -> usize {
    loop {
        if indent == 0 {
            line = skip_indented_lines(bytes, line);
        }
        let next = skip_empty_lines(bytes, line);
        let first = skip_blanks(bytes, next);
        if next == bytes.len() || (first - next <= indent && !matches!(bytes[first], b'-' | b']' | b'}')) {
            return line;
        }
        line = next_line(bytes, first);
    }
}

/// The stretches to leave out so that `range` has no comments.
pub fn comments(bytes: &[u8], range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let bytes = &bytes[..range.end];
    let mut from = range.start;
    std::iter::from_fn(move || {
        loop {
            let hash = from + memchr(b'#', &bytes[from..])?;
            let line = memrchr(b'\n', &bytes[..hash]).map_or(0, |newline| newline + 1);
            let end = line_end(bytes, hash);
            from = next_line(bytes, hash);
            let mut at = line;
            while at < end {
                let starts_word = at == line || b" \t[{,".contains(&bytes[at - 1]);
                match bytes[at] {
                    b'#' if starts_word => {
                        let kept = bytes[line..at].trim_ascii_end().len();
                        return Some(if kept == 0 { line..from } else { line + kept..end });
                    }
                    b'\'' | b'"' if starts_word => at = quoted_end(&bytes[..end], at).unwrap_or(end),
                    _ => at += 1,
                }
            }
        }
    })
}

/// The offset just past the quoted scalar that opens at `open`.
fn quoted_end(bytes: &[u8], open: usize) -> Option<usize> {
    let (quote, mut at) = (bytes[open], open + 1);
    loop {
        match *bytes.get(at)? {
            b'\\' if quote == b'"' => at += 2,
            b'\'' if quote == b'\'' && bytes.get(at + 1) == Some(&b'\'') => at += 2,
            byte if byte == quote => return Some(at + 1),
            _ => at += 1,
        }
    }
}

/// Whether llc reads a scalar as the boolean true.
pub fn is_true(value: &str) -> bool {
    ["true", "yes", "on", "y"].iter().any(|word| value.eq_ignore_ascii_case(word))
}

/// A scalar value, with the nearest key before it.
pub struct Scalar<'a> {
    pub key: &'a str,
    /// Without its quotes.
    pub value: &'a str,
    /// The offset of `value`.
    pub at: usize,
    /// Which item of the outermost list it is in, counting from 1.
    pub item: usize,
    quote: u8,
}

impl<'a> Scalar<'a> {
    pub fn range(&self) -> Range<usize> {
        self.at..self.at + self.value.len()
    }

    /// The value with the escapes of its quotes undone.
    pub fn unescaped(&self) -> Cow<'a, str> {
        match self.quote {
            b'\'' => self.value.replace("''", "'").into(),
            b'"' => serde_json::from_str::<String>(&format!("\"{}\"", self.value))
                .map_or(self.value.into(), Cow::from),
            _ => self.value.into(),
        }
    }
}

/// The offset of a bracket or quote that has no partner.
pub struct Unmatched(pub usize);

/// The scalars of a value in order, whatever its nesting and whether in block or flow style.
pub struct Scalars<'a> {
    text: &'a str,
    at: usize,
    key: &'a str,
    item: usize,
    dashed: bool,
    dash_column: usize,
    depth: usize,
    opened_at: usize,
}

impl<'a> Scalars<'a> {
    pub fn new(text: &'a str, range: Range<usize>) -> Self {
        let text = &text[..range.end];
        Self {
            text,
            at: range.start,
            key: "",
            item: 0,
            dashed: false,
            dash_column: 0,
            depth: 0,
            opened_at: 0,
        }
    }

    fn is_break(&self, at: usize) -> bool {
        self.text.as_bytes().get(at).is_none_or(u8::is_ascii_whitespace)
    }

    fn plain_end(&self, mut at: usize) -> usize {
        let bytes = self.text.as_bytes();
        loop {
            match bytes.get(at) {
                None | Some(b'\n') => return at,
                Some(b':') if self.is_break(at + 1) => return at,
                Some(b'#') if self.is_break(at - 1) => return at,
                Some(b',' | b']' | b'}') if self.depth > 0 => return at,
                _ => at += 1,
            }
        }
    }

    fn fail(&mut self, at: usize) -> Option<Result<Scalar<'a>, Unmatched>> {
        (self.at, self.depth) = (self.text.len(), 0);
        Some(Err(Unmatched(at)))
    }

    fn dash(&mut self, at: usize) {
        let column = self.text.as_bytes()[..at].iter().rev().take_while(|&&byte| byte == b' ').count();
        if !self.dashed || column == self.dash_column {
            (self.item, self.dashed, self.dash_column) = (self.item + 1, true, column);
        }
    }
}

impl<'a> Iterator for Scalars<'a> {
    type Item = Result<Scalar<'a>, Unmatched>;

    fn next(&mut self) -> Option<Self::Item> {
        let bytes = self.text.as_bytes();
        loop {
            let start = skip_blanks(bytes, self.at);
            let Some(&byte) = bytes.get(start) else {
                return if self.depth > 0 { self.fail(self.opened_at) } else { None };
            };
            self.at = start + 1;
            match byte {
                b'\n' | b',' => {}
                b'#' => self.at = line_end(bytes, start),
                b'-' if self.is_break(start + 1) => self.dash(start),
                b'[' | b'{' => {
                    if self.depth == 0 {
                        self.opened_at = start;
                    }
                    self.item += usize::from(self.depth == 1 && !self.dashed);
                    self.depth += 1;
                }
                b']' | b'}' if self.depth == 0 => return self.fail(start),
                b']' | b'}' => self.depth -= 1,
                _ => {
                    let (at, value) = if matches!(byte, b'\'' | b'"') {
                        let Some(end) = quoted_end(bytes, start) else { return self.fail(start) };
                        self.at = skip_blanks(bytes, end);
                        (start + 1, &self.text[start + 1..end - 1])
                    } else {
                        self.at = self.plain_end(start + 1);
                        (start, self.text[start..self.at].trim_ascii_end())
                    };
                    if bytes.get(self.at) != Some(&b':') {
                        return Some(Ok(Scalar { key: self.key, value, at, item: self.item, quote: byte }));
                    }
                    (self.key, self.at) = (value, self.at + 1);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scalars(text: &str) -> Vec<(usize, &str, &str)> {
        Scalars::new(text, 0..text.len())
            .flatten()
            .map(|found| (found.item, found.key, found.value))
            .collect()
    }

    #[test]
    fn block_and_flow_styles_give_the_same_scalars() {
        let expected = [(1, "id", "0"), (1, "name", "a, b"), (2, "id", "1")];
        assert_eq!(scalars("\n  - { id: 0,\n  name: 'a, b' } # c: d\n  - id: 1\n"), expected);
        assert_eq!(scalars(" [{id: 0, name: \"a, b\"}, {id: 1}]\n"), expected);
    }

    #[test]
    fn a_hash_in_a_scalar_is_no_comment() {
        let text = "a: 'x # y' # one\n # two\nb: c#d\n";
        let found: Vec<_> = comments(text.as_bytes(), 0..text.len()).map(|range| &text[range]).collect();
        assert_eq!(found, [" # one", " # two\n"]);
    }
}
