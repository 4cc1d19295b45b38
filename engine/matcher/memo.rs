//! A map that only grows, and that any number of threads read without a lock.

use std::hash::{BuildHasher, Hash};
use std::sync::OnceLock;

use rustc_hash::FxBuildHasher;

/// How many bits of a key's hash select among the children of a node.
const BITS_PER_LEVEL: u32 = 3;

/// A hash trie in which each node holds one entry.
#[derive(Debug)]
pub struct Memo<K, V>(OnceLock<Box<Node<K, V>>>);

#[derive(Debug)]
struct Node<K, V> {
    key: K,
    children: [Memo<K, V>; 1 << BITS_PER_LEVEL],
    value: V,
}

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}

impl<K: Hash + Eq + Clone, V> Memo<K, V> {
    /// The value of `key`, or the empty slot where it belongs.
    #[inline]
    fn find(&self, key: &K) -> Result<&V, &Self> {
        let (mut slot, mut hash) = (self, FxBuildHasher.hash_one(key));
        while let Some(node) = slot.0.get() {
            if node.key == *key {
                return Ok(&node.value);
            }
            (slot, hash) =
                (&node.children[hash as usize % (1 << BITS_PER_LEVEL)], hash.rotate_right(BITS_PER_LEVEL));
        }
        Err(slot)
    }

    #[inline]
    pub fn get(&self, key: &K) -> Option<&V> {
        self.find(key).ok()
    }

    /// The value of `key`. Threads that race may each call `compute`, and all get the first result.
    #[inline]
    pub fn get_or_insert_with(&self, key: &K, compute: impl FnOnce() -> V) -> &V {
        self.get(key).unwrap_or_else(|| self.insert(key.clone(), compute()))
    }

    #[cold]
    fn insert(&self, key: K, value: V) -> &V {
        let mut node = Box::new(Node { key, children: Default::default(), value });
        loop {
            match self.find(&node.key) {
                Ok(existing) => return existing,
                Err(slot) => match slot.0.set(node) {
                    Ok(()) => return &slot.0.get().expect("it was just set").value,
                    Err(rejected) => node = rejected,
                },
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rayon::prelude::*;

    use super::*;

    #[test]
    fn threads_that_race_for_a_key_get_one_value() {
        let memo = Memo::default();
        let insert = |index| *memo.get_or_insert_with(&(index % 500), || index);
        let values: Vec<_> = (0..4000_u32).into_par_iter().map(insert).collect();
        for (index, value) in (0..).zip(values) {
            assert_eq!((value % 500, memo.get(&(index % 500))), (index % 500, Some(&value)));
        }
        assert_eq!(memo.get(&500), None);
    }
}
