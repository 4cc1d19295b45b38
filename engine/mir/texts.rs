//! A function's interned strings.

use std::hash::BuildHasher;
use std::sync::OnceLock;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::{MemOperand, Text};

/// Strings stored end to end, so that adding one seldom allocates.
#[derive(Clone, Debug, Default)]
pub(super) struct Texts {
    buffer: String,
    ends: Vec<usize>,
    by_hash: HashTable<(u64, Text)>,
    /// For each string, its parse as a list of memory operands.
    memory_operands: Vec<OnceLock<Box<[MemOperand]>>>,
}

impl Texts {
    pub fn get(&self, text: Text) -> &str {
        let start = text.index().checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.buffer[start..self.ends[text.index()]]
    }

    pub fn get_memory_operands(&self, text: Text) -> &[MemOperand] {
        self.memory_operands[text.index()].get_or_init(|| MemOperand::parse_list(self.get(text)))
    }

    pub fn intern(&mut self, string: &str) -> Text {
        let hash = FxBuildHasher.hash_one(string);
        if let Some(&(_, text)) = self.by_hash.find(hash, |&(_, text)| self.get(text) == string) {
            return text;
        }
        let text = Text::from_index(self.ends.len());
        self.buffer.push_str(string);
        self.ends.push(self.buffer.len());
        self.memory_operands.push(OnceLock::new());
        self.by_hash.insert_unique(hash, (hash, text), |&(hash, _)| hash);
        text
    }
}
