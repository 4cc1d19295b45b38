//! Replacements: actions, and the instructions that they build.

use super::{Checker, Declared};
use crate::dsl::ast::{self, ExprKind, Field};
use crate::dsl::{Action, Argument, Constant, Expr, Template, Tile, Tiling, Type};
use crate::mir::{InstrFlags, RegFlags};
use crate::target::{Opcode, RegClass, Subtarget};

impl Template {
    /// The opcode, where the rule spells it out.
    pub fn known_opcode(&self) -> Option<Opcode> {
        match self.opcode.as_ref().unwrap_or(&self.head) {
            Expr::Constant(Constant::Opcode(opcode)) => Some(*opcode),
            _ => None,
        }
    }
}

impl<'s> Checker<'s> {
    pub(super) fn check_actions(&mut self, actions: &'s [ast::Action<'s>]) -> Vec<Action> {
        self.with_nested_scope(|checker| actions.iter().map(|action| checker.check_action(action)).collect())
    }

    fn check_action(&mut self, action: &'s ast::Action<'s>) -> Action {
        use ast::Action as Syntax;
        match action {
            Syntax::Instr(instr) => self.check_instruction(instr),
            Syntax::Let(name, value) => {
                let (slot, value) = self.check_binding(*name, value);
                Action::Let(slot, value)
            }
            Syntax::Where(condition) => {
                Action::Require(self.check_typed_expr(condition, Type::Bool), condition.span)
            }
            Syntax::For(iteration, body) => self.with_nested_scope(|checker| {
                let (slots, list) = checker.check_iteration(iteration);
                Action::For(slots, list, checker.check_actions(body))
            }),
            Syntax::Tile { binders, registers, except, tiles } => self.with_nested_scope(|checker| {
                if binders.len() != registers.len() {
                    let label = format!("{} here, for {} in `lanes`", binders.len(), registers.len());
                    checker.report_error(binders[0].span, "`tile` needs a variable for each register", label);
                }
                let registers: Vec<_> = registers
                    .iter()
                    .map(|register| checker.check_typed_expr(register, Type::Operand))
                    .collect();
                let except = except.as_ref().map(|mask| checker.check_typed_expr(mask, Type::Int));
                let slots: Vec<_> =
                    binders.iter().map(|&binder| checker.declare(binder, Type::Operand)).collect();
                let tiles = tiles.iter().map(|tile| checker.check_tile(tile)).collect();
                Action::Tile(Box::new(Tiling {
                    registers: slots.into_iter().zip(registers).collect(),
                    except,
                    tiles,
                }))
            }),
            Syntax::If(branches, otherwise) => {
                let branches = branches.iter().map(|(condition, body)| {
                    (self.check_typed_expr(condition, Type::Bool), self.check_actions(body))
                });
                Action::If(branches.collect(), self.check_actions(otherwise))
            }
            Syntax::Place { after, instr, body } => {
                Action::Place(*after, self.check_typed_expr(instr, Type::Instr), self.check_actions(body))
            }
            Syntax::Bundle { with_header, body } => Action::Bundle(*with_header, self.check_actions(body)),
            Syntax::Redirect(from, to) => Action::Redirect(
                self.check_typed_expr(from, Type::Operand),
                self.check_typed_expr(to, Type::Operand),
            ),
            Syntax::Unlink(block) => Action::Unlink(self.check_typed_expr(block, Type::Operand)),
            Syntax::Hint(reg, to) => {
                Action::Hint(self.check_typed_expr(reg, Type::Reg), self.check_typed_expr(to, Type::Reg))
            }
            Syntax::Reshape(reg) => Action::Reshape(self.check_typed_expr(reg, Type::Reg)),
            Syntax::Clobber(reg) => Action::Clobber(self.check_typed_expr(reg, Type::Reg)),
            Syntax::Remove(instr) => Action::Remove(self.check_typed_expr(instr, Type::Instr)),
            Syntax::Replace(old, new) => {
                Action::Replace(self.check_typed_expr(old, Type::Reg), self.check_typed_expr(new, Type::Reg))
            }
            Syntax::Reclass(reg, class) => Action::Reclass(
                self.check_typed_expr(reg, Type::Reg),
                self.check_typed_expr(class, Type::Class),
            ),
            Syntax::Apply(group, target) => Action::Apply(
                self.resolve_group(*group).unwrap_or(0),
                target.as_ref().map(|target| self.check_typed_expr(target, Type::Any)),
            ),
            Syntax::Error(message) => Action::Error(self.intern_string(message.text.trim_matches('"'))),
        }
    }

    fn check_tile(&mut self, tile: &'s ast::Tile<'s>) -> Tile {
        let bits = self.check_count(tile.bits, 16..=1024) as u32;
        if bits != 16 && !bits.is_multiple_of(32) {
            self.report_error(tile.bits.span, "a tile has 16 bits, or a multiple of 32", "here");
        }
        let condition = tile.condition.as_ref().map(|condition| self.check_typed_expr(condition, Type::Bool));
        Tile { bits, aligned: tile.aligned, condition, actions: self.check_actions(&tile.body) }
    }

    fn check_instruction(&mut self, instr: &'s ast::Instr<'s>) -> Action {
        let bare = instr.results.is_empty()
            && instr.operands.is_empty()
            && instr.fields.is_empty()
            && instr.flags.is_empty();
        match &instr.head.kind {
            ExprKind::Call(name, arguments)
                if bare && let Some(Declared::Macro { index, arity }) = self.lookup(name.text) =>
            {
                self.check_arity(*name, arity, arguments.len());
                return Action::Call(index, self.check_expr_list(arguments));
            }
            ExprKind::Name(_) => {}
            _ if bare => return Action::Emit(self.check_instructions(&instr.head), instr.span),
            _ => {}
        }
        let mut template = self.check_template(&instr.head, &instr.fields);
        template.flags = self.check_instr_flags(&instr.flags);
        template.operands = instr.operands.iter().map(|operand| self.check_argument(operand)).collect();
        let opcode = template.known_opcode();
        template.results = instr
            .results
            .iter()
            .enumerate()
            .map(|(position, result)| self.check_result(result, opcode, position))
            .collect();
        if let Some(opcode) = opcode {
            let explicit =
                template.operands.iter().filter(|operand| !operand.flags.contains(RegFlags::IMPLICIT));
            let listed = explicit.filter(|operand| !operand.spread).count();
            let by_name = listed == 0 && (template.opcode.is_some() || !template.fields.is_empty());
            let countable = !by_name && template.operands.iter().all(|operand| !operand.spread);
            let results = (!by_name || !template.results.is_empty()).then_some(template.results.len());
            self.check_generic_sources(&[opcode], instr);
            self.check_operand_counts(&[opcode], results, countable.then_some(listed), instr.span);
        }
        Action::Emit(Expr::Build(Box::new(template)), instr.span)
    }

    /// `?i as OPCODE { key: value }` in an expression.
    pub(super) fn check_edit(&mut self, head: &'s ast::Expr<'s>, fields: &'s [Field<'s>]) -> Expr {
        Expr::Build(Box::new(self.check_template(head, fields)))
    }

    fn check_template(&mut self, head: &'s ast::Expr<'s>, fields: &'s [Field<'s>]) -> Template {
        let (head, opcode) = match &head.kind {
            ExprKind::Convert(sides) => (
                self.check_typed_expr(&sides[0], Type::Instr),
                Some(self.check_typed_expr(&sides[1], Type::Opcode)),
            ),
            _ => (self.check_typed_expr(head, Type::Opcode), None),
        };
        let (results, operands) = (Vec::new(), Vec::new());
        let mut template =
            Template { head, opcode, flags: InstrFlags::empty(), results, operands, fields: Vec::new() };
        for field in fields {
            // `name: none` drops an operand of the old opcode.
            let dropped = matches!(field.value.value.kind, ExprKind::Name("none"));
            let key = self.check_key(&field.key, template.known_opcode().filter(|_| !dropped).as_slice());
            template.fields.push((key, self.check_argument(&field.value)));
        }
        template
    }

    fn check_argument(&mut self, operand: &'s ast::Operand<'s>) -> Argument {
        let value =
            self.check_typed_expr(&operand.value, if operand.spread { Type::List } else { Type::Operand });
        Argument {
            flags: self.check_operand_flags(&operand.flags),
            tied: operand.flags.iter().any(|flag| flag.text == "tied"),
            spread: operand.spread,
            value,
        }
    }

    /// The result of `opcode` at a position. It may be a new register: `?t:vgpr_32`.
    fn check_result(
        &mut self,
        result: &'s ast::Operand<'s>,
        opcode: Option<Opcode>,
        position: usize,
    ) -> Argument {
        let (variable, class) = match &result.value.kind {
            ExprKind::Is(sides) => (&sides[0], Some(&sides[1])),
            _ => (&result.value, None),
        };
        let value = match self.as_variable(variable).filter(|name| self.scope.find(name.text).is_none()) {
            Some(name) => match class.map(|class| self.check_typed_expr(class, Type::Class)) {
                None | Some(Expr::Constant(Constant::Bank(_))) => {
                    let default_target = opcode.zip(Subtarget::new("amdgcn", "", "").ok());
                    let class = default_target.and_then(|(opcode, cpu)| cpu.operand_class(opcode, position));
                    let help = format!(
                        "for a new register, give its class: `{}:{}`",
                        name.text,
                        class.map_or("vgpr_32", RegClass::name)
                    );
                    let message = format!("`{}` is not bound", name.text);
                    self.report_error_with_help(name.span, message, "the pattern doesn't name it", help);
                    Expr::Variable(self.declare(name, Type::Reg))
                }
                Some(class) => Expr::Fresh(self.declare(name, Type::Reg), Box::new(class)),
            },
            None => self.check_typed_expr(&result.value, Type::Reg),
        };
        Argument { flags: self.check_operand_flags(&result.flags), tied: false, spread: false, value }
    }
}
