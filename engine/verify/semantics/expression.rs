//! Evaluating expressions for one instruction shape. What is known folds away; the rest becomes terms.

use super::Semantics;
use super::syntax::{Definition, Expr, ExprKind, Helper, Span};
use crate::diagnostic::Diagnostic;
use crate::target::{OperandName, PhysReg};
use crate::verify::instr::{Builder, Port, Shape};
use crate::verify::term::{Op, Term};

const MOST_DEPTH: usize = 100;
const MOST_STEPS: usize = 100_000;

#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    /// A number that takes the width of whatever it meets.
    Number(i128),
    Bits(Term),
    /// An operand that has not been read yet.
    Operand(usize),
    Function(&'a str, &'a Helper),
    String(&'a str),
}

/// Local names; later ones hide earlier ones.
pub type Scope<'a> = Vec<(&'a str, Value<'a>)>;

pub type Evaluated<T> = Result<T, Diagnostic>;

pub struct Elaborator<'a> {
    pub semantics: &'a Semantics,
    pub builder: Builder<'a>,
    pub definition: &'a Definition,
    /// In a dual-issue instruction, the letter in the operand names of the component that is being evaluated.
    pub component: Option<char>,
    /// In a DPP instruction, the index of the permuted source and its permuted value.
    pub permuted_source: Option<(usize, Term)>,
    depth: usize,
    steps: usize,
}

/// The register that an opcode may imply under this name.
pub fn fixed_register(name: &str) -> Option<PhysReg> {
    Some(match name {
        "exec" => PhysReg::EXEC,
        "vcc" => PhysReg::VCC,
        "scc" => PhysReg::SCC,
        "m0" => PhysReg::M0,
        "mode" => PhysReg::MODE,
        _ => return None,
    })
}

impl<'a> Elaborator<'a> {
    pub fn new(semantics: &'a Semantics, definition: &'a Definition, shape: &'a Shape) -> Self {
        Self {
            semantics,
            builder: Builder::new(shape),
            definition,
            component: None,
            permuted_source: None,
            depth: 0,
            steps: 0,
        }
    }

    pub fn find_operand(&self, name: &str) -> Option<usize> {
        let shape = self.builder.shape;
        let own = self.definition.operands.iter().position(|operand| operand.text() == name);
        let find = |name: &str| shape.opcode.operand_index(OperandName::from_name(name)?);
        let in_component = self.component.and_then(|letter| {
            let (base, rest) = name.split_at(name.find('_').unwrap_or(name.len()));
            find(&format!("{base}{letter}{rest}")).or_else(|| find(&format!("v{base}{letter}{rest}")))
        });
        let index = own.or(in_component).or_else(|| find(name));
        index.filter(|&index| index < shape.operands.len())
    }

    pub fn operand_named(&self, name: &Span) -> Evaluated<usize> {
        self.find_operand(name.text()).ok_or_else(|| self.unknown_name(name, &Scope::new()))
    }

    fn unknown_name(&self, name: &Span, scope: &Scope) -> Diagnostic {
        let operands =
            self.builder.shape.opcode.operands().iter().filter_map(|info| Some(info.name()?.name()));
        let helpers = self.semantics.helpers.keys().map(String::as_str);
        let names: Vec<&str> = helpers
            .chain(operands.map(|name| name as &str))
            .chain(scope.iter().map(|local| local.0))
            .collect();
        name.error(format!("`{}` is no operand, function or variable", name.text()))
            .suggest(name.text(), names)
    }

