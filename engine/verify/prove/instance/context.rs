//! The code around the matched instructions: one more instruction anywhere, one more edge, and memory operands.

use super::choices::{Key, Picker};
use super::frame::copy;
use super::operands::{self, OperandConstraint};
use super::{InstanceBuilder, is_legal};
use crate::analysis::access;
use crate::mir::{
    BlockId, Form, Function, Instr, InstrId, MemOperand, MemoryBase, MemoryFlags, Operand, Reg, RegFlags,
};
use crate::target::{Bank, Opcode, PhysReg, Property};

/// The first number of the registers that inserted instructions use. Instances and examples stay below it.
const FIRST_CONTEXT_REGISTER: u32 = 64;

/// An instruction to insert.
#[derive(Clone, Copy)]
enum Insertion {
    Opcode(Opcode),
    Write(Reg),
    Read(Reg),
}

/// Before an instruction, or at the end of a block.
#[derive(Clone, Copy)]
struct Position(BlockId, Option<InstrId>);

/// Gives a memory access one of the memory operands that it may have. The pointer is left unknown, since a named
/// one would contradict symbolic offsets.
pub fn choose_memory_operand(
    function: &mut Function,
    instr: &mut Instr,
    owner_key: u64,
    picker: &mut Picker,
) {
    let opcode = instr.opcode;
    let Some(accessed) = function.subtarget().get_accessed_bytes(opcode, |index| instr.get_immediate(index))
    else {
        return;
    };
    let mut operands = function.memory_operands(instr).to_vec();
    for operand in &mut operands {
        *operand = MemOperand {
            base: MemoryBase::Unknown,
            offset: 0,
            base_alignment: operand.alignment(),
            alias_metadata: Vec::new(),
            ..operand.clone()
        };
    }
    if operands.is_empty() {
        let spaces = [
            (Property::FlatGlobal, 1),
            (Property::FlatScratch, 5),
            (Property::Flat, 0),
            (Property::Ds, 3),
            (Property::Smem, 4),
        ];
        let address_space =
            spaces.into_iter().find(|&(encoding, _)| opcode.has(encoding)).map_or(8, |space| space.1);
        let size: u64 = accessed.ranges.iter().map(|range| (range.end - range.start) as u64).sum();
        let mut flags = MemoryFlags::empty();
        flags.set(MemoryFlags::LOAD, opcode.has(Property::MayLoad));
        flags.set(MemoryFlags::STORE, opcode.has(Property::MayStore));
        let element_size = size / accessed.ranges.len() as u64;
        operands.push(MemOperand {
            flags,
            size: Some(size),
            base_alignment: element_size.next_power_of_two().min(16),
            address_space,
            ..MemOperand::default()
        });
    }
    let first = &mut operands[0];
    match picker.index("memory operand", owner_key, if opcode.has(Property::MayStore) { 5 } else { 6 }) {
        0 => {}
        1 => first.base_alignment = 16,
        2 => first.base_alignment = first.base_alignment.min(4),
        3 => first.base_alignment = 1,
        4 => first.flags |= MemoryFlags::VOLATILE,
        _ if first.address_space == 4 => {
            (first.address_space, first.flags) = (1, first.flags - MemoryFlags::INVARIANT)
        }
        _ => first.flags.toggle(MemoryFlags::INVARIANT),
    }
    instr.memory = function.intern_memory_operands(&operands);
}

/// Hands out physical registers that nothing else uses.
struct Allocator([u32; 3]);

impl Allocator {
    fn allocate(&mut self, bank: Bank, bits: u32) -> Option<Reg> {
        let next = self.0.get_mut(bank as usize)?;
        let number = next.next_multiple_of(4);
        *next = number + bits.div_ceil(32);
        PhysReg::general(bank, number, bits).map(Reg::Phys)
    }
}

