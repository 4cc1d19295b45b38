//! Operations on integers that may be symbolic. Outside a proof each is the plain operation.

use super::evaluator::Evaluator;
use super::operators::apply_integer_operator;
use super::tracer::SymbolicTracer;
use super::value::Value;
use crate::dsl::builtins::{Facts, List, Number, Target};
use crate::dsl::{Binary, Builtin, Type};
use crate::mir::Int;

impl<'a> Evaluator<'_, 'a> {
    /// The tracer, if `a` or `b` is symbolic.
    #[inline]
    fn find_tracer(&self, a: Int, b: Int) -> Option<&'a dyn SymbolicTracer> {
        a.symbol.or(b.symbol).and(self.tracer)
    }

    /// `value`, concretized if it is symbolic.
    #[inline]
    pub fn concretize(&self, value: Value) -> Value {
        match (value, self.tracer) {
            (Value::Symbolic(symbol, value), Some(tracer)) => {
                tracer.concretize(Int { value, symbol: Some(symbol) }).into()
            }
            _ => value,
        }
    }

    /// An arithmetic operator or a comparison.
    #[inline]
    pub fn apply_operator(&self, operator: Binary, a: Int, b: Int) -> Option<Value> {
        match self.find_tracer(a, b) {
            Some(tracer) => tracer.apply_binary(operator, a, b),
            None => apply_integer_operator(operator, a.value, b.value),
        }
    }

    /// Whether two numbers agree in their low `bits`.
    #[inline]
    pub fn has_same_bits(&self, a: Int, b: Int, bits: u32) -> bool {
        let Some(tracer) = self.find_tracer(a, b) else { return (a.value ^ b.value) << (64 - bits) == 0 };
        let low = |number| tracer.apply_builtin(Number::Zext, number, i64::from(bits).into())?.traced_int();
        low(a)
            .zip(low(b))
            .and_then(|(a, b)| tracer.apply_binary(Binary::Equal, a, b))
            .is_some_and(Value::is_true)
    }

    /// The low dword of `number`, for an analysis that compares constants.
    pub fn pass_to_analysis(&self, number: Value) -> Option<i32> {
        let number = number.traced_int()?;
        self.tracer.inspect(|tracer| tracer.record_analysis_argument(number));
        Some(number.value as i32)
    }

    /// A dword that such an analysis returned, sign-extended.
    pub fn lift_dword(&self, value: i32) -> Int {
        self.tracer.map_or(i64::from(value).into(), |tracer| tracer.lift_dword(value))
    }

    /// Two dwords that such an analysis returned, as one integer.
    pub fn lift_pair(&self, low: i32, high: i32) -> Option<Value> {
        let low = self.apply_operator(Binary::BitAnd, self.lift_dword(low), 0xffff_ffff.into())?;
        let high = self.apply_operator(Binary::ShiftLeft, self.lift_dword(high), 32.into())?;
        self.apply_operator(Binary::BitOr, high.traced_int()?, low.traced_int()?)
    }

    #[cold]
    pub fn call_traced_builtin(
        &mut self,
        tracer: &dyn SymbolicTracer,
        builtin: Builtin,
        arguments @ [a, b, ..]: [Value; 4],
    ) -> Option<Value> {
        let traced = match (builtin, a.traced_int(), b) {
            (Builtin::Number(builtin), Some(a), Value::Int(_) | Value::Symbolic(..) | Value::None) => {
                let b = b.traced_int().unwrap_or(0.into());
                self.find_tracer(a, b).and_then(|tracer| tracer.apply_builtin(builtin, a, b))
            }
            (Builtin::Target(Target::Inline), Some(a), Value::OperandType(ty)) if a.symbol.is_some() => {
                Some(tracer.test_inline(a, ty).into())
            }
            (Builtin::Facts(Facts::PossibleOnes | Facts::KnownOnes), Some(a), _) => {
                tracer.apply_builtin(Number::Zext, a, 32.into())
            }
            (Builtin::Facts(Facts::SignedMin | Facts::SignedMax), Some(a), _) => {
                tracer.apply_builtin(Number::Sext, a, 32.into())
            }
            (Builtin::List(builtin @ (List::Sum | List::Union)), ..) => {
                let operator = if builtin == List::Sum { Binary::Add } else { Binary::BitOr };
                let add = |total: Value, element: &Value| {
                    self.apply_operator(operator, total.traced_int()?, element.traced_int()?)
                };
                return self.get_elements(a)?.iter().try_fold(Value::Int(0), add);
            }
            _ if builtin.reads_constants() => return self.call_builtin(builtin, &arguments),
            _ => None,
        };
        traced.or_else(|| {
            let mut arguments = arguments;
            for (argument, (_, ty)) in arguments.iter_mut().zip(builtin.signature().parameters) {
                if matches!(ty, Type::Int | Type::Float) {
                    *argument = self.concretize(*argument);
                }
            }
            self.call_builtin(builtin, &arguments)
        })
    }
}
