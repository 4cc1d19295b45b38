//! Values that a rule may refine rather than preserve.
//!
//! A rule may turn an `undef` input into any value, and a fast-math flag allows another result. The new e-node then
//! has properties that the original lacks, and extraction may still choose the original.

use crate::analysis::{IndexedFunction, access};
use crate::mir::{Instr, InstrFlags, RegFlags, VReg};
use crate::target::Opcode;

/// How many definitions back an undefined input is sought.
const MAX_SEARCH_DEPTH: u32 = 2;

const FAST_MATH_FLAGS: InstrFlags = InstrFlags::NNAN
    .union(InstrFlags::NINF)
    .union(InstrFlags::NSZ)
    .union(InstrFlags::ARCP)
    .union(InstrFlags::CONTRACT)
    .union(InstrFlags::AFN)
    .union(InstrFlags::REASSOC);

/// Whether the definition of `vreg` allows more than one result, apart from what `accepted_flags` allow.
pub fn is_underspecified(function: &IndexedFunction, vreg: VReg, accepted_flags: InstrFlags) -> bool {
    function.unique_def(vreg).map(|id| &function[id]).is_some_and(|instr| {
        instr.flags.intersects(FAST_MATH_FLAGS - accepted_flags)
            || reads_undefined(function, instr, MAX_SEARCH_DEPTH)
    })
}

fn reads_undefined(function: &IndexedFunction, instr: &Instr, depth: u32) -> bool {
    let find_definition = |reg: crate::mir::Reg| function.unique_def(reg.as_vreg().filter(|_| depth > 0)?);
    instr.opcode == Opcode::IMPLICIT_DEF
        || instr.regs().any(|operand| operand.flags & (RegFlags::UNDEF | RegFlags::DEF) == RegFlags::UNDEF)
        || instr.opcode != Opcode::PHI
            && access::reads(instr)
                .filter_map(|source| find_definition(source.reg))
                .any(|id| reads_undefined(function, &function[id], depth - 1))
}
