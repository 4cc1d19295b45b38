//! The protocol's locations: URIs, and lines with columns in UTF-16 units.

use std::ops::Range;
use std::path::{Path, PathBuf};

use lsp_types::{Position, Uri};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::diagnostic::Lines;

const RESERVED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// The file that a URI names, if it names one.
pub fn uri_to_path(uri: &Uri) -> Option<PathBuf> {
    let path = percent_decode_str(uri.as_str().strip_prefix("file://")?).decode_utf8().ok()?;
    // Windows has `file:///C:/…`.
    Some(path.strip_prefix('/').filter(|_| cfg!(windows)).unwrap_or(&path).into())
}

/// The URI of a file.
pub fn path_to_uri(path: &Path) -> Option<Uri> {
    let path = path.canonicalize().ok()?.to_str()?.replace(std::path::MAIN_SEPARATOR, "/");
    format!("file:///{}", utf8_percent_encode(path.trim_start_matches(['/', '?']), RESERVED)).parse().ok()
}

/// Converts between byte offsets and positions in one text.
pub struct Positions<'t> {
    text: &'t str,
    lines: Lines,
}

impl<'t> Positions<'t> {
    pub fn new(text: &'t str) -> Self {
        Self { text, lines: Lines::of(text) }
    }

    pub fn range(&self, range: Range<usize>) -> lsp_types::Range {
        let [start, end] = [range.start, range.end].map(|offset| {
            let offset = self.text.floor_char_boundary(offset);
            let line = self.lines.number(offset);
            let column = self.text[self.lines.start(line).unwrap_or(0)..offset].encode_utf16().count();
            Position::new(line as u32 - 1, column as u32)
        });
        lsp_types::Range::new(start, end)
    }

    /// A position past the end of its line means that end.
    pub fn offset(&self, position: Position) -> usize {
        let Some(start) = self.lines.start(position.line as usize + 1) else { return self.text.len() };
        let mut units = 0;
        let is_past_position = |character: char| {
            units += character.len_utf16();
            character == '\n' || units > position.character as usize
        };
        self.text[start..].find(is_past_position).map_or(self.text.len(), |column| start + column)
    }
}
