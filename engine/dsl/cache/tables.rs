//! The values that checked rules share, which an entry stores as indices.

use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::diagnostic::Source;
use crate::dsl::{Builtin, OpcodeSet};
use crate::mir::{InstrFlags, RegFlags, VReg};
use crate::target::{Opcode, serialize_as};

/// The shared values of one entry.
#[derive(Default)]
pub struct Tables {
    pub sources: Vec<Arc<Source>>,
    pub opcode_sets: Vec<OpcodeSet>,
}

// serde's derives cannot pass a context.
thread_local! {
    static CURRENT_TABLES: RefCell<Arc<Tables>> = RefCell::default();
    /// The index of each opcode set that the current encoding has met.
    static OPCODE_SET_INDICES: RefCell<FxHashMap<Vec<Opcode>, usize>> = RefCell::default();
}

/// Runs `work` with `tables` as the current ones.
pub fn with_tables<T>(tables: Arc<Tables>, work: impl FnOnce() -> T) -> T {
    let previous = CURRENT_TABLES.replace(tables);
    let result = work();
    CURRENT_TABLES.set(previous);
    result
}

pub fn get_current_tables() -> Arc<Tables> {
    CURRENT_TABLES.with_borrow(Arc::clone)
}

/// The members of the opcode sets that were encoded since the last call, by index.
pub fn take_encoded_opcode_sets() -> Vec<Vec<Opcode>> {
    let mut sets = Vec::from_iter(OPCODE_SET_INDICES.take());
    sets.sort_unstable_by_key(|&(_, index)| index);
    sets.into_iter().map(|(opcodes, _)| opcodes).collect()
}

fn intern_opcode_set(set: &OpcodeSet) -> usize {
    OPCODE_SET_INDICES.with_borrow_mut(|indices| {
        let next_index = indices.len();
        *indices.entry(set.iter().collect()).or_insert(next_index)
    })
}

serialize_as!(OpcodeSet, usize, intern_opcode_set, |index| {
    CURRENT_TABLES.with_borrow(|tables| tables.opcode_sets.get(index).cloned())
});
serialize_as!(Builtin, Option<usize>, |builtin| Self::all().position(|other| other == *builtin), |index| {
    Self::all().nth(index?)
});
serialize_as!(VReg, usize, |vreg| vreg.index(), |index| Some(Self::from_index(index)));
serialize_as!(RegFlags, u16, Self::bits, Self::from_bits);
serialize_as!(InstrFlags, u32, Self::bits, Self::from_bits);

/// serde for a source, as its index in the entry's sources.
pub mod source_index {
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

    use super::{Arc, CURRENT_TABLES, Source};

    pub fn serialize<S: Serializer>(source: &Arc<Source>, serializer: S) -> Result<S::Ok, S::Error> {
        let index = CURRENT_TABLES
            .with_borrow(|tables| tables.sources.iter().position(|other| Arc::ptr_eq(other, source)));
        index.ok_or_else(|| ser::Error::custom("the source is not in the entry"))?.serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Arc<Source>, D::Error> {
        let index = usize::deserialize(deserializer)?;
        let source = CURRENT_TABLES.with_borrow(|tables| tables.sources.get(index).cloned());
        source.ok_or_else(|| de::Error::custom("the source index is out of range"))
    }
}
