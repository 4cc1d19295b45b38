//! The choices that make an instance. Each has a name, so that changing one leaves the others as they are.

use std::collections::BTreeMap;

/// What is chosen, and for which line, variable or operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(pub &'static str, pub u64);

impl Key {
    pub const CPU: Self = Self("cpu", 0);
    pub const OPCODE: &str = "opcode";
    pub const OPERAND_DEF: &str = "operand definition";
    pub const CONTEXT: &str = "context";
}

/// A choice that is not listed takes its first alternative, which is the plainest.
#[derive(Clone, Debug, Default)]
pub struct Choices {
    /// The example to start from, in place of the pattern.
    pub example: Option<usize>,
    made: BTreeMap<Key, usize>,
}

impl Choices {
    pub fn start(example: Option<usize>) -> Self {
        Self { example, made: BTreeMap::new() }
    }

    pub fn is_start(&self) -> bool {
        self.made.is_empty()
    }

    pub fn with(&self, key: Key, alternative: usize) -> Self {
        let mut changed = self.clone();
        changed.made.insert(key, alternative);
        changed
    }
}

/// Answers from a set of choices, and notes the questions.
pub struct Picker<'a> {
    choices: &'a Choices,
    pub asked: Vec<(Key, usize)>,
}

impl<'a> Picker<'a> {
    pub fn new(choices: &'a Choices) -> Self {
        Self { choices, asked: Vec::new() }
    }

    /// A number below `count`, or 0.
    pub fn index(&mut self, what: &'static str, owner_key: u64, count: usize) -> usize {
        let key = Key(what, owner_key);
        if count > 1 && !self.asked.contains(&(key, count)) {
            self.asked.push((key, count));
        }
        self.choices.made.get(&key).copied().filter(|&index| index < count).unwrap_or(0)
    }

    pub fn flag(&mut self, what: &'static str, owner_key: u64) -> bool {
        self.index(what, owner_key, 2) == 1
    }

    pub fn one_of<T: Copy>(&mut self, what: &'static str, owner_key: u64, alternatives: &[T]) -> Option<T> {
        alternatives.get(self.index(what, owner_key, alternatives.len())).copied()
    }
}
