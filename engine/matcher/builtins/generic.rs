//! Built-ins for GlobalISel.

use crate::dsl::builtins::Generic;
use crate::matcher::evaluator::Evaluator;
use crate::matcher::value::{Arguments, Value};
use crate::mir::{Form, Reg, VRegInfo};
use crate::target::{LowLevelType, RegisterBank, SubReg};

impl Evaluator<'_, '_> {
    pub(super) fn call_generic_builtin(&mut self, builtin: Generic, [a, b, ..]: Arguments) -> Option<Value> {
        Some(match (builtin, a) {
            (Generic::TypeOf, _) => Value::Type(self.function.get_type(a.reg()?)?),
            (Generic::ElementType, Value::Type(ty)) => Value::Type(ty.element_type()),
            (Generic::ScalarType, _) => Value::Type(LowLevelType::new_scalar(a.int()?.try_into().ok()?)?),
            (Generic::NewInBank, Value::Type(ty)) => {
                let bank = RegisterBank::ALL
                    .into_iter()
                    .find(|&bank| self.is_equal(self.get_bank_value(bank), b))?;
                self.create_generic_register(ty, Some(bank))?
            }
            (Generic::Legalized, _) => self.function.is_legalized().into(),
            (Generic::ElementType | Generic::NewInBank, _) => return None,
        })
    }

    /// In rules the bank of lane masks is the register `vcc`.
    pub(super) fn get_bank_value(&self, bank: RegisterBank) -> Value {
        bank.register_file().map_or_else(|| Reg::Phys(self.function.subtarget().vcc()).into(), Value::Bank)
    }

    pub(super) fn create_generic_register(
        &mut self,
        ty: LowLevelType,
        bank: Option<RegisterBank>,
    ) -> Option<Value> {
        if self.function.form() == Form::Allocated {
            return None;
        }
        let vreg = self.state.placeholders.new_vreg_like(self.function, &VRegInfo::with_type(ty, bank))?;
        Some(Reg::Virt(vreg, SubReg::NONE).into())
    }
}
