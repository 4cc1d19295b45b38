//! What a rule's conditions name, directly or through functions. That tells what context to try it in.

use rustc_hash::FxHashSet;

use crate::dsl::builtins::{Blocks, Code};
use crate::dsl::{Action, Builtin, Case, Constant, Expr, Line, Rule, RuleSet, StepKind, Test};
use crate::target::{Opcode, Property};

#[derive(Default)]
pub struct Mentions {
    /// In the order met.
    pub opcodes: Vec<Opcode>,
    /// Whether it asks an analysis that knows the constants in registers.
    pub reads_constants: bool,
    /// Whether it asks the value analysis.
    pub reads_facts: bool,
    /// Whether it looks at the instruction that computes a register.
    pub looks_up: bool,
    /// Whether it looks at instructions that its pattern does not name.
    pub inspects_code: bool,
    /// Whether it adds or removes an edge between blocks.
    pub changes_edges: bool,
    functions: FxHashSet<usize>,
    macros: FxHashSet<usize>,
}

impl Mentions {
    pub fn of(rules: &RuleSet, rule: &Rule) -> Self {
        let mut mentions = Self::default();
        for line in &rule.lines {
            let tests = line.patterns().filter_map(|pattern| pattern.test.as_ref());
            tests
                .chain(line.test.iter().filter(|_| line.opcodes.is_none()))
                .for_each(|test| mentions.test(rules, test));
        }
        for step in rule.plan.iter().chain(rule.cases.iter().flat_map(|case| &case.plan)) {
            if let StepKind::Guard(expr) | StepKind::Let(_, expr) | StepKind::For(_, expr) = &step.kind {
                mentions.expr(rules, expr);
            }
        }
        rule.cases.iter().for_each(|case| mentions.actions(rules, &case.actions));
        let replaces_branch = |line: &Line| {
            line.is_replaced()
                && line.opcodes.as_ref().is_some_and(|set| set.iter().any(|it| it.has(Property::Branch)))
        };
        mentions.changes_edges |= rule.lines.iter().any(replaces_branch);
        let mut seen = FxHashSet::default();
        mentions.opcodes.retain(|&opcode| seen.insert(opcode));
        mentions
    }

    fn actions(&mut self, rules: &RuleSet, actions: &[Action]) {
        for action in actions {
            match action {
                Action::Emit(expr, _) | Action::Let(_, expr) | Action::Require(expr, _) => {
                    self.expr(rules, expr)
                }
                Action::Call(index, arguments) => {
                    arguments.iter().for_each(|argument| self.expr(rules, argument));
                    if self.macros.insert(*index) {
                        self.actions(rules, &rules.macros[*index].actions);
                    }
                }
                Action::Redirect(..) | Action::Unlink(_) => self.changes_edges = true,
                Action::For(_, _, body) | Action::Place(_, _, body) | Action::Bundle(_, body) => {
                    self.actions(rules, body)
                }
                Action::If(branches, otherwise) => {
                    for (condition, body) in branches {
                        self.expr(rules, condition);
                        self.actions(rules, body);
                    }
                    self.actions(rules, otherwise);
                }
                _ => {}
            }
        }
    }

    fn expr(&mut self, rules: &RuleSet, expr: &Expr) {
        let parts: Vec<&Expr> = match expr {
            Expr::Constant(Constant::Opcode(opcode)) => return self.opcodes.push(*opcode),
            Expr::Constant(_) | Expr::Variable(_) | Expr::Has(_) | Expr::InForm(_) => return,
            Expr::Unary(_, only) | Expr::Related(_, only) | Expr::Fresh(_, only) => vec![only],
            Expr::Binary(_, sides) | Expr::Index(sides) => sides.iter().collect(),
            Expr::If(parts) => parts.iter().collect(),
            Expr::List(elements) => elements.iter().collect(),
            Expr::Comprehension(it) => [&it.list, &it.element].into_iter().chain(&it.filter).collect(),
            Expr::Build(it) => {
                it.operands.iter().chain(it.fields.iter().map(|it| &it.1)).map(|it| &it.value).collect()
            }
            Expr::Is(value, test) => {
                self.test(rules, test);
                vec![value]
            }
            Expr::Match(subject, arms) => {
                arms.iter().for_each(|(test, _)| self.test(rules, test));
                arms.iter().map(|(_, value)| value).chain([&**subject]).collect()
            }
            Expr::Call(function, arguments) => {
                self.function(rules, *function);
                arguments.iter().collect()
            }
            Expr::Builtin(builtin, arguments) => {
                self.reads_constants |= builtin.reads_constants();
                self.inspects_code |= matches!(
                    builtin,
                    Builtin::Blocks(Blocks::Instructions)
                        | Builtin::Code(Code::Next | Code::Previous | Code::Between)
                );
                self.reads_facts |= matches!(builtin, Builtin::Facts(_));
                self.looks_up |= *builtin == Builtin::Code(Code::Definition);
                arguments.iter().collect()
            }
        };
        parts.into_iter().for_each(|part| self.expr(rules, part));
    }

    fn function(&mut self, rules: &RuleSet, index: usize) {
        if self.functions.insert(index) {
            let function = &rules.functions[index];
            function
                .prelude
                .iter()
                .map(|(_, expr)| expr)
                .chain([&function.result])
                .for_each(|it| self.expr(rules, it));
        }
    }

    fn test(&mut self, rules: &RuleSet, test: &Test) {
        match test {
            Test::Opcodes(set) => self.opcodes.extend(set.iter()),
            Test::Equal(Constant::Opcode(opcode)) => self.opcodes.push(*opcode),
            Test::Call(function) => self.function(rules, *function),
            Test::Not(test) => self.test(rules, test),
            Test::Both(tests) | Test::Either(tests) => tests.iter().for_each(|test| self.test(rules, test)),
            _ => {}
        }
    }
}

/// Whether a case can change the code.
pub fn rewrites(rule: &Rule, case: &Case) -> bool {
    let fails = case.actions.iter().any(|action| matches!(action, Action::Error(_)));
    !fails && (rule.lines.iter().any(|line| line.is_replaced()) || !only_asks(&case.actions))
}

fn only_asks(actions: &[Action]) -> bool {
    actions.iter().all(|action| match action {
        Action::Apply(..) | Action::Hint(..) | Action::Let(..) | Action::Require(..) => true,
        Action::For(_, _, body) => only_asks(body),
        Action::If(branches, otherwise) => {
            branches.iter().all(|(_, body)| only_asks(body)) && only_asks(otherwise)
        }
        _ => false,
    })
}
