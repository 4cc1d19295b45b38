//! Evaluating terms.

use super::evaluator::Evaluator;
use super::ir::{Comprehension, LineIndex, Local, Node, OperandKindSet, Predicate, Step, Term};
use super::operands::{find_undefined_read, get_enclosing_register};
use super::operators::{get_operand_bits, get_operand_index, test_opcode};
use super::value::{InstrRef, Value, Values};
use crate::analysis::access;
use crate::dsl::builtins::{List, Register};
use crate::dsl::{Binary, Builtin};
use crate::mir::{Operand, Reg, RegFlags};
use crate::target::{Opcode, PhysReg};

impl Evaluator<'_, '_> {
    /// Runs a step, and returns whether the search goes on.
    #[inline]
    pub fn run_step(&mut self, step: &Step) -> bool {
        match step {
            Step::Require(condition) => self.eval_condition(condition),
            Step::Bind(local, term) => self.bind(*local, term),
        }
    }

    /// Binds `local`, and returns whether it has a value.
    #[inline]
    pub fn bind(&mut self, local: Local, term: &Term) -> bool {
        let value = self.eval(term);
        self.state.stack.set(local, value);
        !value.is_none()
    }

    /// The leaves are inlined into every caller.
    #[inline(always)]
    pub fn eval(&mut self, term: &Term) -> Value {
        match **term {
            Node::Const(value) => value,
            Node::Local(local) => self.state.stack.get(local),
            Node::Operand { line, index, variable } => {
                let owner = self.get_matched(line);
                let Some(&operand) = self.get_instr(owner).operands.get(index as usize) else {
                    return Value::None;
                };
                match variable {
                    Some(slot) => Value::from(operand).with_name(slot),
                    None => Value::from_operand_of(owner, operand),
                }
            }
            _ => self.eval_compound(term),
        }
    }

    /// Conditions are most of the work, so they have a path of their own that makes no values.
    pub fn eval_condition(&mut self, term: &Term) -> bool {
        let is_true = match &**term {
            Node::Not(operand) => !self.eval_condition(operand),
            Node::And(left, right) => self.eval_condition(left) && self.eval_condition(right),
            Node::Or(left, right) => self.eval_condition(left) || self.eval_condition(right),
            Node::Is(subject, predicate) => {
                let subject = self.eval(subject);
                self.test(subject, predicate)
            }
            Node::Binary(operator @ (Binary::Equal | Binary::NotEqual), left, right) => {
                let (left, right) = (self.eval(left), self.eval(right));
                self.is_equal(left, right) == (*operator == Binary::Equal)
            }
            Node::InStage(stage) => self.function.form() == *stage,
            Node::AreZero(line, indexes) => self.are_zero(*line, *indexes),
            Node::Carries(bound, operand) => {
                let (operand, bound) = (self.eval(operand), self.eval(bound));
                find_undefined_read(bound, operand).is_none_or(|reg| self.function.is_stable(reg))
            }
            Node::Within(part, whole) => {
                let (part, whole) = (self.eval(part).reg(), self.eval(whole).reg());
                part.zip(whole).is_some_and(|(part, whole)| access::covers(whole, part))
            }
            _ => self.eval(term).is_true(),
        };
        if let Some(tracer) = self.tracer {
            tracer.record_condition(term.get_id(), is_true);
        }
        is_true
    }

    /// Only dispatches: whatever needs a large stack frame is in a function of its own.
    fn eval_compound(&mut self, term: &Term) -> Value {
        let value = match &**term {
            Node::Const(_) | Node::Local(_) | Node::Operand { .. } => {
                unreachable!("`eval` handles the leaves")
            }
            Node::Not(_)
            | Node::And(..)
            | Node::Or(..)
            | Node::Is(..)
            | Node::Binary(Binary::Equal | Binary::NotEqual, ..)
            | Node::InStage(_)
            | Node::AreZero(..)
            | Node::Carries(..)
            | Node::Within(..) => return self.eval_condition(term).into(),
            Node::Instr(line, _) => return Value::Instr(self.get_matched(*line)),
            Node::Named(slot, operand) => return self.eval(operand).with_name(*slot),
            Node::If(condition, then, otherwise) => {
                let branch = if self.eval_condition(condition) { then } else { otherwise };
                return self.eval(branch);
            }
            Node::Select(arms) => {
                let arm = arms.iter().find(|(condition, _)| self.eval_condition(condition));
                return arm.map_or(Value::None, |(_, value)| self.eval(value));
            }
            Node::Let(local, value, body) => {
                self.bind(*local, value);
                return self.eval(body);
            }
            Node::Coalesce(left, right) => return self.eval(left).some().unwrap_or_else(|| self.eval(right)),
            Node::Call(function, frame, arguments) => {
                self.store_arguments(*frame, arguments);
                return self.call_function(*function, *frame);
            }
            Node::Binary(operator, left, right) => self.eval_binary(*operator, left, right),
            Node::Index(container, key) => self.eval_index(container, key),
            Node::Builtin(builtin, arguments) => self.eval_builtin(*builtin, arguments),
            Node::Build(template) => self.build_instr(template).map(Value::Instr),
            _ => self.eval_rare(term),
        };
        value.unwrap_or(Value::None)
    }

