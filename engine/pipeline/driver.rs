//! The visit of one instruction: its pass's rules, then what they ask to follow.

use std::sync::Arc;

use super::committer::Committer;
use super::statistics::RewriteStatistics;
use crate::diagnostic::{Diagnostic, Source};
use crate::dsl::{Pass, RuleId, RuleSet};
use crate::matcher::ir::Start;
use crate::matcher::{
    CompiledRules, Dispatch, FatalError, Interpreter, RuleError, Settings, can_start_match,
};
use crate::mir::InstrId;
use crate::saturate::{Saturation, SaturationError, saturate};
use crate::transform::Editor;

/// Runs passes on one function.
pub struct RewriteDriver<'a> {
    pub committer: Committer<'a>,
    interpreter: Interpreter<'a>,
    rules: &'a RuleSet,
    settings: &'a Settings,
    input: &'a Arc<Source>,
    pass_index: usize,
    /// After saturation, the tree rules that still need a traversal because they change more than their root.
    unsaturated_rules: Option<Vec<RuleId>>,
}

impl<'a> RewriteDriver<'a> {
    /// Starts work on a function that was read from `input`.
    pub fn new(
        compiled: &'a CompiledRules,
        settings: &'a Settings,
        input: &'a Arc<Source>,
        editor: Editor<'a>,
    ) -> Self {
        Self {
            interpreter: Interpreter::new(
                compiled.specialize(&editor, !settings.needs_reference_interpreter()),
                settings,
            ),
            committer: Committer::new(editor, settings),
            rules: compiled.get_rules(),
            settings,
            input,
            pass_index: 0,
            unsaturated_rules: None,
        }
    }

