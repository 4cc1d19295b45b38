//! Examples whose MIR cannot be read.

use super::{Context, Finding};
use crate::dsl::{ExampleText, Rule};

pub fn check<'r>(context: &Context<'r>) -> Vec<Finding<'r>> {
    let faults = |rule: &'r Rule| {
        rule.examples.iter().filter_map(move |example| {
            let text = ExampleText::new(rule, example);
            let mut warning = text.read(text.input.clone()).err()?;
            warning.severity = crate::diagnostic::Severity::Warning;
            Some(Finding { about: vec![&rule.place], warning })
        })
    };
    context.rules.rules.iter().flat_map(faults).collect()
}
