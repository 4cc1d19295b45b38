//! A machine function: its blocks, virtual registers and strings. `list` holds its instructions.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::ir::Attributes;
use super::list::Node;
use super::texts::Texts;
use super::{BlockId, CompilerFacts, FunctionInfo, InstrId, Operand, Reg, Text, VReg};
use crate::target::{Arg, PhysReg, RegClass, SubReg, Subtarget};

/// How far register allocation has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub enum Form {
    /// Each virtual register is written once, and whole.
    Ssa,
    /// Virtual registers may be written many times.
    Virtual,
    /// There are only physical registers.
    Allocated,
}

/// A basic block.
#[derive(Clone, Debug, Default)]
pub struct Block {
    /// Where control can go next; inferred from the branches when not written.
    pub successors: Vec<BlockId>,
    /// The physical registers live on entry, each with LLVM's lane mask (all ones if none is written).
    pub live_ins: Vec<(PhysReg, u64)>,
    /// Where the source has what we would print after `liveins`; empty if it doesn't.
    pub(super) live_ins_text: Range<u32>,
    /// The `N` of `bb.N`.
    pub(super) number: u32,
    /// The name of its IR block: the `entry` of `bb.0.entry`.
    pub(super) name: Option<Text>,
    /// What stands in parentheses after the label.
    pub(super) attributes: Option<Text>,
    /// The written probabilities, out of 2^31. They carry their block, so that `successors` can be edited.
    pub(super) probabilities: SmallVec<(BlockId, u32), 2>,
    pub(super) first: Option<InstrId>,
    pub(super) last: Option<InstrId>,
}

impl Block {
    /// The `N` of its label `bb.N`.
    pub fn number(&self) -> u32 {
        self.number
    }
}

/// What may stand in place of a class: no bank yet, or one of the target's register banks.
pub(super) const BANKS: [&str; 5] = ["_", "sgpr", "vgpr", "agpr", "vcc"];

/// What is known of a virtual register.
#[derive(Clone, Debug, Default)]
pub struct VRegInfo {
    /// Its class; `None` for a generic register.
    pub class: Option<RegClass>,
    /// The `N` of `%N`, unless it has a name.
    pub number: u32,
    /// The `x` of `%x`.
    pub name: Option<Text>,
    /// Its GlobalISel type, such as `s32` or `p4`.
    pub ty: Option<Text>,
    /// The type of a generic placeholder, which cannot intern `ty`.
    pub(super) placeholder_type: Option<crate::target::LowLevelType>,
    /// What is written in place of a class, as a position in [`BANKS`].
    pub(super) bank: Option<u8>,
    /// Where the source's `registers:` list spells its class, or 0.
    pub(super) declared_at: u32,
    /// Where the list spells its `preferred-register`, within the quotes, or 0.
    pub(super) hint_at: u32,
    pub(super) hint: Option<Reg>,
    /// Whether `class` and `hint` differ from what was read.
    pub(super) class_changed: bool,
    pub(super) hint_changed: bool,
}

impl VRegInfo {
    /// What MIR writes after the colon.
    pub fn class_name(&self) -> &'static str {
        self.class.map(|class| class.name()).unwrap_or(BANKS[usize::from(self.bank.unwrap_or(0))])
    }
}

/// Where the parts of a function's YAML document lie in the source.
#[derive(Clone, Debug, Default)]
pub(super) struct Layout {
    /// The lines before `body:`, and those after the body.
    pub head: Range<usize>,
    pub tail: Range<usize>,
    pub has_body: bool,
    /// The column of the fields' keys.
    pub indent: usize,
    /// The values of `registers:`, `stack:` and `machineFunctionInfo:`.
    pub registers: Option<Range<usize>>,
    pub stack: Option<Range<usize>>,
    pub info: Option<Range<usize>>,
    /// The id of each stack object in the list's order, and where it is written.
    pub stack_ids: Vec<(i32, Range<usize>)>,
}

impl Layout {
    /// The YAML around the body, without the long list of registers.
    pub fn fields_but_registers(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let list = self.registers.clone().unwrap_or_default();
        let around = move |part: Range<usize>| {
            let cut = |at: usize| at.clamp(part.start, part.end);
            [part.start..cut(list.start), cut(list.end)..part.end]
        };
        [self.head.clone(), self.tail.clone()].into_iter().flat_map(around)
    }
}

/// A spill slot that a pass added.
#[derive(Clone, Copy, Debug)]
pub struct SpillSlot {
    /// Its frame index.
    pub id: i32,
    /// Its size.
    pub bytes: u32,
    /// Whether it is for SGPRs, which LLVM then keeps in the lanes of a VGPR.
    pub is_scalar: bool,
}

