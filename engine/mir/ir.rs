//! The little that is needed of the embedded IR module: its triple and its functions' attributes.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::yaml::{line_end, skip_blanks};

/// A set of function attributes.
#[derive(Debug, Default)]
pub(super) struct Attributes(FxHashMap<String, String>);

impl Attributes {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// Reads `nounwind "key"="value" memory(read)` and so on, up to a brace.
    fn parse(text: &str) -> Self {
        let mut attributes = Self::default();
        let mut words = Words(text).take_while(|word| !matches!(*word, "{" | "}")).peekable();
        while let Some(key) = words.next() {
            let value = match words.next_if_eq(&"=") {
                Some(_) => words.next(),
                None => words.next_if(|word| word.starts_with('(')).map(|word| word.trim_matches(['(', ')'])),
            };
            attributes.0.insert(unquote(key).into(), unquote(value.unwrap_or_default()).into());
        }
        attributes
    }
}

/// Splits IR into strings, parenthesised groups, braces, `=` and runs of anything else.
struct Words<'a>(&'a str);

impl<'a> Iterator for Words<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let mut text = self.0.trim_ascii_start();
        while text.starts_with(';') {
            text = text[line_end(text.as_bytes(), 0)..].trim_ascii_start();
        }
        let (mut depth, mut quoted) = (0_usize, false);
        let length = match text.as_bytes().first()? {
            b'{' | b'}' | b'=' => Some(1),
            b'(' | b'"' => text
                .bytes()
                .position(|byte| {
                    match byte {
                        b'"' => quoted = !quoted,
                        b'(' if !quoted => depth += 1,
                        b')' if !quoted => depth = depth.saturating_sub(1),
                        _ => {}
                    }
                    depth == 0 && !quoted
                })
                .map(|last| last + 1),
            _ => text.bytes().position(|byte| byte.is_ascii_whitespace() || b"{}=(\";".contains(&byte)),
        };
        let word;
        (word, self.0) = text.split_at(length.unwrap_or(text.len()));
        Some(word)
    }
}

/// Removes IR's quotes and its `\5C` escapes.
pub(super) fn unquote(word: &str) -> Cow<'_, str> {
    let word = word.trim_matches('"');
    if !word.contains('\\') {
        return word.into();
    }
    let (mut bytes, mut at) = (Vec::new(), 0);
    while let Some(&byte) = word.as_bytes().get(at) {
        let hex = word.get(at + 1..at + 3).and_then(|hex| u8::from_str_radix(hex, 16).ok());
        let (byte, length) = match hex {
            Some(escaped) if byte == b'\\' => (escaped, 3),
            _ if word.as_bytes()[at..].starts_with(br"\\") => (byte, 2),
            _ => (byte, 1),
        };
        bytes.push(byte);
        at += length;
    }
    String::from_utf8_lossy(&bytes).into_owned().into()
}

/// What a `define` says.
#[derive(Default)]
pub(super) struct Definition {
    pub calling_convention: String,
    pub attributes: SmallVec<Arc<Attributes>, 2>,
}

/// An index of the IR module.
#[derive(Debug, Default)]
pub(super) struct IrModule {
    /// Its lines in the source.
    pub range: Range<usize>,
    /// The lines that are not to be printed: YAML comments and FileCheck directives.
    pub dropped: Vec<Range<usize>>,
    pub triple: Option<String>,
    /// Each definition up to the start of the next.
    definitions: FxHashMap<String, Range<usize>>,
    groups: FxHashMap<String, (Range<usize>, OnceLock<Arc<Attributes>>)>,
}

