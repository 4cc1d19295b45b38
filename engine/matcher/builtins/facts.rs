//! Built-ins that ask the value analysis and the scheduling model.

use crate::analysis::estimate_frequency;
use crate::analysis::known_bits::{IntegerFacts, NanKind, TransferContext, ValueFacts};
use crate::dsl::builtins::{Cost, Facts};
use crate::matcher::evaluator::Evaluator;
use crate::matcher::value::{Arguments, Value};
use crate::mir::{Int, RegFlags};

impl Evaluator<'_, '_> {
    fn get_value_facts(&mut self, value: Value) -> Option<ValueFacts> {
        let symbols = self.tracer;
        let resolve_immediate = |number: Int| symbols.map_or(number.value, |symbols| symbols.assume(number));
        Some(match value {
            _ if let Some(number) = value.traced_int() => {
                IntegerFacts::constant(resolve_immediate(number) as u32).into()
            }
            Value::Reg(operand, _) if !operand.flags.contains(RegFlags::UNDEF) => {
                let context = TransferContext {
                    resolve_immediate: &resolve_immediate,
                    ..TransferContext::new(self.function)
                };
                let facts = self.function.known_bits().get_facts(self.function, context, operand.reg);
                self.provider.get_extra_facts(operand.reg).map_or(facts, |extra| facts.intersect(extra))
            }
            Value::Reg(..) | Value::Operand(_) => ValueFacts::UNKNOWN,
            _ => return None,
        })
    }

    pub(super) fn call_facts_builtin(&mut self, builtin: Facts, [value, ..]: Arguments) -> Option<Value> {
        let ValueFacts { integer, float } = self.get_value_facts(value)?;
        Some(match builtin {
            Facts::PossibleOnes => i64::from(!integer.zeros).into(),
            Facts::KnownOnes => i64::from(integer.ones).into(),
            Facts::SignedMin => i64::from(integer.min).into(),
            Facts::SignedMax => i64::from(integer.max).into(),
            Facts::FloatMin => i64::from(float.min.to_bits()).into(),
            Facts::FloatMax => i64::from(float.max.to_bits()).into(),
            Facts::MayBeNan => (float.nan != NanKind::Never).into(),
            Facts::MaySignal => (float.nan == NanKind::Any).into(),
        })
    }

    pub(super) fn call_cost_builtin(&mut self, builtin: Cost, [value, ..]: Arguments) -> Option<Value> {
        let subtarget = self.function.subtarget();
        Some(match builtin {
            Cost::IssueCycles => subtarget.issue_cycles(self.get_opcode(value)?).into(),
            Cost::Latency => subtarget.latency(self.get_opcode(value)?).into(),
            Cost::Frequency => {
                let id = self.get_present_id(value)?;
                estimate_frequency(self.function, self.function.loop_info(), self.function.block_of(id))
                    .into()
            }
        })
    }
}
