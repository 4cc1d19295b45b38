//! The time that a run takes, by stage, pass and rule.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::{ProcessOutput, Rules};
use crate::matcher::RuleProfile;
use crate::pipeline::Report;

/// How many of the slowest rules are listed.
const MAX_LISTED_RULES: usize = 15;

/// The parts of a run outside the passes.
#[derive(Clone, Copy, Debug)]
pub enum Stage {
    /// Loading the rules.
    Rules,
    /// Loading the input and splitting it into documents.
    Input,
    /// Parsing functions.
    Reading,
    /// Printing functions.
    Printing,
    /// Writing the output.
    Output,
}

const STAGE_NAMES: [&str; 5] = [
    "loading the rules",
    "loading the input",
    "reading functions",
    "printing functions",
    "writing the output",
];

/// The time of each stage, summed over all threads.
#[derive(Default)]
pub struct Profile(Mutex<[Duration; STAGE_NAMES.len()]>);

impl Profile {
    /// Does `work`, and adds its time to the stage.
    pub fn measure<T>(&self, stage: Stage, work: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let result = work();
        self.0.lock().expect("no thread panics with the lock")[stage as usize] += started.elapsed();
        result
    }

    /// Lists the stages, the passes and the slowest rules of the run of `rules` that gave `output`.
    pub fn format_report(&self, rules: &Rules, output: &ProcessOutput) -> String {
        let (rules, reports, mut text) = (rules.0.rules(), &output.reports, String::new());
        let mut add_line = |time: Duration, label: &str| {
            _ = writeln!(text, "{:9.3} ms  {label}", time.as_secs_f64() * 1e3);
        };
        let stages = *self.0.lock().expect("no thread panics with the lock");
        stages.into_iter().zip(STAGE_NAMES).for_each(|(time, name)| add_line(time, name));
        let (mut passes, mut profiles) =
            (BTreeMap::<_, Duration>::new(), BTreeMap::<_, (RuleProfile, u64)>::new());
        for Report { times, statistics, .. } in reports {
            times.iter().for_each(|&(pass, time)| *passes.entry(pass).or_default() += time);
            for (&rule, profile) in &statistics.profiles {
                let (total, fired) = profiles.entry(rule).or_default();
                (total.attempt_count, total.time) =
                    (total.attempt_count + profile.attempt_count, total.time + profile.time);
                *fired += statistics.counts.get(&rule).map_or(0, |count| count.fired);
            }
        }
        passes.into_iter().for_each(|(pass, time)| add_line(time, &rules.passes[pass].name));
        let mut profiles = Vec::from_iter(profiles);
        profiles.sort_by_key(|(_, (profile, _))| Reverse(profile.time));
        for (rule, (RuleProfile { attempt_count, time }, fired)) in
            profiles.into_iter().take(MAX_LISTED_RULES)
        {
            add_line(
                time,
                &format!("  rule {}: tried {attempt_count}, fired {fired}", rules.rule(rule).name),
            );
        }
        text
    }
}
