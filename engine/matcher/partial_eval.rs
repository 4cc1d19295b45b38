//! The partial evaluator: it simplifies each node as lowering makes it.
//!
//! Rules mostly ask what the cpu, an opcode and an operand index answer between them. The answers come from the
//! functions that the evaluator itself calls, so the two cannot disagree.

use super::builtins::cpu::{CpuContext, depends_only_on_cpu, evaluate_cpu_builtin};
use super::ir::{Node, OperandKindSet, Predicate, Term, TermTable};
use super::operators::{apply_integer_operator, get_operand_index, test_opcode};
use super::value::Value;
use crate::dsl::builtins::{Instruction, List, Number};
use crate::dsl::{Binary, Builtin, Type};
use crate::mir::Form;
use crate::target::{Arg, Opcode, Property, Subtarget};

/// What all the functions that share compiled code have in common.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Environment {
    pub subtarget: Subtarget,
    /// Whether the function has only physical registers, if that is known.
    pub is_allocated: Option<bool>,
    /// False for the reference interpreter, which runs rules as they are written.
    pub optimizes: bool,
}

pub struct PartialEvaluator<'a> {
    pub terms: &'a mut TermTable,
    pub environment: &'a Environment,
    pub strings: &'a [String],
}

impl PartialEvaluator<'_> {
    /// A term with the value of `node`.
    pub fn make(&mut self, node: Node) -> Term {
        let simplified = if self.environment.optimizes { self.simplify(&node) } else { None };
        simplified.unwrap_or_else(|| self.terms.intern(node))
    }

    pub fn make_const(&mut self, value: impl Into<Value>) -> Term {
        self.terms.intern(Node::Const(value.into()))
    }

    /// The truth of `term`, as `true` or `false`.
    pub fn make_boolean(&mut self, term: Term) -> Term {
        match term.as_truth() {
            Some(truth) => self.make_const(truth),
            None if term.is_boolean() => term,
            None => {
                let always = self.make_const(true);
                self.terms.intern(Node::And(term, always))
            }
        }
    }

    /// Whether `term` is not `none`.
    pub fn make_is_some(&mut self, term: Term) -> Term {
        if term.has_value() {
            return self.make_const(true);
        }
        let none = self.make_const(Value::None);
        self.make(Node::Binary(Binary::NotEqual, term, none))
    }

    fn simplify(&mut self, node: &Node) -> Option<Term> {
        let value = match node {
            Node::Not(term) => (!term.as_truth()?).into(),
            Node::And(left, right) => return self.simplify_logical(left, right, false),
            Node::Or(left, right) => return self.simplify_logical(left, right, true),
            Node::Coalesce(left, right) if left.is_none() => return Some(right.clone()),
            Node::Coalesce(left, right) if left.has_value() || right.is_none() => return Some(left.clone()),
            Node::If(condition, then, otherwise) => {
                return Some(
                    if then == otherwise || condition.as_truth()? { then } else { otherwise }.clone(),
                );
            }
            Node::Let(_, _, body) => body.as_const()?,
            Node::Binary(operator, left, right) => self.fold_binary(*operator, left, right)?,
            Node::Is(term, predicate) => fold_predicate(term, predicate)?.into(),
            Node::Index(container, key) => return self.simplify_index(container, key.as_const()?),
            Node::Named(slot, term) => match **term {
                Node::Operand { line, index, .. } => {
                    return Some(self.terms.intern(Node::Operand { line, index, variable: Some(*slot) }));
                }
                _ => term.is_none().then_some(Value::None)?,
            },
            Node::Builtin(builtin, arguments) => self.fold_builtin(*builtin, arguments)?,
            Node::Related(_, term) if term.is_none() => Value::None,
            Node::Related(relation, term) => {
                term.get_opcode()?.related(*relation).map_or(Value::None, Value::Opcode)
            }
            // A function may leave SSA while its rules run, but is allocated throughout or not at all.
            Node::InStage(stage) => match (*stage == Form::Allocated, self.environment.is_allocated?) {
                (false, false) => return None,
                (is_asked, is_allocated) => (is_asked == is_allocated).into(),
            },
            Node::Build(template) => {
                let fields = template.fields.iter().map(|(_, argument)| argument);
                let lacks_value = template.opcode.as_ref().unwrap_or(&template.head).is_none()
                    || fields
                        .chain(&template.results)
                        .any(|argument| argument.value.is_none() && !argument.is_dropped);
                lacks_value.then_some(Value::None)?
            }
            Node::ReadsAs(opcode, terms) => return self.simplify_reads_as(*opcode, terms),
            _ => return None,
        };
        Some(self.make_const(value))
    }

    /// `&&` or `||`; `decisive` is the truth of a side that decides it.
    fn simplify_logical(&mut self, left: &Term, right: &Term, decisive: bool) -> Option<Term> {
        match (left.as_truth(), right.as_truth()) {
            (left, right) if left == Some(decisive) || right == Some(decisive) => {
                Some(self.make_const(decisive))
            }
            (Some(_), _) => Some(self.make_boolean(right.clone())),
            (_, Some(_)) => Some(self.make_boolean(left.clone())),
            (None, None) => None,
        }
    }

    fn fold_binary(&self, operator: Binary, left: &Term, right: &Term) -> Option<Value> {
        match (operator, &**right) {
            (Binary::Equal, _) => Some(self.fold_equality(left, right)?.into()),
            (Binary::NotEqual, _) => Some((!self.fold_equality(left, right)?).into()),
            (Binary::In, Node::List(elements)) => {
                let contains = |found, element| Some(self.fold_equality(left, element)? || found);
                Some(elements.iter().try_fold(false, contains)?.into())
            }
            (Binary::In, _) => None,
            _ if left.is_none() || right.is_none() => Some(Value::None),
            _ => match (left.as_const()?, right.as_const()?) {
                (Value::Int(a), Value::Int(b)) => {
                    Some(apply_integer_operator(operator, a, b).unwrap_or(Value::None))
                }
                _ => None,
            },
        }
    }

    fn fold_equality(&self, left: &Term, right: &Term) -> Option<bool> {
        match (left.as_const(), right.as_const()) {
            (Some(a), Some(b)) => Some(a.is_same_scalar(b, self.strings)),
            (Some(Value::Opcode(opcode)), None) => Some(right.get_opcode()? == opcode),
            (None, Some(Value::Opcode(opcode))) => Some(left.get_opcode()? == opcode),
            _ => {
                (left.is_none() && right.has_value() || right.is_none() && left.has_value()).then_some(false)
            }
        }
    }

    fn simplify_index(&mut self, container: &Term, key: Value) -> Option<Term> {
        let (line, original, is_commuted) = match **container {
            Node::Instr(line, opcode) => (line, opcode, false),
            Node::Commuted(line, opcode) => (line, opcode, true),
            Node::Const(Value::None) => return Some(container.clone()),
            _ => return None,
        };
        let Some(mut index) = get_operand_index(container.get_opcode()?, key) else {
            return Some(self.make_const(Value::None));
        };
        // Only the operands that the opcode lists are certain to exist.
        if index >= original.operands().len() {
            return None;
        }
        if is_commuted {
            index = self.get_original_index(original, index)?;
        }
        Some(self.terms.intern(Node::Operand { line, index: index as u32, variable: None }))
    }

    /// The index in an instruction with `opcode` of the operand that commuting puts at `index`; `None` if the cpu
    /// cannot commute it.
    pub fn get_original_index(&self, opcode: Opcode, index: usize) -> Option<usize> {
        let commutation =
            self.environment.subtarget.commute(opcode, &vec![Arg::Other; opcode.operands().len()])?;
        let mut pairs = commutation.swaps().flat_map(|(a, b)| [(a, b), (b, a)]);
        Some(pairs.find(|&(from, _)| from == index).map_or(index, |(_, to)| to))
    }

    fn fold_builtin(&self, builtin: Builtin, arguments: &[Term]) -> Option<Value> {
        if arguments.iter().any(Term::is_none) {
            return Some(Value::None);
        }
        let mut values = [Value::None; 4];
        match (builtin, arguments) {
            (Builtin::Instruction(Instruction::Opcode), [instr]) if instr.as_const().is_none() => {
                return Some(instr.get_opcode()?.into());
            }
            (Builtin::List(List::Len), [list]) if let Node::List(elements) = &**list => {
                return Some(elements.len().into());
            }
            _ => {}
        }
        for ((value, argument), (_, ty)) in
            values.iter_mut().zip(arguments).zip(builtin.signature().parameters)
        {
            *value = argument
                .as_const()
                .or(argument.get_opcode().filter(|_| *ty == Type::Opcode).map(Value::Opcode))?;
        }
        let context = CpuContext { subtarget: &self.environment.subtarget, strings: self.strings };
        let is_pure = depends_only_on_cpu(builtin) && !values.iter().any(|value| value.reg().is_some());
        is_pure.then(|| evaluate_cpu_builtin(context, builtin, values).unwrap_or(Value::None))
    }

    /// Turns the comparison with a constant into one that a decision tree can switch on.
    fn simplify_reads_as(&mut self, opcode: Opcode, [expected, index, operand]: &[Term; 3]) -> Option<Term> {
        let index = get_operand_index(opcode, index.as_const()?)?;
        let bits = super::operators::get_operand_bits(opcode, index);
        let number = match expected.as_const()? {
            Value::Int(number) => number,
            Value::Float(float) if let Some(number) = float.convert(bits) => number,
            Value::Float(_) => return Some(self.make_const(false)),
            _ if index < opcode.operands().len() && !opcode.has(Property::Variadic) => {
                return Some(self.make(Node::Binary(Binary::Equal, operand.clone(), expected.clone())));
            }
            _ => return None,
        };
        let [low_bits, expected_bits] = [operand.clone(), self.make_const(number)].map(|term| {
            let arguments = [term, self.make_const(bits)];
            self.make(Node::Builtin(Builtin::Number(Number::Zext), arguments.into()))
        });
        Some(self.make(Node::Binary(Binary::Equal, low_bits, expected_bits)))
    }
}

fn fold_predicate(term: &Term, predicate: &Predicate) -> Option<bool> {
    match (predicate, term.as_const()) {
        (Predicate::KindIn(OperandKindSet::ALL), _) => Some(true),
        // No constant is a virtual register.
        (Predicate::KindIn(kinds), Some(value)) => {
            Some(kinds.intersects(OperandKindSet::from_value(value, |_| None)))
        }
        (_, Some(Value::None)) => Some(false),
        _ => test_opcode(predicate, term.get_opcode()?),
    }
}