fn build_instruction(function: &mut Function, insertion: Insertion, picker: &mut Picker) -> Option<Instr> {
    let mut allocator = Allocator([FIRST_CONTEXT_REGISTER; 3]);
    let mut allocate_like = |reg: Reg| {
        let bank = if access::is_scalar(function, reg) { Bank::Sgpr } else { Bank::Vgpr };
        allocator.allocate(bank, if reg == Reg::Phys(PhysReg::SCC) { 32 } else { function.bits(reg)? })
    };
    let opcode = match insertion {
        Insertion::Write(reg) => return Some(copy(reg, allocate_like(reg)?)),
        Insertion::Read(reg) => return Some(copy(allocate_like(reg)?, reg)),
        Insertion::Opcode(opcode) => opcode,
    };
    let (cpu, mut explicit) = (function.subtarget(), Vec::<Operand>::new());
    for (index, constraint) in operands::layout(cpu, opcode, 32, &[0, 1])?.into_iter().enumerate() {
        let flags = if index < opcode.def_count() { RegFlags::DEF } else { RegFlags::empty() };
        let reg = match (constraint, opcode.operands().get(index).and_then(|info| info.tied_to())) {
            (_, Some(def)) if index >= opcode.def_count() => explicit.get(def)?.as_reg()?.reg,
            (OperandConstraint::Class(class, _), _) => {
                let bank =
                    [Bank::Vgpr, Bank::Sgpr, Bank::Agpr].into_iter().find(|&bank| class.has_bank(bank))?;
                allocator.allocate(bank, if class.bits() < 16 { cpu.wave_size() } else { class.bits() })?
            }
            (OperandConstraint::Bits(bits), _) => allocator.allocate(Bank::Vgpr, bits)?,
            (OperandConstraint::Index(_), _) => return None,
            _ => {
                explicit.push(Operand::Imm(
                    operands::field_values(opcode, index)[0] | operands::get_initial_value(opcode, index),
                ));
                continue;
            }
        };
        explicit.push(Operand::with_flags(reg, flags));
    }
    let mut instr = operands::instruction(cpu, opcode, explicit);
    if !is_legal(function, &instr) {
        return None;
    }
    choose_memory_operand(function, &mut instr, !0, picker);
    Some(instr)
}

/// Makes `reg` live from its definitions, or from the function's entry, up to `position`.
fn extend_live_range(function: &mut Function, Position(block, before): Position, reg: Reg) {
    let earlier: Vec<_> = function.instrs(block).take_while(|&id| Some(id) != before).collect();
    for id in earlier.into_iter().rev() {
        for operand in function[id]
            .operands
            .iter_mut()
            .filter_map(Operand::as_reg_mut)
            .filter(|it| access::overlaps(it.reg, reg))
        {
            operand.flags -= RegFlags::KILLED | RegFlags::DEAD;
        }
        if access::writes(&function[id]).any(|result| access::covers(result.reg, reg)) {
            return;
        }
    }
    let Reg::Phys(physical) = reg else { return };
    if function.info().reserved(physical)
        || function.block(block).live_ins.iter().any(|(live, _)| live.contains(physical))
    {
        return;
    }
    function.block_mut(block).live_ins.push((physical, !0));
    for predecessor in function.blocks() {
        if function.block(predecessor).successors.contains(&block) {
            extend_live_range(function, Position(predecessor, None), reg);
        }
    }
}

fn insert_at(function: &mut Function, Position(block, before): Position, instr: Instr) {
    let sources: Vec<_> = access::reads(&instr).map(|source| source.reg).collect();
    let id = match before {
        Some(next) => function.insert_before(next, instr),
        None => function.push(block, instr),
    };
    sources.into_iter().for_each(|reg| extend_live_range(function, Position(block, Some(id)), reg));
}

/// Has each end of the function read `reg`.
fn observe_at_ends(function: &mut Function, reg: Reg) {
    for id in
        function.all_instrs().filter(|&id| function[id].opcode.has(Property::Return)).collect::<Vec<_>>()
    {
        function[id].operands.push(Operand::with_flags(reg, RegFlags::IMPLICIT));
        extend_live_range(function, Position(function.block_of(id), Some(id)), reg);
    }
}

/// The positions of `block` at which an instruction may be inserted. The copies of the inputs stay first.
fn list_positions(function: &Function, block: BlockId) -> Vec<Position> {
    let is_input = |instr: &Instr| {
        instr.opcode == Opcode::COPY
            && matches!(instr.operands[..], [Operand::Reg(to), Operand::Reg(from)] if matches!((to.reg, from.reg), (Reg::Virt(..), Reg::Phys(_))))
    };
    let mut positions = Vec::new();
    for id in
        function.instrs(block).skip_while(|&id| function[id].opcode == Opcode::PHI || is_input(&function[id]))
    {
        if !function[id].bundled {
            positions.push(Position(block, Some(id)));
        }
        if function[id].opcode.has(Property::Terminator) {
            return positions;
        }
    }
    positions.push(Position(block, None));
    positions
}

