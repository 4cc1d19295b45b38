//! Steering: changing branch conditions, in the same way in both versions, to reach code and to leave loops.
//!
//! The first version chooses which bits of a condition to invert and the second inverts the same bits of its
//! own, so a wrong condition still sends it the wrong way.

use std::collections::VecDeque;

use fastrand::Rng;

use crate::mir::BlockId;
use crate::verify::instr::InstrSemantics;
use crate::verify::program::Program;

/// The condition becomes `condition & !clear ^ flip`. Only undefined bits are cleared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Decision {
    pub clear: u64,
    pub flip: u64,
}

/// Asked at each condition of a run.
pub trait BranchOverride {
    fn enter(&mut self, block: BlockId);

    /// `lanes` are the bits that matter: the active lanes, or bit 0 if the condition `is_scalar`.
    fn decide(&mut self, natural: u64, undefined: u64, lanes: u64, is_scalar: bool) -> Decision;
}

/// Leaves every condition as it is.
#[derive(Clone)]
pub struct NoOverride;

impl BranchOverride for NoOverride {
    fn enter(&mut self, _: BlockId) {}

    fn decide(&mut self, _: u64, _: u64, _: u64, _: bool) -> Decision {
        Decision::default()
    }
}

/// What is known of a function's control flow, over all its trials.
pub struct Guide {
    /// The blocks whose conditions and edges pair up between the two versions.
    steerable: Vec<bool>,
    successors: Vec<Vec<BlockId>>,
    predecessors: Vec<Vec<BlockId>>,
    /// Where control went after a block's last condition held.
    when_true: Vec<Option<BlockId>>,
    /// The number of edges from each block to one that is still wanted.
    distances: Vec<u32>,
}

impl Guide {
    pub fn new(before: &Program, after: &Program) -> Self {
        let conditions = |program: &Program, block: BlockId| -> Vec<_> {
            let width = |instr_semantics: &InstrSemantics| {
                Some(instr_semantics.terms.width(instr_semantics.condition()?.value))
            };
            let steps = program.blocks[block.index()].body.iter();
            steps
                .filter_map(|step| Some((width(&step.semantics)?, program.function[step.instr].opcode)))
                .collect()
        };
        // If several conditions have other opcodes, they may have changed places.
        let pair_up = |block: BlockId| {
            let (old, new) = (conditions(before, block), conditions(after, block));
            let widths_agree = old.iter().map(|it| it.0).eq(new.iter().map(|it| it.0));
            widths_agree && old.iter().zip(&new).filter(|(old, new)| old != new).count() <= 1
        };
        let function = before.function;
        let successors: Vec<_> =
            function.blocks().map(|block| function.block(block).successors.clone()).collect();
        let mut predecessors = vec![Vec::new(); successors.len()];
        for (block, successors) in function.blocks().zip(&successors) {
            successors.iter().for_each(|successor| predecessors[successor.index()].push(block));
        }
        let leads_to = |block: BlockId| &after.function.block(block).successors;
        let skipped = skipped_blocks(before, after);
        let steerable = function.blocks().map(|block| {
            after.blocks.len() == before.blocks.len()
                && leads_to(block).len() == successors[block.index()].len()
                && !skipped[block.index()]
                && pair_up(block)
        });
        let count = successors.len();
        Self {
            steerable: steerable.collect(),
            successors,
            predecessors,
            when_true: vec![None; count],
            distances: vec![0; count],
        }
    }

    /// Makes later trials head for `expected`.
    pub fn aim(&mut self, expected: impl IntoIterator<Item = BlockId>) {
        self.distances.fill(u32::MAX);
        let mut queue: VecDeque<_> = expected.into_iter().map(|block| (block, 0)).collect();
        while let Some((block, distance)) = queue.pop_front() {
            if self.distances.get(block.index()) == Some(&u32::MAX) {
                self.distances[block.index()] = distance;
                queue.extend(self.predecessors[block.index()].iter().map(|&from| (from, distance + 1)));
            }
        }
    }

    /// Whether the condition of `block` should hold, to come nearer to wanted code.
    fn preference(&self, block: BlockId) -> Option<bool> {
        let yes = self.when_true[block.index()]?;
        let &no = self.successors[block.index()].iter().find(|&&other| other != yes)?;
        let [yes, no] = [yes, no].map(|successor| self.distances[successor.index()]);
        (yes != no).then_some(yes < no)
    }
}