    #[inline]
    pub fn get_function(&self) -> &Editor<'a> {
        &self.committer.editor
    }

    fn get_pass(&self) -> &'a Pass {
        &self.rules.passes[self.pass_index]
    }

    pub fn begin_pass(&mut self, pass_index: usize) {
        self.pass_index = pass_index;
        self.committer.begin_pass(pass_index);
    }

    /// Starts the traversal numbered `round` of the current pass, counted from 1.
    pub fn begin_round(&mut self, round: u32) {
        self.committer.cycle_guard.begin_round(round);
        self.unsaturated_rules = None;
    }

    /// The current pass's rules for the instruction `id`.
    #[inline]
    pub fn get_dispatch(&self, id: InstrId) -> &'a Dispatch {
        self.interpreter.get_dispatch(self.get_pass().group, Start::First, &self.committer.editor[id])
    }

    /// Tries the current pass's rules on an instruction, then the follow-ups that they request.
    #[inline]
    pub fn visit(&mut self, id: InstrId) -> Result<(), Diagnostic> {
        let dispatch = self.get_dispatch(id);
        let is_saturated = |unsaturated: &Vec<RuleId>| {
            !dispatch.has_non_tree_rule && !unsaturated.iter().any(|rule| dispatch.rules.contains(rule))
        };
        if dispatch.rules.is_empty() || self.unsaturated_rules.as_ref().is_some_and(is_saturated) {
            return Ok(());
        }
        self.drain_worklist(id).map_err(|error| self.describe_error(error))
    }

    fn drain_worklist(&mut self, first: InstrId) -> Result<(), RuleError> {
        let pass = self.get_pass();
        self.committer.cycle_guard.begin_visit();
        let mut next = Some((pass.group, first));
        while let Some((group, id)) = next {
            let is_pass = group == pass.group;
            if can_start_match(self.get_function(), id) {
                let dispatch = self.interpreter.get_dispatch(group, Start::First, &self.committer.editor[id]);
                let (rules, unsaturated) = (self.rules, self.unsaturated_rules.as_ref().filter(|_| is_pass));
                let is_selected = |rule| {
                    unsaturated.is_none_or(|unsaturated| {
                        rules.rule(rule).root_plan.is_none() || unsaturated.contains(&rule)
                    })
                };
                self.committer.anchor = Some(id);
                self.interpreter.match_rules(
                    &mut self.committer,
                    dispatch,
                    Start::First,
                    id.into(),
                    is_selected,
                )?;
            }
            let Committer { successors, follow_ups, .. } = &mut self.committer;
            if !successors.is_empty() {
                follow_ups
                    .extend(successors.drain(..).filter(|_| is_pass && !pass.once).map(|id| (group, id)));
            }
            next = follow_ups.pop_front();
        }
        Ok(())
    }

    /// Saturates with the current pass's tree rules. The visits of this round then leave those out.
    pub fn saturate(&mut self) -> Result<Saturation, Diagnostic> {
        let pass = (self.pass_index, self.get_pass());
        let mut saturation = match saturate(&mut self.interpreter, &mut self.committer, pass, self.settings) {
            Ok(saturation) => saturation,
            Err(SaturationError::Rule(error)) => return Err(self.describe_error(error)),
            Err(SaturationError::NoCost { function, id, instr }) => {
                let crate::dsl::Function { name, place, .. } = &self.rules.functions[function];
                let error = Diagnostic::error(format!("`{name}` gives no cost for `{instr}`"));
                let error =
                    error.label(&place.source, place.span.range(), "this must be a number, and not negative");
                return Err(self.add_labels(error, id, &[]));
            }
        };
        if self.committer.cycle_guard.has_detected_cycle() {
            return Err(self.describe_cycle(None));
        }
        self.unsaturated_rules = Some(std::mem::take(&mut saturation.unsaturated_rules));
        Ok(saturation)
    }

    /// Tries `rule` at each instruction, whatever its opcode, up to the first error.
    pub fn survey(&mut self, rule: RuleId) -> Result<(), RuleError> {
        for id in Vec::from_iter(self.get_function().all_instrs()) {
            if can_start_match(self.get_function(), id) {
                self.interpreter.match_single_rule(&mut self.committer, rule, id)?;
            }
        }
        Ok(())
    }

    pub fn into_statistics(self) -> RewriteStatistics {
        let Interpreter { near_misses, profiles, .. } = self.interpreter;
        RewriteStatistics { near_misses, profiles, ..self.committer.statistics }
    }

    #[cold]
    fn describe_error(&self, RuleError { error, rule, anchor }: RuleError) -> Diagnostic {
        let name = &self.rules.rule(rule).name;
        let message = match error {
            FatalError::StepLimit(limit) => {
                format!("the rule `{name}` takes more than {limit} steps at one instruction")
            }
            FatalError::CallDepth(limit) => format!("the rule `{name}` nests calls more than {limit} deep"),
            FatalError::InstrLimit(limit) => {
                format!("the rule `{name}` changes more than {limit} instructions at once")
            }
            FatalError::Raised(message) => self.rules.strings[message as usize].clone(),
            FatalError::Sink => return self.describe_cycle(anchor),
        };
        self.add_labels(Diagnostic::error(message), anchor, &[rule])
    }

    fn describe_cycle(&self, anchor: Option<InstrId>) -> Diagnostic {
        let cycle = self.committer.cycle_guard.get_recent_rules();
        let names = Vec::from_iter(cycle.iter().map(|&rule| format!("`{}`", self.rules.rule(rule).name)));
        let error = Diagnostic::error(format!("the rules loop: {}", names.join(", ")));
        self.add_labels(
            error.help("add a `where` that stops a rule from undoing another or matching its own result"),
            anchor,
            &cycle,
        )
    }

    fn add_labels(&self, mut error: Diagnostic, anchor: Option<InstrId>, rules: &[RuleId]) -> Diagnostic {
        let function = self.get_function();
        if let Some(id) = anchor {
            error = error.label(
                self.input,
                self.input.rest_of_line(function[id].origin as usize),
                format!("in `{}`", function.name()),
            );
        }
        let places = rules.iter().map(|&rule| &self.rules.rule(rule).place);
        places.fold(error, |error, place| error.label(&place.source, place.span.range(), "by this rule"))
    }
}
