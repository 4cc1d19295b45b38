//! Lowering an instruction pattern, for one opcode, to tests of its operands.

use super::lowerer::Lowerer;
use crate::dsl::builtins::List;
use crate::dsl::{Binary, Builtin, Line, Listing, Pattern, Rule, Shape, Slot, Slots};
use crate::matcher::ir::{Comprehension, LineIndex, Node, Predicate, Step, Term};
use crate::matcher::operands::{get_tuple_dwords, has_field};
use crate::matcher::value::Value;
use crate::mir::RegFlags;
use crate::target::{Opcode, Property};

/// The pattern cannot match.
pub(super) struct Unsatisfiable;

pub(super) type Lowered<T = ()> = Result<T, Unsatisfiable>;

/// An instruction pattern with the instruction that it is matched against.
pub(super) struct Subject<'a> {
    pub rule: &'a Rule,
    pub line: LineIndex,
    /// [`Node::Instr`] or [`Node::Commuted`].
    pub instr: Term,
    pub opcode: Opcode,
    /// The variables that this pattern binds.
    pub binds: Slots,
}

impl<'a> Subject<'a> {
    pub fn get_pattern(&self) -> &'a Line {
        &self.rule.lines[self.line.index()]
    }
}

/// Adds the steps that test `condition`, one for each conjunct so that rules can share them.
pub(super) fn require(condition: Term, steps: &mut Vec<Step>) -> Lowered {
    match &*condition {
        Node::Const(value) if value.is_true() => {}
        Node::Const(_) => return Err(Unsatisfiable),
        Node::And(left, right) => {
            require(left.clone(), steps)?;
            require(right.clone(), steps)?;
        }
        _ => steps.push(Step::Require(condition)),
    }
    Ok(())
}

