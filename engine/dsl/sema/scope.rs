//! The variables of one rule, function or action.

use super::Checker;
use crate::diagnostic::Diagnostic;
use crate::dsl::ast::Word;
use crate::dsl::{Slot, Slots, Type};

struct Variable<'s> {
    name: Word<'s>,
    ty: Type,
    used: bool,
}

#[derive(Default)]
pub struct Scope<'s> {
    variables: Vec<Variable<'s>>,
    /// The variables that can be named here.
    pub visible: Slots,
    /// The variables that expressions have read since this was last taken.
    pub read: Slots,
    /// The functions called.
    pub callees: Vec<usize>,
    /// Whether a built-in looked at the code, or changed it.
    pub reads_code: bool,
    /// The number of errors reported before the scope was opened.
    error_count: usize,
}

impl Scope<'_> {
    pub fn find(&self, name: &str) -> Option<Slot> {
        let is_match =
            |&slot: &usize| self.visible >> slot & 1 == 1 && self.variables[slot].name.text == name;
        (0..self.variables.len()).rfind(is_match).map(|slot| slot as Slot)
    }
}

impl<'s> Checker<'s> {
    pub(super) fn open_scope(&mut self, parameters: &[Word<'s>]) {
        self.scope = Scope { error_count: self.error_count, ..Scope::default() };
        for &parameter in parameters {
            self.declare(parameter, Type::Any);
        }
    }

    /// Warns of unused variables, and gives the name of each slot.
    pub(super) fn close_scope(&mut self) -> Vec<String> {
        let variables = std::mem::take(&mut self.scope.variables);
        // What has an error may have been meant to use any of them.
        let has_no_errors = self.error_count == self.scope.error_count;
        for Variable { name, .. } in variables
            .iter()
            .filter(|candidate| has_no_errors && !candidate.used && !candidate.name.text.starts_with("?_"))
        {
            let warning = Diagnostic::warning(format!("`{}` is never used", name.text));
            let help = format!("write `_` or `?_{}` where the value doesn't matter", &name.text[1..]);
            self.report(self.add_label(warning, name.span, "bound here").help(help));
        }
        variables.iter().map(|variable| variable.name.text.to_owned()).collect()
    }

    pub(super) fn mark_all_used(&mut self) {
        self.scope.variables.iter_mut().for_each(|variable| variable.used = true);
    }

    pub(super) fn declare(&mut self, name: Word<'s>, ty: Type) -> Slot {
        if let Some(earlier) = self.scope.find(name.text) {
            let first = self.make_place(self.scope.variables[usize::from(earlier)].name.span);
            self.report_duplicate(name, &first);
        }
        let slot = self.scope.variables.len();
        if slot == Slots::BITS as usize {
            self.report_error(name.span, format!("more than {slot} variables"), "one too many");
            return 0;
        }
        self.scope.variables.push(Variable { name, ty, used: false });
        self.scope.visible |= 1 << slot;
        slot as Slot
    }

    /// A variable in a pattern, which binds it or compares with it.
    pub(super) fn declare_or_reuse(&mut self, name: Word<'s>, ty: Type) -> Slot {
        let Some(slot) = self.scope.find(name.text) else { return self.declare(name, ty) };
        let variable = &mut self.scope.variables[usize::from(slot)];
        variable.used = true;
        let known = variable.ty;
        if !ty.accepts(known) && !known.accepts(ty) {
            self.report_mismatch(name.span, ty, known);
        }
        slot
    }

    /// A variable in an expression, which must be bound already.
    pub(super) fn read_variable(&mut self, name: Word<'s>) -> (Slot, Type) {
        let Some(slot) = self.scope.find(name.text) else {
            let error = Diagnostic::error(format!("`{}` is not bound", name.text));
            // Any two one-letter names are one edit apart.
            let known = self
                .scope
                .variables
                .iter()
                .map(|variable| variable.name.text)
                .filter(|_| name.text.len() > 2);
            self.report(
                self.add_label(error, name.span, "nothing before this gives it a value")
                    .suggest(name.text, known),
            );
            return (0, Type::Any);
        };
        self.scope.read |= 1 << slot;
        let variable = &mut self.scope.variables[usize::from(slot)];
        variable.used = true;
        (slot, variable.ty)
    }

    /// Runs `body` and then hides the variables that it declared.
    pub(super) fn with_nested_scope<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let visible = self.scope.visible;
        let result = body(self);
        self.scope.visible = visible;
        self.scope.read &= visible;
        result
    }
}
