//! Finding the operands of the anchor whose definitions a rule goes on to match.
//!
//! Most rules that start at a user fail on the opcode of a definition. Knowing the operand lets the decision tree look
//! each definition up once for all of them, whatever their variables and their other tests.

use std::sync::Arc;

use super::ir::{CandidateSource, LineIndex, LineSearch, Node, Program, SourceSearch, Step, Tail, Term};
use crate::target::{Opcode, Property};

/// Operand indexes, each with the search for its definition. A rule can match only if one of the searches can.
pub type RequiredDefinitions = Vec<(u32, Arc<LineSearch>)>;

/// Calls its last argument with the body of a search for the source at an index, unless that cannot match.
pub type SourceBodyVisitor<'a> = &'a dyn Fn(&SourceSearch, usize, &mut dyn FnMut(&Program));

/// What `program` requires of the instruction with `opcode` at `anchor`; `None` if its next loop is of another kind.
pub fn find_required_definitions(
    program: &Program,
    anchor: LineIndex,
    opcode: Opcode,
    visit_source_body: SourceBodyVisitor,
) -> Option<RequiredDefinitions> {
    match &program.tail {
        Tail::Line(search) => {
            let CandidateSource::Definitions(reg, user) = &search.source else { return None };
            let index = find_operand_index(reg, anchor, &program.steps).filter(|_| *user == anchor)?;
            Some(vec![(index, Arc::clone(search))])
        }
        Tail::Sources(sources) if sources.line == anchor && !opcode.has(Property::Variadic) => {
            let mut alternatives = Vec::new();
            for index in sources.first_index..opcode.operands().len() {
                visit_source_body(sources, index, &mut |body| {
                    alternatives.push(find_required_definitions(body, anchor, opcode, visit_source_body))
                });
            }
            Some(alternatives.into_iter().collect::<Option<Vec<_>>>()?.concat())
        }
        _ => None,
    }
}

/// The index of the anchor's operand that is `term` or a part of it. `steps` bind the locals.
fn find_operand_index(term: &Term, anchor: LineIndex, steps: &[Step]) -> Option<u32> {
    match &**term {
        &Node::Operand { line, index, .. } => (line == anchor).then_some(index),
        Node::Named(_, operand) | Node::Enclosing(operand, _) => find_operand_index(operand, anchor, steps),
        Node::Local(local) => steps.iter().enumerate().rev().find_map(|(position, step)| match step {
            Step::Bind(bound, value) if bound == local => {
                Some(find_operand_index(value, anchor, &steps[..position]))
            }
            _ => None,
        })?,
        _ => None,
    }
}
