//! Navigating instruction bundles.

use smallvec::SmallVec;

use crate::mir::{Function, InstrId, VReg};
use crate::target::Opcode;

/// The first instruction of the bundle that contains `id`; `id` itself if it is not bundled.
pub fn bundle_start(function: &Function, mut id: InstrId) -> InstrId {
    while function[id].bundled
        && let Some(previous) = function.prev(id)
    {
        id = previous;
    }
    id
}

/// `first` and the instructions that are bundled after it.
pub fn bundle_members(function: &Function, first: InstrId) -> impl Iterator<Item = InstrId> + Clone {
    std::iter::successors(Some(first), |&id| function.next(id).filter(|&next| function[next].bundled))
}

/// Whether `id` is a member or the header of a bundle.
#[inline]
pub fn is_in_bundle(function: &Function, id: InstrId) -> bool {
    let instr = &function[id];
    instr.bundled
        || instr.opcode == Opcode::BUNDLE
        || function.next(id).is_some_and(|next| function[next].bundled)
}

/// The distinct virtual registers in the operands of the instruction or bundle that starts at `first`.
pub(super) fn collect_vregs(function: &Function, first: InstrId) -> SmallVec<VReg, 8> {
    let mut vregs = SmallVec::new();
    for operand in bundle_members(function, first).flat_map(|id| function[id].regs()) {
        if let Some(vreg) = operand.reg.as_vreg()
            && !vregs.contains(&vreg)
        {
            vregs.push(vreg);
        }
    }
    vregs
}
