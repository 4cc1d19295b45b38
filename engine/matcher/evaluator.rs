//! The context in which terms are evaluated. It has only shared access to the function.

use super::compile::RuleCode;
use super::host::DefinitionProvider;
use super::ir::{LineIndex, Local};
use super::state::{FatalError, MatchState};
use super::tracer::SymbolicTracer;
use super::value::{InstrRef, Value, Values};
use crate::analysis::{FunctionAnalyses, access};
use crate::mir::{Instr, InstrId, Reg, RegFlags};
use crate::target::{Bank, Opcode, RegClass, SubReg};

/// The most calls, list elements and candidates that one attempt at a match may take.
const MAX_STEPS: u32 = 5_000_000;
const MAX_CALL_DEPTH: u32 = 100;
/// The most bytes of stack that calls may take, of the 2 MiB that a thread has at least.
const MAX_STACK_BYTES: usize = 1 << 20;

pub struct Evaluator<'e, 'a> {
    pub function: &'e FunctionAnalyses<'e>,
    pub provider: &'e dyn DefinitionProvider,
    pub code: RuleCode<'a>,
    pub state: &'e mut MatchState,
    /// Only the prover has one.
    pub tracer: Option<&'a dyn SymbolicTracer>,
}

impl MatchState {
    /// Counts work. Returns false, and ends the run, once one attempt has done too much.
    #[inline]
    pub fn consume_fuel(&mut self, step_count: usize) -> bool {
        self.step_count = self.step_count.saturating_add(step_count.try_into().unwrap_or(u32::MAX));
        if self.step_count > MAX_STEPS {
            self.abort(FatalError::StepLimit(MAX_STEPS));
        }
        self.step_count <= MAX_STEPS
    }

    /// Ends the run. With no fuel left, the evaluation in progress unwinds quickly.
    #[cold]
    pub fn abort(&mut self, error: FatalError) {
        self.step_count = u32::MAX;
        self.error.get_or_insert(error);
    }
}

impl<'e, 'a> Evaluator<'e, 'a> {
    #[inline]
    pub fn get_instr(&self, instr: InstrRef) -> &Instr {
        self.state.arena.resolve(self.function, instr)
    }

    #[inline]
    pub fn get_matched(&self, line: LineIndex) -> InstrRef {
        self.state.matched[line.index()].expect("terms refer only to patterns that have matched")
    }

    /// The id of an instruction that is in the function, or of the one that it is an edited copy of.
    #[inline]
    pub fn get_present_id(&self, value: Value) -> Option<InstrId> {
        value.instr()?.id.filter(|&id| self.function.is_present(id))
    }

    #[inline]
    pub fn get_opcode(&self, value: Value) -> Option<Opcode> {
        match value {
            Value::Opcode(opcode) => Some(opcode),
            Value::Instr(instr) => Some(self.get_instr(instr).opcode),
            _ => None,
        }
    }

    pub fn get_bank(&self, value: Value) -> Option<Bank> {
        match value {
            Value::Reg(operand, _) => access::bank(self.function, operand.reg),
            Value::Class(class) => class.bank(),
            Value::Bank(bank) => Some(bank),
            _ => None,
        }
    }

    /// The class of a register, or of the part of it that is named.
    pub fn get_class(&self, reg: Reg) -> Option<RegClass> {
        match reg {
            Reg::None => None,
            Reg::Phys(reg) => reg.class(),
            Reg::Virt(vreg, SubReg::NONE) => self.function.vreg(vreg).class,
            Reg::Virt(vreg, sub) => self.function.vreg(vreg).class?.part(sub),
        }
    }

    pub fn get_string(&self, value: Value) -> Option<&'a str> {
        if let Value::String(index) = value {
            Some(&self.code.get_rules().strings[index as usize])
        } else {
            None
        }
    }

    /// A part of a register. It keeps `renamable` and a read's `undef`; only the whole keeps every flag.
    pub fn get_part(&self, value: Value, sub: SubReg) -> Option<Value> {
        let Value::Reg(whole, _) = value else { return None };
        let part = access::part(self.function, whole.reg, sub)?;
        let role = if whole.flags.contains(RegFlags::DEF) { RegFlags::DEF } else { RegFlags::UNDEF };
        Some(if part == whole.reg { value } else { value.with_reg(part, RegFlags::RENAMABLE | role) })
    }

    #[inline]
    pub fn get_elements(&self, list: Value) -> Option<&[Value]> {
        let Value::List(start, end) = list else { return None };
        Some(&self.state.arena.elements[start as usize..end as usize])
    }

    /// The elements of a list, or any other value alone.
    pub fn spread(&self, value: Value) -> Values {
        Values::from(self.get_elements(value).unwrap_or(&[value]))
    }

    pub fn make_list(&mut self, elements: &[Value]) -> Value {
        if !self.state.consume_fuel(elements.len()) {
            return Value::None;
        }
        let start = self.state.arena.elements.len() as u32;
        self.state.arena.elements.extend_from_slice(elements);
        Value::List(start, self.state.arena.elements.len() as u32)
    }

    pub fn collect_list(&mut self, elements: impl IntoIterator<Item = impl Into<Value>>) -> Value {
        self.make_list(&elements.into_iter().map(Into::into).collect::<Values>())
    }

    /// Binds one local to the list element at `index` of the arena, or several to the elements of that.
    pub fn bind_element(&mut self, locals: &[Local], index: u32) -> bool {
        let MatchState { arena, stack, .. } = &mut *self.state;
        match (locals, arena.elements[index as usize]) {
            (&[local], element) => stack.set(local, element),
            (_, Value::List(start, end)) if (end - start) as usize == locals.len() => {
                locals
                    .iter()
                    .zip(&arena.elements[start as usize..])
                    .for_each(|(&local, &value)| stack.set(local, value));
            }
            _ => return false,
        }
        true
    }

    /// Runs `body` in a call frame that starts at `frame`; `None` at a limit.
    #[inline(always)]
    pub fn with_frame<T>(&mut self, frame: Local, body: impl FnOnce(&mut Self) -> T) -> Option<T> {
        // Deep expressions in deep calls would overflow the stack before either reached its own limit.
        let (address, depth) = (std::ptr::from_ref(&frame).addr(), self.state.stack.depth);
        if depth == 0 {
            self.state.stack.outermost_address = address;
        } else if depth == MAX_CALL_DEPTH
            || self.state.stack.outermost_address.abs_diff(address) > MAX_STACK_BYTES
        {
            self.state.abort(FatalError::CallDepth(depth));
        }
        if !self.state.consume_fuel(1) {
            return None;
        }
        self.state.stack.base += frame.index();
        self.state.stack.depth += 1;
        let result = body(self);
        self.state.stack.base -= frame.index();
        self.state.stack.depth -= 1;
        Some(result)
    }
}
