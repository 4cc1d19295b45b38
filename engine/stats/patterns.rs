//! The def-use pairs and the sequences that are left after rewriting: candidates for new rules.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Cfg, ENTRY_FREQUENCY, LoopInfo, access, estimate_frequency};
use crate::mir::{Form, Function, Instr, InstrId, Reg};
use crate::target::{Opcode, Property};

/// A longer chain of copies is not followed.
const MAX_COPIES: usize = 8;

#[derive(Clone, Copy, Default)]
pub struct PatternCount {
    pub all: u64,
    /// Where nothing else reads the result of a pair, so that fusing the two would save an instruction.
    pub only_use: u64,
    /// The issue cycles of the instructions, times the frequency of their block.
    weighted_cycles: u64,
}

impl PatternCount {
    /// The issue cycles for one run of each function.
    pub fn get_cycles(self) -> u64 {
        self.weighted_cycles.div_ceil(ENTRY_FREQUENCY.into())
    }

    fn merge(&mut self, other: Self) {
        self.all += other.all;
        self.only_use += other.only_use;
        self.weighted_cycles += other.weighted_cycles;
    }
}

#[derive(Default)]
pub struct Patterns {
    /// The opcode that defines a value, and one that reads it.
    pub pairs: FxHashMap<(Form, [Opcode; 2]), PatternCount>,
    /// Three instructions in a row.
    pub sequences: FxHashMap<(Form, [Opcode; 3]), PatternCount>,
}

/// Whether an instruction only names values, at no cost before allocation.
fn is_copy_like(instr: &Instr) -> bool {
    matches!(instr.opcode, Opcode::COPY | Opcode::PHI | Opcode::REG_SEQUENCE)
        || instr.opcode.has(Property::Meta)
}

impl Patterns {
    pub fn count(function: &Function) -> Self {
        let (form, mut patterns) = (function.form(), Self::default());
        let is_counted = |id: &InstrId| {
            let instr = &function[*id];
            !instr.opcode.has(Property::Meta) && (form == Form::Allocated || !is_copy_like(instr))
        };
        let loops = LoopInfo::new(&Cfg::new(function));
        let count_once = |ids: &[InstrId]| {
            let weigh = |&id: &InstrId| {
                let frequency = estimate_frequency(function, &loops, function.block_of(id));
                u64::from(frequency) * u64::from(function.subtarget().issue_cycles(function[id].opcode))
            };
            PatternCount { all: 1, only_use: 0, weighted_cycles: ids.iter().map(weigh).sum() }
        };
        for block in function.blocks() {
            let ids: Vec<_> = function.instrs(block).filter(is_counted).collect();
            for sequence in ids.array_windows::<3>() {
                let opcodes = sequence.map(|id| function[id].opcode);
                patterns.sequences.entry((form, opcodes)).or_default().merge(count_once(sequence));
            }
        }
        let edges = find_def_use_edges(function);
        let mut uses = vec![0_u32; function.instr_capacity()];
        let mut copied_from = FxHashMap::default();
        for &(def, user) in &edges {
            uses[def.index()] += 1;
            if function[user].opcode == Opcode::COPY && !is_counted(&user) {
                copied_from.insert(user, def);
            }
        }
        for &(def, user) in edges.iter().filter(|(_, user)| is_counted(user)) {
            let chain =
                || std::iter::successors(Some(def), |link| copied_from.get(link).copied()).take(MAX_COPIES);
            if let Some(producer) = chain().last().filter(is_counted) {
                let count = patterns
                    .pairs
                    .entry((form, [function[producer].opcode, function[user].opcode]))
                    .or_default();
                count.merge(count_once(&[producer, user]));
                count.only_use += u64::from(chain().all(|link| uses[link.index()] == 1));
            }
        }
        patterns
    }

    pub fn merge(&mut self, other: Self) {
        for (pair, count) in other.pairs {
            self.pairs.entry(pair).or_default().merge(count);
        }
        for (sequence, count) in other.sequences {
            self.sequences.entry(sequence).or_default().merge(count);
        }
    }
}

/// Each instruction that reads a result, once, after the instruction that defined it. Outside SSA form
/// the producer is the last def in the same block.
fn find_def_use_edges(function: &Function) -> Vec<(InstrId, InstrId)> {
    /// A virtual register, or one 16-bit unit of a physical one.
    fn get_units(reg: Reg) -> impl Iterator<Item = (bool, usize)> {
        let range = match reg {
            Reg::Virt(vreg, _) => vreg.index()..vreg.index() + 1,
            Reg::Phys(reg) => reg.units(),
            Reg::None => 0..0,
        };
        range.map(move |index| (matches!(reg, Reg::Virt(..)), index))
    }
    let get_defined_units = |id: InstrId| {
        access::writes(&function[id])
            .flat_map(move |operand| get_units(operand.reg).map(move |unit| (unit, id)))
    };
    let is_ssa = function.form() == Form::Ssa;
    let mut last_defs: FxHashMap<_, _> =
        function.all_instrs().filter(|_| is_ssa).flat_map(get_defined_units).collect();
    last_defs.retain(|&(is_virtual, _), _| is_virtual);
    let (mut edges, mut seen) = (Vec::new(), FxHashSet::default());
    for user in function.all_instrs().filter(|&id| !access::is_debug(&function[id])) {
        seen.clear();
        // Nearly everything reads `$exec` and `$mode`, which tells nothing.
        let reads = access::reads(&function[user]).map(|operand| operand.reg);
        for unit in reads
            .filter(|reg| !matches!(reg, Reg::Phys(reg) if function.info().reserved(*reg)))
            .flat_map(get_units)
        {
            let reaches =
                |def: &&InstrId| is_ssa && unit.0 || function.block_of(**def) == function.block_of(user);
            let edge = last_defs.get(&unit).filter(reaches).map(|&def| (def, user));
            edges.extend(edge.filter(|edge| seen.insert(edge.0)));
        }
        last_defs.extend(get_defined_units(user));
    }
    edges
}