    pub fn evaluate(&mut self, expr: &'a Expr, scope: &mut Scope<'a>) -> Evaluated<Value<'a>> {
        self.steps += 1;
        if self.depth == MOST_DEPTH || self.steps > MOST_STEPS {
            let limits = format!("evaluation may nest {MOST_DEPTH} deep and take {MOST_STEPS} steps");
            return Err(expr.span.error("this takes too long to evaluate").help(limits));
        }
        self.depth += 1;
        let value = self.evaluate_kind(expr, scope);
        self.depth -= 1;
        value
    }

    fn evaluate_kind(&mut self, expr: &'a Expr, scope: &mut Scope<'a>) -> Evaluated<Value<'a>> {
        let span = &expr.span;
        match &expr.kind {
            ExprKind::Number(number) => Ok(Value::Number(*number)),
            ExprKind::String => Ok(Value::String(span.text().trim_matches('"'))),
            ExprKind::Name => self.name(span, scope),
            ExprKind::Call(args) => self.call(span, args, scope),
            ExprKind::Prefix(value) => {
                let value = self.evaluate(value, scope)?;
                self.prefix(span, value)
            }
            ExprKind::Infix(sides) => self.infix(span, sides, scope),
            ExprKind::Slice(parts) => self.slice(span, parts, scope),
            ExprKind::Conditional(parts) => self.conditional(span, parts, scope),
            ExprKind::Scope(parts) => {
                let value = self.evaluate(&parts[0], scope)?;
                scope.push((span.text(), value));
                let result = self.evaluate(&parts[1], scope);
                scope.pop();
                result
            }
        }
    }

    fn name(&mut self, span: &'a Span, scope: &Scope<'a>) -> Evaluated<Value<'a>> {
        let name = span.text();
        if let Some(local) = scope.iter().rev().find(|local| local.0 == name) {
            return Ok(local.1);
        }
        if let Some(index) = self.find_operand(name) {
            return Ok(Value::Operand(index));
        }
        if let Some(&value) = self.semantics.defaults.get(name) {
            return Ok(Value::Bits(self.builder.terms.constant(value as u64, 64)));
        }
        let context = self.builder.shape.context;
        Ok(match (name, self.semantics.find_helper(name, span), fixed_register(name)) {
            (_, Some(helper), _) if helper.parameters.is_empty() => {
                self.evaluate(&helper.body, &mut Scope::new())?
            }
            (_, Some(helper), _) => Value::Function(name, helper),
            (_, _, Some(reg)) => Value::Bits(self.builder.fixed(reg)),
            ("lane", ..) => Value::Bits(self.builder.terms.lane()),
            ("next_address", ..) => Value::Bits(self.builder.read(Port::ProgramCounter, 32, false)),
            ("declared_alignment", ..) => Value::Number(1 << self.builder.shape.access.alignment_log2),
            ("declared_misalignment", ..) => Value::Number(self.builder.shape.access.misalignment.into()),
            ("wave", ..) => Value::Number(context.wave.into()),
            ("generation", ..) => Value::Number(context.generation.into()),
            _ => return Err(self.unknown_name(span, scope)),
        })
    }

    fn call(&mut self, span: &'a Span, args: &'a [Expr], scope: &mut Scope<'a>) -> Evaluated<Value<'a>> {
        let (name, helper) = match scope.iter().rev().find(|local| local.0 == span.text()) {
            Some(&(_, Value::Function(name, helper))) => (name, Some(helper)),
            _ => (span.text(), self.semantics.find_helper(span.text(), span)),
        };
        if let ("has", [operand]) = (name, args) {
            return Ok(self.truth(self.find_operand(operand.span.text()).is_some()));
        }
        let values = args.iter().map(|arg| self.evaluate(arg, scope)).collect::<Evaluated<Vec<_>>>()?;
        let Some(helper) = helper else {
            return self.builtin(name, &values, span)?.ok_or_else(|| {
                let message = format!("there is no function `{name}` that takes these arguments");
                span.error(message).suggest(name, self.semantics.helpers.keys())
            });
        };
        if helper.parameters.len() != values.len() {
            return Err(span.error(format!("`{name}` takes {} arguments", helper.parameters.len())));
        }
        let mut inner = helper.parameters.iter().map(Span::text).zip(values).collect();
        // Only the outermost call is shown: it is the one in the definition at fault.
        let outermost = self.definition.holds(span);
        let result = self.evaluate(&helper.body, &mut inner);
        result.map_err(|error| if outermost { span.mark(error, "called here") } else { error })
    }

    /// Calls a `final fn` of the shipped semantics.
    pub fn call_shipped(&mut self, name: &str, args: &[Value<'a>]) -> Evaluated<Term> {
        let helper = &self.semantics.final_helpers[name];
        let mut scope = helper.parameters.iter().map(Span::text).zip(args.iter().copied()).collect();
        let value = self.evaluate(&helper.body, &mut scope)?;
        self.bits(value, &helper.body.span)
    }

    pub fn truth(&mut self, holds: bool) -> Value<'a> {
        Value::Bits(self.builder.terms.constant(holds.into(), 1))
    }

    /// A value that has a width of its own.
    pub fn bits(&mut self, value: Value, span: &Span) -> Evaluated<Term> {
        match value {
            Value::Bits(term) => Ok(term),
            Value::Operand(index)
                if let Some((source, term)) = self.permuted_source
                    && source == index =>
            {
                Ok(term)
            }
            Value::Operand(index) => {
                self.builder.operand(index).ok_or_else(|| span.error("this operand is not 16, 32 or 64 bits"))
            }
            Value::Number(_) => {
                Err(span.error("this number has no width").help("give it one with `zext(NUMBER, BITS)`"))
            }
            Value::Function(..) | Value::String(_) => Err(span.error("expected bits")),
        }
    }

    /// A value of exactly `width` bits.
    pub fn sized(&mut self, value: Value, width: u8, span: &Span) -> Evaluated<Term> {
        if let Value::Number(number) = value {
            return Ok(self.builder.terms.constant(number as u64, width));
        }
        let term = self.bits(value, span)?;
        match self.builder.terms.width(term) {
            found if found == width => Ok(term),
            found => Err(span.error(format!("expected {width} bits, but this has {found}"))),
        }
    }

    /// Values brought to one width.
    pub fn alike<const N: usize>(&mut self, values: [Value; N], span: &Span) -> Evaluated<[Term; N]> {
        let typed = values.into_iter().find(|value| !matches!(value, Value::Number(_)));
        let typed = self.bits(typed.unwrap_or(values[0]), span)?;
        let width = self.builder.terms.width(typed);
        let mut terms = [typed; N];
        for (term, value) in terms.iter_mut().zip(values) {
            *term = self.sized(value, width, span)?;
        }
        Ok(terms)
    }

    /// A value that does not depend on the state of the wave.
    pub fn known(&mut self, value: Value, span: &Span) -> Evaluated<i128> {
        if let Value::Number(number) = value {
            return Ok(number);
        }
        let term = self.bits(value, span)?;
        self.builder.terms.value(term).map(i128::from).ok_or_else(|| span.error("this must be a constant"))
    }

    fn prefix(&mut self, span: &Span, value: Value<'a>) -> Evaluated<Value<'a>> {
        Ok(match (span.text(), value) {
            ("-", Value::Number(number)) => Value::Number(number.wrapping_neg()),
            ("~", Value::Number(number)) => Value::Number(!number),
            ("-", _) => {
                let [zero, value] = self.alike([Value::Number(0), value], span)?;
                Value::Bits(self.builder.terms.binary(Op::Sub, zero, value))
            }
            (operator, _) => {
                let term =
                    if operator == "!" { self.sized(value, 1, span)? } else { self.bits(value, span)? };
                Value::Bits(self.builder.terms.not(term))
            }
        })
    }

    fn infix(&mut self, span: &Span, sides: &'a [Expr; 2], scope: &mut Scope<'a>) -> Evaluated<Value<'a>> {
        let left = self.evaluate(&sides[0], scope)?;
        if let operator @ ("&&" | "||") = span.text() {
            let (left, either) = (self.sized(left, 1, span)?, operator == "||");
            if self.builder.terms.value(left) == Some(either.into()) {
                return Ok(Value::Bits(left));
            }
            let right = self.evaluate(&sides[1], scope)?;
            let right = self.sized(right, 1, span)?;
            return Ok(Value::Bits(self.builder.terms.binary(
                if either { Op::Or } else { Op::And },
                left,
                right,
            )));
        }
        let right = self.evaluate(&sides[1], scope)?;
        self.arithmetic(span, left, right)
    }

    fn arithmetic(&mut self, span: &Span, left: Value<'a>, right: Value<'a>) -> Evaluated<Value<'a>> {
        let operator = span.text();
        if let (Value::Number(a), Value::Number(b)) = (left, right) {
            let count = b.clamp(0, 127) as u32;
            return Ok(Value::Number(match operator {
                "+" => a.wrapping_add(b),
                "-" => a.wrapping_sub(b),
                "*" => a.wrapping_mul(b),
                "&" => a & b,
                "|" => a | b,
                "^" => a ^ b,
                "<<" => a << count,
                ">>" => a >> count,
                "==" => return Ok(self.truth(a == b)),
                "!=" => return Ok(self.truth(a != b)),
                "<" => return Ok(self.truth(a < b)),
                "<=" => return Ok(self.truth(a <= b)),
                ">" => return Ok(self.truth(a > b)),
                _ => return Ok(self.truth(a >= b)),
            }));
        }
        if let "<<" | ">>" = operator {
            return self.shift(if operator == "<<" { Op::Shl } else { Op::Lshr }, left, right, span);
        }
        let [a, b] = self.alike([left, right], span)?;
        let terms = &mut self.builder.terms;
        let plain = match operator {
            "+" => terms.binary(Op::Add, a, b),
            "-" => terms.binary(Op::Sub, a, b),
            "*" => terms.binary(Op::Mul, a, b),
            "&" => terms.binary(Op::And, a, b),
            "|" => terms.binary(Op::Or, a, b),
            "^" => terms.binary(Op::Xor, a, b),
            "==" | "!=" => terms.equal(a, b),
            "<" | ">=" => terms.apply(Op::Ult, 1, &[a, b]),
            _ => terms.apply(Op::Ult, 1, &[b, a]),
        };
        Ok(Value::Bits(if let "!=" | ">=" | "<=" = operator { terms.not(plain) } else { plain }))
    }

    /// A count may have any width.
    pub fn shift(&mut self, op: Op, value: Value, count: Value, span: &Span) -> Evaluated<Value<'a>> {
        let value = self.bits(value, span)?;
        let width = self.builder.terms.width(value);
        let count = match count {
            Value::Number(number) => self.builder.terms.constant(number.clamp(0, width.into()) as u64, width),
            _ => {
                let count = self.bits(count, span)?;
                let terms = &mut self.builder.terms;
                if terms.width(count) <= width {
                    terms.resize(count, width)
                } else {
                    let most = terms.constant(width.into(), terms.width(count));
                    let fits = terms.apply(Op::Ult, 1, &[count, most]);
                    let limited = terms.select(fits, count, most);
                    terms.resize(limited, width)
                }
            }
        };
        Ok(Value::Bits(self.builder.terms.binary(op, value, count)))
    }

    fn slice(&mut self, span: &Span, parts: &'a [Expr], scope: &mut Scope<'a>) -> Evaluated<Value<'a>> {
        let value = self.evaluate(&parts[0], scope)?;
        let value =
            if let Value::Number(_) = value { self.sized(value, 64, span)? } else { self.bits(value, span)? };
        let mut bounds = Vec::new();
        for part in &parts[1..] {
            let bound = self.evaluate(part, scope)?;
            bounds.push(self.known(bound, &part.span)?);
        }
        let (high, low, width) = (bounds[0], bounds[bounds.len() - 1], self.builder.terms.width(value));
        if low < 0 || low > high || high >= width.into() {
            return Err(span.error(format!("a {width}-bit value has no bits {high} to {low}")));
        }
        Ok(Value::Bits(self.builder.terms.extract(value, low as u8, (high - low + 1) as u8)))
    }

    fn conditional(
        &mut self,
        span: &Span,
        parts: &'a [Expr; 3],
        scope: &mut Scope<'a>,
    ) -> Evaluated<Value<'a>> {
        let condition = self.evaluate(&parts[0], scope)?;
        let condition = self.sized(condition, 1, &parts[0].span)?;
        if let Some(holds) = self.builder.terms.value(condition) {
            return self.evaluate(&parts[if holds == 1 { 1 } else { 2 }], scope);
        }
        let arms = [self.evaluate(&parts[1], scope)?, self.evaluate(&parts[2], scope)?];
        let [yes, no] = self.alike(arms, span)?;
        Ok(Value::Bits(self.builder.terms.select(condition, yes, no)))
    }
}
