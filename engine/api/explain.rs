//! Explaining what the rules do to a module.

use super::{Error, Rules};
use crate::diagnostic::Diagnostic;
use crate::dsl::RuleId;
use crate::explain::{Explanation, FunctionRun, graph, pressure, rewrites, why_not};
use crate::matcher::Settings;
use crate::mir::Module;

/// What [`Rules::explain`] shows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ExplainView {
    /// Each rewrite in order, and the candidates that saturation chose among.
    #[default]
    Rewrites,
    /// Where one rule came nearest to firing in each function, and what stopped it.
    WhyNot {
        /// The name of an enabled rule.
        rule: String,
        /// The maximum number of near misses for each function.
        max_misses: usize,
    },
    /// The register pressure along each function, before and after the rules, against the budget.
    Pressure,
    /// The e-graphs of the saturating passes, in Graphviz's DOT language.
    EGraphs,
}

/// How [`Rules::explain`] runs. The default shows every rewrite as text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ExplainOptions {
    /// What to show.
    pub view: ExplainView,
    /// Whether the output is JSON. [`ExplainView::EGraphs`] ignores it.
    pub json: bool,
    /// If set, the rules run only on the function with this name.
    pub function: Option<String>,
    /// If set, only what involves this 1-based line of the module is shown. [`ExplainView::Pressure`] ignores it.
    pub line: Option<usize>,
    /// The maximum number of rewrites in each function.
    pub max_rewrites: Option<usize>,
}

/// The result of [`Rules::explain`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ExplainOutput {
    /// The explanation. Unless it is JSON or DOT, it contains ANSI colour codes.
    pub text: String,
    /// The warnings of the run, in the order of the functions.
    pub warnings: Vec<Diagnostic>,
}

/// Why [`Rules::explain`] failed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ExplainError {
    /// A function cannot be parsed, or a rule reported an error on it.
    #[error(transparent)]
    RunFailed(#[from] Error),
    /// The options name an unknown function, or an unknown or disabled rule.
    #[error(transparent)]
    InvalidOption(Diagnostic),
}

impl From<ExplainError> for Error {
    fn from(error: ExplainError) -> Self {
        match error {
            ExplainError::RunFailed(error) => error,
            ExplainError::InvalidOption(diagnostic) => diagnostic.into(),
        }
    }
}

impl Rules {
    /// Runs the rules on `module` and describes the run, as `rewrite explain` does.
    ///
    /// ```
    /// use rewrite::diagnostic::Source;
    /// use rewrite::mir::Module;
    /// use rewrite::{ExplainOptions, Rules, TargetOptions};
    ///
    /// let rules = Rules::parse("mine.rules", "rule xor_self { ?d = S_XOR_B32 ?x, ?x => ?d = S_MOV_B32 0 }")?;
    /// let text = "
    /// name: f
    /// body: |
    ///   bb.0:
    ///     $sgpr0 = S_XOR_B32 $sgpr1, $sgpr1, implicit-def dead $scc
    ///     S_ENDPGM 0, implicit $sgpr0
    /// ";
    /// let module = Module::split(&Source::new("f.mir", text), &TargetOptions::for_cpu("gfx900"))?;
    ///
    /// let output = rules.explain(&module, &ExplainOptions::default())?;
    ///
    /// assert!(output.text.contains("+ $sgpr0 = S_MOV_B32 0"));
    /// # Ok::<(), rewrite::Error>(())
    /// ```
    pub fn explain(&self, module: &Module, options: &ExplainOptions) -> Result<ExplainOutput, ExplainError> {
        let traced_rule = match &options.view {
            ExplainView::WhyNot { rule, max_misses } => Some((self.find_enabled_rule(rule)?, *max_misses)),
            _ => None,
        };
        let runs = self.record_runs(module, options, traced_rule.map(|(rule_id, _)| rule_id))?;
        let explanation = &Explanation::new(self.0.rules(), module, options.line, &runs);
        let text = match (traced_rule, &options.view, options.json) {
            (Some((rule_id, max_misses)), _, false) => why_not::format_text(explanation, rule_id, max_misses),
            (Some((rule_id, max_misses)), _, true) => why_not::format_json(explanation, rule_id, max_misses),
            (None, ExplainView::Pressure, false) => pressure::format_text(explanation),
            (None, ExplainView::Pressure, true) => pressure::format_json(explanation),
            (None, ExplainView::EGraphs, _) => graph::format_dot(explanation),
            (None, _, false) => rewrites::format_text(explanation),
            (None, _, true) => rewrites::format_json(explanation),
        };
        Ok(ExplainOutput { text, warnings: runs.into_iter().flat_map(|run| run.report.warnings).collect() })
    }

    fn find_enabled_rule(&self, name: &str) -> Result<RuleId, ExplainError> {
        let rules = self.0.rules();
        Err(ExplainError::InvalidOption(match rules.find_rule(name) {
            Some(rule_id) if self.0.is_enabled(rule_id) => return Ok(rule_id),
            Some(_) => Diagnostic::error(format!("`--only` or `--disable` switches `{name}` off")),
            None => Diagnostic::error(format!("no rule is named `{name}`"))
                .suggest(name, rules.rules.iter().map(|rule| &rule.name)),
        }))
    }

    /// Runs the rules on each function that `options` selects, recording the near misses of `why_not`.
    fn record_runs(
        &self,
        module: &Module,
        options: &ExplainOptions,
        why_not: Option<RuleId>,
    ) -> Result<Vec<FunctionRun>, ExplainError> {
        let measures_pressure = options.view == ExplainView::Pressure;
        let settings = Settings {
            trace: !measures_pressure,
            limit: options.max_rewrites,
            why_not,
            ..Settings::default()
        };
        let results = module.map(|_, function| {
            let name = function.name().to_owned();
            let is_selected = options.function.as_ref().is_none_or(|selected| *selected == name);
            let record = || FunctionRun::record(&self.0, &settings, module, function, measures_pressure);
            Ok((name, is_selected.then(record).transpose()?))
        });
        let (names, runs): (Vec<_>, Vec<_>) = results.map_err(Error::from)?.into_iter().unzip();
        if let Some(name) = options.function.as_ref().filter(|name| !names.contains(name)) {
            let error = Diagnostic::error(format!("{} has no function `{name}`", module.source().name));
            return Err(ExplainError::InvalidOption(error.suggest(name, names)));
        }
        Ok(runs.into_iter().flatten().collect())
    }
}
