//! The built-in functions, by topic. Each gives `None` where it has no answer.

mod code;
pub mod cpu;
mod emission;
mod facts;
mod flow;
mod generic;
mod list;
mod memory;
mod pressure;
mod register;

use super::evaluator::Evaluator;
use super::value::{Arguments, Value};
use crate::dsl::Builtin;

impl Evaluator<'_, '_> {
    pub fn call_builtin(&mut self, builtin: Builtin, &arguments: &Arguments) -> Option<Value> {
        match builtin {
            Builtin::Number(builtin) => cpu::evaluate_number_builtin(builtin, arguments),
            Builtin::List(builtin) => self.call_list_builtin(builtin, arguments),
            Builtin::Target(builtin) => self.call_target_builtin(builtin, arguments),
            Builtin::Register(builtin) => self.call_register_builtin(builtin, arguments),
            Builtin::Instruction(builtin) => self.call_instruction_builtin(builtin, arguments),
            Builtin::Pressure(builtin) => self.call_pressure_builtin(builtin, arguments),
            Builtin::Lifetime(builtin) => self.call_lifetime_builtin(builtin, arguments),
            Builtin::Blocks(builtin) => self.call_blocks_builtin(builtin, arguments),
            Builtin::Flow(builtin) => self.call_flow_builtin(builtin, arguments),
            Builtin::Facts(builtin) => self.call_facts_builtin(builtin, arguments),
            Builtin::Cost(builtin) => self.call_cost_builtin(builtin, arguments),
            Builtin::Memory(builtin) => {
                memory::query_memory(self.function, builtin, self.get_instr(arguments[0].instr()?))
            }
            Builtin::Generic(builtin) => self.call_generic_builtin(builtin, arguments),
            Builtin::Emission(builtin) => self.call_emission_builtin(builtin, arguments),
            Builtin::Code(builtin) => self.call_code_builtin(builtin, arguments),
        }
    }
}