    #[inline(never)]
    fn eval_rare(&mut self, term: &Term) -> Option<Value> {
        Some(match &**term {
            Node::Commuted(line, _) => Value::Instr(self.commute(self.get_matched(*line))?),
            Node::CanCommute(line) => {
                self.find_commutation(self.get_instr(self.get_matched(*line))).is_some().into()
            }
            Node::Related(relation, operand) => {
                let operand = self.eval(operand);
                self.get_opcode(operand)?.related(*relation)?.into()
            }
            Node::List(elements) => {
                let elements: Values = elements.iter().map(|element| self.eval(element)).collect();
                self.make_list(&elements)
            }
            Node::Comprehension(source) => {
                let mut elements = Values::new();
                self.visit_elements(source, |element| {
                    elements.push(element);
                    true
                })?;
                self.make_list(&elements)
            }
            Node::NewRegister(local, class) => {
                let class = self.eval(class);
                let reg = self.call_builtin(Builtin::Register(Register::New), &[class; 4])?;
                self.state.stack.set(*local, reg);
                reg
            }
            Node::ExplicitCount(line) => self.get_instr(self.get_matched(*line)).explicit_count().into(),
            Node::ImplicitIndexes(line, is_result) => {
                let instr = self.get_instr(self.get_matched(*line));
                let indexes = instr.explicit_count()..instr.operands.len();
                let indexes: Values = indexes
                    .filter(|&index| instr.operands[index].is(RegFlags::DEF) == *is_result)
                    .map(Value::from)
                    .collect();
                self.make_list(&indexes)
            }
            Node::RestOperands(instr, first_index) => {
                let instr = self.eval(instr).instr()?;
                self.list_rest_operands(instr, *first_index as usize)
            }
            Node::ReadsAs(opcode, terms) => {
                let [expected, key, operand] = terms.each_ref().map(|term| self.eval(term));
                self.reads_as(*opcode, get_operand_index(*opcode, key)?, operand, expected).into()
            }
            Node::Enclosing(operand, part) => get_enclosing_register(self.eval(operand), *part)?,
            _ => unreachable!("`eval_compound` handles the other nodes"),
        })
    }

    #[inline(always)]
    fn test(&self, value: Value, predicate: &Predicate) -> bool {
        match predicate {
            Predicate::KindIn(kinds) => {
                kinds.intersects(OperandKindSet::from_value(value, |reg| access::bank(self.function, reg)))
            }
            Predicate::OpcodeIn(_) | Predicate::Property(_) => {
                self.get_opcode(value).is_some_and(|opcode| test_opcode(predicate, opcode) == Some(true))
            }
            Predicate::RegFlag(flag) => {
                matches!(value, Value::Reg(operand, _) if operand.flags.contains(*flag))
            }
            Predicate::InstrFlags(flags) => {
                value.instr().is_some_and(|instr| self.get_instr(instr).flags.contains(*flags))
            }
            Predicate::Class(class) => self.is_in_class(value, *class),
            Predicate::Type(ty) => {
                value == Value::Type(*ty)
                    || value.reg().and_then(|reg| self.function.get_type(reg)) == Some(*ty)
            }
        }
    }

    fn is_in_class(&self, value: Value, class: crate::target::RegClass) -> bool {
        match value.reg() {
            Some(Reg::Phys(reg)) => class.contains(reg),
            Some(reg) => self.get_class(reg).is_some_and(|actual| actual.is_subclass_of(class)),
            None => value.class().is_some_and(|actual| actual.is_subclass_of(class)),
        }
    }

