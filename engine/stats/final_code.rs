//! Comparing final code with plain llc's, as Mesa's shader-db does.

use serde::Serialize;

use crate::compile::{Compilation, FunctionMetrics};

/// A value to compare.
struct Metric {
    name: &'static str,
    is_higher_better: bool,
    get_value: fn(&FunctionMetrics) -> Option<u64>,
}

const METRICS: [Metric; 11] = [
    Metric {
        name: "instructions",
        is_higher_better: false,
        get_value: |function| Some(function.instructions),
    },
    Metric { name: "bytes", is_higher_better: false, get_value: |function| Some(function.bytes) },
    Metric { name: "vgprs", is_higher_better: false, get_value: |function| function.vgprs },
    Metric { name: "sgprs", is_higher_better: false, get_value: |function| function.sgprs },
    Metric { name: "scratch", is_higher_better: false, get_value: |function| function.scratch },
    Metric { name: "occupancy", is_higher_better: true, get_value: |function| function.occupancy },
    Metric {
        name: "vector_issue_slots",
        is_higher_better: false,
        get_value: |function| Some(function.run_time.vector_issue_slots),
    },
    Metric {
        name: "issue_slots",
        is_higher_better: false,
        get_value: |function| Some(function.run_time.issue_slots),
    },
    Metric {
        name: "spill_traffic",
        is_higher_better: false,
        get_value: |function| Some(function.run_time.spill_traffic),
    },
    Metric {
        name: "wait_states",
        is_higher_better: false,
        get_value: |function| Some(function.run_time.wait_states),
    },
    Metric {
        name: "dual_issue_pairs",
        is_higher_better: true,
        get_value: |function| Some(function.run_time.dual_issue_pairs),
    },
];

/// A value without the rules and with them.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Change {
    /// The value from plain llc.
    pub before: u64,
    /// The value with the rules.
    pub after: u64,
}

impl Change {
    fn merge(&mut self, other: Self) {
        self.before += other.before;
        self.after += other.after;
    }

    /// The growth in percent; infinite from zero.
    pub fn get_percent(self) -> f64 {
        if self.before == self.after { 0.0 } else { 100.0 * (self.after as f64 / self.before as f64 - 1.0) }
    }
}

/// A function that a metric is worse for.
#[derive(Serialize)]
pub struct Regression {
    /// The input file.
    pub file: String,
    /// The function's symbol.
    pub function: String,
    /// The metric's values.
    #[serde(flatten)]
    pub change: Change,
}

/// One metric over all functions.
#[derive(Default, Serialize)]
pub struct Comparison {
    /// The metric's name, such as `vgprs`.
    pub metric: &'static str,
    /// The sums over all functions.
    pub total: Change,
    /// Over the functions in which it changed.
    pub affected: Change,
    /// The number of functions in which it improved.
    pub helped: u64,
    /// The number of functions in which it regressed.
    pub hurt: u64,
    /// The largest regressions, largest first.
    pub worst: Vec<Regression>,
}

/// The final code of the IR files, compared with plain llc's.
#[derive(Serialize)]
pub struct FinalCode {
    /// The number of functions compared.
    pub functions: u64,
    /// The functions that the regression guard compiled with fewer rules.
    pub held_back: u64,
    /// The comparison of each metric.
    pub metrics: [Comparison; METRICS.len()],
}

impl Default for FinalCode {
    fn default() -> Self {
        let metrics = METRICS.map(|metric| Comparison { metric: metric.name, ..Comparison::default() });
        Self { functions: 0, held_back: 0, metrics }
    }
}

impl FinalCode {
    pub(super) fn compare_module(&mut self, file: &str, compilation: &Compilation) {
        self.held_back += compilation.fallback_count as u64;
        for (baseline, actual) in compilation.baseline_metrics.iter().zip(&compilation.metrics) {
            self.compare_function(file, baseline, actual);
        }
    }

    fn compare_function(&mut self, file: &str, baseline: &FunctionMetrics, actual: &FunctionMetrics) {
        self.functions += 1;
        for (metric, comparison) in METRICS.iter().zip(&mut self.metrics) {
            let (Some(before), Some(after)) = ((metric.get_value)(baseline), (metric.get_value)(actual))
            else {
                continue;
            };
            let change = Change { before, after };
            comparison.total.merge(change);
            if before == after {
                continue;
            }
            comparison.affected.merge(change);
            if (after > before) == metric.is_higher_better {
                comparison.helped += 1;
            } else {
                comparison.hurt += 1;
                comparison.worst.push(Regression {
                    file: file.to_owned(),
                    function: actual.name.clone(),
                    change,
                });
            }
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.functions += other.functions;
        self.held_back += other.held_back;
        for (total, part) in self.metrics.iter_mut().zip(other.metrics) {
            total.total.merge(part.total);
            total.affected.merge(part.affected);
            total.helped += part.helped;
            total.hurt += part.hurt;
            total.worst.extend(part.worst);
        }
    }

    /// Keeps each metric's `count` largest regressions, largest first.
    pub(super) fn keep_worst(&mut self, count: usize) {
        for comparison in &mut self.metrics {
            comparison.worst.sort_by(|a, b| {
                let by_size = b.change.get_percent().abs().total_cmp(&a.change.get_percent().abs());
                by_size.then_with(|| (&a.file, &a.function).cmp(&(&b.file, &b.function)))
            });
            comparison.worst.truncate(count);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fewer_instructions_help_and_fewer_waves_hurt() {
        let create_metrics = |instructions, waves| FunctionMetrics {
            instructions,
            occupancy: Some(waves),
            ..FunctionMetrics::default()
        };
        let mut final_code = FinalCode::default();
        final_code.compare_function("a", &create_metrics(10, 8), &create_metrics(9, 7));
        final_code.compare_function("b", &create_metrics(20, 8), &create_metrics(20, 4));
        final_code.keep_worst(1);
        let [instructions, _, _, _, _, occupancy, ..] = &final_code.metrics;
        assert_eq!((instructions.helped, instructions.hurt), (1, 0));
        assert_eq!((instructions.total.after, instructions.affected.after), (29, 9));
        assert_eq!((occupancy.hurt, occupancy.worst.len(), occupancy.worst[0].file.as_str()), (2, 1, "b"));
    }
}
