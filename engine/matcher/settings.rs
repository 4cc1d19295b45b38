//! What a run records, and when it stops.

use std::sync::Arc;
use std::time::Duration;

use super::tracer::SymbolicTracer;
use crate::dsl::RuleId;

/// Reading the clock takes as long as many attempts do. So once a rule has had this many in a function, only one in
/// this many is timed, if they average less than [`MAX_SAMPLED_MEAN`].
const SAMPLING_PERIOD: u32 = 16;
const MAX_SAMPLED_MEAN: Duration = Duration::from_micros(2);
/// The part of a sample beyond this is likely compilation or preemption, and counts only once.
const MAX_WEIGHTED_TIME: Duration = Duration::from_micros(20);

/// The options of one run.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Count the bytes that each rule saves.
    pub measure: bool,
    /// Keep a trace of each rewrite.
    pub trace: bool,
    /// Keep the [`RuleProfile`] of each rule.
    pub time: bool,
    /// Make no more than this many rewrites in a function.
    pub limit: Option<usize>,
    /// Keep this rule's nearest miss at each instruction.
    pub why_not: Option<RuleId>,
    /// Follows the symbolic constants, in a proof.
    pub symbols: Option<Arc<dyn SymbolicTracer>>,
}

impl Settings {
    /// Whether the run needs to see each clause as it is written.
    pub fn needs_reference_interpreter(&self) -> bool {
        self.why_not.is_some() || self.symbols.is_some()
    }
}

/// What trying one rule has cost.
#[derive(Clone, Copy, Debug, Default)]
pub struct RuleProfile {
    /// The number of instructions that a search started from.
    pub attempt_count: u64,
    /// An estimate of the time of those searches and their rewrites.
    pub time: Duration,
}

impl RuleProfile {
    /// Counts an attempt. If it is to be timed, returns the number of attempts that it stands for.
    pub fn count_attempt(&mut self) -> Option<u32> {
        self.attempt_count += 1;
        let is_slow = self.time.as_nanos() > MAX_SAMPLED_MEAN.as_nanos() * u128::from(self.attempt_count);
        if is_slow || self.attempt_count <= SAMPLING_PERIOD.into() {
            return Some(1);
        }
        self.attempt_count.is_multiple_of(SAMPLING_PERIOD.into()).then_some(SAMPLING_PERIOD)
    }

    /// Adds the time of an attempt that stands for `weight` attempts.
    pub fn add_sample(&mut self, time: Duration, weight: u32) {
        self.time += time + time.min(MAX_WEIGHTED_TIME) * (weight - 1);
    }
}
