//! Built-ins for the passes just before emission.

use crate::analysis::access;
use crate::dsl::builtins::Emission;
use crate::matcher::evaluator::Evaluator;
use crate::matcher::value::{Arguments, Value};
use crate::mir::Reg;
use crate::target::PhysReg;

impl Evaluator<'_, '_> {
    pub(super) fn call_emission_builtin(&self, builtin: Emission, [a, b, c, _]: Arguments) -> Option<Value> {
        Some(match builtin {
            Emission::DualOpcode => self
                .function
                .subtarget()
                .get_dual_opcode(self.get_opcode(a)?, self.get_opcode(b)?, c.is_true())?
                .into(),
            Emission::EffectsWhenExecEmpty => {
                let instr = self.get_instr(a.instr()?);
                (instr.opcode.has_effects_when_exec_empty()
                    || access::may_write(instr, Reg::Phys(PhysReg::MODE)))
                .into()
            }
            Emission::Probability => {
                let to = b.block()?;
                self.function.edges(a.block()?).iter().find(|edge| edge.0 == to)?.1.into()
            }
        })
    }
}
