//! Items, clauses and actions.

use super::{Builder, Children, Node, Rule, get_span, to_word, to_words};
use crate::dsl::ast::{self, Action, Case, Clause, Example, Expr, ExprKind, Field, Instr, Item, Tile};

/// Takes the braces off the end of an expression: there they belong to the whole instruction.
fn take_fields<'s>(expr: &mut Expr<'s>) -> Vec<Field<'s>> {
    match &mut expr.kind {
        ExprKind::Fields(inner, fields) => {
            let (inner, fields) = ((**inner).clone(), std::mem::take(fields));
            *expr = inner;
            fields
        }
        ExprKind::Binary(_, sides) => take_fields(&mut sides[1]),
        ExprKind::Unary(_, value) => take_fields(value),
        _ => Vec::new(),
    }
}

impl Builder {
    pub(super) fn build_item<'s>(&self, node: Node<'s>) -> Item<'s> {
        let kind = node.as_rule();
        if kind == Rule::group {
            return Item::Group(to_words(node));
        }
        let mut parts = Children::of(node);
        if let Some(llvm_pass) = parts.optional(Rule::llvm_pass) {
            let name = to_word(Children::of(llvm_pass).required());
            return Item::PipelineAfter(name, to_words(parts.required()));
        }
        let name = to_word(parts.required());
        match kind {
            Rule::rule_item => Item::Rule(self.build_rule(name, parts)),
            Rule::function | Rule::constant => {
                let parameters = parts.optional(Rule::parameters).map_or(Vec::new(), to_words);
                let mut clauses = Vec::new();
                while parts.peek().is_some_and(|part| part.as_rule() != Rule::expr) {
                    clauses.push(self.build_clause(parts.required()));
                }
                Item::Function(ast::Function {
                    name,
                    parameters,
                    clauses,
                    result: self.build_expr(parts.required()),
                })
            }
            Rule::macro_item => {
                let parameters = to_words(parts.required());
                Item::Macro(ast::Macro { name, parameters, actions: self.build_actions(parts.required()) })
            }
            Rule::set => Item::Set(name, self.build_expr(parts.required())),
            Rule::pass => {
                let options = parts.repeated(Rule::name).map(to_word).collect();
                Item::Pass { name, options, members: to_words(parts.required()) }
            }
            Rule::pipeline => Item::Pipeline(name, to_words(parts.required())),
            _ => Item::Import(name),
        }
    }

    fn build_rule<'s>(&self, name: ast::Word<'s>, parts: Children<'s>) -> ast::Rule<'s> {
        let (groups, clauses, cases, examples) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut rule = ast::Rule { name, groups, priority: None, clauses, cases, examples };
        for part in parts {
            match part.as_rule() {
                Rule::membership => rule.groups.extend(to_words(part)),
                Rule::priority => rule.priority = to_words(part).pop(),
                Rule::clauses => rule.clauses = self.build_clauses(part),
                Rule::case => rule.cases.push(self.build_case(part)),
                _ => {
                    let mut settings = to_words(part);
                    let text = settings.pop().expect("an example has text");
                    rule.examples.push(Example { settings, text });
                }
            }
        }
        rule
    }

    fn build_case<'s>(&self, node: Node<'s>) -> Case<'s> {
        let mut span = get_span(&node);
        span.end = span.start + node.as_str().trim_end().len() as u32;
        let mut parts = Children::of(node);
        let mut clauses = Vec::new();
        if let Some(condition) = parts.optional(Rule::expr) {
            clauses.push(Clause::Where(self.build_expr(condition)));
            clauses.extend(self.build_clauses(parts.required()));
        }
        Case { clauses, actions: self.build_actions(parts.required()), span }
    }

    fn build_clauses<'s>(&self, node: Node<'s>) -> Vec<Clause<'s>> {
        Children::of(node).map(|clause| self.build_clause(clause)).collect()
    }

    fn build_clause<'s>(&self, node: Node<'s>) -> Clause<'s> {
        let (kind, span) = (node.as_rule(), get_span(&node));
        let mut parts = Children::of(node);
        match kind {
            Rule::gap => Clause::Gap(span),
            Rule::within => Clause::Within(to_word(parts.required())),
            Rule::condition => Clause::Where(self.build_expr(parts.required())),
            Rule::binding => Clause::Let(to_word(parts.required()), self.build_expr(parts.required())),
            Rule::iteration => Clause::For(self.build_iteration(&mut parts)),
            _ => {
                let roles = parts.repeated(Rule::role).map(to_word).collect();
                Clause::Line(roles, self.build_instr(parts.required()))
            }
        }
    }

    fn build_instr<'s>(&self, node: Node<'s>) -> Instr<'s> {
        let span = get_span(&node);
        let mut parts = Children::of(node);
        let results = parts.optional(Rule::results).into_iter().flat_map(Children::of);
        let results = results.map(|result| self.build_operand(result)).collect();
        let flags = parts.repeated(Rule::instr_flag).map(to_word).collect();
        let mut head = self.build_alternatives(parts.required());
        let mut operands: Vec<_> = parts.map(|operand| self.build_operand(operand)).collect();
        let is_implicit = |operand: &ast::Operand| {
            operand.spread || operand.flags.iter().any(|flag| flag.text.starts_with("implicit"))
        };
        let explicit = operands.iter().rposition(|operand| !is_implicit(operand));
        let mut fields = take_fields(explicit.map_or(&mut head, |last| &mut operands[last].value));
        fields.extend(operands.last_mut().map(|last| take_fields(&mut last.value)).unwrap_or_default());
        Instr { results, flags, head, operands, fields, span }
    }

    fn build_actions<'s>(&self, node: Node<'s>) -> Vec<Action<'s>> {
        match node.as_rule() {
            Rule::actions => Children::of(node).map(|action| self.build_action(action)).collect(),
            _ => vec![self.build_action(node)],
        }
    }

    fn build_action<'s>(&self, node: Node<'s>) -> Action<'s> {
        let kind = node.as_rule();
        if kind == Rule::instr {
            return Action::Instr(self.build_instr(node));
        }
        let mut parts = Children::of(node);
        match kind {
            Rule::binding => Action::Let(to_word(parts.required()), self.build_expr(parts.required())),
            Rule::condition => Action::Where(self.build_expr(parts.required())),
            Rule::repetition => {
                Action::For(self.build_iteration(&mut parts), self.build_actions(parts.required()))
            }
            Rule::tiling => Action::Tile {
                binders: to_words(parts.required()),
                registers: self.build_elements(parts.required()).0,
                except: parts.optional(Rule::expr).map(|mask| self.build_expr(mask)),
                tiles: parts.map(|tile| self.build_tile(tile)).collect(),
            },
            Rule::choice => {
                let branch = |node: Node<'s>| {
                    let mut parts = Children::of(node);
                    (self.build_expr(parts.required()), self.build_actions(parts.required()))
                };
                let branches = parts.repeated(Rule::branch).map(branch).collect();
                Action::If(
                    branches,
                    parts.next().map_or(Vec::new(), |otherwise| self.build_actions(otherwise)),
                )
            }
            Rule::placement => Action::Place {
                after: parts.required().as_str() == "after",
                instr: self.build_expr(parts.required()),
                body: self.build_actions(parts.required()),
            },
            Rule::bundle => Action::Bundle {
                with_header: parts.optional(Rule::with_header).is_some(),
                body: self.build_actions(parts.required()),
            },
            Rule::redirection => {
                Action::Redirect(self.build_expr(parts.required()), self.build_expr(parts.required()))
            }
            Rule::unlinking => Action::Unlink(self.build_expr(parts.required())),
            Rule::hint => Action::Hint(self.build_expr(parts.required()), self.build_expr(parts.required())),
            Rule::reshape => Action::Reshape(self.build_expr(parts.required())),
            Rule::clobber => Action::Clobber(self.build_expr(parts.required())),
            Rule::removal => Action::Remove(self.build_expr(parts.required())),
            Rule::replacement => {
                Action::Replace(self.build_expr(parts.required()), self.build_expr(parts.required()))
            }
            Rule::reclass => {
                Action::Reclass(self.build_expr(parts.required()), self.build_expr(parts.required()))
            }
            Rule::follow_up => {
                Action::Apply(to_word(parts.required()), parts.next().map(|to| self.build_expr(to)))
            }
            _ => Action::Error(to_word(parts.required())),
        }
    }

    fn build_tile<'s>(&self, node: Node<'s>) -> Tile<'s> {
        let mut parts = Children::of(node);
        Tile {
            bits: to_word(parts.required()),
            aligned: parts.optional(Rule::aligned).is_some(),
            condition: parts.optional(Rule::expr).map(|condition| self.build_expr(condition)),
            body: self.build_actions(parts.required()),
        }
    }
}
