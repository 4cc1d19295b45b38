//! The difference between a function as it was read and as the rules left it. `plugin/Edits.cpp` applies it.
//!
//! An instruction that was read is identified by its [`InstrId`], which is its position in LLVM's function.
//! Opcodes, registers and classes are identified by name, since their numbers vary between builds of LLVM.

use rustc_hash::FxHashMap;

use super::protocol::MessageWriter;
use crate::mir::{
    BlockId, Function, Instr, InstrFlags, InstrId, Operand, Reg, RegFlags, RegOperand, Text, VReg,
};
use crate::target::{Bank, SubReg};

/// The number of lists in an edit list.
const SECTION_COUNT: usize = 8;

enum RegKind {
    None,
    Physical,
    Virtual,
    NewVirtual,
}

enum OperandKind {
    Register,
    Immediate,
    FrameIndex,
    Block,
    SubRegIndex,
    Text,
}

/// In the order of the bits of `RegFlag` in the plugin.
const REG_FLAGS: [RegFlags; 8] = [
    RegFlags::DEF,
    RegFlags::IMPLICIT,
    RegFlags::KILLED,
    RegFlags::DEAD,
    RegFlags::UNDEF,
    RegFlags::INTERNAL,
    RegFlags::EARLY_CLOBBER,
    RegFlags::RENAMABLE,
];

/// A register operand that changes in an instruction that otherwise stays.
struct OperandUpdate {
    instr: InstrId,
    operand_index: usize,
    old: RegOperand,
    new: RegOperand,
}

/// An instruction of the rewritten function.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Entry {
    id: InstrId,
    /// Whether LLVM's instruction stays; otherwise a new one is built.
    is_kept: bool,
    is_bundled: bool,
}

/// The edits that turn `original` into `rewritten`.
pub struct EditList<'a> {
    original: &'a Function,
    rewritten: &'a Function,
    updates: Vec<OperandUpdate>,
    /// The blocks whose sequence of instructions differs.
    blocks: Vec<(BlockId, Vec<Entry>)>,
    /// The new registers that are used, sorted. Rules create others that they then discard.
    new_vregs: Vec<VReg>,
    /// An instruction of `original` for each debug location and attribute list.
    attribute_sources: FxHashMap<Text, InstrId>,
}

impl<'a> EditList<'a> {
    /// Compares two functions with the same blocks.
    pub fn new(original: &'a Function, rewritten: &'a Function) -> Self {
        let mut edits = Self {
            original,
            rewritten,
            updates: Vec::new(),
            blocks: Vec::new(),
            new_vregs: Vec::new(),
            attribute_sources: FxHashMap::default(),
        };
        rewritten.blocks().for_each(|block| edits.compare_block(block));
        if rewritten.vreg_count() > original.vreg_count() {
            let regs = rewritten.all_instrs().flat_map(|id| rewritten[id].regs());
            edits.new_vregs = regs.filter_map(|operand| edits.get_new_vreg(operand.reg)).collect();
            edits.new_vregs.sort_unstable();
            edits.new_vregs.dedup();
        }
        for id in original.all_instrs() {
            let texts = [original[id].debug_location, original[id].attributes];
            edits.attribute_sources.extend(texts.into_iter().flatten().map(|text| (text, id)));
        }
        edits
    }

    /// Whether any instruction is added, removed or changed in more than its flags.
    pub fn changes_code(&self) -> bool {
        !self.blocks.is_empty() || self.updates.iter().any(|update| update.old.reg != update.new.reg)
    }

    fn get_new_vreg(&self, reg: Reg) -> Option<VReg> {
        match reg {
            Reg::Virt(vreg, _) if vreg.index() >= self.original.vreg_count() => Some(vreg),
            _ => None,
        }
    }

    fn compare_block(&mut self, block: BlockId) {
        let (original, rewritten) = (self.original, self.rewritten);
        let mut entries = Vec::new();
        let mut last_kept = None;
        for id in rewritten.instrs(block) {
            let is_kept = id.index() < original.instr_capacity()
                && original.block_of(id) == block
                && last_kept < Some(id)
                && self.try_update_in_place(id);
            if is_kept {
                last_kept = Some(id);
            }
            entries.push(Entry { id, is_kept, is_bundled: rewritten[id].bundled });
        }
        let unchanged =
            original.instrs(block).map(|id| Entry { id, is_kept: true, is_bundled: original[id].bundled });
        if !unchanged.eq(entries.iter().copied()) {
            self.blocks.push((block, entries));
        }
    }

