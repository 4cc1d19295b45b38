//! Printing: bodies as llc prints them, and all else as it was read.

mod body;
mod comments;
mod document;
mod instruction;
mod output;

pub(crate) use comments::{CommentedLine, merge_comments, split_comments};
pub(super) use document::{document, ir_module};
pub use output::Output;

/// Appending text and numbers to a buffer, without the cost of `fmt`.
trait Put {
    fn put(&mut self, text: &str);
    fn put_number(&mut self, number: impl Into<i64>);
    /// Puts `0x` and the low `count` hexadecimal digits, which `alphabet` spells.
    fn put_hex(&mut self, number: u64, count: usize, alphabet: &[u8; 16]);
}

impl Put for Vec<u8> {
    #[inline(always)]
    fn put(&mut self, text: &str) {
        self.extend_from_slice(text.as_bytes());
    }

    #[inline]
    fn put_number(&mut self, number: impl Into<i64>) {
        match number.into() {
            digit @ 0..10 => self.push(b'0' + digit as u8),
            // A copy of fixed length is a single store, where any other is a call.
            number @ 10..100_000 => {
                let place = |unit: u32| u64::from(number as u32 / unit % 10);
                let digits =
                    place(10_000) | place(1000) << 8 | place(100) << 16 | place(10) << 24 | place(1) << 32;
                let zeros = digits.trailing_zeros() / 8;
                self.extend_from_slice(&((digits | 0x30_3030_3030) >> (8 * zeros)).to_le_bytes());
                self.truncate(self.len() - 3 - zeros as usize);
            }
            number => self.put(itoa::Buffer::new().format(number)),
        }
    }

    #[inline]
    fn put_hex(&mut self, number: u64, count: usize, alphabet: &[u8; 16]) {
        self.put("0x");
        self.extend((0..count).rev().map(|place| alphabet[(number >> (4 * place) & 15) as usize]));
    }
}
