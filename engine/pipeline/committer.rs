//! Committing the rewrites that the matcher finds, and recording what each has done.

use std::collections::VecDeque;

use smallvec::SmallVec;

use super::cycle_guard::CycleGuard;
use super::statistics::{RewriteStatistics, RuleCounts, Trace};
use crate::analysis::FunctionAnalyses;
use crate::dsl::RuleId;
use crate::matcher::{DefinitionProvider, Outcome, RewriteSink, RuleRewrite, Settings};
use crate::mir::{Instr, InstrId};
use crate::saturate::ExtractionSink;
use crate::target::Property;
use crate::transform::{self, Editor, Encoder, PlaceholderMap, RewriteDelta};

/// What the commits have done to one instruction.
#[derive(Clone, Copy, Default)]
struct InstrHistory {
    /// The number of the last commit that wrote it.
    last_commit: u32,
    generation: u32,
}

/// A position in a block that stays valid across commits.
#[derive(Clone, Copy, Default)]
pub struct Cursor {
    /// The instruction to visit next. If a commit removes it, this moves on.
    pub next: Option<InstrId>,
    pub is_backward: bool,
}

pub struct Committer<'a> {
    pub editor: Editor<'a>,
    pub statistics: RewriteStatistics,
    pub cycle_guard: CycleGuard,
    pub cursor: Cursor,
    /// The instruction being visited.
    pub anchor: Option<InstrId>,
    /// What has taken its position.
    pub successors: SmallVec<InstrId, 4>,
    /// Groups to try on instructions once the current visit ends.
    pub follow_ups: VecDeque<(usize, InstrId)>,
    settings: &'a Settings,
    pass: usize,
    commit_count_before_pass: usize,
    histories: Vec<InstrHistory>,
}

impl<'a> Committer<'a> {
    pub fn new(editor: Editor<'a>, settings: &'a Settings) -> Self {
        let cycle_guard = CycleGuard::new(editor.instr_capacity());
        let (statistics, cursor, anchor, successors, follow_ups, histories) = Default::default();
        Self {
            editor,
            statistics,
            cycle_guard,
            cursor,
            anchor,
            successors,
            follow_ups,
            settings,
            pass: 0,
            commit_count_before_pass: 0,
            histories,
        }
    }

    pub fn begin_pass(&mut self, pass: usize) {
        (self.pass, self.commit_count_before_pass) = (pass, self.statistics.rewrite_count);
    }

    #[inline]
    fn get_history(&self, id: InstrId) -> InstrHistory {
        self.histories.get(id.index()).copied().unwrap_or_default()
    }

    fn commit(
        &mut self,
        found: &mut RuleRewrite,
        derivation: &[RuleId],
        is_removable: &[bool],
    ) -> PlaceholderMap {
        self.statistics.rewrite_count += 1;
        let (rewrite, last_commit) = (&mut found.rewrite, self.statistics.rewrite_count as u32);
        let (root, origin, is_reshape) =
            (rewrite.root, self.editor[rewrite.root].origin, !rewrite.reshaped.is_empty());
        let is_shorter = rewrite.insertions.len() < rewrite.removals.len();
        let parent_generation =
            rewrite.removals.iter().chain([&root]).map(|&id| self.get_history(id).generation).max();
        // The traversal by pressure bounds reshapes, and a long function has long chains of them.
        let generation = if is_reshape { 0 } else { parent_generation.unwrap_or(0) + u32::from(!is_shorter) };
        let delta = transform::commit_and_sweep(&mut self.editor, rewrite, is_removable);
        if self.histories.len() < self.editor.instr_capacity() {
            self.histories.resize(self.editor.instr_capacity(), InstrHistory::default());
        }
        if is_reshape {
            // The pressure that the search has seen at the root is stale.
            self.histories[root.index()].last_commit = last_commit;
        }
        for written in &delta.written {
            self.histories[written.id.index()] = InstrHistory { last_commit, generation };
            if written.anchor.is_some() && written.anchor == self.anchor {
                self.successors.push(written.id);
            }
        }
        while let Some(removed) = self.cursor.next.filter(|&id| !self.editor.is_present(id)) {
            self.cursor.next =
                if self.cursor.is_backward { self.editor.prev(removed) } else { self.editor.next(removed) };
        }
        self.record_rewrite(found, derivation, &delta, origin);
        self.cycle_guard.record_rewrite(found.rule, generation, is_shorter);
        delta.allocated
    }

