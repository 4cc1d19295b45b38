//! The lane masks of one virtual register at block boundaries, run-length encoded by block rank.
//!
//! A saved `$exec` mask is live through all blocks of its branch, which have consecutive ranks. With one
//! entry per block, memory would be quadratic in the nesting depth.

use std::ops::Range;

/// The live lane masks at the boundaries of one block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BlockLiveness {
    /// At its start.
    pub live_in: u64,
    /// At its end.
    pub live_out: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Run {
    ranks: Range<u32>,
    /// The number of blocks in the earlier runs.
    first_index: u32,
    liveness: BlockLiveness,
}

/// A sorted map from the ranks of the blocks that a register enters or leaves live.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BlockLivenessMap {
    runs: Vec<Run>,
}

impl BlockLivenessMap {
    /// Appends a block. `rank` must be above those of all earlier calls.
    pub(super) fn push(&mut self, rank: u32, liveness: BlockLiveness) {
        match self.runs.last_mut() {
            Some(run) if (run.ranks.end, run.liveness) == (rank, liveness) => run.ranks.end += 1,
            _ => self.runs.push(Run {
                ranks: rank..rank + 1,
                first_index: self.block_count() as u32,
                liveness,
            }),
        }
    }

    /// The number of blocks.
    pub fn block_count(&self) -> usize {
        self.runs.last().map_or(0, |run| run.first_index as usize + run.ranks.len())
    }

    fn find_run(&self, rank: u32) -> Option<&Run> {
        self.runs
            .get(self.runs.partition_point(|run| run.ranks.end <= rank))
            .filter(|run| run.ranks.start <= rank)
    }

    /// The liveness in the block of `rank`.
    pub fn get(&self, rank: u32) -> BlockLiveness {
        self.find_run(rank).map_or(BlockLiveness::default(), |run| run.liveness)
    }

    /// A dense index below [`Self::block_count`] for the block of `rank`, if it is in the map.
    pub fn index_of(&self, rank: u32) -> Option<usize> {
        self.find_run(rank).map(|run| (run.first_index + rank - run.ranks.start) as usize)
    }

    /// The lowest rank in the map.
    pub fn first_rank(&self) -> Option<u32> {
        self.runs.first().map(|run| run.ranks.start)
    }

    /// The ranks of the blocks with a nonzero `live_in`, in ascending runs.
    pub fn live_in_ranks(&self) -> impl DoubleEndedIterator<Item = Range<u32>> {
        self.runs.iter().filter(|run| run.liveness.live_in != 0).map(|run| run.ranks.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn consecutive_equal_blocks_share_a_run() {
        let (through, last) =
            (BlockLiveness { live_in: 3, live_out: 3 }, BlockLiveness { live_in: 3, live_out: 0 });
        let mut map = BlockLivenessMap::default();
        (2..1000).for_each(|rank| map.push(rank, through));
        map.push(1001, through);
        map.push(1002, last);
        assert_eq!((map.runs.len(), map.block_count()), (3, 1000));
        assert_eq!(
            [1, 2, 999, 1000, 1002].map(|rank| map.index_of(rank)),
            [None, Some(0), Some(997), None, Some(999)]
        );
        assert_eq!([500, 1000, 1002].map(|rank| map.get(rank)), [through, BlockLiveness::default(), last]);
    }
}
