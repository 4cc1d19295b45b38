//! The `rules` blocks of a Markdown page, each a rule file of its own.

use std::ops::Range;
use std::sync::Arc;

use super::{TestResult, example};
use crate::diagnostic::Source;
use crate::dsl::Loader;
use crate::lint::lint;

/// Each block must load without a warning, and its examples must hold.
pub fn run_page(page: &Arc<Source>) -> Vec<TestResult> {
    let mut results = Vec::new();
    for block in find_rule_blocks(&page.text) {
        // Blanks stand in for the text above, so that locations and updates are those of the page.
        let blank = |byte| if byte == b'\n' { '\n' } else { ' ' };
        let text =
            page.text[..block.start].bytes().map(blank).collect::<String>() + &page.text[block.clone()];
        let name = format!("{}:{}", page.name, page.line_column(block.start).0);
        match Loader::default().source(Source::new(&page.name, text)).load() {
            Ok(rules) => {
                results.push(TestResult::failed(name, lint(&rules)));
                results.extend(example::run_examples(rules, |_, rule| rule.place.source.name == page.name));
            }
            Err(errors) => results.push(TestResult::failed(name, errors)),
        }
    }
    // A page's rules are not the rules under test, whatever their names.
    results.iter_mut().for_each(|test_result| test_result.fired_rules.clear());
    results
}

/// The insides of the fences whose language is `rules`.
fn find_rule_blocks(text: &str) -> Vec<Range<usize>> {
    let (mut blocks, mut open, mut offset) = (Vec::new(), None, 0);
    for line in text.split_inclusive('\n') {
        if let Some(language) = line.trim().strip_prefix("```") {
            match open.take() {
                Some((start, true)) => blocks.push(start..offset),
                Some(_) => {}
                None => {
                    open = Some((offset + line.len(), language.split_whitespace().next() == Some("rules")))
                }
            }
        }
        offset += line.len();
    }
    blocks
}
