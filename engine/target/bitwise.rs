//! The instructions that build constants and lane masks, and the branches that test them.

use super::{Opcode, PhysReg, Property, Subtarget};

/// A function of two bits: bit `2a + b` is its value for `a` and `b`.
pub type TruthTable = u8;
/// `a & b`
pub const AND: TruthTable = 0b1000;

/// What an instruction does, as far as single bits can say it. `$scc` is not described.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bitwise {
    /// The result is the source.
    Move,
    /// The result is a sign-extended 16-bit immediate.
    MoveShort,
    /// The result is the source with its bits in reverse order.
    Reverse,
    /// The result is a function of the two sources, or of the only one taken twice.
    Logic(TruthTable),
    /// The result is `$exec`, which becomes a function of the source and itself.
    SaveExec(TruthTable),
    /// The result is the first source if `$scc` is set, else the second.
    Select,
    /// Every result is the same mask, with only active lanes in it.
    Compare,
}

fn truth_table(name: &str) -> Option<TruthTable> {
    Some(match name {
        "AND" => AND,
        "OR" => 0b1110,
        "XOR" => 0b0110,
        "NAND" => 0b0111,
        "NOR" | "NOT" => 0b0001,
        "XNOR" => 0b1001,
        "ANDN1" => 0b0010,
        "ANDN2" => 0b0100,
        "ORN1" => 0b1011,
        "ORN2" => 0b1101,
        _ => return None,
    })
}

impl Opcode {
    /// What it computes into scalar registers, if that is one of the simple things.
    pub fn bitwise(self) -> Option<Bitwise> {
        if self == Self::COPY {
            return Some(Bitwise::Move);
        }
        let name = self.name();
        if !self.has(Property::Salu) {
            return (name.starts_with("V_CMP") && !self.has(Property::Dpp)).then_some(Bitwise::Compare);
        }
        let name = name.strip_prefix("S_")?;
        if name == "MOVK_I32" {
            return Some(Bitwise::MoveShort);
        }
        let name = name.strip_suffix("_term").unwrap_or(name);
        match name.strip_suffix("_B32").or_else(|| name.strip_suffix("_B64"))? {
            "MOV" => Some(Bitwise::Move),
            "BREV" => Some(Bitwise::Reverse),
            "CSELECT" => Some(Bitwise::Select),
            name => match name.strip_suffix("_SAVEEXEC") {
                Some(name) => truth_table(name).map(Bitwise::SaveExec),
                None => truth_table(name).map(Bitwise::Logic),
            },
        }
    }
}

impl Subtarget {
    /// For a conditional branch, the register that it tests and whether zero makes it jump.
    pub fn branch_test(&self, opcode: Opcode) -> Option<(PhysReg, bool)> {
        Some(match opcode.name().strip_prefix("S_CBRANCH_")? {
            "EXECZ" => (self.exec(), true),
            "EXECNZ" => (self.exec(), false),
            "VCCZ" => (self.vcc(), true),
            "VCCNZ" => (self.vcc(), false),
            "SCC0" => (PhysReg::SCC, true),
            "SCC1" => (PhysReg::SCC, false),
            _ => return None,
        })
    }
}
