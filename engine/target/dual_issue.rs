//! The opcodes that issue two operations together.

use super::{Feature, Opcode, Subtarget};

impl Subtarget {
    /// The `V_DUAL_*` with `x` in its first half and `y` in its second, if this cpu has it. `is_wide` selects the
    /// 96-bit encoding, where `V_BITOP3_B32_e64` stands for any bitwise operation on two sources.
    pub fn get_dual_opcode(&self, x: Opcode, y: Opcode, is_wide: bool) -> Option<Opcode> {
        let get_stem = |opcode: Opcode| Some(opcode.name().strip_prefix("V_")?.replace("BITOP3", "BITOP2"));
        let family = if self.has(Feature::GFX1250_INSTS) { 1250 } else { self.generation() };
        let encoding = if is_wide { "_e96" } else { "" };
        let name = format!("V_DUAL_{}_X_{}{encoding}_gfx{family}", get_stem(x)?, get_stem(y)?);
        Opcode::from_name(name).filter(|&opcode| self.encodes(opcode))
    }
}