    #[inline]
    fn are_zero(&self, line: LineIndex, mut indexes: u64) -> bool {
        let operands = &self.get_instr(self.get_matched(line)).operands;
        while indexes != 0 {
            if !matches!(operands[indexes.trailing_zeros() as usize], Operand::Imm(0)) {
                return false;
            }
            indexes &= indexes - 1;
        }
        true
    }

    /// Registers are equal whatever their flags, and an instruction equals its opcode.
    #[inline(always)]
    pub fn is_equal(&self, left: Value, right: Value) -> bool {
        match (left, right) {
            (Value::Reg(a, _), Value::Reg(b, _)) => a.reg == b.reg,
            (Value::Int(a), Value::Int(b)) => a == b,
            (_, Value::None) => left.is_none(),
            _ => self.is_equal_otherwise(left, right),
        }
    }

    fn is_equal_otherwise(&self, left: Value, right: Value) -> bool {
        match (left, right) {
            (Value::Instr(instr), Value::Opcode(opcode)) | (Value::Opcode(opcode), Value::Instr(instr)) => {
                self.get_instr(instr).opcode == opcode
            }
            (Value::Instr(a), Value::Instr(b)) => a == b || a.id.is_some() && a.id == b.id,
            (Value::List(..), Value::List(..)) => {
                let [left, right] = [left, right].map(|list| self.get_elements(list).unwrap_or_default());
                left.len() == right.len() && left.iter().zip(right).all(|(&a, &b)| self.is_equal(a, b))
            }
            _ if let Some((a, b)) = left.traced_int().zip(right.traced_int()) => self.has_same_bits(a, b, 64),
            _ => left.is_same_scalar(right, &self.code.get_rules().strings),
        }
    }

    /// Whether the operand at `index` of `opcode` is `expected`, as it reads that: `-1` is `4294967295` in 32 bits.
    pub fn reads_as(&self, opcode: Opcode, index: usize, operand: Value, expected: Value) -> bool {
        let bits = get_operand_bits(opcode, index);
        match (expected, operand.traced_int()) {
            (_, Some(actual)) if let Some(expected) = expected.traced_int() => {
                self.has_same_bits(expected, actual, bits)
            }
            (Value::Float(float), Some(actual)) => {
                float.convert(bits).is_some_and(|expected| self.has_same_bits(expected.into(), actual, bits))
            }
            // A rule says `$vcc` for the implicit operand in either wave size, as llc's parser does.
            _ if index >= opcode.operands().len() && expected.reg() == Some(Reg::Phys(PhysReg::VCC)) => {
                self.is_equal(expected, operand)
                    || operand.reg() == Some(Reg::Phys(self.function.subtarget().vcc()))
            }
            _ => self.is_equal(expected, operand),
        }
    }

    /// The explicit operands from `first_index` on, and the implicit ones that the opcode does not call for.
    pub fn list_rest_operands(&mut self, owner: InstrRef, first_index: usize) -> Value {
        let instr = self.get_instr(owner);
        let indexes = (first_index..instr.explicit_count()).chain(access::extras(instr));
        let operands: Values =
            indexes.map(|index| Value::from_operand_of(owner, instr.operands[index])).collect();
        self.make_list(&operands)
    }

    #[inline(never)]
    fn eval_binary(&mut self, operator: Binary, left: &Term, right: &Term) -> Option<Value> {
        let left = self.eval(left);
        // Most lists after `in` are written out, and need not be built.
        if let (Binary::In, Node::List(elements)) = (operator, &**right) {
            let is_left = |element| {
                let element = self.eval(element);
                self.is_equal(left, element)
            };
            return Some(elements.iter().any(is_left).into());
        }
        match (operator, left, self.eval(right)) {
            (_, _, right) if let Some((a, b)) = left.traced_int().zip(right.traced_int()) => {
                self.apply_operator(operator, a, b)
            }
            (Binary::In, Value::Reg(part, _), Value::Reg(whole, _)) => {
                Some(access::covers(whole.reg, part.reg).into())
            }
            (Binary::In, Value::Reg(..) | Value::Class(_), Value::Class(class)) => {
                Some(self.is_in_class(left, class).into())
            }
            (Binary::In, _, list) => {
                Some(self.get_elements(list)?.iter().any(|&element| self.is_equal(left, element)).into())
            }
            (Binary::Add, Value::Operand(Operand::Global(name, offset)), addend) => {
                Some(Operand::Global(name, offset.checked_add(self.concretize(addend).int()?)?).into())
            }
            (Binary::Add, Value::List(start, end), other @ Value::List(..))
            | (Binary::Add, other @ Value::List(..), Value::List(start, end))
                if start == end =>
            {
                Some(other)
            }
            (Binary::Add, Value::List(a, b), Value::List(c, d))
                if self.state.consume_fuel((b - a) as usize + (d - c) as usize) =>
            {
                let elements = &mut self.state.arena.elements;
                let start = elements.len() as u32;
                elements.extend_from_within(a as usize..b as usize);
                elements.extend_from_within(c as usize..d as usize);
                Some(Value::List(start, elements.len() as u32))
            }
            _ => None,
        }
    }

