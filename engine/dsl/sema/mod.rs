//! Syntax tree to checked rules. Every error is reported, each with its location.

mod action;
mod constraint;
mod expr;
mod hints;
mod names;
mod operands;
mod passes;
mod pattern;
#[cfg(test)]
mod pipeline_tests;
mod plan;
mod scope;

use std::sync::Arc;

pub use constraint::constraint_names;
use names::{Declared, Names};
pub use operands::{Listing, synopsis};
pub use pattern::MAX_WINDOW;
use rustc_hash::FxHashMap;
use scope::Scope;

use super::ast::{self, Clause, Item, Span, Word};
use super::cache::LazyVec;
use super::load::SHIPPED_PREFIX;
use super::{Function, Macro, Place, RuleSet, Type};
use crate::diagnostic::{Diagnostic, Source};

/// Checking stops reporting after this many errors.
const MAX_ERRORS: usize = 50;

type File<'s> = (&'s Arc<Source>, Vec<Item<'s>>);

/// Checks the files together.
pub fn check<'s>(files: &'s [File<'s>]) -> Result<RuleSet, Vec<Diagnostic>> {
    let mut checker = Checker {
        files,
        file: 0,
        rule_set: RuleSet::default(),
        diagnostics: Vec::new(),
        error_count: 0,
        names: Names::default(),
        groups: FxHashMap::default(),
        scope: Scope::default(),
    };
    checker.declare_names();
    checker.declare_groups();
    checker.check_sets();
    checker.check_functions();
    checker.check_macros();
    checker.check_rules_and_passes();
    let Checker { mut rule_set, mut diagnostics, error_count, .. } = checker;
    let file_order = |source: &Arc<Source>| files.iter().position(|(file, _)| Arc::ptr_eq(file, source));
    diagnostics.sort_by_cached_key(|diagnostic| {
        diagnostic.labels.first().map(|label| (file_order(&label.source), label.range.start))
    });
    if error_count > 0 {
        return Err(diagnostics);
    }
    rule_set.warnings = diagnostics;
    Ok(rule_set)
}

struct Checker<'s> {
    files: &'s [File<'s>],
    /// The index of the file being checked.
    file: usize,
    rule_set: RuleSet,
    diagnostics: Vec<Diagnostic>,
    error_count: usize,
    names: Names<'s>,
    groups: FxHashMap<&'s str, usize>,
    scope: Scope<'s>,
}

impl<'s> Checker<'s> {
    /// Calls `visit` on every item, with its file as the current one.
    fn for_each_item(&mut self, mut visit: impl FnMut(&mut Self, &'s Item<'s>)) {
        for (file, (_, items)) in self.files.iter().enumerate() {
            for item in items {
                self.file = file;
                visit(self, item);
            }
        }
    }

    fn is_shipped(&self, file: usize) -> bool {
        self.files[file].0.name.starts_with(SHIPPED_PREFIX)
    }

    fn make_place(&self, span: Span) -> Place {
        Place { source: self.files[self.file].0.clone(), span }
    }

    fn add_label(&self, diagnostic: Diagnostic, span: Span, label: impl Into<String>) -> Diagnostic {
        diagnostic.label(self.files[self.file].0, span.range(), label)
    }

    fn report(&mut self, diagnostic: Diagnostic) {
        self.error_count += usize::from(diagnostic.is_error());
        if self.error_count <= MAX_ERRORS {
            self.diagnostics.push(diagnostic);
        }
    }

    fn report_error(&mut self, span: Span, message: impl Into<String>, label: impl Into<String>) {
        self.report(self.add_label(Diagnostic::error(message), span, label));
    }

    fn report_error_with_help(
        &mut self,
        span: Span,
        message: impl Into<String>,
        label: &str,
        help: impl Into<String>,
    ) {
        self.report(self.add_label(Diagnostic::error(message), span, label).help(help));
    }

    /// Reports a name that is not among `candidates`.
    fn report_unknown(
        &mut self,
        kind: &str,
        name: Word,
        candidates: impl IntoIterator<Item = impl AsRef<str>>,
    ) {
        let error = self.add_label(
            Diagnostic::error(format!("unknown {kind} `{}`", name.text)),
            name.span,
            "not found",
        );
        let before =
            self.files[self.file].0.text[..name.span.start as usize].rsplit('\n').next().unwrap_or_default();
        self.report(match hints::find_name_hint(kind, name.text, before) {
            Some(help) => error.help(help),
            None if self.error_count < MAX_ERRORS => error.suggest(name.text, candidates),
            None => error,
        });
    }

    fn report_duplicate(&mut self, name: Word, first: &Place) {
        let error = self.add_label(
            Diagnostic::error(format!("`{}` is defined twice", name.text)),
            name.span,
            "again here",
        );
        self.report(error.label(&first.source, first.span.range(), "first here"));
    }

    fn check_functions(&mut self) {
        let mut callees = Vec::new();
        self.for_each_item(|checker, item| {
            if let Item::Function(function) = item {
                let checked = checker.check_function(function);
                checker.rule_set.functions.push(checked);
                callees.push(std::mem::take(&mut checker.scope.callees));
            }
        });
        let functions = &mut self.rule_set.functions;
        let varies = |functions: &LazyVec<Function>, index: usize| {
            functions[index].invariant && callees[index].iter().any(|&callee| !functions[callee].invariant)
        };
        while let Some(index) = (0..functions.len()).find(|&index| varies(functions, index)) {
            functions.get_mut(index).expect("the index is in range").invariant = false;
        }
    }

    fn check_function(&mut self, function: &'s ast::Function<'s>) -> Function {
        self.open_scope(&function.parameters);
        let mut prelude = Vec::new();
        for clause in &function.clauses {
            match clause {
                Clause::Let(name, value) => {
                    let (slot, value) = self.check_binding(*name, value);
                    prelude.push((Some(slot), value));
                }
                Clause::Where(condition) => {
                    prelude.push((None, self.check_typed_expr(condition, Type::Bool)))
                }
                _ => unreachable!("the grammar allows only `let` and `where` here"),
            }
        }
        let result = self.check_typed_expr(&function.result, Type::Any);
        Function {
            name: function.name.text.to_owned(),
            place: self.make_place(function.name.span),
            arity: function.parameters.len(),
            slots: self.close_scope().len(),
            prelude,
            result,
            invariant: !self.scope.reads_code,
        }
    }

    fn check_macros(&mut self) {
        self.for_each_item(|checker, item| {
            if let Item::Macro(ast::Macro { name, parameters, actions }) = item {
                checker.open_scope(parameters);
                let actions = checker.check_actions(actions);
                let (slots, place) = (checker.close_scope().len(), checker.make_place(name.span));
                checker.rule_set.macros.push(Macro { name: name.text.to_owned(), place, slots, actions });
            }
        });
    }
}
