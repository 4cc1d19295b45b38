//! Lowering the lines of a replacement.

use super::lowerer::{Callee, Lowerer};
use crate::dsl::{self, Expr};
use crate::matcher::ir::{Action, Request, Tile, Tiling};

impl Lowerer<'_> {
    pub fn lower_actions(&mut self, actions: &[dsl::Action]) -> Vec<Action> {
        let mut lowered = Vec::new();
        self.append_block(actions, &mut lowered);
        lowered
    }

    /// The body of an `action` item whose `argument_count` parameters are the first locals.
    pub fn lower_action_item(&mut self, index: usize, argument_count: usize) -> Vec<Action> {
        let item = &self.rules.macros[index];
        self.open_frame(item.slots, argument_count);
        self.lower_actions(&item.actions)
    }

    fn append_block(&mut self, actions: &[dsl::Action], lowered: &mut Vec<Action>) {
        self.with_nested_scope(|lowerer| {
            actions.iter().for_each(|action| lowerer.append_action(action, lowered))
        });
    }

    fn append_action(&mut self, action: &dsl::Action, lowered: &mut Vec<Action>) {
        let mut request = |request, arguments: &[&Expr]| {
            Action::Request(request, arguments.iter().map(|argument| self.lower_expr(argument)).collect())
        };
        let action = match action {
            dsl::Action::Hint(reg, other) => request(Request::Hint, &[reg, other]),
            dsl::Action::Clobber(reg) => request(Request::Clobber, &[reg]),
            dsl::Action::Reshape(reg) => request(Request::Reshape, &[reg]),
            dsl::Action::Redirect(from, to) => request(Request::Redirect, &[from, to]),
            dsl::Action::Unlink(block) => request(Request::Unlink, &[block]),
            dsl::Action::Remove(instr) => request(Request::Remove, &[instr]),
            dsl::Action::Replace(old, new) => request(Request::Replace, &[old, new]),
            dsl::Action::Reclass(reg, class) => request(Request::Reclass, &[reg, class]),
            dsl::Action::Emit(instr, span) => Action::Emit(self.lower_expr(instr), *span),
            dsl::Action::Call(index, arguments) => return self.append_call(*index, arguments, lowered),
            dsl::Action::Let(slot, value) => match self.lower_expr(value) {
                value if value.is_trivial() && value.has_value() => return self.set_variable(*slot, value),
                value => Action::Bind(self.bind_to_new_local(*slot), value),
            },
            dsl::Action::Require(condition, span) => match self.lower_expr(condition) {
                condition if condition.as_truth() == Some(true) => return,
                condition => Action::Require(condition, *span),
            },
            dsl::Action::For(slots, list, body) => self.with_nested_scope(|lowerer| {
                let list = lowerer.lower_expr(list);
                let binders = slots.iter().map(|&slot| lowerer.bind_to_new_local(slot)).collect();
                Action::ForEach(binders, list, lowerer.lower_actions(body))
            }),
            dsl::Action::Tile(tiling) => {
                Action::Tile(Box::new(self.with_nested_scope(|lowerer| lowerer.lower_tiling(tiling))))
            }
            dsl::Action::If(branches, otherwise) => {
                return self.append_branches(branches, otherwise, lowered);
            }
            dsl::Action::Place(is_after, instr, body) => Action::InsertAt {
                is_after: *is_after,
                instr: self.lower_expr(instr),
                body: self.lower_actions(body),
            },
            dsl::Action::Bundle(has_header, body) => {
                Action::Bundle { has_header: *has_header, body: self.lower_actions(body) }
            }
            dsl::Action::Apply(group, targets) => {
                Action::Apply(*group, targets.as_ref().map(|targets| self.lower_expr(targets)))
            }
            dsl::Action::Error(message) => Action::Error(*message),
        };
        lowered.push(action);
    }

    fn append_call(&mut self, index: usize, arguments: &[Expr], lowered: &mut Vec<Action>) {
        let (item, arguments) = (&self.rules.macros[index], self.lower_arguments(arguments));
        if !self.should_inline(Callee::Action(index), &arguments) {
            return lowered.push(Action::Call(index, self.scope.next_local, arguments));
        }
        let (bindings, body) = self.inline(Callee::Action(index), item.slots, &arguments, |lowerer| {
            lowerer.lower_actions(&item.actions)
        });
        lowered.extend(bindings.into_iter().map(|(local, value)| Action::Assign(local, value)).chain(body));
    }

    fn append_branches<'r>(
        &mut self,
        branches: &'r [(Expr, Vec<dsl::Action>)],
        mut otherwise: &'r [dsl::Action],
        lowered: &mut Vec<Action>,
    ) {
        let mut open_branches = Vec::new();
        for (condition, body) in branches {
            let condition = self.lower_expr(condition);
            match condition.as_truth() {
                Some(false) => {}
                Some(true) => {
                    otherwise = body;
                    break;
                }
                None => open_branches.push((condition, self.lower_actions(body))),
            }
        }
        if open_branches.is_empty() {
            self.append_block(otherwise, lowered);
        } else {
            lowered.push(Action::If(open_branches, self.lower_actions(otherwise)));
        }
    }

    fn lower_tiling(&mut self, tiling: &dsl::Tiling) -> Tiling {
        let wholes = Vec::from_iter(tiling.registers.iter().map(|(_, whole)| self.lower_expr(whole)));
        let except = tiling.except.as_ref().map(|mask| self.lower_expr(mask));
        let registers =
            tiling.registers.iter().map(|&(slot, _)| self.bind_to_new_local(slot)).zip(wholes).collect();
        let lower_tile = |tile: &dsl::Tile| Tile {
            bits: tile.bits,
            is_aligned: tile.aligned,
            condition: tile.condition.as_ref().map(|condition| self.lower_expr(condition)),
            actions: self.lower_actions(&tile.actions),
        };
        Tiling { registers, except, tiles: tiling.tiles.iter().map(lower_tile).collect() }
    }
}
