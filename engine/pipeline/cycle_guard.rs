//! Detecting rule sets that do not terminate.
//!
//! The generation of an instruction is the length of the chain of rewrites that made it, not counting those that
//! shortened the code.

use std::collections::VecDeque;

use crate::dsl::RuleId;

const MAX_GENERATION: u32 = 1000;
/// A rule that doubles its own work would fill the memory long before [`MAX_GENERATION`]. So one visit may make
/// only [`MAX_LATE_REWRITES`] rewrites past this generation.
const LATE_GENERATION: u32 = 8;
/// In a pass that repeats, all visits from this round on count as one, and each rewrite that saves nothing is late.
const LATE_ROUND: u32 = 3;
const MAX_LATE_REWRITES: u32 = 50_000;
/// A function may be rewritten this many times for each of its instructions, and [`MAX_GENERATION`] more.
const MAX_REWRITES_PER_INSTR: usize = 100;
/// How many of the latest rewrites are kept, to name the rules in a cycle.
const HISTORY_LENGTH: usize = 32;

pub struct CycleGuard {
    max_rewrite_count: usize,
    rewrite_count: usize,
    late_rewrite_count: u32,
    /// The firings since the last rewrite or the start of the visit that changed no code.
    idle_firing_count: usize,
    /// How often the current pass has begun to traverse the function.
    round: u32,
    history: VecDeque<RuleId>,
    has_detected_cycle: bool,
}

impl CycleGuard {
    pub fn new(instr_count: usize) -> Self {
        let max_rewrite_count = MAX_REWRITES_PER_INSTR * instr_count + MAX_GENERATION as usize;
        let (rewrite_count, late_rewrite_count, idle_firing_count, round, history, has_detected_cycle) =
            Default::default();
        Self {
            max_rewrite_count,
            rewrite_count,
            late_rewrite_count,
            idle_firing_count,
            round,
            history,
            has_detected_cycle,
        }
    }

    /// Starts the traversal numbered `round` of a pass, counted from 1.
    pub fn begin_round(&mut self, round: u32) {
        self.round = round;
    }

    #[inline]
    pub fn begin_visit(&mut self) {
        self.idle_firing_count = 0;
        if self.round < LATE_ROUND {
            self.late_rewrite_count = 0;
        }
    }

    pub fn record_rewrite(&mut self, rule: RuleId, generation: u32, is_shorter: bool) {
        self.add_to_history(rule);
        (self.rewrite_count, self.idle_firing_count) = (self.rewrite_count + 1, 0);
        self.late_rewrite_count +=
            u32::from(if self.round < LATE_ROUND { generation > LATE_GENERATION } else { !is_shorter });
        self.has_detected_cycle |= generation > MAX_GENERATION
            || self.late_rewrite_count > MAX_LATE_REWRITES
            || self.rewrite_count > self.max_rewrite_count;
    }

    /// Rules that only `apply` each other change nothing, so no other limit would stop them.
    pub fn record_idle_firing(&mut self, rule: RuleId, follow_up_count: usize) {
        self.idle_firing_count += follow_up_count;
        if self.idle_firing_count + HISTORY_LENGTH > self.max_rewrite_count {
            self.add_to_history(rule);
        }
        self.has_detected_cycle |= self.idle_firing_count > self.max_rewrite_count;
    }

    fn add_to_history(&mut self, rule: RuleId) {
        if self.history.len() == HISTORY_LENGTH {
            self.history.pop_front();
        }
        self.history.push_back(rule);
    }

    #[inline]
    pub fn has_detected_cycle(&self) -> bool {
        self.has_detected_cycle
    }

    /// The rules that fired last, sorted.
    pub fn get_recent_rules(&self) -> Vec<RuleId> {
        let mut rules = Vec::from(self.history.clone());
        rules.sort_unstable();
        rules.dedup();
        rules
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_chain_of_rewrites_is_a_cycle_and_names_the_rules() {
        let mut guard = CycleGuard::new(100);
        (1..=MAX_GENERATION)
            .for_each(|generation| guard.record_rewrite(RuleId(generation % 2), generation, false));
        assert!(!guard.has_detected_cycle());
        guard.record_rewrite(RuleId(0), MAX_GENERATION + 1, false);
        assert!(guard.has_detected_cycle());
        assert_eq!(guard.get_recent_rules(), [RuleId(0), RuleId(1)]);
    }

    #[test]
    fn late_rewrites_count_per_visit_until_the_late_round() {
        for (round, expected) in [(1, false), (LATE_ROUND, true)] {
            let mut guard = CycleGuard::new(1_000_000);
            guard.begin_round(round);
            for _ in 0..=MAX_LATE_REWRITES {
                guard.begin_visit();
                guard.record_rewrite(RuleId(0), LATE_GENERATION + 1, false);
            }
            assert_eq!(guard.has_detected_cycle(), expected);
        }
    }
}
