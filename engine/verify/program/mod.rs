//! A function as steps: instruction semantics bound to storage cells. The simulator and the prover both run these.

mod bind;
mod cells;
mod shape;

use std::sync::Arc;

pub use cells::{Cells, Extent, Location};

use self::bind::Binder;
pub use self::shape::is_invariant;
use super::Semantics;
use super::instr::{InstrSemantics, Precision};
use crate::mir::{BlockId, Form, Function, InstrId, Operand, RegFlags, SymbolId};
use crate::target::{Bank, Opcode, PhysReg, Property, RegMask};

/// Where an input comes from.
#[derive(Clone, Copy, Debug)]
pub enum InputSource {
    Location(Location),
    Constant(u64),
    /// Only in a program that the prover runs.
    Symbolic(SymbolId),
    /// The address of a stack object, by its position.
    Frame(i32),
    /// The address of a symbol, plus an offset.
    Address {
        object: u64,
        offset: i64,
    },
    Undefined,
    /// An `undef` operand. Two reads of one register see the same bits.
    UndefinedRegister(Location),
    /// Always 0; see [`super::instr::Port::Inexact`].
    Inexact(Precision),
    StoredBytes,
    SteerFlip,
    SteerClear,
}

/// One instruction semantics of one instruction.
#[derive(Debug)]
pub struct Step {
    pub instr: InstrId,
    pub semantics: Arc<InstrSemantics>,
    /// Whether the other version of the function lacks the instruction.
    pub is_altered: bool,
    /// One for each input of the instruction semantics.
    pub sources: Box<[InputSource]>,
    /// One for each output of the instruction semantics.
    pub locations: Box<[Option<Location>]>,
    /// What becomes undefined, in the active lanes, between the reads and the writes.
    pub clobbers: Vec<Location>,
    pub target: Option<BlockId>,
}

/// The steps of a block.
#[derive(Debug, Default)]
pub struct Steps {
    pub body: Vec<Step>,
    /// What runs last, whichever branch is taken.
    pub exit: Vec<Step>,
    /// Where control goes if no branch is taken.
    pub next: Option<BlockId>,
}

/// What a program is run for.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// Comparison with a version that rules have rewritten.
    Rewrite,
    /// Comparison across LLVM's late passes, which set cache policies and pad address computations.
    LatePasses,
    /// Execution as the hardware does it. The function gives the address of a symbol's name.
    Execution(&'a dyn Fn(SymbolReference) -> Option<u64>),
}

/// A symbol operand, such as `target-flags(amdgpu-rel32-lo) @table + 4`.
#[derive(Clone, Copy)]
pub struct SymbolReference<'a> {
    pub text: &'a str,
    /// The addend, less the distance of the literal from the program counter.
    pub offset: i64,
}

/// How to read the instructions of a function.
#[derive(Clone, Copy)]
pub struct BindOptions<'a> {
    pub semantics: &'a Semantics,
    pub purpose: Purpose<'a>,
    /// By instruction index: whether the fast-math flags may loosen the result.
    pub relaxed: &'a [bool],
    /// By instruction index: the value of [`Step::is_altered`].
    pub altered: &'a [bool],
    /// Whether every altered load counts as invariant.
    pub are_altered_loads_invariant: bool,
}

impl<'a> BindOptions<'a> {
    pub fn new(semantics: &'a Semantics, purpose: Purpose<'a>) -> Self {
        Self { semantics, purpose, relaxed: &[], altered: &[], are_altered_loads_invariant: false }
    }
}

/// A function, ready to run.
pub struct Program<'a> {
    pub function: &'a Function,
    pub blocks: Vec<Steps>,
    pub cells: Cells,
    pub exec: Location,
    pub wave: u8,
    /// The mode register on entry.
    pub mode: u32,
    /// Whether registers are allocated, and control can go back to a caller.
    has_return: bool,
    /// The first symbol that [`Purpose::Execution`] could not resolve.
    pub unresolved_symbol: Option<String>,
}

impl<'a> Program<'a> {
    pub fn new(function: &'a Function, options: BindOptions) -> Self {
        Self::with_cells(function, options, Cells::default())
    }

