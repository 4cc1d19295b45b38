//! A static estimate of a function's run time, from llc's verbose assembly.

use crate::analysis::get_loop_weight;
use crate::target::{IssueKind, Subtarget};

/// A count may exceed plain llc's by one part in this many, or by `SLOT_TOLERANCE` slots.
const TOLERANCE_DIVISOR: u64 = 80;
const SLOT_TOLERANCE: u64 = 2;

/// Sums over a function's instructions, each weighted by its loop depth.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RunTimeEstimate {
    /// The cycles of the vector ALU. A dual-issue pair and a matrix instruction count one.
    pub vector_issue_slots: u64,
    /// The vector slots, one for each other instruction, and the wait states.
    pub issue_slots: u64,
    /// The spills, reloads and other scratch instructions.
    pub spill_traffic: u64,
    /// The cycles that `s_nop` waits.
    pub wait_states: u64,
    /// The `v_dual_*` instructions.
    pub dual_issue_pairs: u64,
}

impl RunTimeEstimate {
    /// Adds one line of assembly that holds an instruction.
    pub(super) fn add_instruction(&mut self, subtarget: &Subtarget, line: &str, loop_depth: u32) {
        let weight = u64::from(get_loop_weight(loop_depth));
        let kind = subtarget.classify_assembly(line);
        let slots = match kind {
            IssueKind::Vector { cycles } | IssueKind::Wait { cycles } => weight * u64::from(cycles),
            _ => weight,
        };
        self.issue_slots += slots;
        match kind {
            IssueKind::Vector { .. } => self.vector_issue_slots += slots,
            IssueKind::DualIssue => {
                self.vector_issue_slots += slots;
                self.dual_issue_pairs += weight;
            }
            IssueKind::Wait { .. } => self.wait_states += slots,
            IssueKind::Scratch => self.spill_traffic += weight,
            IssueKind::Other => {}
        }
    }

    /// Whether any slot count or the spill traffic exceeds that of `baseline` by more than the tolerance.
    pub(super) fn is_slower_than(&self, baseline: &Self) -> bool {
        let exceeds = |actual: u64, expected: u64, tolerance: u64| {
            actual > expected + tolerance.max(expected / TOLERANCE_DIVISOR)
        };
        exceeds(self.vector_issue_slots, baseline.vector_issue_slots, SLOT_TOLERANCE)
            || exceeds(self.issue_slots, baseline.issue_slots, SLOT_TOLERANCE)
            || exceeds(self.spill_traffic, baseline.spill_traffic, 0)
    }
}

/// The loop depth after `line`, which llc states in the comments on each block.
pub(super) fn update_loop_depth(line: &str, loop_depth: u32) -> u32 {
    let states_own_depth = line.contains("in Loop: Header=") || line.contains("Loop Header: Depth=");
    match line.rsplit_once("Depth=") {
        Some((_, depth)) if states_own_depth => depth.trim().parse().unwrap_or(loop_depth),
        _ if line.starts_with(".LBB") || line.starts_with("; %bb.") => 0,
        _ => loop_depth,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compile::assembly::parse_metrics;

    #[test]
    fn instructions_are_weighted_by_rate_and_loop_depth() {
        let assembly = "\t.amdgcn_target \"amdgcn-amd-amdhsa--gfx1100\"\n; -- Begin function k\n\
            \tv_mul_lo_u32 v0, v0, v1\n\
            .LBB0_1: ; =>This Loop Header: Depth=1\n ; Child Loop BB0_2 Depth 2\n\
            \tv_dual_mov_b32 v0, 0 :: v_dual_mov_b32 v1, 0\n\ts_nop 2\n\
            .LBB0_2: ; Parent Loop BB0_1 Depth=1\n ; => This Inner Loop Header: Depth=2\n\
            \tscratch_load_b32 v0, off, off ; 4-byte Folded Reload\n\
            ; %bb.3: ; in Loop: Header=BB0_1 Depth=1\n\tv_exp_f32_e32 v0, v0\n\
            ; %bb.4:\n\ts_endpgm\n.Lfunc_end0:\n";
        let expected = RunTimeEstimate {
            vector_issue_slots: 4 + 8 + 32,
            issue_slots: 4 + 8 + 24 + 64 + 32 + 1,
            spill_traffic: 64,
            wait_states: 24,
            dual_issue_pairs: 8,
        };
        assert_eq!(parse_metrics(assembly.as_bytes())[0].run_time, expected);
    }

    #[test]
    fn small_growth_is_tolerated_except_in_spill_traffic() {
        let create =
            |issue_slots, spill_traffic| RunTimeEstimate { issue_slots, spill_traffic, ..Default::default() };
        let cases = [(42, 0, false), (43, 0, true), (30, 1, true)];
        for (issue_slots, spill_traffic, expected) in cases {
            assert_eq!(create(issue_slots, spill_traffic).is_slower_than(&create(40, 0)), expected);
        }
        assert!(!create(8100, 0).is_slower_than(&create(8000, 0)));
    }
}