    fn record_firing(&mut self, found: &RuleRewrite, delta: &RewriteDelta) -> &mut RuleCounts {
        for follow_up in &found.follow_ups {
            let inserted =
                delta.written.iter().filter(|written| written.anchor.is_some() && follow_up.target.is_none());
            self.follow_ups.extend(
                inserted.map(|written| written.id).chain(follow_up.target).map(|id| (follow_up.group, id)),
            );
        }
        let counts = self.statistics.counts.entry(found.rule).or_default();
        counts.fired += 1;
        counts
    }

    fn record_rewrite(
        &mut self,
        found: &RuleRewrite,
        derivation: &[RuleId],
        delta: &RewriteDelta,
        origin: u32,
    ) {
        let function = &self.editor;
        let get_written = || delta.written.iter().map(|written| &function[written.id]);
        let compute_saving = |get_cost: &dyn Fn(&Instr) -> i64| {
            delta.removed_instrs(function).map(get_cost).sum::<i64>()
                - get_written().map(get_cost).sum::<i64>()
        };
        let saved_instrs = compute_saving(&|instr| i64::from(!instr.opcode.has(Property::Meta)));
        let encoder = Encoder { function, symbols: None };
        let saved_bytes =
            if self.settings.measure { compute_saving(&|instr| encoder.get_size(instr).into()) } else { 0 };
        if self.settings.trace {
            let format = |instr| function.display(instr).to_string();
            let (before, after) =
                (delta.removed_instrs(function).map(format).collect(), get_written().map(format).collect());
            self.statistics.traces.push(Trace {
                rule: found.rule,
                derivation: derivation.to_vec(),
                pass: self.pass,
                origin,
                before,
                after,
            });
        }
        derivation.iter().for_each(|&rule| self.statistics.counts.entry(rule).or_default().fired += 1);
        let counts = self.record_firing(found, delta);
        counts.instructions += saved_instrs;
        counts.bytes += saved_bytes;
    }
}

impl DefinitionProvider for Committer<'_> {
    #[inline]
    fn get_function(&self) -> &FunctionAnalyses<'_> {
        &self.editor
    }

    fn is_changed_in_pass(&self, id: InstrId) -> bool {
        self.is_changed_since(id, self.commit_count_before_pass)
    }
}

impl RewriteSink for Committer<'_> {
    fn submit(&mut self, found: &mut RuleRewrite) -> (Outcome, PlaceholderMap) {
        let (outcome, allocated) = if found.has_only_requests() {
            found.rewrite.dead_candidates.clear();
            found.rewrite.reshaped.clear();
            let delta = transform::commit(&mut self.editor, &mut found.rewrite);
            self.record_firing(found, &delta);
            self.cycle_guard.record_idle_firing(found.rule, found.follow_ups.len());
            (Outcome::Matched, delta.allocated)
        } else {
            (Outcome::Changed, self.commit(found, &[], &[]))
        };
        (if self.cycle_guard.has_detected_cycle() { Outcome::Aborted } else { outcome }, allocated)
    }

    fn report_match(&mut self, rule: RuleId, instrs: &[InstrId]) {
        let (function, mut instrs) = (&self.editor, instrs.to_vec());
        let origin = instrs.first().map_or(0, |&id| function[id].origin);
        instrs.sort_by_key(|&id| (function.block_of(id), function.order(id)));
        let before = instrs.iter().map(|&id| function.display(&function[id]).to_string()).collect();
        self.statistics.matches.push(Trace {
            rule,
            derivation: Vec::new(),
            pass: self.pass,
            origin,
            before,
            after: Vec::new(),
        });
        self.statistics.counts.entry(rule).or_default().fired += 1;
    }

    fn commits(&self) -> bool {
        true
    }

    #[inline]
    fn get_commit_count(&self) -> usize {
        self.statistics.rewrite_count
    }

    #[inline]
    fn is_changed_since(&self, id: InstrId, commit_count: usize) -> bool {
        !self.editor.is_present(id) || self.get_history(id).last_commit as usize > commit_count
    }

    fn is_at_limit(&self) -> bool {
        self.settings.limit.is_some_and(|limit| self.statistics.rewrite_count >= limit)
    }
}

impl ExtractionSink for Committer<'_> {
    fn commit_extracted(
        &mut self,
        found: &mut RuleRewrite,
        derivation: &[RuleId],
        is_removable: &[bool],
    ) -> PlaceholderMap {
        self.anchor = None;
        self.commit(found, derivation, is_removable)
    }
}
