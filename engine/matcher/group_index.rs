//! The rules of a group, by the opcodes that their first pattern lists.

use rustc_hash::FxHashMap;

use super::ir::{LineIndex, Start};
use crate::dsl::{Group, Rule, RuleId, RuleSet, StepKind};
use crate::target::Opcode;

/// A rule that lists more opcodes than this is tested for each opcode instead.
const MAX_INDEXED_OPCODES: usize = 16;

#[derive(Default)]
pub struct GroupIndex {
    /// Each rule that has the search, with its first pattern, in order of priority.
    rules: Vec<(RuleId, LineIndex)>,
    /// Indexes into `rules`, as in `unindexed`.
    by_opcode: FxHashMap<Opcode, Vec<usize>>,
    unindexed: Vec<usize>,
}

impl GroupIndex {
    pub fn new(rules: &RuleSet, group: &Group, start: Start) -> Self {
        let mut index = Self::default();
        for &id in &group.rules {
            let Some(line) = find_first_line(rules.rule(id), start) else { continue };
            let (position, opcodes) =
                (index.rules.len(), rules.rule(id).lines[line.index()].opcodes.as_ref());
            match opcodes.filter(|opcodes| opcodes.iter().nth(MAX_INDEXED_OPCODES).is_none()) {
                Some(opcodes) => opcodes
                    .iter()
                    .for_each(|opcode| index.by_opcode.entry(opcode).or_default().push(position)),
                None => index.unindexed.push(position),
            }
            index.rules.push((id, line));
        }
        index
    }

    /// A superset of the rules that can start at `opcode`, in order of priority.
    pub fn find_rules(&self, opcode: Opcode) -> impl Iterator<Item = (RuleId, LineIndex)> {
        let mut positions =
            [&self.unindexed[..], self.by_opcode.get(&opcode).map_or(&[], Vec::as_slice)].concat();
        positions.sort_unstable();
        positions.into_iter().map(|position| self.rules[position])
    }
}

/// The pattern that a search starts from.
fn find_first_line(rule: &Rule, start: Start) -> Option<LineIndex> {
    start.get_plan(rule)?.iter().find_map(|step| match step.kind {
        StepKind::Line(line, _) => Some(LineIndex(line as u16)),
        _ => None,
    })
}
