//! Mistakes in rules that load: found by looking, not by running. Each check is a module.

mod cpus;
mod encoding;
mod examples;
mod overlap;
mod shadowed;
mod shape;
mod undo;
mod widths;

use rustc_hash::FxHashMap;

use self::shape::Summary;
use crate::diagnostic::Diagnostic;
use crate::dsl::{Action, Expr, Place, RuleId, RuleSet, Span, Strategy, Template};
use crate::target::{Opcode, Subtarget};

/// A check stops after this many findings.
const MAX_FINDINGS: usize = 50;
/// A rule is compared with this many of those before it that start at the same opcode.
const MAX_RIVALS: usize = 200;

/// A warning, and the rules or actions that it is about. Any of them may allow it.
struct Finding<'r> {
    about: Vec<&'r Place>,
    warning: Diagnostic,
}

type Check = for<'r> fn(&Context<'r>) -> Vec<Finding<'r>>;

/// Each check, under the name that `// allow(NAME)` takes.
const CHECKS: [(&str, Check); 6] = [
    ("width", widths::check),
    ("encoding", encoding::check),
    ("shadowed", shadowed::check),
    ("overlap", overlap::check),
    ("undo", undo::check),
    ("example", examples::check),
];

/// What the checks share.
struct Context<'r> {
    rules: &'r RuleSet,
    /// Every cpu, in each wave size that it has.
    cpus: Vec<Subtarget>,
    /// One for each rule.
    summaries: Vec<Summary<'r>>,
}

/// The warnings from loading, then those of all checks. Shipped rules are judged only if there are no others.
pub fn lint(rules: &RuleSet) -> Vec<Diagnostic> {
    let context =
        Context { rules, cpus: cpus::all(), summaries: rules.rules.iter().map(Summary::of).collect() };
    let all_shipped = rules.rules.iter().all(|rule| rule.place.is_shipped());
    let mut warnings = rules.warnings.clone();
    for (name, check) in CHECKS {
        let counts = |finding: &Finding| {
            (all_shipped || finding.about.iter().any(|place| !place.is_shipped()))
                && !finding.about.iter().any(|place| allows(place, name))
        };
        for Finding { mut warning, .. } in check(&context).into_iter().filter(counts).take(MAX_FINDINGS) {
            warning.message += &format!(" [{name}]");
            warnings.push(warning);
        }
    }
    warnings
}

/// Whether the comment above an item says `allow(NAME)`.
fn allows(place: &Place, name: &str) -> bool {
    let before = &place.source.text[..place.span.start as usize];
    let comments = before.rsplit('\n').skip(1).map_while(|line| line.trim_start().strip_prefix("//"));
    let mut lists = comments.filter_map(|comment| Some(comment.split_once("allow(")?.1.split_once(')')?.0));
    lists.any(|list| list.split(',').any(|allowed| allowed.trim() == name))
}

impl Context<'_> {
    fn summary(&self, id: RuleId) -> &Summary<'_> {
        &self.summaries[id.0 as usize]
    }

    /// Pairs of rules that some in-order pass tries at the same opcode, the one tried first on the left.
    fn rivals(&self) -> Vec<(RuleId, RuleId)> {
        let mut pairs = Vec::new();
        for pass in self.rules.passes.iter().filter(|pass| pass.strategy != Strategy::Saturate) {
            let mut earlier = FxHashMap::<Opcode, Vec<RuleId>>::default();
            for &rule in &self.rules.groups[pass.group].rules {
                let mut before = Vec::new();
                for &opcode in self.summary(rule).starts() {
                    let rules = earlier.entry(opcode).or_default();
                    before.extend(rules.iter().rev().take(MAX_RIVALS));
                    rules.push(rule);
                }
                before.sort_unstable();
                before.dedup();
                pairs.extend(before.into_iter().map(|first| (first, rule)));
            }
        }
        pairs.sort_unstable_by_key(|&(first, second)| (second, first));
        pairs.dedup();
        pairs
    }
}

/// Calls `visit` on each instruction that the actions build, with whether an `if` or `where` may skip it.
fn each_template<'r>(
    actions: &'r [Action],
    mut guarded: bool,
    visit: &mut impl FnMut(&'r Template, Span, bool),
) {
    for action in actions {
        match action {
            Action::Emit(Expr::Build(template), span) => visit(template, *span, guarded),
            Action::Require(..) => guarded = true,
            Action::For(.., body) | Action::Place(.., body) | Action::Bundle(_, body) => {
                each_template(body, guarded, visit)
            }
            Action::Tile(tiling) => {
                tiling.tiles.iter().for_each(|tile| each_template(&tile.actions, true, visit))
            }
            Action::If(branches, last) => branches
                .iter()
                .map(|(_, body)| body)
                .chain([last])
                .for_each(|body| each_template(body, true, visit)),
            _ => {}
        }
    }
}
