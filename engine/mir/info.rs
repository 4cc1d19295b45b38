//! A function's `machineFunctionInfo`.

use super::texts::Texts;
use super::{RegisterLimits, Text};
use crate::target::{PhysReg, PhysRegSet};

/// The floating-point mode on entry. Like llc, we take what is not written to be on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mode {
    /// Signalling NaNs are quieted, and output modifiers are ignored.
    pub ieee: bool,
    /// Clamping turns a NaN into zero.
    pub dx10_clamp: bool,
    /// 32-bit denormal sources are kept rather than flushed.
    pub fp32_input_denormals: bool,
    /// 32-bit denormal results are kept rather than flushed.
    pub fp32_output_denormals: bool,
    /// 64-bit and 16-bit denormal sources are kept rather than flushed.
    pub fp64_fp16_input_denormals: bool,
    /// 64-bit and 16-bit denormal results are kept rather than flushed.
    pub fp64_fp16_output_denormals: bool,
}

impl Mode {
    fn setting(&mut self, key: &str) -> Option<&mut bool> {
        Some(match key {
            "ieee" => &mut self.ieee,
            "dx10-clamp" => &mut self.dx10_clamp,
            "fp32-input-denormals" => &mut self.fp32_input_denormals,
            "fp32-output-denormals" => &mut self.fp32_output_denormals,
            "fp64-fp16-input-denormals" => &mut self.fp64_fp16_input_denormals,
            "fp64-fp16-output-denormals" => &mut self.fp64_fp16_output_denormals,
            _ => return None,
        })
    }

    /// The setting that MIR writes under that key.
    pub fn get(mut self, key: &str) -> Option<bool> {
        self.setting(key).copied()
    }
}

impl Default for Mode {
    fn default() -> Self {
        Self {
            ieee: true,
            dx10_clamp: true,
            fp32_input_denormals: true,
            fp32_output_denormals: true,
            fp64_fp16_input_denormals: true,
            fp64_fp16_output_denormals: true,
        }
    }
}

/// The target's facts about a function.
#[derive(Clone, Debug, Default)]
pub struct FunctionInfo {
    /// The floating-point mode on entry.
    pub mode: Mode,
    /// Whether the hardware starts it, as a kernel or a shader.
    pub is_entry: bool,
    fields: Vec<(Text, Text)>,
    texts: Texts,
    /// The reserved registers below the limits.
    pub(super) reserved: PhysRegSet,
    pub(super) register_limits: Option<RegisterLimits>,
}

/// The fields that name reserved registers.
const RESERVED_REGISTER_FIELDS: [&str; 8] = [
    "scratchRSrcReg",
    "frameOffsetReg",
    "stackPtrOffsetReg",
    "vgprForAGPRCopy",
    "sgprForEXECCopy",
    "longBranchReservedReg",
    "wwmReservedRegs",
    "spillPhysVGPRs",
];

impl FunctionInfo {
    /// The value of a scalar field, such as `occupancy`, without quotes.
    pub fn field(&self, key: &str) -> Option<&str> {
        let found = self.fields.iter().find(|(name, _)| self.texts.get(*name) == key);
        found.map(|&(_, value)| self.texts.get(value))
    }

    /// Whether LLVM reserves any part of `reg`, so that liveness says nothing about it.
    #[inline]
    pub fn reserved(&self, reg: PhysReg) -> bool {
        if !reg.is_general() {
            return !PhysReg::VCC.contains(reg) && reg != PhysReg::SCC;
        }
        self.reserved.overlaps(reg) || self.is_above_limit(reg)
    }

    /// Whether `reg` is reserved for lying beyond the function's register budget.
    pub fn is_above_limit(&self, reg: PhysReg) -> bool {
        let limit = self.register_limits.and_then(|limits| limits.get(reg.bank()));
        limit.is_some_and(|limit| reg.number() + reg.bits().div_ceil(32) > limit)
    }

    /// Takes in one scalar of the YAML. An item of a list comes with the list's key.
    pub(super) fn record(&mut self, key: &str, value: &str) {
        let on = super::yaml::is_true(value);
        match key {
            "isEntryFunction" => self.is_entry = on,
            _ if let Some(setting) = self.mode.setting(key) => *setting = on,
            _ if RESERVED_REGISTER_FIELDS.contains(&key) => {
                self.reserved.extend(value.strip_prefix('$').and_then(PhysReg::from_name));
            }
            _ => {}
        }
        self.fields.push((self.texts.intern(key), self.texts.intern(value)));
    }
}
