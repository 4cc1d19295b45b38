//! The memory of one trial.
//!
//! As in LLVM's model of a program without data races, a lane sees only its own stores until the next event. At an
//! event the stores are compared, and other waves may then change any byte.

use std::cell::RefCell;
use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::Values;
use crate::mir::InstrId;
use crate::verify::term::{Load, Space, mask, mix};

/// What loads and stores act on.
pub trait Memory {
    /// The `width` bits at `address` as `lane` sees them, or with `load.is_shadow` those that are undefined.
    fn load(&self, load: Load, lane: usize, address: u64, width: u8, policy: u8) -> u32;
    /// Stores the low `width` bits of `data`, which is a value and its undefined bits.
    fn store(&mut self, space: Space, lane: usize, address: u64, width: u8, data: [u32; 2], policy: u8);
    /// Whether a load may give undefined bits.
    fn has_undefined(&self) -> bool;
    /// The number of bytes that `lane` has stored to global memory.
    fn count_stored_bytes(&self, lane: usize) -> u32;
}

/// An aligned dword, as one lane sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DwordAddress {
    pub space: Space,
    pub lane: u8,
    pub address: u64,
}

/// The stored part of a dword. `written` and `undefined` are bit masks.
#[derive(Clone, Copy, Debug, Default)]
pub struct StoredDword {
    pub value: u32,
    pub written: u32,
    pub undefined: u32,
    /// The cache policy of the last store to each byte.
    pub policies: u32,
}

pub type Stores = FxHashMap<DwordAddress, StoredDword>;

pub struct TrialMemory<'a> {
    values: &'a Values<'a>,
    /// The number of events so far.
    epoch: usize,
    stores: Stores,
    stored_bytes: [u32; 64],
    has_undefined: bool,
    /// The instruction that is running.
    pub instr: InstrId,
    log: Option<RefCell<AccessLog>>,
}

#[derive(Default)]
struct AccessLog {
    /// For each dword, the instructions that accessed it, each with the mask of its bits and whether it stored them.
    accesses: FxHashMap<DwordAddress, Vec<(InstrId, u32, bool)>>,
    overlaps: BTreeSet<(InstrId, InstrId)>,
}

/// What a load with that cache `policy` finds in a dword that the lane has not written since event number `epoch`.
pub fn get_initial_dword(values: &Values, epoch: usize, policy: u8, dword: DwordAddress) -> u32 {
    let lane = if dword.space == Space::Scratch { dword.lane } else { 0 };
    let memory = (epoch as u64) << 24 | u64::from(policy) << 16 | u64::from(lane) << 8 | dword.space as u64;
    values.draw(mix(memory, dword.address), 32) as u32
}

/// The one or two dwords that an access touches, each with its bit position in a 64-bit window, and the position of
/// the access in that window.
fn split_access(
    space: Space,
    lane: usize,
    address: u64,
    width: u8,
) -> (impl Iterator<Item = (DwordAddress, u32)>, u32) {
    let shift = 8 * (address % 4) as u32;
    let dwords = (0..(shift + u32::from(width)).div_ceil(32)).map(move |index| {
        let address = (address & !3).wrapping_add(4 * u64::from(index)) & mask(space.address_bits());
        (DwordAddress { space, lane: lane as u8, address }, 32 * index)
    });
    (dwords, shift)
}

impl<'a> TrialMemory<'a> {
    pub fn new(values: &'a Values<'a>, logs_overlaps: bool) -> Self {
        Self {
            values,
            epoch: 0,
            stores: Stores::default(),
            stored_bytes: [0; 64],
            has_undefined: false,
            instr: InstrId::from_index(0),
            log: logs_overlaps.then(RefCell::default),
        }
    }

    fn log_access(&self, dword: DwordAddress, bits: u32, is_store: bool) {
        let Some(log) = &self.log else { return };
        let AccessLog { accesses, overlaps } = &mut *log.borrow_mut();
        let earlier = accesses.entry(dword).or_default();
        let conflicts = earlier.iter().filter(|&&(id, its_bits, stored)| {
            id != self.instr && its_bits & bits != 0 && (stored || is_store)
        });
        overlaps.extend(conflicts.map(|&(id, ..)| (id, self.instr)));
        if !earlier.contains(&(self.instr, bits, is_store)) {
            earlier.push((self.instr, bits, is_store));
        }
    }

    pub fn take_overlaps(&mut self) -> BTreeSet<(InstrId, InstrId)> {
        self.log.take().map(|log| log.into_inner().overlaps).unwrap_or_default()
    }

    /// Starts the next epoch, and returns the stores of this one.
    pub fn flush(&mut self) -> Stores {
        (self.epoch, self.has_undefined) = (self.epoch + 1, false);
        std::mem::take(&mut self.stores)
    }
}

impl Memory for TrialMemory<'_> {
    fn load(&self, load: Load, lane: usize, address: u64, width: u8, policy: u8) -> u32 {
        let (dwords, shift) = split_access(load.space, lane, address, width);
        let mut window = 0;
        for (dword, position) in dwords {
            self.log_access(dword, (mask(width) << shift >> position) as u32, false);
            let stored = if load.is_invariant { None } else { self.stores.get(&dword).copied() };
            let stored = stored.unwrap_or_default();
            let bits = if load.is_shadow {
                stored.undefined
            } else {
                let epoch = if load.is_invariant { 0 } else { self.epoch };
                stored.value | get_initial_dword(self.values, epoch, policy, dword) & !stored.written
            };
            window |= u64::from(bits) << position;
        }
        (window >> shift & mask(width)) as u32
    }

    fn store(
        &mut self,
        space: Space,
        lane: usize,
        address: u64,
        width: u8,
        [value, undefined]: [u32; 2],
        policy: u8,
    ) {
        let (dwords, shift) = split_access(space, lane, address, width);
        for (dword, position) in dwords {
            let align = |bits: u32| ((u64::from(bits) & mask(width)) << shift >> position) as u32;
            self.log_access(dword, align(!0), true);
            let (stored, written) = (self.stores.entry(dword).or_default(), align(!0));
            stored.value = stored.value & !written | align(value);
            stored.undefined = stored.undefined & !written | align(undefined);
            stored.policies = stored.policies & !written | align(u32::from_le_bytes([policy; 4]));
            stored.written |= written;
        }
        self.has_undefined |= undefined != 0;
        if space == Space::Global {
            self.stored_bytes[lane] = self.stored_bytes[lane].wrapping_add(u32::from(width / 8));
        }
    }

    fn has_undefined(&self) -> bool {
        self.has_undefined
    }

    fn count_stored_bytes(&self, lane: usize) -> u32 {
        self.stored_bytes[lane]
    }
}
