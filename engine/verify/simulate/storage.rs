//! The contents of the cells, and which of their bits are undefined.

use super::{Values, Version};
use crate::target::PhysReg;
use crate::verify::program::{Cells, Extent, Location, Program};

/// A value in each lane; of a scalar, only lane 0.
pub type Lanes = [u64; 64];

#[derive(Clone, Copy, Default)]
struct Scalar {
    value: u32,
    undefined: u32,
}

#[derive(Clone)]
struct Vector {
    lanes: [u32; 64],
    /// The lanes whose low half, and whose high half, is undefined.
    undefined: [u64; 2],
}

pub struct Storage {
    scalars: Vec<Scalar>,
    vectors: Vec<Vector>,
    wave: usize,
}

/// How far up its cell a place starts, and its bits once shifted down.
fn window(location: Location) -> (u32, u32) {
    match location.extent {
        Extent::Half(half) => (u32::from(half) * 16, 0xffff),
        Extent::Word | Extent::Pair => (0, !0),
    }
}

/// Which halves of its cells a place covers.
fn halves(location: Location) -> std::ops::Range<usize> {
    match location.extent {
        Extent::Half(half) => half.into()..usize::from(half) + 1,
        Extent::Word | Extent::Pair => 0..2,
    }
}

impl Storage {
    pub fn new(cells: &Cells, wave: u8) -> Self {
        Self {
            scalars: vec![Scalar::default(); cells.scalars.len()],
            vectors: vec![Vector { lanes: [0; 64], undefined: [0; 2] }; cells.vectors.len()],
            wave: wave.into(),
        }
    }

    /// Gives each cell its value on entry. Only the first version's live-in list is trusted.
    pub fn reset(&mut self, program: &Program, values: &Values, version: Version) {
        let is_defined = |reg: &PhysReg| version == Version::After || program.is_defined_on_entry(*reg);
        for (index, cell) in program.cells.scalars.iter().enumerate() {
            self.scalars[index] = match cell.physical().filter(is_defined) {
                Some(PhysReg::MODE) => Scalar { value: program.mode, undefined: 0 },
                Some(reg) => Scalar { value: values.register(reg, 0), undefined: 0 },
                None if cell.is_epoch() => Scalar::default(),
                None if version == Version::Before => Scalar { value: 0, undefined: !0 },
                None => Scalar { value: values.get_cell_noise(index, false)(0), undefined: 0 },
            };
        }
        for (index, cell) in program.cells.vectors.iter().enumerate() {
            let vector = &mut self.vectors[index];
            vector.undefined = [0; 2];
            let lanes = (0..).zip(&mut vector.lanes[..self.wave]);
            match cell.physical().filter(is_defined) {
                Some(reg) => lanes.for_each(|(lane, value)| *value = values.register(reg, lane)),
                None if version == Version::Before => vector.undefined = [!0; 2],
                None => {
                    let noise = values.get_cell_noise(index, true);
                    lanes.for_each(|(lane, value)| *value = noise(lane));
                }
            }
        }
    }

    /// Gives every cell arbitrary contents.
    pub fn fill_with_noise(&mut self, values: &Values) {
        for (index, scalar) in self.scalars.iter_mut().enumerate() {
            scalar.value = values.get_cell_noise(index, false)(0);
        }
        for (index, vector) in self.vectors.iter_mut().enumerate() {
            let noise = values.get_cell_noise(index, true);
            (0..).zip(&mut vector.lanes).for_each(|(lane, value)| *value = noise(lane));
        }
    }

    /// The physical dwords that no longer hold their values on entry, in the lanes that were active then.
    pub fn find_modified_registers(&self, program: &Program, values: &Values) -> Vec<PhysReg> {
        let scalars = program.cells.scalars.iter().zip(&self.scalars).filter_map(|(cell, scalar)| {
            cell.physical().filter(|&reg| scalar.undefined != 0 || scalar.value != values.register(reg, 0))
        });
        let vectors = program.cells.vectors.iter().zip(&self.vectors).filter_map(|(cell, vector)| {
            let differs = |reg, lane: usize| vector.lanes[lane] != values.register(reg, lane as u32);
            let is_undefined = (vector.undefined[0] | vector.undefined[1]) & values.exec != 0;
            cell.physical().filter(|&reg| {
                is_undefined || super::iterate_lanes(values.exec).any(|lane| differs(reg, lane))
            })
        });
        scalars.chain(vectors).collect()
    }