impl InstanceBuilder<'_> {
    /// What may be inserted at any position of `function`. The pattern builder has choices of its own for registers.
    fn list_insertions(&self, function: &Function, is_example: bool) -> Vec<Insertion> {
        let has = |test: &dyn Fn(Opcode) -> bool| function.all_instrs().any(|id| test(function[id].opcode));
        let mut opcodes = self.context[0].clone();
        if has(&|opcode| opcode.implicit_uses().contains(&PhysReg::MODE)) {
            opcodes.extend(&self.catalogue.mode_writers);
        }
        if has(&|opcode| opcode.has(Property::MayLoad) || opcode.has(Property::MayStore)) {
            opcodes.extend(&self.catalogue.accesses);
        }
        let mut insertions: Vec<_> = opcodes.into_iter().map(Insertion::Opcode).collect();
        if is_example && !has(&|opcode| opcode.has(Property::Generic)) {
            let cpu = function.subtarget();
            let mut registers = vec![Reg::Phys(cpu.exec())];
            for reg in function
                .all_instrs()
                .flat_map(|id| access::writes(&function[id]).chain(access::reads(&function[id])))
                .map(|it| it.reg)
            {
                let is_variable = matches!(reg, Reg::Phys(reg) if !function.info().reserved(reg))
                    && function.form() == Form::Allocated;
                if is_variable && !registers.contains(&reg) {
                    registers.push(reg);
                }
            }
            insertions
                .extend(registers.into_iter().flat_map(|reg| [Insertion::Write(reg), Insertion::Read(reg)]));
        }
        insertions
    }

    /// Adds a conditional branch from a block with one successor to a later block.
    fn add_edge(function: &mut Function, picker: &mut Picker) -> Option<()> {
        let sources = function.blocks().filter(|&block| function.block(block).successors.len() == 1);
        let is_new = |from: BlockId, to: BlockId| to > from && !function.block(from).successors.contains(&to);
        let edges: Vec<_> = sources
            .flat_map(|from| function.blocks().filter(move |&to| is_new(from, to)).map(move |to| (from, to)))
            .collect();
        let Some(index) = picker.index("edge", 0, edges.len() + 1).checked_sub(1) else { return Some(()) };
        let ((from, to), cpu) = (edges[index], function.subtarget());
        let branch = Opcode::all().find(|&opcode| cpu.branch_test(opcode) == Some((PhysReg::SCC, false)))?;
        let (instr, position) = (
            operands::instruction(cpu, branch, vec![Operand::Block(to)]),
            list_positions(function, from).pop()?,
        );
        insert_at(function, position, instr);
        function.block_mut(from).successors.push(to);
        for (reg, _) in function.block(to).live_ins.clone() {
            extend_live_range(function, Position(from, None), Reg::Phys(reg));
        }
        Some(())
    }

    /// Inserts the chosen instruction and edge, if any. `None` if the cpu cannot run it.
    pub(super) fn add_context(
        &self,
        function: &mut Function,
        is_example: bool,
        picker: &mut Picker,
    ) -> Option<()> {
        let anywhere = self.list_insertions(function, is_example);
        let mut candidates = Vec::new();
        for block in function.blocks() {
            let positions = list_positions(function, block);
            let is_last =
                |position: &Position| position.1.is_some_and(|id| function[id].opcode.has(Property::Return));
            for &position in positions
                .iter()
                .filter(|position| !is_last(position) || positions.len() == 1 || !self.context[0].is_empty())
            {
                candidates.extend(anywhere.iter().map(|&insertion| (position, insertion)));
            }
            if let Some(&last) = positions.last().filter(|position| !is_last(position)) {
                candidates.extend(self.context[1].iter().map(|&opcode| (last, Insertion::Opcode(opcode))));
            }
        }
        if let Some(index) = picker.index(Key::CONTEXT, 0, candidates.len() + 1).checked_sub(1) {
            let (position, insertion) = candidates[index];
            let instr = build_instruction(function, insertion, picker)?;
            let results: Vec<_> = access::writes(&instr)
                .filter(|result| !result.flags.contains(RegFlags::IMPLICIT))
                .map(|result| result.reg)
                .collect();
            insert_at(function, position, instr);
            // A result that nothing reads is the other case: a rule may ignore a dead instruction, but not its effects.
            if !matches!(insertion, Insertion::Write(_))
                && !results.is_empty()
                && !picker.flag("context result is dead", 0)
            {
                results.into_iter().for_each(|reg| observe_at_ends(function, reg));
            }
        }
        // An earlier whole-wave write may have filled the inactive lanes that another lane reads.
        if function.form() == Form::Allocated
            && function.all_instrs().any(|id| function[id].opcode.has(Property::CrossLane))
        {
            let (entry, results) = (
                function.blocks().next()?,
                function.all_instrs().flat_map(|id| access::writes(&function[id])),
            );
            for reg in Vec::from_iter(
                results.map(|result| result.reg).filter(|&reg| !access::is_scalar(function, reg)),
            ) {
                extend_live_range(function, Position(entry, function.first(entry)), reg);
            }
        }
        // A new edge into a block with PHIs would need operands for them.
        if function.form() == Form::Allocated { Self::add_edge(function, picker) } else { Some(()) }
    }
}