impl IrModule {
    /// Indexes the module whose lines are `range`, looking only at how each line starts.
    pub fn index(text: &str, range: Range<usize>) -> Self {
        let bytes = &text.as_bytes()[..range.end];
        let mut module = Self { range: range.clone(), ..Self::default() };
        let mut defines = Vec::new();
        let mut line = range.start;
        let ends = memchr::memchr_iter(b'\n', &bytes[line..]).map(|newline| range.start + newline + 1);
        for end in ends.chain([range.end]) {
            let first = skip_blanks(bytes, line);
            let content = &text[first..end];
            match content.as_bytes().first() {
                Some(b'#') if first == line || !content[1..].starts_with(|c: char| c.is_ascii_digit()) => {
                    module.dropped.push(line..end);
                }
                Some(b';') if is_directive(&content[1..]) => module.dropped.push(line..end),
                Some(b'd') if content.starts_with("define") => defines.push(first),
                Some(b'a') if content.starts_with("attributes") => {
                    if let (Some(name), Some(brace)) = (Words(content).nth(1), content.find('{')) {
                        let close = Words(&text[first + brace..range.end])
                            .find(|word| matches!(*word, "}" | "attributes"));
                        let close =
                            close.map_or(range.end, |word| word.as_ptr().addr() - text.as_ptr().addr());
                        module.groups.insert(name.to_owned(), (first + brace + 1..close, OnceLock::new()));
                    }
                }
                Some(b't') if content.starts_with("target triple") => {
                    module.triple = Words(content).nth(3).map(|triple| unquote(triple).into());
                }
                _ => {}
            }
            line = end;
        }
        for (index, &start) in defines.iter().enumerate() {
            let end = defines.get(index + 1).copied().unwrap_or(range.end);
            if let Some(name) = name_of(&mut Words(&text[start..end])) {
                module.definitions.insert(name.into(), start..end);
            }
        }
        module
    }

    /// The definition of the function `name`.
    pub fn definition(&self, text: &str, name: &str) -> Option<Definition> {
        let define = &text[self.definitions.get(name)?.clone()];
        let mut before_name = Words(define).take_while(|word| !word.starts_with('@'));
        let convention = before_name.find(|word| word.starts_with("amdgpu_") || word.ends_with("cc"));
        let mut words = Words(define);
        name_of(&mut words)?;
        let _parameters = words.next();
        let inline = Arc::new(Attributes::parse(words.0));
        let mut attributes: SmallVec<_, _> = words
            .take_while(|word| *word != "{")
            .filter_map(|word| self.groups.get(word))
            .map(|(range, group)| {
                Arc::clone(group.get_or_init(|| Attributes::parse(&text[range.clone()]).into()))
            })
            .collect();
        attributes.push(inline);
        Some(Definition { calling_convention: convention.unwrap_or_default().to_owned(), attributes })
    }
}

/// Reads a `define` up to and including the function's name.
fn name_of<'a>(words: &mut Words<'a>) -> Option<Cow<'a, str>> {
    match words.find_map(|word| word.strip_prefix('@'))? {
        "" => words.next().map(unquote),
        name => Some(name.into()),
    }
}

/// Whether a comment reads like `CHECK-NEXT: ...`. Echoed, such a line would match itself.
fn is_directive(comment: &str) -> bool {
    let word = comment.trim_ascii_start();
    let length =
        word.bytes().take_while(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'_')).count();
    length > 1 && word[length..].starts_with(':')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attributes_come_from_groups_and_from_the_define() {
        let text = "  define amdgpu_ps { i32, i32 } @\"a\\22b\"(ptr addrspace(1) %p,\n i32 %q) #1 \"k\"=\"v\" {\n  }\n\
                    attributes #1 = { optsize memory(read) \"target-cpu\"=\"gfx90a\" }\n";
        let definition = IrModule::index(text, 0..text.len()).definition(text, "a\"b").unwrap();
        let get = |key| definition.attributes.iter().find_map(|group| group.get(key));
        assert_eq!(definition.calling_convention, "amdgpu_ps");
        assert_eq!(
            ["k", "optsize", "memory", "target-cpu", "%q"].map(get),
            [Some("v"), Some(""), Some("read"), Some("gfx90a"), None]
        );
    }
}