    /// A scalar place's value and undefined bits.
    pub fn scalar(&self, location: Location) -> (u64, u64) {
        let (shift, bits) = window(location);
        location.cells().zip([0, 32]).fold((0, 0), |(value, undefined), (cell, up)| {
            let part = |word: u32| u64::from(word >> shift & bits) << up;
            (value | part(self.scalars[cell].value), undefined | part(self.scalars[cell].undefined))
        })
    }

    pub fn has_undefined(&self, location: Location, lanes: u64) -> bool {
        if !location.vector {
            return self.scalar(location).1 != 0;
        }
        location
            .cells()
            .any(|cell| self.vectors[cell].undefined[halves(location)].iter().any(|half| half & lanes != 0))
    }

    pub fn read(&self, location: Location, row: &mut Lanes) {
        if !location.vector {
            row[0] = self.scalar(location).0;
            return;
        }
        let (shift, bits) = window(location);
        for (word, cell) in location.cells().enumerate() {
            let (lanes, mut lane) = (&self.vectors[cell].lanes, 0);
            while lane < self.wave.min(64) {
                let value = u64::from(lanes[lane] >> shift & bits);
                row[lane] = if word == 0 { value } else { row[lane] | value << 32 };
                lane += 1;
            }
        }
    }

    pub fn read_undefined(&self, location: Location, row: &mut Lanes) {
        if !location.vector {
            row[0] = self.scalar(location).1;
            return;
        }
        row.fill(0);
        let masks = location.cells().flat_map(|cell| &self.vectors[cell].undefined[halves(location)]);
        for (half, lanes) in masks.enumerate() {
            for (lane, bits) in row[..self.wave].iter_mut().enumerate() {
                *bits |= ((lanes >> lane & 1) * 0xffff) << (16 * half);
            }
        }
    }

    /// What an `undef` operand at `location` reads.
    pub fn read_noise(&self, location: Location, values: &Values, row: &mut Lanes) {
        let (shift, bits) = window(location);
        row.fill(0);
        for (cell, up) in location.cells().zip([0, 32]) {
            let noise = values.get_cell_noise(cell, location.vector);
            (0..)
                .zip(&mut row[..self.wave])
                .for_each(|(lane, value)| *value |= u64::from(noise(lane) >> shift & bits) << up);
        }
    }

    /// Writes a scalar, or some `lanes` of a vector.
    pub fn write(&mut self, location: Location, lanes: u64, value: &Lanes, undefined: Option<&Lanes>) {
        let (shift, bits) = window(location);
        let merge = |old: u32, new: u64| old & !(bits << shift) | (new as u32 & bits) << shift;
        for (cell, up) in location.cells().zip([0, 32]) {
            if !location.vector {
                let scalar = &mut self.scalars[cell];
                scalar.value = merge(scalar.value, value[0] >> up);
                scalar.undefined = merge(scalar.undefined, undefined.map_or(0, |row| row[0] >> up));
                continue;
            }
            let (vector, mut lane) = (&mut self.vectors[cell], 0);
            while lane < self.wave.min(64) {
                let (old, active) = (vector.lanes[lane], lanes >> lane & 1 == 1);
                vector.lanes[lane] =
                    std::hint::select_unpredictable(active, merge(old, value[lane] >> up), old);
                lane += 1;
            }
            for (position, half) in halves(location).enumerate() {
                let undefined_bits = undefined.map_or(0, |row| {
                    let is_spoilt = |bits: &u64| u64::from((bits >> (up + 16 * position)) as u16 != 0);
                    row[..self.wave].iter().rev().fold(0, |all, bits| all << 1 | is_spoilt(bits))
                });
                vector.undefined[half] = vector.undefined[half] & !lanes | undefined_bits & lanes;
            }
        }
    }

    /// Makes a whole word undefined.
    pub fn clobber(&mut self, location: Location, lanes: u64) {
        for cell in location.cells() {
            if location.vector {
                self.vectors[cell].undefined.iter_mut().for_each(|half| *half |= lanes);
            } else {
                self.scalars[cell].undefined = !0;
            }
        }
    }
}