impl Lowerer<'_> {
    /// Binds a variable to `value`, which must not be `none`.
    pub(super) fn bind(&mut self, slot: Slot, value: Term, steps: &mut Vec<Step>) -> Lowered {
        if value.is_trivial() {
            self.set_variable(slot, value.clone());
            return require(self.folder.make_is_some(value), steps);
        }
        steps.push(Step::Bind(self.bind_to_new_local(slot), value));
        Ok(())
    }

    fn require_node(&mut self, node: Node, steps: &mut Vec<Step>) -> Lowered {
        require(self.make(node), steps)
    }

    /// All of the pattern but its fields.
    pub(super) fn lower_pattern(
        &mut self,
        subject: &Subject,
        result_count: usize,
        steps: &mut Vec<Step>,
    ) -> Lowered {
        let pattern = subject.get_pattern();
        if let Some(test) = &pattern.test {
            require(self.lower_test(subject.instr.clone(), test), steps)?;
        }
        if !pattern.flags.is_empty() {
            self.require_node(Node::Is(subject.instr.clone(), Predicate::InstrFlags(pattern.flags)), steps)?;
        }
        if let Some(slot) = pattern.instr {
            match self.get_variable(slot) {
                Some(bound) => {
                    self.require_node(Node::Binary(Binary::Equal, bound, subject.instr.clone()), steps)?
                }
                None => self.set_variable(slot, subject.instr.clone()),
            }
        }
        if pattern.results.as_ref().is_some_and(|results| results.len() != result_count) {
            return Err(Unsatisfiable);
        }
        let (sources, next_index) = self.lay_out_sources(subject, result_count, steps)?;
        let (mut zero_indexes, results) = (0_u64, pattern.results.iter().flatten().map(Some).enumerate());
        for (index, operand_pattern) in results.chain(sources) {
            let original_index = self.get_original_index(subject, index)?;
            let Some(operand_pattern) = operand_pattern else {
                zero_indexes |= 1 << original_index;
                continue;
            };
            let operand =
                self.make(Node::Operand { line: subject.line, index: original_index as u32, variable: None });
            let index = self.make_const(index);
            self.lower_operand(subject, operand_pattern, operand, index, steps)?;
        }
        if zero_indexes != 0 {
            self.require_node(Node::AreZero(subject.line, zero_indexes), steps)?;
        }
        for implicit in &pattern.implicit {
            self.lower_implicit(subject, implicit, steps)?;
        }
        if let Some(Pattern { shape: Shape::Variable(slot), .. }) = pattern.rest {
            let rest = self.make(Node::RestOperands(subject.instr.clone(), next_index as u32));
            self.unify(subject, slot, rest, steps)?;
        }
        Ok(())
    }

    pub(super) fn get_original_index(&self, subject: &Subject, index: usize) -> Lowered<usize> {
        match *subject.instr {
            Node::Commuted(_, opcode) => self.folder.get_original_index(opcode, index).ok_or(Unsatisfiable),
            _ => Ok(index),
        }
    }

    /// The index and pattern of each listed source, with no pattern for an omitted modifier; and the next index.
    #[allow(clippy::type_complexity)]
    fn lay_out_sources<'r>(
        &mut self,
        subject: &Subject<'r>,
        result_count: usize,
        steps: &mut Vec<Step>,
    ) -> Lowered<(Vec<(usize, Option<&'r Pattern>)>, usize)> {
        let (pattern, infos) = (subject.get_pattern(), subject.opcode.operands());
        let Some(sources) = &pattern.sources else { return Ok((Vec::new(), result_count)) };
        let has_rest = pattern.rest.is_some();
        if subject.opcode.has(Property::Variadic) {
            let end = result_count + sources.len();
            let operator = if has_rest { Binary::GreaterOrEqual } else { Binary::Equal };
            let (count, expected) = (self.make(Node::ExplicitCount(subject.line)), self.make_const(end));
            self.require_node(Node::Binary(operator, count, expected), steps)?;
            return Ok(((result_count..).zip(sources.iter().map(Some)).collect(), end));
        }
        let listing = Listing::of(subject.opcode, sources.len())
            .or(has_rest.then_some(Listing::Full))
            .ok_or(Unsatisfiable)?;
        let (mut layout, mut sources, mut index) = (Vec::new(), sources.iter(), result_count);
        while let Some(info) = infos.get(index) {
            if listing.includes(info) {
                let Some(source) = sources.next() else { break };
                layout.push((index, Some(source)));
            } else if !has_field(pattern, info.name()) {
                layout.push((index, None));
            }
            index += 1;
        }
        if sources.next().is_some() || index < infos.len() && !has_rest {
            return Err(Unsatisfiable);
        }
        Ok((layout, index))
    }

    /// Matches the first implicit operand of the right direction that fits `pattern`.
    fn lower_implicit(&mut self, subject: &Subject, pattern: &Pattern, steps: &mut Vec<Step>) -> Lowered {
        let index_local = self.allocate_local();
        let (index, outer_scope) = (self.make(Node::Local(index_local)), self.scope.clone());
        let mut filter_steps = Vec::new();
        self.lower_field(subject, pattern, index.clone(), &mut filter_steps)?;
        self.scope = outer_scope;
        let always = self.make_const(true);
        let filter = filter_steps.into_iter().rfold(always, |rest, step| match step {
            Step::Require(condition) => self.make(Node::And(condition, rest)),
            Step::Bind(local, value) => {
                let bound = self.make(Node::Local(local));
                let is_bound = self.folder.make_is_some(bound);
                let body = self.make(Node::And(is_bound, rest));
                self.make(Node::Let(local, value, body))
            }
        });
        let list = self.make(Node::ImplicitIndexes(subject.line, pattern.flags.contains(RegFlags::DEF)));
        let search = Comprehension {
            list,
            binders: [index_local].into(),
            filter: Some(filter),
            element: index.clone(),
        };
        let matches = self.make(Node::Comprehension(Box::new(search)));
        steps.push(Step::Bind(
            index_local,
            self.make(Node::Builtin(Builtin::List(List::First), [matches].into())),
        ));
        self.lower_field(subject, pattern, index, steps)
    }

    /// Matches the operand that `key` names, which must exist.
    pub(super) fn lower_field(
        &mut self,
        subject: &Subject,
        pattern: &Pattern,
        key: Term,
        steps: &mut Vec<Step>,
    ) -> Lowered {
        let mut operand = self.make(Node::Index(subject.instr.clone(), key.clone()));
        if operand.is_trivial() {
            require(self.folder.make_is_some(operand.clone()), steps)?;
        } else {
            let local = self.allocate_local();
            steps.push(Step::Bind(local, operand));
            operand = self.make(Node::Local(local));
        }
        self.lower_operand(subject, pattern, operand, key, steps)
    }

    pub(super) fn lower_operand(
        &mut self,
        subject: &Subject,
        pattern: &Pattern,
        operand: Term,
        key: Term,
        steps: &mut Vec<Step>,
    ) -> Lowered {
        for flag in pattern.flags.iter() {
            self.require_node(Node::Is(operand.clone(), Predicate::RegFlag(flag)), steps)?;
        }
        match pattern.shape {
            Shape::Any => {}
            Shape::Variable(slot) => self.unify(subject, slot, operand.clone(), steps)?,
            Shape::Part(slot, sub) => match self.get_variable(slot) {
                Some(whole) => {
                    let sub = self.make_const(Value::Operand(crate::mir::Operand::SubRegIndex(sub)));
                    let part = self.make(Node::Index(whole, sub));
                    self.require_node(Node::Binary(Binary::Equal, part, operand.clone()), steps)?;
                }
                None => {
                    let whole = self.make(Node::Enclosing(
                        operand.clone(),
                        Some((sub, get_tuple_dwords(subject.rule, slot))),
                    ));
                    self.unify(subject, slot, whole, steps)?;
                }
            },
            Shape::Within(part, slot) => {
                match self.get_variable(slot) {
                    Some(whole) => {
                        self.require_node(Node::Within(operand.clone(), whole.clone()), steps)?;
                        self.require_value_carried(subject, slot, whole, operand.clone(), steps)?;
                    }
                    None => {
                        let whole = self.make(Node::Enclosing(operand.clone(), None));
                        self.unify(subject, slot, whole, steps)?;
                    }
                }
                self.unify(subject, part, operand.clone(), steps)?;
            }
            Shape::Equal(ref expected) => {
                let terms = [self.lower_expr(expected), key, operand.clone()];
                self.require_node(Node::ReadsAs(subject.opcode, Box::new(terms)), steps)?;
            }
        }
        match &pattern.test {
            Some(test) => require(self.lower_test(operand, test), steps),
            None => Ok(()),
        }
    }

    /// Binds an unbound variable to `value`, or compares a bound one with it.
    fn unify(&mut self, subject: &Subject, slot: Slot, value: Term, steps: &mut Vec<Step>) -> Lowered {
        let Some(bound) = self.get_variable(slot) else {
            let named = self.make(Node::Named(slot, value));
            return self.bind(slot, named, steps);
        };
        self.require_node(Node::Binary(Binary::Equal, bound.clone(), value.clone()), steps)?;
        self.require_value_carried(subject, slot, bound, value, steps)
    }

    fn require_value_carried(
        &mut self,
        subject: &Subject,
        slot: Slot,
        bound: Term,
        operand: Term,
        steps: &mut Vec<Step>,
    ) -> Lowered {
        if subject.binds >> slot & 1 == 1 {
            return Ok(());
        }
        self.require_node(Node::Carries(bound, operand), steps)
    }
}
