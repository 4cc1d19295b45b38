//! Rules: their lines, guards and cases.

use super::Checker;
use super::plan::{PendingClause, Planner};
use crate::dsl::ast::{self, Clause, ExprKind, Span, Word};
use crate::dsl::{Case, Example, Key, Line, Pattern, Role, Rule, Shape, Slot, StepKind, Test, Type};
use crate::mir::RegFlags;
use crate::target::{Opcode, Relation};

/// The farthest that `within` may reach.
pub const MAX_WINDOW: usize = 1000;
/// How far a sequence reaches without `within`.
const DEFAULT_WINDOW: usize = 32;
/// The most clauses in a rule's pattern, or in one of its cases.
const MAX_CLAUSES: usize = 64;

/// The operands of a chain of `&&`, in order.
fn split_conjuncts<'s>(condition: &'s ast::Expr<'s>) -> Vec<&'s ast::Expr<'s>> {
    match &condition.kind {
        ExprKind::Binary("&&", sides) => sides.iter().flat_map(split_conjuncts).collect(),
        _ => vec![condition],
    }
}

impl<'s> Checker<'s> {
    pub(super) fn check_rule(&mut self, syntax: &'s ast::Rule<'s>) -> Rule {
        self.open_scope(&[]);
        let errors_before = self.error_count;
        let examples = syntax.examples.iter().map(|example| Example {
            settings: example.settings.iter().map(|word| word.text.to_owned()).collect(),
            text: example.text.span,
        });
        let mut rule = Rule {
            name: syntax.name.text.to_owned(),
            place: self.make_place(syntax.name.span),
            priority: syntax.priority.map(|word| self.check_count(word, -1_000_000..=1_000_000)),
            lines: Vec::new(),
            plan: Vec::new(),
            root_plan: None,
            cases: Vec::new(),
            variables: Vec::new(),
            window: DEFAULT_WINDOW,
            examples: examples.collect(),
        };
        let head = self.check_clauses(&syntax.clauses, &mut rule);
        let head_lines = rule.lines.len();
        if head_lines == 0 {
            self.report_error(
                syntax.name.span,
                "this rule matches nothing",
                "its pattern has no instruction",
            );
            return rule;
        }
        let mut planner = Planner::new(0);
        rule.plan = self.plan_clauses(&mut planner, &rule.lines, head.clone(), errors_before);
        for case in &syntax.cases {
            let (clauses, actions) = self.with_nested_scope(|checker| {
                (checker.check_clauses(&case.clauses, &mut rule), checker.check_actions(&case.actions))
            });
            let plan = self.plan_clauses(&mut planner.clone(), &rule.lines, clauses, errors_before);
            rule.cases.push(Case { plan, actions, span: case.span });
        }
        let mut roots = rule.lines.iter().enumerate().filter(|(_, line)| line.role != Role::Def);
        if let (Some((root, line)), None) = (roots.next(), roots.next())
            && line.is_replaced()
            && root < head_lines
            && !rule.cases.is_empty()
        {
            rule.root_plan = Planner::new(root).plan_clauses(&rule.lines, head).ok();
        }
        if let Some(second) = rule.lines[..head_lines].iter().filter(|line| line.here).nth(1) {
            self.report_error(second.span, "only one line can be `here`", "this is the second");
        }
        if syntax.cases.is_empty() {
            // A search names things for its reader.
            self.mark_all_used();
        }
        rule.variables = self.close_scope();
        rule
    }

    fn plan_clauses(
        &mut self,
        planner: &mut Planner,
        lines: &[Line],
        clauses: Vec<PendingClause>,
        errors_before: usize,
    ) -> Vec<crate::dsl::Step> {
        planner.plan_clauses(lines, clauses).unwrap_or_else(|span| {
            if self.error_count == errors_before {
                let label = "no `def` or `use` ties it to a register of another line";
                self.report_error(span, "this line is not connected to the rest of the pattern", label);
            }
            Vec::new()
        })
    }

