//! Creating bundles, and keeping a bundle's header consistent with its members.

use smallvec::SmallVec;

use super::editor::Editor;
use super::rewrite::{Insertion, Rewrite, inherit_location};
use crate::analysis::access::{self, whole};
use crate::analysis::{bundle_members, bundle_start};
use crate::mir::{Instr, InstrId, Operand, Reg, RegFlags, RegOperand};
use crate::target::Opcode;

/// Bundles the insertions of `rewrite` from `first_index` on, under a `BUNDLE` header if `has_header`.
pub fn make_bundle(rewrite: &mut Rewrite, first_index: usize, has_header: bool) {
    let members = &mut rewrite.insertions[first_index..];
    let mut defined = SmallVec::<Reg, 8>::new();
    for (index, member) in members.iter_mut().enumerate() {
        member.instr.bundled = has_header || index > 0;
        for operand in member.instr.operands.iter_mut().filter_map(Operand::as_reg_mut) {
            let reg = operand.reg;
            let is_internal = if operand.flags.contains(RegFlags::DEF) {
                // A subregister definition reads the rest of its register.
                reg != whole(reg) && defined.iter().any(|&def| access::overlaps(def, whole(reg)))
            } else {
                defined.iter().any(|&def| access::covers(def, reg))
            };
            operand.flags.set(RegFlags::INTERNAL, is_internal);
        }
        defined.extend(access::writes(&member.instr).map(|def| def.reg));
    }
    if let Some(first) = members.first().filter(|_| has_header) {
        let mut header = Instr::new(Opcode::BUNDLE, collect_header_operands(members));
        inherit_location(&mut header, &first.instr);
        let header = Insertion::new(header, first.anchor, first.position);
        rewrite.insertions.insert(first_index, header);
    }
}

/// All definitions of `members`, then all their uses of values from outside the bundle.
fn collect_header_operands(members: &[Insertion]) -> Vec<Operand> {
    let operands = || members.iter().flat_map(|member| member.instr.regs());
    let defs = operands().filter(|operand| operand.flags.contains(RegFlags::DEF));
    let uses = operands().filter(|operand| !operand.flags.intersects(RegFlags::DEF | RegFlags::INTERNAL));
    let mut listed: Vec<RegOperand> = Vec::new();
    for operand in defs.chain(uses) {
        let (reg, is_def) = (whole(operand.reg), operand.flags.contains(RegFlags::DEF));
        let flags = operand.flags & if is_def { RegFlags::DEF | RegFlags::DEAD } else { RegFlags::UNDEF };
        match listed
            .iter_mut()
            .find(|other| other.reg == reg && other.flags.contains(RegFlags::DEF) == is_def)
        {
            Some(other) => other.flags &= flags | RegFlags::IMPLICIT,
            None => listed.push(RegOperand { reg, flags: flags | RegFlags::IMPLICIT, tied_def: None }),
        }
    }
    listed.into_iter().map(Operand::Reg).collect()
}

/// Replaces `id`, and updates the uses in the header of its bundle. Returns the old instruction.
#[inline]
pub(super) fn replace_in_bundle(editor: &mut Editor, id: InstrId, instr: Instr) -> Instr {
    let old = editor.replace(id, instr);
    let header_id = bundle_start(editor, id);
    if header_id != id && editor[header_id].opcode == Opcode::BUNDLE {
        update_header_uses(editor, header_id, id, &old);
    }
    old
}

fn update_header_uses(editor: &mut Editor, header_id: InstrId, member_id: InstrId, old: &Instr) {
    let uses = |instr: &Instr, reg| {
        instr.regs().any(|operand| !operand.flags.contains(RegFlags::DEF) && whole(operand.reg) == reg)
    };
    let is_stale = |operand: &RegOperand| {
        !operand.flags.contains(RegFlags::DEF)
            && uses(old, operand.reg)
            && !bundle_members(editor, header_id).skip(1).any(|id| uses(&editor[id], operand.reg))
    };
    let mut header = editor[header_id].clone();
    let sources = access::reads(&editor[member_id]).map(|source| whole(source.reg));
    let mut added: SmallVec<Reg, 2> = sources.filter(|&reg| !uses(&header, reg) && !uses(old, reg)).collect();
    added.dedup();
    // A new use takes the index of a stale one, as in LLVM's output.
    let mut added = added.into_iter().map(|reg| Operand::with_flags(reg, RegFlags::IMPLICIT));
    let update =
        |operand: Operand| if operand.as_reg().is_some_and(is_stale) { added.next() } else { Some(operand) };
    header.operands = header.operands.into_iter().filter_map(update).collect();
    header.operands.extend(added);
    editor.replace(header_id, header);
}
