//! Listing the matches of rules that have no replacement.

use std::fmt::Write;
use std::sync::LazyLock;

use serde_json::json;

use crate::diagnostic::{Diagnostic, Lines};
use crate::diff::LOCATION_STYLE;
use crate::mir::Module;
use crate::pipeline::{Pipeline, Report};

/// The matches in a file, in order. With `use_all_passes`, also in functions that a default pipeline leaves alone.
pub fn list_matches(
    pipeline: &Pipeline,
    module: &Module,
    use_all_passes: bool,
    as_json: bool,
) -> Result<(String, Vec<Report>), Diagnostic> {
    let (rules, source) = (pipeline.rules(), module.source());
    let every_pass =
        pipeline.with_passes(&Vec::from_iter(rules.passes.iter().map(|pass| pass.name.clone())))?;
    let pipeline = if use_all_passes { &every_pass } else { pipeline };
    let lines = LazyLock::new(|| Lines::of(&source.text));
    let results = module.map(|_, mut function| {
        let mut report = pipeline.run(source, &mut function)?;
        let mut found = std::mem::take(&mut report.statistics.matches);
        // A rule in two passes, or a commutative line, finds the same instructions twice.
        found.sort_by(|a, b| (a.origin, a.rule, &a.before).cmp(&(b.origin, b.rule, &b.before)));
        found.dedup_by(|a, b| (a.origin, a.rule, &a.before) == (b.origin, b.rule, &b.before));
        let mut text = String::new();
        for found in found {
            let (file, line) = (&source.name, lines.number(found.origin as usize));
            let (function, rule) = (function.name(), &rules.rule(found.rule).name);
            _ = match as_json {
                true => writeln!(
                    text,
                    "{}",
                    json!({"file": file, "line": line, "function": function, "rule": rule, "instructions": found.before})
                ),
                false => writeln!(
                    text,
                    "{LOCATION_STYLE}{file}:{line}{LOCATION_STYLE:#}: {rule} in {function}\n    {}",
                    found.before.join("\n    ")
                ),
            };
        }
        Ok((text, report))
    })?;
    Ok(results.into_iter().unzip())
}

/// Among rules that rewrite, one that lacks its `=>` would otherwise match in silence.
pub fn warn_of_unlisted_matches(
    pipeline: &Pipeline,
    module: &Module,
    reports: &[Report],
) -> Option<Diagnostic> {
    let first = reports.iter().find_map(|report| report.statistics.matches.first())?;
    let (rule, source) = (pipeline.rules().rule(first.rule), module.source());
    let warning = Diagnostic::warning(format!("`{}` has no `=>`, so it only searches", rule.name))
        .label(source, source.rest_of_line(first.origin as usize), "its first match")
        .help(format!("`--only {}` lists its matches", rule.name));
    Some(warning)
}
