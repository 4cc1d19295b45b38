//! The inputs of one trial: registers on entry, memory, and the results of unknown functions.

use rustc_hash::FxHashMap;

use crate::target::PhysReg;
use crate::verify::term::{mask, mix};

/// Where integer, half, single and double (high word) arithmetic changes its behaviour.
#[rustfmt::skip]
const EDGES: [u32; 48] = [
    0, 0, 0, 1, 1, 2, 15, 16, 31, 32, 33, 63, 64, 0x7f, 0x80, 0xff,
    0x7fff, 0x8000, 0xffff, 0x1_0000, 0x7f_ffff, 0x80_0000, 0xff_ffff, 0x100_0000,
    0x7fff_ffff, 0x8000_0000, 0x8000_0000, 0x8000_0001, 0xffff_0000, 0xffff_fffe, 0xffff_ffff, 0xffff_ffff,
    0x3f00_0000, 0x3f80_0000, 0xbf80_0000, 0x4f00_0000, 0x7f7f_ffff, 0x7f80_0000, 0xff80_0000, 0x7fa0_0000,
    0x7fc0_0000, 0x3c00_bc00, 0x7c00_7e00, 0x7d00_fc00, 0x8000_3800, 0x3ff0_0000, 0x7ff0_0000, 0x7ff8_0000,
];

#[derive(Clone, Copy)]
enum Distribution {
    Bits,
    /// A float that long chains of arithmetic do not drive to infinity or NaN, which would hide differences.
    Float,
    Small,
    Edge,
    /// Near a constant of the changed code.
    Constant,
}

/// Each trial draws from one of these mixtures.
const MIXTURES: [[Distribution; 8]; 5] = {
    use Distribution::*;
    [
        [Float, Float, Float, Float, Float, Float, Float, Small],
        [Bits, Bits, Float, Float, Small, Edge, Edge, Constant],
        [Bits; 8],
        [Edge, Edge, Edge, Edge, Edge, Edge, Constant, Constant],
        [Small, Small, Small, Small, Small, Float, Float, Constant],
    ]
};

/// A function from keys to values, the same for both versions of the code.
pub struct Values<'a> {
    seed: u64,
    mixture: &'static [Distribution; 8],
    constants: &'a [u32],
    /// The lanes that are active on entry.
    pub exec: u64,
    /// Registers whose lanes a counterexample dictates.
    given: FxHashMap<(PhysReg, u32), u32>,
}

impl<'a> Values<'a> {
    pub fn new(seed: u64, trial: usize, wave: u8, constants: &'a [u32]) -> Self {
        let seed = mix(seed, trial as u64);
        let [a, b] = [1, 2].map(|salt| mix(seed, salt));
        let exec = match trial % 4 {
            0 => !0,
            1 => a,
            2 => a | b,
            _ if b % 4 == 0 => 0,
            _ => a & b,
        };
        let exec = exec & mask(wave) | 1 << (a % u64::from(wave));
        Self {
            seed,
            mixture: &MIXTURES[trial % MIXTURES.len()],
            constants,
            exec,
            given: FxHashMap::default(),
        }
    }

    /// The same, but for these lanes of registers.
    pub fn with(mut self, given: &[((PhysReg, u32), u32)]) -> Self {
        for &((reg, _), word) in given.iter().filter(|((reg, _), _)| PhysReg::EXEC.contains(*reg)) {
            let shift = 16 * (reg.first - PhysReg::EXEC.first);
            self.exec = self.exec & !(0xffff_ffff << shift) | u64::from(word) << shift;
        }
        self.given.extend(given.iter().copied());
        self
    }

    /// One lane of a 32-bit physical register on entry.
    pub fn register(&self, reg: PhysReg, lane: u32) -> u32 {
        if PhysReg::EXEC.contains(reg) {
            return (self.exec >> (16 * (reg.first - PhysReg::EXEC.first))) as u32;
        }
        let given = if self.given.is_empty() { None } else { self.given.get(&(reg, lane)) };
        given
            .copied()
            .unwrap_or_else(|| self.word(mix(self.seed, u64::from(reg.first) << 8 | u64::from(lane))))
    }

    /// The address of a stack object or a symbol.
    pub fn address(&self, object: u64) -> u64 {
        mix(!self.seed, object) & 0xf_ffc0
    }

    /// What an undefined value happens to be.
    pub fn noise(&self, key: usize) -> u64 {
        mix(self.seed.rotate_left(9), key as u64)
    }

    /// What each lane of the undefined cell with that index happens to hold.
    pub fn get_cell_noise(&self, index: usize, vector: bool) -> impl Fn(u32) -> u32 + use<> {
        let bits = self.noise(!(2 * index + usize::from(vector)));
        move |lane| (bits.wrapping_mul(2 * u64::from(lane) + 1) >> 32) as u32
    }

    /// The value of `width` bits for `key`.
    #[inline]
    pub fn draw(&self, key: u64, width: u8) -> u64 {
        let hash = mix(self.seed, key);
        match width {
            32 => self.word(hash).into(),
            64 => u64::from(self.word(hash)) << 32 | u64::from(self.word(mix(hash, 1))),
            _ => hash & mask(width),
        }
    }

    #[inline]
    fn word(&self, hash: u64) -> u32 {
        let (bits, choice) = (hash as u32, (hash >> 35) as usize);
        match self.mixture[(hash >> 32) as usize % 8] {
            Distribution::Constant if !self.constants.is_empty() => {
                self.constants[choice % self.constants.len()].wrapping_add([0, 0, 1, !0][bits as usize % 4])
            }
            Distribution::Bits | Distribution::Constant => bits,
            // From 1/8 to 2, and negative one time in four. As a pointer it is aligned, so it loads whole dwords.
            Distribution::Float => (0x3e00_0000 + (bits >> 7 & !15)) | u32::from(choice % 4 == 0) << 31,
            Distribution::Small => (bits >> (24 + choice % 8)).wrapping_sub(u32::from(choice % 64 < 8) * 9),
            Distribution::Edge => EDGES[choice % EDGES.len()],
        }
    }
}
