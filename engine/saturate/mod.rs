//! Equality saturation: the same rules on an e-graph, and extraction of the cheapest code.
//!
//! Each e-node is a whole instruction that has passed the legality check at the position of its value. So any choice
//! of e-nodes is code that the cpu can encode. The function does not change until the choice is made.

mod apply;
mod builder;
mod candidate;
mod collector;
mod egraph;
mod extract;
mod refinement;
mod summary;
mod tree_rewrite;

pub use apply::ExtractionSink;
pub use extract::SaturationError;
pub use summary::{CandidateSummary, ClassSummary};

use crate::dsl::{Pass, RuleId};
use crate::matcher::{Interpreter, Settings};
use crate::mir::InstrId;

/// What saturation has to report, besides its rewrites.
#[derive(Debug, Default)]
pub struct Saturation {
    /// The first instruction whose candidates were not all explored. The code is right all the same.
    pub first_truncated: Option<InstrId>,
    /// The tree rules that change more than their root, which an e-graph cannot hold.
    pub unsaturated_rules: Vec<RuleId>,
    /// The values with a choice and those that they read, if the run is traced.
    pub classes: Vec<ClassSummary>,
}

/// Runs the tree rules of the pass with that index on a function in SSA.
pub fn saturate(
    interpreter: &mut Interpreter,
    sink: &mut dyn ExtractionSink,
    (pass_index, pass): (usize, &Pass),
    settings: &Settings,
) -> Result<Saturation, SaturationError> {
    let builder::Candidates { mut values, placeholders, first_truncated, unsaturated_rules } =
        builder::find_candidates(interpreter, sink, pass.group, settings)?;
    let mut saturation = Saturation { first_truncated, unsaturated_rules, classes: Vec::new() };
    if values.iter().any(|value| value.candidates.len() > 1) {
        extract::link_inputs(interpreter, sink.get_function(), &mut values);
        extract::compute_costs(interpreter, sink, &mut values, pass.cost, settings.trace)?;
        let chosen = extract::extract(&values);
        if settings.trace {
            saturation.classes =
                summary::summarize(interpreter, sink.get_function(), pass_index, &values, &chosen);
        }
        apply::apply_choices(interpreter, sink, &values, &chosen, &placeholders);
    }
    interpreter.release_instrs();
    Ok(saturation)
}
