//! Built-ins on instructions and on the code around them.

use crate::analysis::access;
use crate::dsl::builtins::{Code, Instruction};
use crate::matcher::evaluator::Evaluator;
use crate::matcher::failure::FailureReason;
use crate::matcher::ir::InstrShape;
use crate::matcher::value::{Arguments, Value, Values};
use crate::mir::Reg;

/// How many instructions `overwritten` looks at.
const OVERWRITE_SCAN_LENGTH: usize = 32;

impl Evaluator<'_, '_> {
    pub(super) fn call_instruction_builtin(
        &mut self,
        builtin: Instruction,
        [a, b, ..]: Arguments,
    ) -> Option<Value> {
        let reference = a.instr()?;
        let instr = self.get_instr(reference);
        let get_result_count = || usize::from(InstrShape::from_instr(instr).result_count);
        let operands = |indexes: &mut dyn Iterator<Item = usize>| {
            indexes.map(|index| Value::from_operand_of(reference, instr.operands[index])).collect::<Values>()
        };
        Some(match builtin {
            Instruction::Opcode => instr.opcode.into(),
            Instruction::Results => self.make_list(&operands(&mut (0..get_result_count()))),
            Instruction::Sources => {
                self.make_list(&operands(&mut (get_result_count()..instr.explicit_count())))
            }
            Instruction::Operands => self.make_list(&operands(&mut (0..instr.operands.len()))),
            Instruction::Extras => self.make_list(&operands(&mut access::extras(instr).into_iter())),
            Instruction::Commute => Value::Instr(self.commute(reference)?),
            Instruction::Legal => self.check_legal(instr).is_ok().into(),
            Instruction::Size => self.get_size(instr).into(),
            Instruction::Pure => access::is_pure(self.function, instr).into(),
            Instruction::Reads | Instruction::Writes => {
                let reg = b.reg()?;
                let (is_accessed, reason) = if builtin == Instruction::Reads {
                    (access::may_read(self.function, instr, reg), FailureReason::GuardSawRead(reg))
                } else {
                    (access::may_write(instr, reg), FailureReason::GuardSawWrite(reg))
                };
                if let Some(id) = reference.id.filter(|_| is_accessed) {
                    self.state.observed_access = Some(reason.at(id));
                }
                is_accessed.into()
            }
        })
    }

    pub(super) fn call_code_builtin(&mut self, builtin: Code, [a, b, c, _]: Arguments) -> Option<Value> {
        let function = self.function;
        let get_id = |value: Value| self.get_present_id(value);
        let vreg = || if let Reg::Virt(vreg, _) = a.reg()? { Some(vreg) } else { None };
        Some(match builtin {
            Code::Definition => function.find_def(a.reg()?, self.state.anchor.id?)?.into(),
            Code::Users => self.collect_list(function.non_debug_users(vreg()?)),
            Code::Writers => self.collect_list(function.defs(vreg()?).to_vec()),
            Code::Uses => function.use_count(vreg()?).into(),
            Code::Next => function.following(get_id(a)?).next()?.into(),
            Code::Previous => function.preceding(get_id(a)?).next()?.into(),
            Code::Between => self.collect_list(function.between(get_id(a)?, get_id(b)?)?),
            Code::Near => {
                let (first, last, limit) = (get_id(a)?, get_id(b)?, usize::try_from(c.int()?).ok()?);
                let mut window = function.following(first).take(limit.min(crate::analysis::MAX_SCAN_INSTRS));
                (function.block_of(first) == function.block_of(last) && window.any(|id| id == last)).into()
            }
            Code::SameBlock => (function.block_of(get_id(a)?) == function.block_of(get_id(b)?)).into(),
            Code::Dominates => function.dominates(get_id(a)?, get_id(b)?).into(),
            Code::LoopDepth => function.loop_info().depth(function.block_of(get_id(a)?)).into(),
            Code::LiveAfter => (function.live_after(get_id(a)?, b.reg()?, &[]) != 0).into(),
            Code::LiveLanes => function.live_after(get_id(a)?, b.reg()?, &[]).into(),
            Code::Overwritten => {
                let (reg, anchor) = (a.reg()?, self.state.anchor.id?);
                let writes = function
                    .following(anchor)
                    .take(OVERWRITE_SCAN_LENGTH)
                    .map(|id| access::overwritten(&function[id], reg));
                (writes.fold(0, |all, lanes| all | lanes) & !function.live_after(anchor, reg, &[])).into()
            }
            Code::Unused => function.is_unused(get_id(a)?).into(),
            Code::Changed => self.provider.is_changed_in_pass(get_id(a)?).into(),
        })
    }
}
