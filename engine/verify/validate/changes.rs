//! Which instructions differ between two versions of a function.

use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashMap, FxHasher};
use similar::{Algorithm, DiffOp};

use crate::mir::{BlockId, Function, InstrId, Operand, Reg, RegFlags};
use crate::target::Property;

/// A block longer than this is compared without a diff, whose time could be quadratic.
const LONGEST_DIFF: usize = 4000;

/// For each instruction of each version, whether the other lacks it.
pub struct Changes {
    pub before: Vec<bool>,
    pub after: Vec<bool>,
    /// The changed instructions of each version that were not merely moved.
    pub altered: [Vec<bool>; 2],
}

impl Changes {
    pub fn between(before: &Function, after: &Function) -> Self {
        let mut changes = Self {
            before: vec![true; before.instr_capacity()],
            after: vec![true; after.instr_capacity()],
            altered: Default::default(),
        };
        for (function, changed) in [(before, &mut changes.before), (after, &mut changes.after)] {
            for (index, changed) in changed.iter_mut().enumerate() {
                let id = InstrId::from_index(index);
                *changed = function.is_present(id) && !function[id].opcode.has(Property::Debug);
            }
        }
        changes.altered = [changes.before.clone(), changes.after.clone()];
        if before.info().mode != after.info().mode {
            return changes;
        }
        let mut balance: FxHashMap<u64, isize> = FxHashMap::default();
        let mut all = [Vec::new(), Vec::new()];
        for (block, _) in before.blocks().zip(after.blocks()) {
            let ((old_ids, old), (new_ids, new)) = (fingerprints(before, block), fingerprints(after, block));
            for (from, to) in unchanged(&old, &new) {
                changes.before[old_ids[from].index()] = false;
                changes.after[new_ids[to].index()] = false;
            }
            old.iter().for_each(|&hash| *balance.entry(hash).or_default() += 1);
            new.iter().for_each(|&hash| *balance.entry(hash).or_default() -= 1);
            all[0].extend(old_ids.into_iter().zip(old));
            all[1].extend(new_ids.into_iter().zip(new));
        }
        for ((altered, changed), instrs) in
            changes.altered.iter_mut().zip([&changes.before, &changes.after]).zip(all)
        {
            for (id, hash) in instrs {
                altered[id.index()] = changed[id.index()] && balance[&hash] != 0;
            }
        }
        changes
    }

    pub fn count(&self) -> usize {
        self.before.iter().chain(&self.after).filter(|&&changed| changed).count()
    }

    pub fn is_empty(&self) -> bool {
        self.count() == 0
    }
}

/// Pairs of positions that hold the same instruction, in order.
fn unchanged(old: &[u64], new: &[u64]) -> Vec<(usize, usize)> {
    if old.len().max(new.len()) <= LONGEST_DIFF {
        let runs =
            similar::capture_diff_slices(Algorithm::Myers, old, new).into_iter().filter_map(|op| match op {
                DiffOp::Equal { old_index, new_index, len } => {
                    Some((old_index..old_index + len).zip(new_index..))
                }
                _ => None,
            });
        return runs.flatten().collect();
    }
    let mut places: FxHashMap<u64, Vec<usize>> = FxHashMap::default();
    new.iter()
        .enumerate()
        .rev()
        .for_each(|(position, &print)| places.entry(print).or_default().push(position));
    let mut next = 0;
    let pair = |(from, print): (usize, &u64)| {
        let places = places.get_mut(print)?;
        let to = std::iter::from_fn(|| places.pop()).find(|&position| position >= next)?;
        next = to + 1;
        Some((from, to))
    };
    old.iter().enumerate().filter_map(pair).collect()
}

/// The block's instructions, with hashes that ignore the flags that change no value.
fn fingerprints(function: &Function, block: BlockId) -> (Vec<InstrId>, Vec<u64>) {
    let fingerprint = |id: InstrId| {
        let instr = &function[id];
        let mut hasher = FxHasher::default();
        (instr.opcode, instr.opaque.map(|name| function.text(name))).hash(&mut hasher);
        for access in function.memory_operands(instr) {
            (access.flags, access.ordering, access.size, access.alignment()).hash(&mut hasher);
        }
        if instr.opcode.has(Property::Generic) {
            instr.flags.hash(&mut hasher);
        }
        for operand in &instr.operands {
            match *operand {
                Operand::Reg(operand) => {
                    (operand.flags & (RegFlags::DEF | RegFlags::IMPLICIT | RegFlags::UNDEF))
                        .hash(&mut hasher);
                    let Reg::Virt(vreg, sub) = operand.reg else {
                        operand.reg.hash(&mut hasher);
                        continue;
                    };
                    let info = function.vreg(vreg);
                    let storage = info.class.map(|class| (class.bits(), class.bank()));
                    (info.number, info.name.map(|name| function.text(name)), sub, storage).hash(&mut hasher);
                }
                Operand::Global(text, offset) => (function.text(text), offset).hash(&mut hasher),
                Operand::Other(text) | Operand::CustomRegMask(text) => {
                    function.text(text).hash(&mut hasher);
                }
                Operand::FrameIndex(id) => function.stack_object_position(id).ok_or(id).hash(&mut hasher),
                other => other.hash(&mut hasher),
            }
        }
        (id, hasher.finish())
    };
    function.instrs(block).filter(|&id| !function[id].opcode.has(Property::Debug)).map(fingerprint).unzip()
}
