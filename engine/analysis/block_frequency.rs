//! Estimates of how often a block runs.

use super::LoopInfo;
use crate::mir::{BlockId, Function};

/// The frequency of the entry block.
pub const ENTRY_FREQUENCY: u32 = 16;

const ASSUMED_TRIP_COUNT: u32 = 8;
/// Deeper loops weigh no more than this one.
const MAX_WEIGHTED_LOOP_DEPTH: u32 = 3;

/// How many times a block at `loop_depth` is taken to run for each run of the entry block.
pub fn get_loop_weight(loop_depth: u32) -> u32 {
    ASSUMED_TRIP_COUNT.pow(loop_depth.min(MAX_WEIGHTED_LOOP_DEPTH))
}

/// LLVM's estimate if the plugin supplied one, else one from the loop depth. At least 1.
pub fn estimate_frequency(function: &Function, loops: &LoopInfo, block: BlockId) -> u32 {
    match function.compiler_facts().and_then(|facts| facts.block_frequencies.get(block.index())) {
        Some(relative) => ((relative * f64::from(ENTRY_FREQUENCY)).round() as u32).max(1),
        None => ENTRY_FREQUENCY * get_loop_weight(loops.depth(block)),
    }
}