/// One machine function. It owns all its data, so it can be cloned and sent between threads.
#[derive(Clone, Debug)]
pub struct Function {
    pub(super) name: String,
    pub(super) subtarget: Subtarget,
    pub(super) form: Form,
    pub(super) is_ssa: bool,
    /// Whether the source says `isSSA: true`.
    pub(super) declares_ssa: bool,
    pub(super) tracks_liveness: bool,
    pub(super) is_legalized: bool,
    pub(super) info: FunctionInfo,
    pub(super) attributes: SmallVec<Arc<Attributes>, 2>,
    pub(super) calling_convention: String,
    pub(super) blocks: Vec<Block>,
    pub(super) nodes: Vec<Node>,
    pub(super) vregs: Vec<VRegInfo>,
    /// How many of `vregs` came from the source.
    pub(super) vregs_read: usize,
    pub(super) next_vreg_number: u32,
    /// The name of each named stack object, sorted by id.
    pub(super) stack_names: Vec<(i32, Text)>,
    pub(super) next_stack_id: i32,
    pub(super) new_slots: Vec<SpillSlot>,
    /// The comments of inline asm operands, sorted by the instruction's origin and the operand's index.
    pub(super) asm_notes: Vec<((u32, usize), Text)>,
    pub(super) texts: Texts,
    pub(super) layout: Layout,
    pub(super) compiler_facts: Option<Arc<CompilerFacts>>,
    /// The memory operands that the alias oracle knows, by instruction; empty without one.
    pub(super) original_memory: Vec<Option<Text>>,
    pub(super) placeholder_descriptions: super::placeholder::Descriptions,
}

impl Function {
    /// A function with no blocks.
    pub(super) fn empty(name: String, subtarget: Subtarget) -> Self {
        Self {
            name,
            subtarget,
            form: Form::Ssa,
            is_ssa: true,
            declares_ssa: false,
            tracks_liveness: false,
            is_legalized: false,
            info: FunctionInfo::default(),
            attributes: SmallVec::new(),
            calling_convention: String::new(),
            blocks: Vec::new(),
            nodes: Vec::new(),
            vregs: Vec::new(),
            vregs_read: 0,
            next_vreg_number: 0,
            stack_names: Vec::new(),
            next_stack_id: 0,
            new_slots: Vec::new(),
            asm_notes: Vec::new(),
            texts: Texts::default(),
            layout: Layout::default(),
            compiler_facts: None,
            original_memory: Vec::new(),
            placeholder_descriptions: Default::default(),
        }
    }

    /// Its name, without quotes.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The cpu and features that it is compiled for.
    pub fn subtarget(&self) -> &Subtarget {
        &self.subtarget
    }

    /// How far register allocation had come when it was read.
    pub fn form(&self) -> Form {
        self.form
    }

    /// LLVM's `isSSA` property, which also holds for hand-written code with no virtual register.
    pub fn is_ssa(&self) -> bool {
        self.is_ssa
    }

    /// Whether a virtual register may be written twice, or in parts: true unless the source promises SSA.
    pub fn may_leave_ssa(&self) -> bool {
        self.form != Form::Allocated && !self.declares_ssa
    }

    /// Notes that virtual registers may now be written many times.
    pub fn leave_ssa(&mut self) {
        (self.form, self.is_ssa) = (Form::Virtual, false);
    }

    /// Whether the blocks' live-in lists can be trusted.
    pub fn tracks_liveness(&self) -> bool {
        self.tracks_liveness
    }

    /// Its `machineFunctionInfo`.
    pub fn info(&self) -> &FunctionInfo {
        &self.info
    }

    /// The value of an attribute of the IR function; empty for one that has none, such as `optsize`.
    pub fn attribute(&self, key: &str) -> Option<&str> {
        self.attributes.iter().rev().find_map(|group| group.get(key))
    }

    /// The IR function's calling convention, such as `amdgpu_kernel`; empty for the default.
    pub fn calling_convention(&self) -> &str {
        &self.calling_convention
    }

