//! The regression guard: which rules to withhold from functions that came out worse than plain llc's.

use rustc_hash::{FxHashMap, FxHashSet};

use super::assembly::FunctionMetrics;
use super::session::FunctionRecord;
use crate::mir::Form;

/// Functions that grew are recompiled if their growth exceeds one part in this many of the module's code.
const NEGLIGIBLE_GROWTH_DIVISOR: u64 = 1000;

/// Stages are disabled in this order: the later in it, the less a stage disturbs register allocation.
const FALLBACK_ORDER: [Form; 3] = [Form::Virtual, Form::Ssa, Form::Allocated];

type Records = FxHashMap<String, FunctionRecord>;

/// The guard's decision on one compilation.
pub enum Verdict {
    Accept,
    /// Compile again without these stages, because of `reason`.
    Disable {
        stages: Vec<(String, Form)>,
        reason: String,
    },
    /// No stage is left to disable.
    Reject {
        reason: String,
    },
}

/// Compares each function with the one of the same name in `baseline`.
pub fn check_regressions(
    actual: &[FunctionMetrics],
    baseline: &[FunctionMetrics],
    records: &Records,
) -> Verdict {
    let (mut stages, mut reasons) = (Vec::new(), Vec::new());
    let (mut grown_stages, mut growth) = (Vec::new(), 0);
    for (actual, baseline) in actual.iter().zip(baseline) {
        let name = actual.name.as_str();
        if actual.has_resource_regression(baseline) {
            let reason = format!("`{name}` would lose occupancy or gain scratch");
            // A function's resources include its callees'. An indirect call may reach any function.
            let mut suspects = select_stages(&find_reachable(name, records), records);
            if suspects.is_empty() {
                suspects = select_stages(&records.keys().map(String::as_str).collect(), records);
            }
            if suspects.is_empty() {
                return Verdict::Reject { reason };
            }
            stages.extend(suspects);
            reasons.push(reason);
        } else if actual.run_time.is_slower_than(&baseline.run_time) {
            // A callee's registers decide what its caller must save.
            let mut suspects = select_stages(&FxHashSet::from_iter([name]), records);
            if suspects.is_empty() {
                suspects = select_stages(&find_reachable(name, records), records);
            }
            if !suspects.is_empty() {
                reasons.push(format!("`{name}` would take more issue slots or spill more often"));
            }
            stages.extend(suspects);
        } else if records.get(name).is_some_and(|record| grew_unintentionally(actual, baseline, record)) {
            let suspects = select_stages(&FxHashSet::from_iter([name]), records);
            // Rules after allocation have exactly the effect that they count.
            for suspect in suspects.into_iter().filter(|(_, stage)| *stage != Form::Allocated) {
                grown_stages.push(suspect);
                growth += actual.bytes - baseline.bytes;
            }
        }
    }
    let total_bytes: u64 = baseline.iter().map(|function| function.bytes).sum();
    if !stages.is_empty() || growth * NEGLIGIBLE_GROWTH_DIVISOR > total_bytes {
        reasons.extend(grown_stages.iter().map(|(name, _)| format!("`{name}` would grow")));
        stages.extend(grown_stages);
    }
    if stages.is_empty() { Verdict::Accept } else { Verdict::Disable { stages, reason: reasons.join("; ") } }
}

/// `root` and the functions that it calls, directly or not.
fn find_reachable<'a>(root: &'a str, records: &'a Records) -> FxHashSet<&'a str> {
    let (mut reachable, mut worklist) = (FxHashSet::default(), vec![root]);
    while let Some(name) = worklist.pop() {
        if reachable.insert(name) {
            worklist
                .extend(records.get(name).into_iter().flat_map(|record| &record.callees).map(String::as_str));
        }
    }
    reachable
}

/// The first stage of [`FALLBACK_ORDER`] that changed any of `names`, for each function that it changed.
fn select_stages(names: &FxHashSet<&str>, records: &Records) -> Vec<(String, Form)> {
    let select_changed = |stage: Form| -> Vec<_> {
        let is_changed =
            |name: &&&str| records.get(**name).is_some_and(|record| record.changed_stages.contains(&stage));
        names.iter().filter(is_changed).map(|&name| (name.to_owned(), stage)).collect()
    };
    FALLBACK_ORDER.into_iter().map(select_changed).find(|stages| !stages.is_empty()).unwrap_or_default()
}

/// Whether a function is larger and no faster, though its rules meant to shrink it.
fn grew_unintentionally(
    actual: &FunctionMetrics,
    baseline: &FunctionMetrics,
    record: &FunctionRecord,
) -> bool {
    let counts = record.reports.iter().flat_map(|report| report.statistics.counts.values());
    actual.bytes > baseline.bytes
        && actual.run_time.issue_slots >= baseline.run_time.issue_slots
        && actual.run_time.vector_issue_slots >= baseline.run_time.vector_issue_slots
        && !actual.has_resource_improvement(baseline)
        && counts.map(|count| count.bytes + count.instructions).sum::<i64>() > 0
}