    /// A program that numbers its cells after those of the functions that it shares registers with.
    pub fn with_cells(function: &'a Function, options: BindOptions, cells: Cells) -> Self {
        let mut binder = Binder::new(function, options, cells);
        let exec = binder.cells.physical(function.subtarget().exec());
        let mut blocks: Vec<Steps> = function.blocks().map(|_| Steps::default()).collect();
        let mut outgoing: Vec<Vec<Step>> = function.blocks().map(|_| Vec::new()).collect();
        // A PHI is a copy at the end of each predecessor, for the lanes that pass there, and a copy at the top.
        for phi in function.all_instrs().filter(|&id| is_phi(function, id)) {
            for (index, pair) in function[phi].operands[1..].chunks(2).enumerate() {
                if let [Operand::Reg(_), Operand::Block(from)] = *pair {
                    let step = binder.phi_input(phi, 1 + 2 * index);
                    let list = if step.semantics.is_vector {
                        &mut outgoing[from.index()]
                    } else {
                        &mut blocks[from.index()].exit
                    };
                    list.push(step);
                }
            }
        }
        for ((block, steps), outgoing) in function.blocks().zip(&mut blocks).zip(outgoing) {
            steps.body = body(&mut binder, block, outgoing);
            let next = BlockId::from_index(block.index() + 1);
            steps.next = function.block(block).successors.contains(&next).then_some(next);
        }
        if !matches!(options.purpose, Purpose::Execution(_)) {
            for step in blocks.iter_mut().flat_map(|steps| &mut steps.body) {
                binder.add_clobbers(step);
            }
        }
        let wave = function.subtarget().wave_size() as u8;
        let has_return = function.form() == Form::Allocated
            && function.all_instrs().any(|id| function[id].opcode.returns_to_caller());
        Self {
            function,
            has_return,
            blocks,
            cells: binder.cells,
            exec,
            wave,
            mode: bind::mode_register(function),
            unresolved_symbol: binder.unresolved_symbol,
        }
    }

    /// Whether the caller expects the value of a 32-bit register to survive the call.
    pub fn must_preserve(&self, reg: PhysReg) -> bool {
        let function = self.function;
        let is_stack_pointer =
            || reg.bank() == Bank::Sgpr && find_info_register(function, "stackPtrOffsetReg") == Some(reg);
        let mask = RegMask::of_calling_convention(function.calling_convention());
        !function.info().is_entry
            && self.has_return
            && (mask.is_some_and(|mask| mask.preserves(reg)) || is_stack_pointer())
    }

    /// Whether a physical register holds a value on entry.
    pub fn is_defined_on_entry(&self, reg: PhysReg) -> bool {
        let function = self.function;
        let live_ins = function.blocks().take(1).flat_map(|entry| &function.block(entry).live_ins);
        !function.tracks_liveness()
            || function.info().reserved(reg)
            || self.must_preserve(reg)
            || live_ins.into_iter().any(|(live, _)| live.overlaps(reg))
    }
}

/// The register that a field of `machineFunctionInfo` names.
fn find_info_register(function: &Function, key: &str) -> Option<PhysReg> {
    PhysReg::from_name(function.info().field(key)?.strip_prefix('$')?)
}

fn is_phi(function: &Function, id: InstrId) -> bool {
    let instr = &function[id];
    (instr.opcode == Opcode::PHI || instr.opcode.has(Property::Generic) && instr.opcode.name() == "G_PHI")
        && instr.operands.first().is_some_and(|result| result.is(RegFlags::DEF))
}

fn body(binder: &mut Binder, block: BlockId, mut outgoing: Vec<Step>) -> Vec<Step> {
    let function = binder.function;
    let (mut start, mut vector_phis, mut rest) = (Vec::new(), Vec::new(), Vec::new());
    binder.start_block();
    for id in function.instrs(block) {
        if is_phi(function, id) {
            let step = binder.phi_result(id);
            if step.semantics.is_vector { &mut vector_phis } else { &mut start }.push(step);
            continue;
        }
        if function[id].opcode.has(Property::Terminator) {
            rest.append(&mut outgoing);
        }
        if binder.is_ignored(id) {
            continue;
        }
        let in_place = binder.reads_a_result_of_this_block(id);
        let (entry, main) = binder.instruction(id);
        if in_place { &mut rest } else { &mut start }.extend(entry);
        rest.push(main);
    }
    [start, vector_phis, rest, outgoing].into_iter().flatten().collect()
}