/// The blocks that some path of the first version runs and the second jumps over. Their turns don't pair up.
fn skipped_blocks(before: &Program, after: &Program) -> Vec<bool> {
    let (old, new) = (before.function, after.function);
    let mut skipped = vec![false; before.blocks.len()];
    for (from, _) in
        old.blocks().zip(new.blocks()).filter(|&(from, _)| !new.block(from).successors.is_empty())
    {
        let targets = &new.block(from).successors;
        let mut pending = old.block(from).successors.clone();
        while let Some(block) = pending.pop() {
            // Only blocks that just test scalars can be jumped over, though several in a row.
            let is_light = || {
                before.blocks[block.index()]
                    .body
                    .iter()
                    .all(|step| !step.semantics.is_vector && step.semantics.event.is_none())
            };
            if !targets.contains(&block)
                && !skipped[block.index()]
                && (old.block(from).successors.contains(&block) || is_light())
            {
                skipped[block.index()] = true;
                pending.extend(&old.block(block).successors);
            }
        }
    }
    skipped
}

/// Steers the first version, and records how.
pub struct Chooser<'a> {
    guide: &'a mut Guide,
    random: Rng,
    /// Whether to steer only out of loops and past undefined conditions.
    natural: bool,
    /// How often a block may run before its conditions are set to leave the loop.
    patience: u32,
    visits: Vec<u32>,
    block: BlockId,
    held: bool,
    decisions: Vec<Vec<Decision>>,
}

impl<'a> Chooser<'a> {
    pub fn new(guide: &'a mut Guide, seed: u64, natural: bool) -> Self {
        let (mut random, count) = (Rng::with_seed(seed), guide.steerable.len());
        let patience = if natural && count < 16 { 70 } else { random.u32(2..6) };
        let (visits, decisions) = (vec![0; count], vec![Vec::new(); count]);
        Self {
            guide,
            random,
            natural,
            patience,
            visits,
            block: BlockId::from_index(0),
            held: false,
            decisions,
        }
    }

    /// The steering for the second version.
    pub fn into_follower(self) -> Follower {
        let was_steered = self.decisions.iter().flatten().any(|&decision| decision != Decision::default());
        Follower {
            decisions: self.decisions.into_iter().map(Vec::into_iter).collect(),
            block: 0,
            was_steered,
        }
    }

    fn choose(&mut self, natural: u64, lanes: u64, is_scalar: bool) -> u64 {
        let random = &mut self.random;
        let visits = self.visits[self.block.index()];
        let all_or_none = |all: bool| if all { lanes } else { 0 };
        if visits > self.patience {
            return all_or_none(random.bool());
        }
        let few = random.u64(..) & random.u64(..) & random.u64(..);
        match self.guide.preference(self.block).filter(|_| visits == 1 && random.u8(..8) != 0) {
            _ if self.natural => natural,
            Some(holds) if is_scalar => all_or_none(holds),
            // A few lanes go the other way, but never the lowest, so that some lane always gets there.
            Some(holds) => all_or_none(holds) ^ few & lanes & lanes.wrapping_sub(1),
            None if natural != 0 && natural != lanes || random.u8(..4) == 0 => natural,
            None => random.u64(..) & lanes,
        }
    }
}

impl BranchOverride for Chooser<'_> {
    fn enter(&mut self, block: BlockId) {
        if std::mem::take(&mut self.held) {
            self.guide.when_true[self.block.index()] = Some(block);
        }
        self.block = block;
        self.visits[block.index()] += 1;
    }

    fn decide(&mut self, natural: u64, undefined: u64, lanes: u64, is_scalar: bool) -> Decision {
        if !self.guide.steerable[self.block.index()] {
            return Decision::default();
        }
        let clear = undefined & lanes;
        let natural = natural & lanes & !clear;
        let chosen = self.choose(natural, lanes, is_scalar);
        self.held = chosen != 0;
        let decision = Decision { clear, flip: natural ^ chosen };
        self.decisions[self.block.index()].push(decision);
        decision
    }
}

/// Repeats a [`Chooser`]'s decisions.
#[derive(Clone)]
pub struct Follower {
    decisions: Vec<std::vec::IntoIter<Decision>>,
    block: usize,
    /// Whether any condition was changed, so that no input need lead along this path.
    pub was_steered: bool,
}

impl BranchOverride for Follower {
    fn enter(&mut self, block: BlockId) {
        self.block = block.index();
    }

    fn decide(&mut self, _: u64, _: u64, _: u64, _: bool) -> Decision {
        self.decisions.get_mut(self.block).and_then(Iterator::next).unwrap_or_default()
    }
}
