//! Finding many lines in one text.

/// Where each line of a text starts, for more look-ups than a scan for each could afford.
pub struct Lines(Vec<usize>);

impl Lines {
    /// Indexes a text.
    pub fn of(text: &str) -> Self {
        let after_newlines = memchr::memchr_iter(b'\n', text.as_bytes()).map(|newline| newline + 1);
        Self(std::iter::once(0).chain(after_newlines).collect())
    }

    /// The number, from 1, of the line that holds a byte offset.
    pub fn number(&self, offset: usize) -> usize {
        self.0.partition_point(|&start| start <= offset)
    }

    /// The offset at which the line with that number starts.
    pub fn start(&self, number: usize) -> Option<usize> {
        self.0.get(number.checked_sub(1)?).copied()
    }
}
