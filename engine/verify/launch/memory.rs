//! The memory of a dispatch. Every access is checked against what is allocated.

use std::cell::Cell;

use crate::verify::simulate::Memory;
use crate::verify::term::{Load, Space};

/// What uninitialised LDS and scratch hold.
pub const UNINITIALISED_BYTE: u8 = 0xa5;

/// An allocation in global memory.
#[derive(Clone)]
pub struct Segment {
    pub address: u64,
    pub bytes: Vec<u8>,
    pub is_writable: bool,
}

fn find_range(offset: u64, length: usize) -> Option<std::ops::Range<usize>> {
    let start = usize::try_from(offset).ok()?;
    Some(start..start.checked_add(length)?)
}

impl Segment {
    pub fn get(&self, address: u64, length: usize) -> Option<&[u8]> {
        self.bytes.get(find_range(address.checked_sub(self.address)?, length)?)
    }
}

/// An access that the hardware would not perform as the program means it.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum AccessError {
    #[error("lane {lane} accesses {} memory at {address:#x}, outside what is allocated{}", .space.name(), if *.space == Space::Global { "" } else { " by the kernel descriptor" })]
    OutOfBounds { space: Space, lane: usize, address: u64 },
    #[error("lane {0} stores the result of an instruction without exact semantics")]
    InexactData(usize),
}

/// Memory as one wave sees it.
pub struct WaveMemory<'a> {
    pub global: &'a mut [Segment],
    pub lds: &'a mut [u8],
    /// The bytes of each lane.
    pub scratch: &'a mut [Vec<u8>],
    pub error: Cell<Option<AccessError>>,
}

impl Memory for WaveMemory<'_> {
    fn load(&self, load: Load, lane: usize, address: u64, width: u8, _: u8) -> u32 {
        let length = usize::from(width / 8);
        let bytes = match load.space {
            _ if load.is_shadow => return 0,
            Space::Global => self.global.iter().find_map(|segment| segment.get(address, length)),
            Space::Lds => find_range(address, length).and_then(|range| self.lds.get(range)),
            Space::Scratch => find_range(address, length).and_then(|range| self.scratch[lane].get(range)),
        };
        if bytes.is_none() {
            self.error.update(|first| {
                first.or(Some(AccessError::OutOfBounds { space: load.space, lane, address }))
            });
        }
        bytes.unwrap_or_default().iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte))
    }

    fn store(
        &mut self,
        space: Space,
        lane: usize,
        address: u64,
        width: u8,
        [value, undefined]: [u32; 2],
        _: u8,
    ) {
        let length = usize::from(width / 8);
        let bytes = match space {
            Space::Global => {
                self.global.iter_mut().filter(|segment| segment.is_writable).find_map(|segment| {
                    segment.bytes.get_mut(find_range(address.checked_sub(segment.address)?, length)?)
                })
            }
            Space::Lds => find_range(address, length).and_then(|range| self.lds.get_mut(range)),
            Space::Scratch => find_range(address, length).and_then(|range| self.scratch[lane].get_mut(range)),
        };
        match bytes {
            _ if undefined != 0 => self.error.set(Some(AccessError::InexactData(lane))),
            Some(bytes) => bytes.copy_from_slice(&value.to_le_bytes()[..length]),
            None => self.error.set(Some(AccessError::OutOfBounds { space, lane, address })),
        }
    }

    fn has_undefined(&self) -> bool {
        false
    }

    fn count_stored_bytes(&self, _: usize) -> u32 {
        0
    }
}