    fn check_clauses(&mut self, clauses: &'s [Clause<'s>], rule: &mut Rule) -> Vec<PendingClause> {
        if clauses.len() > MAX_CLAUSES {
            self.report_error(rule.place.span, format!("more than {MAX_CLAUSES} clauses"), "in this rule");
            return Vec::new();
        }
        let mut pending = Vec::new();
        let (mut gap, mut previous): (Option<Span>, Option<usize>) = (None, None);
        for clause in clauses {
            let visible = self.scope.visible;
            self.scope.read = 0;
            let (kind, span) = match clause {
                Clause::Gap(span) => {
                    gap = Some(*span);
                    continue;
                }
                Clause::Within(limit) => {
                    rule.window = self.check_count(*limit, 1..=MAX_WINDOW as i64) as usize;
                    continue;
                }
                // Each side of an `&&` is a step, so that a miss can point at the one that failed.
                Clause::Where(condition) => {
                    let guard = |part: &'s ast::Expr<'s>| {
                        (StepKind::Guard(self.check_typed_expr(part, Type::Bool)), part.span)
                    };
                    let guards: Vec<_> = split_conjuncts(condition).into_iter().map(guard).collect();
                    let needs = self.scope.read & visible;
                    pending.extend(
                        guards.into_iter().map(|(kind, span)| PendingClause::other(kind, span, needs, 0)),
                    );
                    continue;
                }
                Clause::Let(name, value) => {
                    let (slot, checked) = self.check_binding(*name, value);
                    (StepKind::Let(slot, checked), name.span.to(value.span))
                }
                Clause::For(iteration) => {
                    let (slots, list) = self.check_iteration(iteration);
                    (StepKind::For(slots, list), iteration.list.span)
                }
                Clause::Line(roles, instr) => {
                    let (index, line) = (rule.lines.len(), self.check_line(roles, instr));
                    let is_given = line.instr.is_some_and(|slot| visible >> slot & 1 == 1);
                    let after =
                        if line.role == Role::Sequence && !is_given { previous.replace(index) } else { None };
                    let gap = after.is_some() && gap.take().is_some();
                    pending.push(PendingClause::line(
                        index,
                        &line,
                        after.map(|line| (line, gap)),
                        self.scope.read & visible,
                    ));
                    rule.lines.push(line);
                    continue;
                }
            };
            pending.push(PendingClause::other(
                kind,
                span,
                self.scope.read & visible,
                self.scope.visible & !visible,
            ));
        }
        if let Some(span) = gap {
            self.report_error(
                span,
                "a gap stands between two lines of a sequence",
                "`def` and `use` lines need none",
            );
        }
        pending
    }

    fn check_line(&mut self, roles: &[Word], instr: &'s ast::Instr<'s>) -> Line {
        let has = |role: &str| roles.iter().any(|word| word.text == role);
        let role = [("def", Role::Def), ("use", Role::Use)].into_iter().find(|(word, _)| has(word));
        let role = role.map_or(Role::Sequence, |(_, role)| role);
        let (variable, test) = self.check_head(&instr.head);
        let opcodes = test.as_ref().and_then(|test| self.list_passing_opcodes(test));
        let known: Vec<Opcode> = opcodes.iter().flat_map(|set| set.iter()).collect();
        let mut line = Line {
            role,
            keep: has("keep"),
            here: has("here"),
            commutative: has("commutative"),
            instr: variable,
            test,
            opcodes,
            flags: self.check_instr_flags(&instr.flags),
            results: None,
            sources: None,
            implicit: Vec::new(),
            rest: None,
            fields: Vec::new(),
            span: instr.span,
        };
        if line.commutative && line.opcodes.is_some() {
            let commuted = known.iter().filter_map(|opcode| opcode.related(Relation::Commuted));
            line.opcodes = Some(commuted.chain(known.iter().copied()).collect());
        }
        if !instr.results.is_empty() {
            line.results =
                Some(instr.results.iter().map(|result| self.check_pattern(result, Type::Reg)).collect());
        }
        for operand in &instr.operands {
            let pattern =
                self.check_pattern(operand, if operand.spread { Type::List } else { Type::Operand });
            if operand.spread {
                line.rest = Some(pattern);
            } else if pattern.flags.contains(RegFlags::IMPLICIT) {
                line.implicit.push(pattern);
            } else {
                line.sources.get_or_insert_default().push(pattern);
            }
        }
        for field in &instr.fields {
            let key = match field.key.kind {
                ExprKind::Variable(text) => {
                    Key::Variable(self.declare_or_reuse(Word { text, span: field.key.span }, Type::Any))
                }
                _ => self.check_key(&field.key, &known),
            };
            line.fields.push((key, self.check_pattern(&field.value, Type::Operand)));
        }
        let results = (line.results.is_some() || line.sources.is_some()).then_some(instr.results.len());
        let sources = line.sources.as_ref().filter(|_| line.rest.is_none()).map(Vec::len);
        self.check_generic_sources(&known, instr);
        self.check_operand_counts(&known, results, sources, instr.span);
        line
    }

    /// The variable and the constraint in the opcode position.
    fn check_head(&mut self, head: &'s ast::Expr<'s>) -> (Option<Slot>, Option<Test>) {
        let (name, constraint) = match &head.kind {
            ExprKind::Is(sides) => (Some(&sides[0]), Some(&sides[1])),
            ExprKind::Variable(_) => (Some(head), None),
            _ => (None, Some(head)),
        };
        let test = constraint.map(|constraint| self.check_constraint(constraint));
        if let (Some(test), Some(constraint)) = (&test, constraint)
            && !Type::Opcode.accepts(test.ty())
        {
            let label = format!("this is a constraint on {}", test.ty().describe());
            self.report_error(constraint.span, "expected an opcode, or a property of one", label);
        }
        let variable = name.and_then(|name| match name.kind {
            ExprKind::Variable(text) => {
                Some(self.declare_or_reuse(Word { text, span: name.span }, Type::Instr))
            }
            ExprKind::Name("_") => None,
            _ => {
                self.report_error(name.span, "expected a variable", "only a variable takes a constraint");
                None
            }
        });
        (variable, test)
    }

    fn check_pattern(&mut self, operand: &'s ast::Operand<'s>, ty: Type) -> Pattern {
        let (mut value, whole) = match &operand.value.kind {
            ExprKind::Binary("in", sides) if self.as_variable(&sides[1]).is_some() => {
                (&sides[0], self.as_variable(&sides[1]))
            }
            _ => (&operand.value, None),
        };
        let (mut test, mut ty) = (None, ty);
        if let ExprKind::Is(sides) = &value.kind {
            let constraint = self.check_constraint(&sides[1]);
            if !ty.accepts(constraint.ty()) {
                self.report_mismatch(sides[1].span, ty, constraint.ty());
            } else if ty == Type::Operand && constraint.ty() != Type::Any {
                ty = constraint.ty();
            }
            (value, test) = (&sides[0], Some(constraint));
        }
        let shape = match (&value.kind, self.as_variable(value), whole) {
            (_, Some(part), Some(whole)) => {
                Shape::Within(self.declare_or_reuse(part, Type::Reg), self.declare_or_reuse(whole, Type::Reg))
            }
            (_, None, Some(_)) => {
                self.report_error(value.span, "expected a variable", "`?part in ?whole` binds the part");
                Shape::Any
            }
            (_, Some(name), None) => Shape::Variable(self.declare_or_reuse(name, ty)),
            (ExprKind::Name("_"), ..) => Shape::Any,
            (ExprKind::Member(of, member), ..)
                if let (Some(name), Some(sub)) =
                    (self.as_variable(of), crate::target::SubReg::from_name(member.text)) =>
            {
                Shape::Part(self.declare_or_reuse(name, Type::Reg), sub)
            }
            _ if let Some((name, help)) = self.find_unbound_variable(value) => {
                let message = format!("an expression cannot bind `{}`", name.text);
                self.report_error_with_help(value.span, message, "this can only be compared with", help);
                Shape::Variable(self.declare(name, ty))
            }
            _ => Shape::Equal(self.check_typed_expr(value, Type::Operand)),
        };
        Pattern { flags: self.check_operand_flags(&operand.flags), shape, test, span: operand.value.span }
    }

    /// The unbound variable that an operand's expression starts with, and what was likely meant.
    fn find_unbound_variable(&self, expr: &ast::Expr<'s>) -> Option<(Word<'s>, &'static str)> {
        let (inner, help) = match &expr.kind {
            ExprKind::Variable(text) if self.scope.find(text).is_none() => {
                return Some((
                    self.as_variable(expr)?,
                    "bind the operand to a variable, and compute with `let`",
                ));
            }
            ExprKind::Binary(_, sides) => return self.find_unbound_variable(&sides[0]),
            ExprKind::Is(sides) => {
                (&sides[0], "several constraints go in brackets, as in `?c:(imm | global)`")
            }
            ExprKind::Unary("-", value) => {
                (&**value, "a negated float source is a modifier, as in `{ src0_modifiers: 1 }`")
            }
            _ => return None,
        };
        Some((self.find_unbound_variable(inner)?.0, help))
    }

    pub(super) fn as_variable(&self, expr: &ast::Expr<'s>) -> Option<Word<'s>> {
        match expr.kind {
            ExprKind::Variable(text) => Some(Word { text, span: expr.span }),
            _ => None,
        }
    }
}
