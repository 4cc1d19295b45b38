//! Jumps and returns, and what a function owes its caller.

use super::{Bank, Opcode, PhysReg, Property, RegMask};

impl PhysReg {
    /// Holds the incoming stack pointer of a function that realigns its stack.
    pub fn base_pointer() -> Self {
        Self::general(Bank::Sgpr, 34, 32).expect("every cpu has it")
    }
}

impl Opcode {
    /// The unconditional branch.
    pub fn jump() -> Self {
        Self::from_name("S_BRANCH").expect("every cpu has it")
    }

    /// The end of a kernel or a shader.
    pub fn end_of_program() -> Self {
        Self::from_name("S_ENDPGM").expect("every cpu has it")
    }

    /// Whether control goes back to a caller afterwards, directly or through a tail call.
    pub fn returns_to_caller(self) -> bool {
        self.has(Property::Return) && !self.name().starts_with("S_ENDPGM")
    }
}

impl RegMask {
    /// The registers that a function with that IR calling convention must preserve, on any cpu.
    pub fn of_calling_convention(convention: &str) -> Option<Self> {
        Self::from_name(match convention {
            "amdgpu_gfx" | "amdgpu_gfx_whole_wave" => "csr_amdgpu_si_gfx_gfx90ainsts",
            "amdgpu_cs_chain_preserve" => "csr_amdgpu_cs_chainpreserve",
            "" | "ccc" | "fastcc" | "coldcc" => "csr_amdgpu_gfx90ainsts",
            _ => return None,
        })
    }
}
