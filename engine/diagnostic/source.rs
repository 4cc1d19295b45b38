//! Reading a text into the one form that every parser expects.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use memchr::{memchr, memchr_iter, memchr2, memrchr};

use super::Diagnostic;

/// A named input: UTF-8 with no byte-order mark, `\n` line ends, and plain spaces outside strings.
#[derive(PartialEq, Eq)]
pub struct Source {
    /// The name shown in diagnostics.
    pub name: String,
    /// The text.
    pub text: String,
}

impl Source {
    /// The most bytes that [`Source::read`] accepts.
    pub const LIMIT: usize = 512 << 20;

    /// A source from text in memory.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Arc<Self> {
        Arc::new(Self { name: name.into(), text: normalise(text.into()) })
    }

    /// Reads a file, or standard input if `path` is `-`.
    pub fn read(path: impl AsRef<Path>) -> Result<Arc<Self>, Diagnostic> {
        let (name, bytes) = Self::read_bytes(path.as_ref())?;
        Self::decode(name, bytes)
    }

    /// The name to show for `path`, and its bytes as they are.
    pub fn read_bytes(path: &Path) -> Result<(String, Vec<u8>), Diagnostic> {
        let name = if path == "-" { "<stdin>".to_owned() } else { path.display().to_string() };
        match read_limited(path) {
            Ok(bytes) => Ok((name, bytes)),
            Err(error) => Err(Diagnostic::error(format!("cannot read {name}: {error}"))),
        }
    }

    /// A source from bytes, which must be UTF-8.
    pub fn decode(name: String, bytes: Vec<u8>) -> Result<Arc<Self>, Diagnostic> {
        match String::from_utf8(bytes) {
            Ok(text) => Ok(Self::new(name, text)),
            Err(error) => {
                let (line, _) = position(error.as_bytes(), error.utf8_error().valid_up_to());
                Err(Diagnostic::error(format!("{name}:{line}: this is not UTF-8 text"))
                    .help("if it is a text file, save it as UTF-8"))
            }
        }
    }

    /// The bytes from `offset` to the end of its line.
    pub fn rest_of_line(&self, offset: usize) -> Range<usize> {
        let rest = self.text.as_bytes().get(offset..).unwrap_or_default();
        offset..offset + memchr(b'\n', rest).unwrap_or(rest.len())
    }

    /// The line and the column, in characters, of a byte offset. Both count from 1.
    pub fn line_column(&self, offset: usize) -> (usize, usize) {
        position(self.text.as_bytes(), offset.min(self.text.len()))
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Source({})", self.name)
    }
}

fn position(text: &[u8], offset: usize) -> (usize, usize) {
    let start = memrchr(b'\n', &text[..offset]).map_or(0, |newline| newline + 1);
    let characters = text[start..offset].iter().filter(|&&byte| byte & 0xc0 != 0x80).count();
    (memchr_iter(b'\n', &text[..start]).count() + 1, characters + 1)
}

fn read_limited(path: &Path) -> io::Result<Vec<u8>> {
    let too_large =
        || io::Error::other(format!("it is larger than the limit of {} MiB", Source::LIMIT >> 20));
    let (reader, size): (Box<dyn Read>, u64) = if path == "-" {
        (Box::new(io::stdin()), 0)
    } else {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        (Box::new(file), size)
    };
    if size > Source::LIMIT as u64 {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(size as usize + 1);
    reader.take(Source::LIMIT as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > Source::LIMIT { Err(too_large()) } else { Ok(bytes) }
}

fn normalise(mut text: String) -> String {
    const BOM: char = '\u{feff}';
    if text.starts_with(BOM) {
        text.drain(..BOM.len_utf8());
    }
    // 0xc2 starts a no-break space in UTF-8.
    if memchr2(b'\r', 0xc2, text.as_bytes()).is_none() {
        return text;
    }
    let mut clean = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    let mut quoted = false;
    while let Some(character) = characters.next() {
        let character = match character {
            '\r' if characters.peek() == Some(&'\n') => continue,
            '\r' => '\n',
            '\u{a0}' if !quoted => ' ',
            other => other,
        };
        quoted = character != '\n' && quoted != (character == '"');
        clean.push(character);
    }
    clean
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_normalised_except_in_strings() {
        let source = Source::new("a", "\u{feff}a\u{a0}b \"c\u{a0}d\"\r\n\"\r\u{a0}e");
        assert_eq!(source.text, "a b \"c\u{a0}d\"\n\"\n e");
    }

    #[test]
    fn columns_count_characters() {
        assert_eq!(Source::new("a", "x\néy").line_column(4), (2, 2));
    }
}
