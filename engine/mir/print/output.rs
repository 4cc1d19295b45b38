//! Printed text that borrows its untouched parts from the source.

use std::borrow::Cow;
use std::fmt;
use std::io::{self, IoSlice, Write};

/// Printed MIR, as pieces that are either new or stretches of the source.
#[derive(Clone, Debug, Default)]
pub struct Output<'a>(Vec<Cow<'a, [u8]>>);

impl<'a> Output<'a> {
    pub(in crate::mir) fn push(&mut self, piece: impl Into<Cow<'a, [u8]>>) {
        let piece = piece.into();
        if !piece.is_empty() {
            self.0.push(piece);
        }
    }

    /// Adds text that is not copied.
    pub(in crate::mir) fn push_str(&mut self, text: &'a str) {
        self.push(text.as_bytes());
    }

    /// Ends the last line, if it is open.
    pub(super) fn end_line(&mut self) {
        if self.0.last().is_some_and(|piece| !piece.ends_with(b"\n")) {
            self.push_str("\n");
        }
    }

    /// Adds `other` at the end.
    pub fn append(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// The pieces, in order.
    pub fn chunks(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().map(|piece| &**piece)
    }

    /// All of it in one buffer.
    pub fn to_vec(&self) -> Vec<u8> {
        self.0.concat()
    }

    /// Writes it with few system calls and no copy.
    pub fn write_to(&self, writer: &mut dyn Write) -> io::Result<()> {
        let mut slices: Vec<_> = self.chunks().map(IoSlice::new).collect();
        let mut rest = &mut slices[..];
        while !rest.is_empty() {
            match writer.write_vectored(rest) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(written) => IoSlice::advance_slices(&mut rest, written),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

impl fmt::Display for Output<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.chunks().try_for_each(|chunk| formatter.write_str(&String::from_utf8_lossy(chunk)))
    }
}