    /// The name in an operand that is a plain `@name`.
    pub fn global_name(&self, operand: &Operand) -> Option<Cow<'_, str>> {
        let Operand::Global(text, 0) = *operand else { return None };
        self.text(text).strip_prefix('@').map(super::ir::unquote)
    }

    /// The blocks in layout order.
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = BlockId> + ExactSizeIterator + Clone + use<> {
        (0..self.blocks.len()).map(BlockId::from_index)
    }

    /// The number of blocks.
    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// A block's edges and live-ins.
    pub fn block(&self, id: BlockId) -> &Block {
        &self.blocks[id.index()]
    }

    /// A block's edges and live-ins, to edit.
    pub fn block_mut(&mut self, id: BlockId) -> &mut Block {
        let block = &mut self.blocks[id.index()];
        block.live_ins_text = 0..0;
        block
    }

    /// The number of virtual registers; every [`VReg`] indexes below it.
    pub fn vreg_count(&self) -> usize {
        self.vregs.len()
    }

    /// What is known of a virtual register.
    #[inline]
    pub fn vreg(&self, vreg: VReg) -> &VRegInfo {
        self.vregs.get(vreg.index()).unwrap_or_else(|| self.describe_placeholder(vreg))
    }

    /// Changes a virtual register's class.
    pub fn set_class(&mut self, vreg: VReg, class: RegClass) {
        let info = &mut self.vregs[vreg.index()];
        info.class_changed |= info.class.replace(class) != Some(class);
    }

    /// The register that the allocator should prefer for `vreg`.
    pub fn hint(&self, vreg: VReg) -> Option<Reg> {
        self.vreg(vreg).hint
    }

    /// Asks the allocator to prefer `hint` for `vreg`. MIR can record that only for a numbered register.
    pub fn set_hint(&mut self, vreg: VReg, hint: Reg) {
        let info = &mut self.vregs[vreg.index()];
        info.hint_changed |= info.hint.replace(hint) != Some(hint);
    }

    /// A virtual register with a number that is not in use.
    pub fn new_vreg(&mut self, class: RegClass) -> VReg {
        self.vregs.push(VRegInfo {
            class: Some(class),
            number: self.next_vreg_number,
            ..VRegInfo::default()
        });
        self.next_vreg_number += 1;
        VReg::from_index(self.vregs.len() - 1)
    }

    /// The width of a register; `None` for `$noreg` and for a virtual register with neither class nor type.
    pub fn bits(&self, reg: Reg) -> Option<u32> {
        match reg {
            Reg::None => None,
            Reg::Phys(reg) => Some(reg.bits()),
            Reg::Virt(vreg, SubReg::NONE) => {
                self.vreg(vreg).class.map(|class| class.bits()).or_else(|| Some(self.get_type(reg)?.bits()))
            }
            Reg::Virt(_, sub) => Some(sub.bits()),
        }
    }

    /// An operand as the target's legality and size checks see it.
    pub fn arg(&self, operand: &Operand) -> Arg {
        match *operand {
            Operand::Reg(operand) => match operand.reg {
                Reg::None => Arg::Other,
                Reg::Phys(reg) => Arg::Phys(reg),
                Reg::Virt(vreg, sub) => {
                    Arg::Virt { id: vreg.index() as u32, class: self.vreg(vreg).class, sub }
                }
            },
            Operand::Imm(value) | Operand::Symbolic(_, value) => Arg::Imm(value),
            Operand::FrameIndex(index) => Arg::FrameIndex(index),
            Operand::Global(text, offset) => Arg::Symbol(text.index() as u32, offset),
            _ => Arg::Other,
        }
    }

    /// The string behind an id.
    pub fn text(&self, text: Text) -> &str {
        self.texts.get(text)
    }

    /// The id of a string.
    pub fn intern(&mut self, string: &str) -> Text {
        self.texts.intern(string)
    }

    /// Adds a spill slot, aligned to 4 bytes, and returns its frame index.
    pub fn new_spill_slot(&mut self, bytes: u32, is_scalar: bool) -> i32 {
        let id = self.next_stack_id;
        self.next_stack_id += 1;
        self.new_slots.push(SpillSlot { id, bytes, is_scalar });
        id
    }

    /// The spill slots that have been added.
    pub fn spill_slots(&self) -> &[SpillSlot] {
        &self.new_slots
    }

    /// The position of a stack object in the `stack:` list, by which llc numbers it when it reads the function.
    pub fn stack_object_position(&self, id: i32) -> Option<usize> {
        let listed = &self.layout.stack_ids;
        if listed.get(id as usize).is_some_and(|entry| entry.0 == id) {
            return Some(id as usize);
        }
        listed
            .iter()
            .map(|entry| entry.0)
            .chain(self.new_slots.iter().map(|slot| slot.id))
            .position(|other| other == id)
    }

    /// How many spill slots have been added.
    pub fn spill_slot_count(&self) -> usize {
        self.new_slots.len()
    }

    /// Takes back the spill slots added since there were `count`.
    pub fn truncate_spill_slots(&mut self, count: usize) {
        self.next_stack_id = self.new_slots.get(count).map_or(self.next_stack_id, |slot| slot.id);
        self.new_slots.truncate(count);
    }
}