    /// Records the updates of an instruction that differs at most in its registers and their flags.
    fn try_update_in_place(&mut self, id: InstrId) -> bool {
        let (old, new) = (&self.original[id], &self.rewritten[id]);
        let get_header = |instr: &Instr| {
            let texts = [instr.opaque, instr.attributes, instr.debug_location, instr.memory];
            (instr.opcode, instr.flags, instr.operands.len(), texts)
        };
        if get_header(old) != get_header(new) {
            return false;
        }
        let get_role =
            |operand: RegOperand| (operand.flags & (RegFlags::DEF | RegFlags::IMPLICIT), operand.tied_def);
        let first_update = self.updates.len();
        for (operand_index, pair) in old.operands.iter().zip(&new.operands).enumerate() {
            match pair {
                (old, new) if old == new => {}
                (&Operand::Reg(old), &Operand::Reg(new)) if get_role(old) == get_role(new) => {
                    self.updates.push(OperandUpdate { instr: id, operand_index, old, new });
                }
                _ => {
                    self.updates.truncate(first_update);
                    return false;
                }
            }
        }
        true
    }

    /// Writes an edit list that changes nothing.
    pub fn write_empty(message: &mut MessageWriter) {
        (0..SECTION_COUNT).for_each(|_| message.write_int(0));
    }

    pub fn write(&self, message: &mut MessageWriter) {
        self.write_declarations(message);
        message.write_list(&self.updates, |message, update| {
            message.write_index(update.instr.index());
            message.write_index(update.operand_index);
            // The reader narrows an implicit `$vcc` in wave32, which must not be written back.
            message.write_int(update.old.reg != update.new.reg);
            if update.old.reg != update.new.reg {
                self.write_reg_and_subreg(message, update.new.reg);
            }
            write_reg_flags(message, update.new.flags);
        });
        message.write_list(&self.blocks, |message, (block, entries)| {
            message.write_index(block.index());
            message.write_list(entries, |message, entry| {
                write_optional_id(message, entry.is_kept.then_some(entry.id));
                if !entry.is_kept {
                    self.write_instr(message, &self.rewritten[entry.id]);
                }
                message.write_int(entry.is_bundled);
            });
        });
        self.write_block_headers(message);
    }

    /// The new spill slots, the new registers, the changed classes and the changed hints.
    fn write_declarations(&self, message: &mut MessageWriter) {
        let (original, rewritten) = (self.original, self.rewritten);
        message.write_list(rewritten.spill_slots(), |message, slot| {
            let class =
                rewritten.subtarget().class_for(if slot.is_scalar { Bank::Sgpr } else { Bank::Vgpr }, 32);
            message.write_int(slot.id);
            message.write_int(slot.bytes);
            message.write_string(class.map_or("", |class| class.name()));
        });
        let write_class = |message: &mut MessageWriter, vreg| {
            let info = rewritten.vreg(vreg);
            message.write_string(info.class_name());
            message.write_string(info.ty.map_or("", |ty| rewritten.text(ty)));
        };
        message.write_list(self.new_vregs.iter().copied(), write_class);

        let old_vregs = || (0..original.vreg_count()).map(VReg::from_index);
        let has_new_class = |&vreg: &VReg| {
            let (old, new) = (original.vreg(vreg), rewritten.vreg(vreg));
            old.class != new.class
                || old.ty != new.ty
                || old.class.is_none() && old.class_name() != new.class_name()
        };
        message.write_list(old_vregs().filter(has_new_class), |message, vreg| {
            self.write_reg(message, Reg::Virt(vreg, SubReg::NONE));
            write_class(message, vreg);
        });

        let rehinted = old_vregs().filter(|&vreg| original.hint(vreg) != rewritten.hint(vreg));
        let hints = rehinted
            .chain(self.new_vregs.iter().copied())
            .filter_map(|vreg| Some((vreg, rewritten.hint(vreg)?)));
        let is_declared = |reg| match reg {
            Reg::Virt(vreg, _) => {
                vreg.index() < original.vreg_count() || self.new_vregs.binary_search(&vreg).is_ok()
            }
            _ => true,
        };
        message.write_list(hints.filter(|&(_, hint)| is_declared(hint)), |message, (vreg, hint)| {
            self.write_reg(message, Reg::Virt(vreg, SubReg::NONE));
            self.write_reg(message, hint);
        });
    }

