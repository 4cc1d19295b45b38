//! A position in the source, and the tokens of MIR.

use std::ops::Range;
use std::sync::Arc;

use super::Result;
use super::tidy::Rest;
use crate::diagnostic::{Diagnostic, Source};
use crate::mir::yaml::line_end;

/// The bytes of a register's name; a word may also have dots.
static NAME_BYTES: [bool; 256] = letters_and(b"_-$");
static WORD_BYTES: [bool; 256] = letters_and(b"_-$.");

const fn letters_and(mut others: &[u8]) -> [bool; 256] {
    let mut table = [false; 256];
    let mut byte = 0_u8;
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric();
        byte += 1;
    }
    while let [other, rest @ ..] = others {
        (table[*other as usize], others) = (true, rest);
    }
    table
}

pub fn is_name_byte(byte: u8) -> bool {
    NAME_BYTES[usize::from(byte)]
}

pub fn is_word_byte(byte: u8) -> bool {
    WORD_BYTES[usize::from(byte)]
}

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub source: &'a Arc<Source>,
    /// The source up to the end of what is being read, so that offsets are the source's own.
    pub text: &'a str,
    pub at: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(source: &'a Arc<Source>, range: Range<usize>) -> Self {
        Self { source, text: &source.text[..range.end], at: range.start }
    }

    pub fn bytes(&self) -> &'a [u8] {
        self.text.as_bytes()
    }

    /// What is left of the whole source, so that a word near the end of a function is read as any other.
    #[inline]
    pub fn rest(&self) -> Rest<'a> {
        Rest(&self.source.text.as_bytes()[self.at..])
    }

    #[inline]
    pub fn offset_of(&self, rest: Rest) -> usize {
        self.source.text.len() - rest.0.len()
    }

    #[inline]
    pub fn go_on_with(&mut self, rest: Rest) {
        self.at = self.offset_of(rest);
    }

    /// The next byte. The end of the text reads as the end of a line.
    pub fn peek(&self) -> u8 {
        self.peek_at(0)
    }

    pub fn peek_at(&self, ahead: usize) -> u8 {
        self.bytes().get(self.at + ahead).copied().unwrap_or(b'\n')
    }

    pub fn is_done(&self) -> bool {
        self.at >= self.text.len()
    }

    #[inline(always)]
    pub fn looks_at(&self, expected: &str) -> bool {
        self.bytes()[self.at..].starts_with(expected.as_bytes())
    }

    /// Steps over `expected` if it comes next.
    #[inline(always)]
    pub fn eat(&mut self, expected: &str) -> bool {
        let found = self.looks_at(expected);
        if found {
            self.at += expected.len();
        }
        found
    }

    /// Steps over blanks and then `expected`, if that comes next.
    #[inline(always)]
    pub fn eat_token(&mut self, expected: &str) -> bool {
        self.skip();
        self.eat(expected)
    }

    #[inline]
    pub fn expect(&mut self, expected: &str) -> Result<()> {
        if self.eat_token(expected) { Ok(()) } else { Err(self.expected(&format!("`{expected}`"))) }
    }

    /// Steps over blanks and comments within the line, and returns the next byte.
    #[inline(always)]
    pub fn skip(&mut self) -> u8 {
        match self.peek() {
            b' ' | b'\t' | b';' | b'/' => self.skip_some(),
            byte => byte,
        }
    }

    /// Steps over `word` if it comes next, whole.
    #[inline(always)]
    pub fn eat_word(&mut self, word: &str) -> bool {
        !is_word_byte(self.peek_at(word.len())) && self.eat(word)
    }

    fn skip_some(&mut self) -> u8 {
        loop {
            match self.peek() {
                b' ' | b'\t' => self.at += 1,
                b';' => self.at = line_end(self.bytes(), self.at),
                b'/' if self.block_comment().is_some() => {}
                byte => return byte,
            }
        }
    }

    /// Steps over a `/* comment */` that comes next.
    #[cold]
    pub fn block_comment(&mut self) -> Option<&'a str> {
        let start = self.at;
        if !self.looks_at("/*") {
            return None;
        }
        self.at += self.text[start + 2..].find("*/")? + 4;
        Some(&self.text[start..self.at])
    }

    #[inline]
    pub fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a str {
        let (bytes, start) = (self.bytes(), self.at);
        let mut end = start;
        while end < bytes.len() && wanted(bytes[end]) {
            end += 1;
        }
        self.at = end;
        &self.text[start..end]
    }

    /// The letters, digits, `_`, `-` and `$` that come next.
    #[inline]
    pub fn name(&mut self) -> &'a str {
        self.take_while(is_name_byte)
    }

    /// Like [`Self::name`], with dots.
    #[inline]
    pub fn word(&mut self) -> &'a str {
        self.take_while(is_word_byte)
    }

    /// A decimal number that fits `T`.
    #[inline(always)]
    pub fn decimal<T: TryFrom<u64>>(&mut self) -> Result<T> {
        let (start, mut end, mut value) = (self.at, self.at, 0_u64);
        while let Some(digit @ b'0'..=b'9') = self.bytes().get(end) {
            value = value.wrapping_mul(10).wrapping_add(u64::from(digit - b'0'));
            end += 1;
        }
        self.at = end;
        let value = match end - start {
            0 => return Err(self.expected("a number")),
            1..=19 => Some(value),
            _ => self.text[start..end].parse().ok(),
        };
        value.and_then(|value| T::try_from(value).ok()).ok_or_else(|| self.too_large(start))
    }

    /// A decimal or `0x` number that fits `T`.
    pub fn number<T: TryFrom<u64>>(&mut self) -> Result<T> {
        self.skip();
        let start = self.at;
        if !self.eat("0x") {
            return self.decimal();
        }
        let digits = self.take_while(|byte| byte.is_ascii_hexdigit());
        if digits.is_empty() {
            return Err(self.expected("hexadecimal digits"));
        }
        let value = u64::from_str_radix(digits, 16).ok();
        value.and_then(|value| T::try_from(value).ok()).ok_or_else(|| self.too_large(start))
    }

    /// Text that we keep without looking into it: up to a byte of `stops`, a `::` or the end of the
    /// instruction, none of which count within brackets or quotes.
    pub fn balanced(&mut self, stops: &[u8]) -> Result<&'a str> {
        let (start, mut depth, mut opened_at) = (self.at, 0_usize, 0);
        loop {
            match self.peek() {
                b'\n' | b';' => break,
                quote @ (b'"' | b'`') => {
                    let open = self.at;
                    self.at += 1;
                    self.take_while(|byte| byte != quote && byte != b'\n');
                    if self.peek() != quote {
                        return Err(self.error(open..open + 1, "this quote is never closed"));
                    }
                }
                b'(' | b'<' => {
                    if depth == 0 {
                        opened_at = self.at;
                    }
                    depth += 1;
                }
                b')' | b'>' | b'{' | b'}' if depth == 0 => break,
                b')' | b'>' => depth -= 1,
                byte if depth == 0 && (stops.contains(&byte) || self.looks_at("::")) => break,
                _ => {}
            }
            self.at += 1;
        }
        if depth > 0 {
            return Err(self.error(opened_at..opened_at + 1, "this bracket is never closed"));
        }
        Ok(self.text[start..self.at].trim_ascii_end())
    }

    #[cold]
    pub fn error(&self, range: Range<usize>, message: impl Into<String>) -> Box<Diagnostic> {
        Box::new(Diagnostic::error(message).label(self.source, range, ""))
    }

    #[cold]
    pub fn too_large(&self, start: usize) -> Box<Diagnostic> {
        self.error(start..self.at, "this number is too large")
    }

    /// An error at `name`, which starts at `start` and is none of `known`.
    #[cold]
    pub fn unknown(
        &self,
        what: &str,
        start: usize,
        name: &str,
        known: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Box<Diagnostic> {
        let shown = &name[..name.floor_char_boundary(80)];
        Box::new(
            self.error(start..start + name.len(), format!("unknown {what} `{shown}`")).suggest(name, known),
        )
    }

    /// An error at the next token.
    #[cold]
    pub fn expected(&self, what: &str) -> Box<Diagnostic> {
        let mut ahead = *self;
        let (length, found) = match self.peek() {
            b'\n' => (0, "the line ends here"),
            _ => (ahead.word().len().max(1), "found this"),
        };
        let end = self.text.ceil_char_boundary(self.at + length);
        Box::new(Diagnostic::error(format!("expected {what}")).label(self.source, self.at..end, found))
    }
}
