//! Tracing the rules on a module, and formatting what they did and why they did no more.

pub mod graph;
pub mod pressure;
pub mod rewrites;
pub mod why_not;

use serde_json::{Value, json};

use self::pressure::PressureChart;
use crate::diagnostic::{Diagnostic, Lines};
use crate::dsl::{RuleId, RuleSet};
use crate::matcher::Settings;
use crate::mir::{Function, Module};
use crate::pipeline::{Pipeline, Report, RewriteStatistics};

/// The run of the rules on one function.
pub struct FunctionRun {
    name: String,
    pub report: Report,
    /// The run of the rule `Settings::why_not` alone on the input function, if that is set.
    isolated_run: Option<RewriteStatistics>,
    pressure_chart: Option<PressureChart>,
}

impl FunctionRun {
    /// Runs `pipeline` on `function`, which belongs to `module`.
    pub fn record(
        pipeline: &Pipeline,
        settings: &Settings,
        module: &Module,
        mut function: Function,
        measures_pressure: bool,
    ) -> Result<Self, Diagnostic> {
        let name = function.name().to_owned();
        let isolated_run = settings.why_not.map(|rule| pipeline.survey(rule, module.source(), &function));
        let before = measures_pressure.then(|| function.clone());
        let report = pipeline.run_with(settings, module.source(), &mut function)?;
        let limits = pipeline.limits(&function);
        let pressure_chart = before.map(|before| PressureChart::new(before, &mut function, limits));
        Ok(Self { name, report, isolated_run, pressure_chart })
    }
}

/// The runs on a module's functions, with the context needed to format them.
pub struct Explanation<'a> {
    rules: &'a RuleSet,
    module: &'a Module,
    lines: Lines,
    /// If set, only rewrites and near misses that involve this line of the module are formatted.
    selected_line: Option<usize>,
    runs: &'a [FunctionRun],
}

impl<'a> Explanation<'a> {
    pub fn new(
        rules: &'a RuleSet,
        module: &'a Module,
        selected_line: Option<usize>,
        runs: &'a [FunctionRun],
    ) -> Self {
        Self { rules, module, lines: Lines::of(&module.source().text), selected_line, runs }
    }

    /// The JSON document of the module, given an object for each function.
    pub fn format_json(&self, functions: Vec<Value>) -> String {
        format!("{:#}\n", json!({"file": self.module.source().name, "functions": functions}))
    }

    /// The line of the module that contains the byte offset `origin`.
    fn get_line_number(&self, origin: u32) -> usize {
        self.lines.number(origin as usize)
    }

    fn is_selected(&self, origin: u32) -> bool {
        self.selected_line.is_none_or(|line| line == self.get_line_number(origin))
    }

    fn get_rule_names(&self, rule_ids: &[RuleId]) -> Vec<&str> {
        rule_ids.iter().map(|&id| self.rules.rule(id).name.as_str()).collect()
    }
}
