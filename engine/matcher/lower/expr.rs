//! Lowering expressions, constraints and functions to terms.

use super::lowerer::{Bindings, Callee, Lowerer};
use crate::dsl::builtins::List;
use crate::dsl::{self, Binary, Builtin, Constant, Expr, Key, Slot, Test, Unary};
use crate::matcher::ir::{Argument, Comprehension, Node, OperandKindSet, Predicate, Template, Term};
use crate::matcher::value::Value;

/// `any`, `all` and `first` over a written list of at most this many elements are unrolled.
const MAX_UNROLLED_ELEMENTS: usize = 16;

impl Lowerer<'_> {
    pub fn lower_expr(&mut self, expr: &Expr) -> Term {
        self.node_count += 1;
        let node = match expr {
            Expr::Constant(constant) => Node::Const((*constant).into()),
            Expr::Variable(slot) => {
                return self.get_variable(*slot).unwrap_or_else(|| self.make_const(Value::None));
            }
            Expr::Unary(Unary::Not, operand) => Node::Not(self.lower_expr(operand)),
            Expr::Unary(Unary::Complement, operand) => {
                Node::Binary(Binary::BitXor, self.lower_expr(operand), self.make_const(-1_i64))
            }
            Expr::Unary(Unary::Negate, operand) => {
                Node::Binary(Binary::Subtract, self.make_const(0_i64), self.lower_expr(operand))
            }
            Expr::Binary(operator, sides) => return self.lower_binary(*operator, sides),
            Expr::If(parts) => {
                let condition = self.lower_expr(&parts[0]);
                return self.lower_if(
                    condition,
                    |lowerer| lowerer.lower_expr(&parts[1]),
                    |lowerer| lowerer.lower_expr(&parts[2]),
                );
            }
            Expr::Match(subject, arms) => {
                let subject = self.lower_expr(subject);
                return self.with_shared(subject, |lowerer, subject| lowerer.lower_arms(&subject, arms));
            }
            Expr::Is(subject, test) => {
                let subject = self.lower_expr(subject);
                return self.lower_test(subject, test);
            }
            Expr::Call(function, arguments) => {
                let arguments = self.lower_arguments(arguments);
                return self.lower_call(*function, arguments);
            }
            Expr::Builtin(Builtin::List(quantifier @ (List::Any | List::All | List::First)), arguments)
                if let [Expr::Comprehension(source)] = &**arguments
                    && let Some(unrolled) = self.unroll(*quantifier, source) =>
            {
                return unrolled;
            }
            Expr::Builtin(builtin, arguments) => Node::Builtin(*builtin, self.lower_each(arguments)),
            Expr::Related(relation, operand) => Node::Related(*relation, self.lower_expr(operand)),
            Expr::Has(feature) => Node::Const(self.folder.environment.subtarget.has(*feature).into()),
            Expr::InForm(stage) => Node::InStage(*stage),
            Expr::List(elements) => Node::List(self.lower_each(elements)),
            Expr::Comprehension(source) => {
                self.with_nested_scope(|lowerer| lowerer.lower_comprehension(source))
            }
            Expr::Index(sides) => Node::Index(self.lower_expr(&sides[0]), self.lower_expr(&sides[1])),
            Expr::Build(template) => Node::Build(Box::new(self.lower_template(template))),
            Expr::Fresh(slot, class) => {
                let Some(&Node::Local(local)) = self.get_variable(*slot).as_deref() else {
                    unreachable!("`lower_template` gives each new register its local")
                };
                Node::NewRegister(local, self.lower_expr(class))
            }
        };
        self.make(node)
    }

    pub(super) fn lower_each(&mut self, exprs: &[Expr]) -> Box<[Term]> {
        exprs.iter().map(|expr| self.lower_expr(expr)).collect()
    }

    /// The arguments of a call. Each is stored in the next free local once evaluated, so later ones avoid that.
    pub(super) fn lower_arguments(&mut self, arguments: &[Expr]) -> Box<[Term]> {
        self.with_nested_scope(|lowerer| {
            let lower_argument = |argument| {
                let term = lowerer.lower_expr(argument);
                lowerer.allocate_local();
                term
            };
            arguments.iter().map(lower_argument).collect()
        })
    }

    pub(super) fn lower_key(&mut self, key: &Key) -> Term {
        match key {
            Key::Name(name) => self.make_const(Value::OperandName(*name)),
            Key::Variable(slot) => self.lower_expr(&Expr::Variable(*slot)),
            Key::Computed(key) => self.lower_expr(key),
        }
    }

    fn lower_binary(&mut self, operator: Binary, [left, right]: &[Expr; 2]) -> Term {
        let left = self.lower_expr(left);
        match operator {
            Binary::And if left.as_truth() == Some(false) => return self.make_const(false),
            Binary::Or if left.as_truth() == Some(true) => return self.make_const(true),
            Binary::Otherwise if left.has_value() => return left,
            _ => {}
        }
        let right = self.lower_expr(right);
        self.make(match operator {
            Binary::And => Node::And(left, right),
            Binary::Or => Node::Or(left, right),
            Binary::Otherwise => Node::Coalesce(left, right),
            _ => Node::Binary(operator, left, right),
        })
    }

    /// Lowers only the branches that can be taken, which is what ends the inlining of most recursion.
    fn lower_if(
        &mut self,
        condition: Term,
        then: impl FnOnce(&mut Self) -> Term,
        otherwise: impl FnOnce(&mut Self) -> Term,
    ) -> Term {
        match condition.as_truth() {
            Some(true) => then(self),
            Some(false) => otherwise(self),
            None => {
                let node = Node::If(condition, then(self), otherwise(self));
                self.make(node)
            }
        }
    }

    /// Lowers `body` with a repeatable term for the value of `term`.
    fn with_shared(&mut self, term: Term, body: impl FnOnce(&mut Self, Term) -> Term) -> Term {
        self.with_nested_scope(|lowerer| {
            let mut bindings = Bindings::new();
            let shared = lowerer.share(term, &mut bindings);
            let body = body(lowerer, shared);
            lowerer.wrap_in_bindings(bindings, body)
        })
    }

    /// A table may have thousands of arms, so neither this nor the evaluator recurses on them.
    fn lower_arms(&mut self, subject: &Term, arms: &[(Test, Expr)]) -> Term {
        let mut open_arms = Vec::new();
        for (test, value) in arms {
            let condition = self.lower_test(subject.clone(), test);
            match condition.as_truth() {
                Some(false) => {}
                Some(true) if open_arms.is_empty() => return self.lower_expr(value),
                _ => open_arms.push((condition, self.lower_expr(value))),
            }
        }
        self.make(if open_arms.is_empty() {
            Node::Const(Value::None)
        } else {
            Node::Select(open_arms.into())
        })
    }

    /// Whether `subject` passes `test`, as `true` or `false`.
    pub fn lower_test(&mut self, subject: Term, test: &Test) -> Term {
        let predicate = match test {
            _ if let Some(kinds) = OperandKindSet::from_test(test) => Predicate::KindIn(kinds),
            Test::Any | Test::Kind(_) | Test::Bank(_) => unreachable!("the kind decides these"),
            Test::Class(class) => Predicate::Class(*class),
            Test::Type(ty) => Predicate::Type(*ty),
            Test::RegFlag(flag) => Predicate::RegFlag(*flag),
            Test::Opcodes(set) => Predicate::OpcodeIn(set.clone()),
            Test::Property(property) => Predicate::Property(*property),
            Test::InstrFlag(flag) => Predicate::InstrFlags(*flag),
            _ => {
                let condition = self.lower_compound_test(subject, test);
                return self.folder.make_boolean(condition);
            }
        };
        self.make(Node::Is(subject, predicate))
    }

    fn lower_compound_test(&mut self, subject: Term, test: &Test) -> Term {
        let node = match test {
            Test::Call(function) => return self.lower_call(*function, [subject].into()),
            Test::Builtin(builtin) => Node::Builtin(*builtin, [subject].into()),
            Test::Related(relation) => Node::Related(*relation, subject),
            Test::Equal(constant) => Node::Binary(Binary::Equal, subject, self.make_const(*constant)),
            Test::Not(test) => Node::Not(self.lower_test(subject, test)),
            Test::Both(tests) | Test::Either(tests) => {
                let is_either = matches!(test, Test::Either(_));
                return self.with_shared(subject, |lowerer, subject| {
                    let left = lowerer.lower_test(subject.clone(), &tests[0]);
                    if left.as_truth() == Some(is_either) {
                        return left;
                    }
                    let right = lowerer.lower_test(subject, &tests[1]);
                    lowerer.make(if is_either { Node::Or(left, right) } else { Node::And(left, right) })
                });
            }
            _ => return self.lower_test(subject, test),
        };
        self.make(node)
    }

    fn lower_call(&mut self, index: usize, arguments: Box<[Term]>) -> Term {
        let function = &self.rules.functions[index];
        if self.should_inline(Callee::Function(index), &arguments) {
            let lower_body =
                |lowerer: &mut Self| lowerer.lower_function_body(&function.prelude, &function.result);
            let (bindings, body) =
                self.inline(Callee::Function(index), function.slots, &arguments, lower_body);
            // The evaluator caches the value of an invariant constant, which beats anything but a literal.
            if !arguments.is_empty() || !function.invariant || body.as_const().is_some() {
                return self.wrap_in_bindings(bindings, body);
            }
        }
        self.make(Node::Call(index, self.scope.next_local, arguments))
    }

    /// The body of a function whose parameters are the first locals.
    pub fn lower_function(&mut self, index: usize) -> Term {
        let function = &self.rules.functions[index];
        self.open_frame(function.slots, function.arity);
        self.lower_function_body(&function.prelude, &function.result)
    }

    fn lower_function_body(&mut self, prelude: &[(Option<Slot>, Expr)], result: &Expr) -> Term {
        let mut clauses = Vec::new();
        for (slot, expr) in prelude {
            let (mut bindings, mut condition) = (Bindings::new(), self.lower_expr(expr));
            if let Some(slot) = *slot {
                let value = self.share(condition, &mut bindings);
                self.set_variable(slot, value.clone());
                condition = self.folder.make_is_some(value);
            }
            if condition.as_truth() == Some(false) {
                return self.make_const(Value::None);
            }
            clauses.push((bindings, condition));
        }
        let (result, none) = (self.lower_expr(result), self.make_const(Value::None));
        clauses.into_iter().rfold(result, |body, (bindings, condition)| {
            let guarded = self.make(Node::If(condition, body, none.clone()));
            self.wrap_in_bindings(bindings, guarded)
        })
    }

    fn lower_comprehension(&mut self, source: &dsl::Comprehension) -> Node {
        let list = self.lower_expr(&source.list);
        let binders = source.binders.iter().map(|&slot| self.bind_to_new_local(slot)).collect();
        let filter = source.filter.as_ref().map(|filter| self.lower_expr(filter));
        Node::Comprehension(Box::new(Comprehension {
            list,
            binders,
            filter,
            element: self.lower_expr(&source.element),
        }))
    }

    fn unroll(&mut self, quantifier: List, source: &dsl::Comprehension) -> Option<Term> {
        let (Expr::List(elements), &[binder]) = (&source.list, &source.binders[..]) else { return None };
        let is_constant = |element: &Expr| matches!(element, Expr::Constant(_));
        if !self.optimizes() || elements.len() > MAX_UNROLLED_ELEMENTS || !elements.iter().all(is_constant) {
            return None;
        }
        let fallback = if quantifier == List::First { Value::None } else { (quantifier == List::All).into() };
        let (mut arms, always) = (Vec::new(), self.make_const(true));
        for element in elements {
            let element = self.lower_expr(element);
            self.set_variable(binder, element);
            let filter = source.filter.as_ref().map_or(always.clone(), |filter| self.lower_expr(filter));
            let value = self.lower_expr(&source.element);
            let (is_decisive, result) = match quantifier {
                List::First if value.is_trivial() => (value.clone(), value),
                List::First => return None,
                List::All => (self.make(Node::Not(value)), self.make_const(false)),
                _ => (value, always.clone()),
            };
            let condition = self.make(Node::And(filter, is_decisive));
            if condition.as_truth() != Some(false) {
                arms.push((condition, result));
            }
        }
        arms.push((always, self.make_const(fallback)));
        Some(if arms[0].0.as_truth() == Some(true) {
            arms.swap_remove(0).1
        } else {
            self.make(Node::Select(arms.into()))
        })
    }

    fn lower_template(&mut self, template: &dsl::Template) -> Template {
        // First, because a new register stays bound after the locals inside the operands are reused.
        for result in &template.results {
            if let Expr::Fresh(slot, _) = result.value {
                self.bind_to_new_local(slot);
            }
        }
        let lower_argument = |lowerer: &mut Self, argument: &dsl::Argument| Argument {
            value: lowerer.lower_expr(&argument.value),
            flags: argument.flags,
            is_tied: argument.tied,
            is_spread: argument.spread,
            is_dropped: matches!(argument.value, Expr::Constant(Constant::None)),
        };
        Template {
            head: self.lower_expr(&template.head),
            opcode: template.opcode.as_ref().map(|opcode| self.lower_expr(opcode)),
            flags: template.flags,
            results: template.results.iter().map(|result| lower_argument(self, result)).collect(),
            operands: template.operands.iter().map(|operand| lower_argument(self, operand)).collect(),
            fields: template
                .fields
                .iter()
                .map(|(key, field)| (self.lower_key(key), lower_argument(self, field)))
                .collect(),
        }
    }
}