    /// The changed live-in lists and the changed successor lists.
    fn write_block_headers(&self, message: &mut MessageWriter) {
        let (original, rewritten) = (self.original, self.rewritten);
        let has_new_live_ins =
            |&block: &BlockId| original.block(block).live_ins != rewritten.block(block).live_ins;
        message.write_list(rewritten.blocks().filter(has_new_live_ins), |message, block| {
            message.write_index(block.index());
            message.write_list(&rewritten.block(block).live_ins, |message, &(reg, lane_mask)| {
                self.write_reg(message, Reg::Phys(reg));
                message.write_int(lane_mask as i64);
            });
        });
        let has_new_edges =
            |&block: &BlockId| original.block(block).successors != rewritten.block(block).successors;
        message.write_list(rewritten.blocks().filter(has_new_edges), |message, block| {
            message.write_index(block.index());
            message.write_list(rewritten.edges(block), |message, (successor, probability)| {
                message.write_index(successor.index());
                message.write_int(probability);
            });
        });
    }

    fn write_instr(&self, message: &mut MessageWriter, instr: &Instr) {
        let function = self.rewritten;
        message.write_string(instr.opaque.map_or_else(|| instr.opcode.name(), |name| function.text(name)));
        let flags = InstrFlags::MIR_NAMES.iter().filter(|(flag, _)| instr.flags.contains(*flag));
        message.write_list(flags, |message, (_, name)| message.write_string(name));
        message.write_list(instr.operands.iter().enumerate(), |message, (index, operand)| match *operand {
            // The engine holds GlobalISel's typed constants and predicates as plain immediates.
            Operand::Imm(value)
                if index == 1
                    && let Some(text) = function.format_generic_immediate(instr, value) =>
            {
                write_text_operand(message, &text)
            }
            _ => self.write_operand(message, operand),
        });
        let operands = instr.operands.iter().enumerate();
        let ties = operands.filter_map(|(use_index, operand)| Some((operand.as_reg()?.tied_def?, use_index)));
        message.write_list(ties, |message, (def_index, use_index)| {
            message.write_int(def_index);
            message.write_index(use_index);
        });
        message.write_string(instr.memory.map_or("", |memory| function.text(memory)));
        for text in [instr.debug_location, instr.attributes] {
            write_optional_id(message, text.and_then(|text| self.attribute_sources.get(&text).copied()));
        }
    }

    fn write_operand(&self, message: &mut MessageWriter, operand: &Operand) {
        match *operand {
            Operand::Reg(operand) => {
                message.write_int(OperandKind::Register as i64);
                self.write_reg_and_subreg(message, operand.reg);
                write_reg_flags(message, operand.flags);
            }
            Operand::Imm(value) | Operand::Symbolic(_, value) => {
                message.write_int(OperandKind::Immediate as i64);
                message.write_int(value);
            }
            Operand::FrameIndex(index) => {
                message.write_int(OperandKind::FrameIndex as i64);
                message.write_int(index);
            }
            Operand::Block(block) => {
                message.write_int(OperandKind::Block as i64);
                message.write_index(block.index());
            }
            Operand::SubRegIndex(subreg) => {
                message.write_int(OperandKind::SubRegIndex as i64);
                write_subreg(message, subreg);
            }
            Operand::RegMask(_) | Operand::CustomRegMask(_) | Operand::Global(..) | Operand::Other(_) => {
                write_text_operand(message, &self.rewritten.display_operand(operand).to_string());
            }
        }
    }

    fn write_reg_and_subreg(&self, message: &mut MessageWriter, reg: Reg) {
        self.write_reg(message, reg);
        write_subreg(message, if let Reg::Virt(_, subreg) = reg { subreg } else { SubReg::NONE });
    }

    fn write_reg(&self, message: &mut MessageWriter, reg: Reg) {
        match reg {
            Reg::None => message.write_int(RegKind::None as i64),
            Reg::Phys(reg) => {
                message.write_int(RegKind::Physical as i64);
                message.write_string(&reg.to_string());
            }
            Reg::Virt(vreg, _) if let Ok(index) = self.new_vregs.binary_search(&vreg) => {
                message.write_int(RegKind::NewVirtual as i64);
                message.write_index(index);
            }
            Reg::Virt(vreg, _) => {
                message.write_int(RegKind::Virtual as i64);
                message.write_int(self.rewritten.vreg(vreg).number);
            }
        }
    }
}

fn write_text_operand(message: &mut MessageWriter, text: &str) {
    message.write_int(OperandKind::Text as i64);
    message.write_string(text);
}

fn write_optional_id(message: &mut MessageWriter, id: Option<InstrId>) {
    message.write_int(id.map_or(-1, |id| id.index() as i64));
}

fn write_subreg(message: &mut MessageWriter, subreg: SubReg) {
    message.write_string(if subreg == SubReg::NONE { "" } else { subreg.name().unwrap_or("<none>") });
}

fn write_reg_flags(message: &mut MessageWriter, flags: RegFlags) {
    message.write_int(
        (0..).zip(REG_FLAGS).map(|(bit, flag)| i64::from(flags.contains(flag)) << bit).sum::<i64>(),
    );
}