    #[inline(never)]
    fn eval_index(&mut self, container: &Term, key: &Term) -> Option<Value> {
        let (container, key) = (self.eval(container), self.eval(key));
        match (container, self.concretize(key)) {
            (Value::Instr(owner), key) => {
                let instr = self.get_instr(owner);
                Some(Value::from_operand_of(
                    owner,
                    *instr.operands.get(get_operand_index(instr.opcode, key)?)?,
                ))
            }
            (Value::Reg(..), Value::Operand(Operand::SubRegIndex(sub))) => self.get_part(container, sub),
            (_, key) => self.get_elements(container)?.get(usize::try_from(key.int()?).ok()?).copied(),
        }
    }

    #[inline(never)]
    fn eval_builtin(&mut self, builtin: Builtin, arguments: &[Term]) -> Option<Value> {
        if let (Builtin::List(quantifier @ (List::Any | List::All | List::First)), [list]) =
            (builtin, arguments)
            && let Node::Comprehension(source) = &**list
        {
            return self.quantify(quantifier, source);
        }
        let mut values = [Value::None; 4];
        for (value, argument) in values.iter_mut().zip(arguments) {
            *value = self.eval(argument).some()?;
        }
        match self.tracer {
            Some(tracer) => self.call_traced_builtin(tracer, builtin, values),
            None => self.call_builtin(builtin, &values),
        }
    }

    /// Stores the values of `arguments` in the locals from `frame` on.
    #[inline]
    pub fn store_arguments(&mut self, frame: Local, arguments: &[Term]) {
        for (local, argument) in (frame.0..).zip(arguments) {
            self.bind(Local(local), argument);
        }
    }

    /// Calls a function of the rules on the locals from `frame` on.
    #[inline(never)]
    pub fn call_function(&mut self, index: usize, frame: Local) -> Value {
        let function = &self.code.get_rules().functions[index];
        let is_constant = function.arity == 0 && function.invariant;
        if is_constant && let Some(&Some(value)) = self.state.constants.get(index) {
            return value;
        }
        let body = self.code.get_function(index);
        let value = self.with_frame(frame, |evaluator| evaluator.eval(body)).unwrap_or(Value::None);
        if is_constant && self.state.error.is_none() && !matches!(value, Value::List(..) | Value::Instr(_)) {
            self.state.constants.resize(self.code.get_rules().functions.len(), None);
            self.state.constants[index] = Some(value);
        }
        value
    }

    /// Passes each element to `visit` until that returns false. `None` if the list has no value.
    fn visit_elements(&mut self, source: &Comprehension, mut visit: impl FnMut(Value) -> bool) -> Option<()> {
        let Value::List(start, end) = self.eval(&source.list) else { return None };
        for index in start..end {
            if !self.state.consume_fuel(1) || !self.bind_element(&source.binders, index) {
                return None;
            }
            if source.filter.as_ref().is_none_or(|filter| self.eval_condition(filter))
                && !visit(self.eval(&source.element))
            {
                break;
            }
        }
        Some(())
    }

    /// `any`, `all` and `first` stop at the element that decides them.
    fn quantify(&mut self, quantifier: List, source: &Comprehension) -> Option<Value> {
        let mut decisive = None;
        self.visit_elements(source, |element| {
            decisive = Some(element).filter(|element| element.is_true() != (quantifier == List::All));
            decisive.is_none()
        })?;
        if quantifier == List::First {
            decisive
        } else {
            Some((decisive.is_some() == (quantifier == List::Any)).into())
        }
    }
}
