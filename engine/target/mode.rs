//! The floating-point settings in the `MODE` register, and the instructions that write them.

use bitflags::bitflags;

use super::Opcode;

/// The id of `MODE` in a `hwreg` operand.
const MODE_REGISTER_ID: i64 = 1;

bitflags! {
    /// A set of the settings that `machineFunctionInfo.mode` lists, each at its bit of the register.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct ModeSettings: u32 {
        /// `fp32-input-denormals`.
        const FP32_INPUT_DENORMALS = 1 << 4;
        /// `fp32-output-denormals`.
        const FP32_OUTPUT_DENORMALS = 1 << 5;
        /// `fp64-fp16-input-denormals`.
        const FP64_FP16_INPUT_DENORMALS = 1 << 6;
        /// `fp64-fp16-output-denormals`.
        const FP64_FP16_OUTPUT_DENORMALS = 1 << 7;
        /// `dx10-clamp`.
        const DX10_CLAMP = 1 << 8;
        /// `ieee`.
        const IEEE = 1 << 9;
    }
}

impl ModeSettings {
    /// Each setting with its key in MIR.
    pub const MIR_NAMES: [(Self, &str); 6] = [
        (Self::FP32_INPUT_DENORMALS, "fp32-input-denormals"),
        (Self::FP32_OUTPUT_DENORMALS, "fp32-output-denormals"),
        (Self::FP64_FP16_INPUT_DENORMALS, "fp64-fp16-input-denormals"),
        (Self::FP64_FP16_OUTPUT_DENORMALS, "fp64-fp16-output-denormals"),
        (Self::DX10_CLAMP, "dx10-clamp"),
        (Self::IEEE, "ieee"),
    ];

    /// The setting that MIR writes under `key`.
    pub fn from_mir_name(key: &str) -> Option<Self> {
        Self::MIR_NAMES.iter().find(|(_, name)| *name == key).map(|&(setting, _)| setting)
    }
}

/// The effect of an instruction on the settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ModeWrite {
    /// The settings that it may write.
    pub written: ModeSettings,
    /// If it writes a constant: the settings that this enables. Only those in `written` count.
    pub enabled: Option<ModeSettings>,
}

impl Opcode {
    /// The effect of an instruction that defines `$mode`. `get_immediate` gives the operand at an index, if
    /// it is an immediate.
    pub fn get_mode_write(self, get_immediate: impl Fn(usize) -> Option<i64>) -> ModeWrite {
        let (offset, width, value) = match (self.name(), get_immediate(1)) {
            ("S_ROUND_MODE", _) => (0, 4, None),
            ("S_DENORM_MODE", _) => (4, 4, get_immediate(0)),
            (name, Some(hwreg)) if name.starts_with("S_SETREG_") => {
                let width = if hwreg & 63 == MODE_REGISTER_ID { (hwreg >> 11 & 31) + 1 } else { 0 };
                (hwreg >> 6 & 31, width, get_immediate(0))
            }
            _ => (0, 32, None),
        };
        let to_settings = |bits: i64| ModeSettings::from_bits_truncate((bits << offset) as u32);
        ModeWrite { written: to_settings((1 << width) - 1), enabled: value.map(to_settings) }
    }
}
