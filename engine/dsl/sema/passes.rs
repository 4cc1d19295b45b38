//! Groups, passes and pipelines.

use rustc_hash::{FxHashMap, FxHashSet};

use super::expr::FORMS;
use super::{Checker, Declared};
use crate::dsl::ast::{Item, Word};
use crate::dsl::{Group, Pass, PipelineAfter, Place, RuleId, Strategy};

/// The pass of the rules that join no group. It ends every pipeline that doesn't place it.
pub const UNGROUPED: &str = "peepholes";

/// A user's definitions by name, for finding duplicates.
type Defined<'s> = FxHashMap<&'s str, Place>;

impl<'s> Checker<'s> {
    /// A group exists because a pass runs it or an `apply` names it; rules then join it by name.
    pub(super) fn declare_groups(&mut self) {
        fn collect_applied_groups<'s>(actions: &[crate::dsl::ast::Action<'s>], names: &mut Vec<&'s str>) {
            use crate::dsl::ast::Action;
            for action in actions {
                match action {
                    Action::Apply(group, _) => names.push(group.text),
                    Action::For(_, body) | Action::Place { body, .. } | Action::Bundle { body, .. } => {
                        collect_applied_groups(body, names)
                    }
                    Action::Tile { tiles, .. } => {
                        tiles.iter().for_each(|tile| collect_applied_groups(&tile.body, names))
                    }
                    Action::If(branches, last) => branches
                        .iter()
                        .map(|(_, body)| body)
                        .chain([last])
                        .for_each(|body| collect_applied_groups(body, names)),
                    _ => {}
                }
            }
        }
        let (mut run, mut joined) = (vec![UNGROUPED], FxHashSet::from_iter([UNGROUPED]));
        self.for_each_item(|_, item| match item {
            Item::Pass { name, members, .. } => {
                run.extend([name].into_iter().chain(members).map(|word| word.text));
                joined.insert(name.text);
            }
            Item::Rule(rule) => {
                rule.cases.iter().for_each(|case| collect_applied_groups(&case.actions, &mut run));
                joined.extend(rule.groups.iter().chain([&rule.name]).map(|word| word.text));
            }
            Item::Macro(item) => collect_applied_groups(&item.actions, &mut run),
            Item::Group(names) => joined.extend(names.iter().map(|word| word.text)),
            _ => {}
        });
        for name in run.into_iter().filter(|name| joined.contains(name)) {
            self.groups.entry(name).or_insert_with(|| {
                self.rule_set.groups.push(Group { name: name.to_owned(), rules: Vec::new() });
                self.rule_set.groups.len() - 1
            });
        }
    }

    /// A group that a pass or an `apply` names.
    pub(super) fn resolve_group(&mut self, name: Word) -> Option<usize> {
        let found = self.groups.get(name.text).copied();
        if found.is_none() {
            let mut known = Vec::new();
            for item in self.files.iter().flat_map(|(_, items)| items) {
                match item {
                    Item::Rule(rule) => {
                        known.extend(rule.groups.iter().chain([&rule.name]).map(|word| word.text))
                    }
                    Item::Group(names) => known.extend(names.iter().map(|word| word.text)),
                    _ => {}
                }
            }
            self.report_unknown("group or rule", name, known);
        }
        found
    }

    /// The groups that rules join. One that nothing runs is a typo, or its pass is in a file not loaded.
    fn resolve_joined_groups(&mut self, names: &[Word<'s>]) -> Vec<usize> {
        let join = |name: &Word| {
            self.groups.get(name.text).copied().unwrap_or_else(|| {
                let warning =
                    crate::diagnostic::Diagnostic::warning(format!("no pass runs the group `{}`", name.text));
                let warning =
                    self.add_label(warning, name.span, format!("its rules run in `{UNGROUPED}` instead"));
                let warning = warning.help("`import shipped` brings in the shipped passes");
                self.report(warning.suggest(name.text, self.groups.keys()));
                self.groups[UNGROUPED]
            })
        };
        names.iter().map(join).collect()
    }

    /// Whether this definition counts. A user's replaces a shipped one of the same name.
    fn is_effective_definition(&mut self, name: Word<'s>, by_users: &mut Defined<'s>) -> bool {
        match by_users.get(name.text) {
            Some(first)
                if first.span == name.span
                    && std::sync::Arc::ptr_eq(&first.source, self.files[self.file].0) =>
            {
                true
            }
            Some(_) if self.is_shipped(self.file) => false,
            Some(first) => {
                self.report_duplicate(name, first);
                false
            }
            None => true,
        }
    }

    pub(super) fn check_rules_and_passes(&mut self) {
        let [mut rules, mut passes, mut pipelines, mut pipelines_after] = <[Defined; 4]>::default();
        self.for_each_item(|checker, item| {
            let (defined, name) = match item {
                _ if checker.is_shipped(checker.file) => return,
                Item::Rule(rule) => (&mut rules, rule.name),
                Item::Pass { name, .. } => (&mut passes, *name),
                Item::Pipeline(name, _) => (&mut pipelines, *name),
                Item::PipelineAfter(name, _) => (&mut pipelines_after, *name),
                _ => return,
            };
            defined.entry(name.text).or_insert_with(|| checker.make_place(name.span));
        });
        // The groups of the last `group` line, and its file.
        let mut section = (usize::MAX, Vec::new());
        self.for_each_item(|checker, item| match item {
            Item::Group(names) => section = (checker.file, checker.resolve_joined_groups(names)),
            Item::Rule(rule) if checker.is_effective_definition(rule.name, &mut rules) => {
                let inherits = rule.groups.is_empty() && section.0 == checker.file;
                let mut groups =
                    if inherits { section.1.clone() } else { checker.resolve_joined_groups(&rule.groups) };
                groups.extend(checker.groups.get(rule.name.text));
                if groups.is_empty() {
                    groups.push(checker.groups[UNGROUPED]);
                }
                let id = RuleId(checker.rule_set.rules.len() as u32);
                let checked = checker.check_rule(rule);
                checker.rule_set.rules.push(checked);
                groups.into_iter().for_each(|group| checker.rule_set.groups[group].rules.push(id));
            }
            _ => {}
        });
        let own_rules: Vec<_> = self.rule_set.groups.iter().map(|group| group.rules.clone()).collect();
        self.for_each_item(|checker, item| match item {
            Item::Pass { name, options, members } if checker.is_effective_definition(*name, &mut passes) => {
                checker.check_pass(*name, options, members, &own_rules);
            }
            _ => {}
        });
        for group in &mut self.rule_set.groups {
            let mut seen = FxHashSet::default();
            group.rules.retain(|&rule| seen.insert(rule));
            group.rules.sort_by_key(|rule| {
                std::cmp::Reverse(self.rule_set.rules[rule.0 as usize].priority.unwrap_or(0))
            });
        }
        self.check_pipelines(pipelines, pipelines_after);
    }

    fn check_pass(
        &mut self,
        name: Word<'s>,
        options: &[Word<'s>],
        members: &[Word<'s>],
        own_rules: &[Vec<RuleId>],
    ) {
        let mut pass = self.make_default_pass(name.text, Some(self.make_place(name.span)));
        let mut words = options.iter();
        while let Some(&word) = words.next() {
            match word.text {
                "forward" => pass.strategy = Strategy::Forward,
                "depth_first" => pass.strategy = Strategy::DepthFirst,
                "reverse_postorder" => pass.strategy = Strategy::ReversePostorder,
                "by_pressure" => pass.strategy = Strategy::ByPressure,
                "at_entry" => pass.strategy = Strategy::Entry,
                "backward" => pass.strategy = Strategy::Backward,
                "saturate" => pass.strategy = Strategy::Saturate,
                "once" => pass.once = true,
                "prune_live_ins" => pass.prune_live_ins = true,
                "skip_optnone" => pass.skip_optnone = true,
                "repeat" => pass.repeat = true,
                "by" => match words.next().and_then(|cost| self.lookup(cost.text)) {
                    Some(Declared::Function { index, arity: 1 }) => pass.cost = Some(index),
                    _ => self.report_error(
                        word.span,
                        "`by` names a function of one instruction",
                        "that gives its cost",
                    ),
                },
                _ => self.report_unknown(
                    "pass option",
                    word,
                    [
                        "forward",
                        "depth_first",
                        "reverse_postorder",
                        "backward",
                        "at_entry",
                        "by_pressure",
                        "saturate",
                        "once",
                        "repeat",
                        "prune_live_ins",
                        "skip_optnone",
                        "by",
                    ],
                ),
            }
        }
        let groups: Vec<_> =
            members.iter().filter_map(|&member| self.resolve_group(member)).chain([pass.group]).collect();
        self.rule_set.groups[pass.group].rules =
            groups.into_iter().flat_map(|group| &own_rules[group]).copied().collect();
        self.rule_set.passes.push(pass);
    }

    fn make_default_pass(&self, name: &str, place: Option<Place>) -> Pass {
        let (group, strategy) = (self.groups[name], Strategy::Forward);
        Pass {
            name: name.to_owned(),
            place,
            group,
            strategy,
            once: false,
            repeat: false,
            prune_live_ins: false,
            skip_optnone: false,
            cost: None,
        }
    }

    fn resolve_passes(&mut self, members: &[Word<'s>]) -> Vec<usize> {
        let mut passes = Vec::new();
        for &member in members {
            match self.rule_set.find_pass(member.text) {
                Some(pass) => passes.push(pass),
                None => {
                    let known: Vec<_> = self.rule_set.passes.iter().map(|pass| pass.name.clone()).collect();
                    self.report_unknown("pass", member, known);
                }
            }
        }
        passes
    }

    fn check_pipelines(&mut self, mut by_users: Defined<'s>, mut after_by_users: Defined<'s>) {
        let ungrouped = self.rule_set.find_pass(UNGROUPED).unwrap_or_else(|| {
            self.rule_set.passes.push(self.make_default_pass(UNGROUPED, None));
            self.rule_set.passes.len() - 1
        });
        let mut pipelines = FORMS.map(|(_, form)| (form, Vec::new()));
        let mut any_declared = false;
        self.for_each_item(|checker, item| match item {
            Item::Pipeline(name, _) if name.text == "after" => checker.report_error_with_help(
                name.span,
                "`pipeline after` needs the name of an LLVM machine pass",
                "expected a name after this",
                "for example, `pipeline after machine-scheduler { my-pass }`",
            ),
            Item::Pipeline(name, members) => {
                let Some(index) = FORMS.iter().position(|(form, _)| *form == name.text) else {
                    return checker.report_unknown("form", *name, FORMS.map(|(form, _)| form));
                };
                any_declared = true;
                if checker.is_effective_definition(*name, &mut by_users) {
                    pipelines[index].1.extend(checker.resolve_passes(members));
                }
            }
            Item::PipelineAfter(name, members)
                if checker.is_effective_definition(*name, &mut after_by_users) =>
            {
                let (place, passes) = (checker.make_place(name.span), checker.resolve_passes(members));
                let llvm_pass = name.text.to_owned();
                checker.rule_set.pipelines_after.push(PipelineAfter { llvm_pass, place, passes });
            }
            _ => {}
        });
        // The shipped pipelines know nothing of a user's new passes.
        let is_new = |&pass: &usize| {
            let is_match = |item: &Item| matches!(item, Item::Pass { name, .. } if name.text == self.rule_set.passes[pass].name);
            pass != ungrouped
                && !(0..self.files.len())
                    .any(|file| self.is_shipped(file) && self.files[file].1.iter().any(is_match))
        };
        // A pass that runs after an LLVM pass joins no other pipeline implicitly.
        let is_unplaced = |pass: &usize| {
            !self.rule_set.pipelines_after.iter().any(|pipeline| pipeline.passes.contains(pass))
        };
        let users_passes = (0..self.rule_set.passes.len()).filter(|&pass| {
            self.rule_set.passes[pass].place.as_ref().is_some_and(|place| !place.is_shipped())
        });
        let added: Vec<_> =
            users_passes.filter(|pass| by_users.is_empty() && is_new(pass) && is_unplaced(pass)).collect();
        for (_, passes) in &mut pipelines {
            if !any_declared {
                passes.extend((0..self.rule_set.passes.len()).filter(is_unplaced));
                continue;
            }
            passes.extend(&added);
            if is_unplaced(&ungrouped) && !passes.contains(&ungrouped) {
                passes.push(ungrouped);
            }
        }
        self.rule_set.pipelines = pipelines.into();
    }
}
