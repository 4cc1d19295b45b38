//! The dataflow state: the values of the scalar registers at one program point.

use super::bdd::{Bdd, BddManager};
use crate::analysis::scalar_regs::{self, ScalarRegSet};
use crate::target::PhysReg;

/// The value of one dword.
#[derive(Clone, Copy)]
pub struct DwordValue {
    pub bdd: Bdd,
    /// The time of its definition, which increases along every path.
    pub timestamp: u32,
}

/// Values by [dword index](scalar_regs). A clone shares its storage, so each instruction can keep a snapshot.
#[derive(Clone)]
pub struct ScalarState {
    /// The indexes at which `values` is valid.
    known: ScalarRegSet,
    values: im::Vector<DwordValue>,
}

impl Default for ScalarState {
    fn default() -> Self {
        let unknown = DwordValue { bdd: Bdd::ZEROS, timestamp: 0 };
        Self { known: 0, values: std::iter::repeat_n(unknown, ScalarRegSet::BITS as usize).collect() }
    }
}

impl ScalarState {
    pub fn get(&self, index: u8) -> Option<DwordValue> {
        (self.known >> index & 1 == 1).then(|| self.values[index.into()])
    }

    /// The value of each dword of `reg`.
    pub fn get_dwords(&self, reg: PhysReg) -> impl Iterator<Item = Option<DwordValue>> {
        scalar_regs::dword_indexes(reg).into_iter().flatten().map(|index| self.get(index))
    }

    /// The known dwords among `set`, with their indexes.
    pub fn iter(&self, set: ScalarRegSet) -> impl Iterator<Item = (u8, DwordValue)> {
        scalar_regs::iter(self.known & set).map(|index| (index, self.values[index.into()]))
    }

    pub fn set(&mut self, index: u8, value: DwordValue) {
        self.known |= 1 << index;
        self.values[index.into()] = value;
    }

    pub fn invalidate(&mut self, set: ScalarRegSet) {
        self.known &= !set;
    }

    /// Merges the state of another predecessor. A `live` dword that differs becomes a selection on a new variable.
    pub fn join(&mut self, other: &Self, live: ScalarRegSet, bdds: &mut BddManager, timestamp: u32) {
        self.known &= other.known;
        if self.values.ptr_eq(&other.values) {
            return;
        }
        let mut selector = None;
        for (index, incoming) in other.iter(self.known) {
            let current = self.values[index.into()].bdd;
            if current == incoming.bdd {
                continue;
            }
            if live >> index & 1 == 0 {
                self.invalidate(1 << index);
                continue;
            }
            let selector = *selector.get_or_insert_with(|| bdds.new_variable());
            self.set(index, DwordValue { bdd: bdds.select(selector, current, incoming.bdd), timestamp });
        }
    }
}
