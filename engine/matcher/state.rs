//! The memory of a search. It is all that matching writes to.

use std::num::NonZeroU32;

use super::failure::MatchFailure;
use super::ir::Local;
use super::value::{InstrRef, PendingId, Value};
use crate::dsl::RuleId;
use crate::mir::{Function, Instr, InstrId};
use crate::target::ModeSettings;
use crate::transform::{PendingInstr, PlaceholderMap, Placeholders};

/// Holds the lists and instructions that values refer to. A search frees them in stack order.
#[derive(Default)]
pub struct Arena {
    pub elements: Vec<Value>,
    pub instrs: Vec<PendingInstr>,
}

/// The size of an [`Arena`] at some time.
#[derive(Clone, Copy)]
pub struct ArenaMark(usize, usize);

impl Arena {
    #[inline]
    pub fn get_mark(&self) -> ArenaMark {
        ArenaMark(self.elements.len(), self.instrs.len())
    }

    #[inline]
    pub fn release(&mut self, ArenaMark(element_count, instr_count): ArenaMark) {
        self.elements.truncate(element_count);
        if self.instrs.len() > instr_count {
            self.instrs.truncate(instr_count);
        }
    }

    /// Adds an instruction. `id` is the one in the function that it would replace.
    #[inline]
    pub fn add_instr(&mut self, instr: PendingInstr, id: Option<InstrId>) -> InstrRef {
        self.instrs.push(instr);
        InstrRef { id, pending: NonZeroU32::new(self.instrs.len() as u32).map(PendingId) }
    }

    #[inline]
    pub fn get_instr(&self, id: PendingId) -> &PendingInstr {
        &self.instrs[id.0.get() as usize - 1]
    }

    #[inline]
    pub fn resolve<'i>(&'i self, function: &'i Function, instr: InstrRef) -> &'i Instr {
        match (instr.pending, instr.id) {
            (Some(pending), _) => &self.get_instr(pending).instr,
            (None, Some(id)) => &function[id],
            (None, None) => unreachable!("an instruction is pending or in the function"),
        }
    }

    /// Takes out `id` if it is the newest instruction and was added after `mark`, so that nothing else refers to it.
    #[inline]
    pub fn take_newest(&mut self, id: PendingId, mark: ArenaMark) -> Option<PendingInstr> {
        let count = self.instrs.len();
        self.instrs.pop_if(|_| id.0.get() as usize == count && count > mark.1)
    }
}

/// The locals of the rule and of the calls in progress.
#[derive(Default)]
pub struct CallStack {
    locals: Vec<Value>,
    /// Where the current frame starts in `locals`.
    pub base: usize,
    pub depth: u32,
    /// The address on the thread's stack of the outermost call.
    pub outermost_address: usize,
}

impl CallStack {
    #[inline]
    pub fn get(&self, local: Local) -> Value {
        self.locals.get(self.base + local.index()).copied().unwrap_or(Value::None)
    }

    #[inline]
    pub fn set(&mut self, local: Local, value: Value) {
        match self.locals.get_mut(self.base + local.index()) {
            Some(cell) => *cell = value,
            None => self.grow_and_set(local, value),
        }
    }

    #[cold]
    fn grow_and_set(&mut self, local: Local, value: Value) {
        self.locals.resize(2 * (self.base + local.index() + 8), Value::None);
        self.set(local, value);
    }
}

/// What ends a run.
#[derive(Clone, Copy, Debug)]
pub enum FatalError {
    StepLimit(u32),
    CallDepth(u32),
    InstrLimit(usize),
    /// An `error` action, with the index of its string.
    Raised(u32),
    /// The sink has an error of its own to report.
    Sink,
}

/// The state of one attempt to match one rule, and what is cached between attempts.
pub struct MatchState {
    pub rule: RuleId,
    /// The instruction being visited.
    pub anchor: InstrRef,
    /// The instruction of each pattern of the rule that has matched.
    pub matched: Vec<Option<InstrRef>>,
    /// The number of patterns of the rule.
    line_count: usize,
    pub stack: CallStack,
    pub arena: Arena,
    pub placeholders: Placeholders,
    /// The work done in this attempt.
    pub step_count: u32,
    /// The settings that the attempt has read through `mode`.
    pub assumed_mode: ModeSettings,
    /// The instruction that last made `reads` or `writes` true, which may explain a failed guard.
    pub observed_access: Option<MatchFailure>,
    pub error: Option<FatalError>,
    /// How many of the arena's instructions belong to the caller, and not to this attempt.
    retained_count: usize,
    /// The values of invariant constants, by function index.
    pub constants: Vec<Option<Value>>,
}

impl Default for MatchState {
    fn default() -> Self {
        Self {
            rule: RuleId(0),
            anchor: InstrRef { id: None, pending: None },
            matched: Vec::new(),
            line_count: 0,
            stack: CallStack::default(),
            arena: Arena::default(),
            placeholders: Placeholders::default(),
            step_count: 0,
            assumed_mode: ModeSettings::empty(),
            observed_access: None,
            error: None,
            retained_count: 0,
            constants: Vec::new(),
        }
    }
}

impl MatchState {
    /// Makes room for a rule with `line_count` patterns.
    #[inline]
    pub fn reserve_lines(&mut self, line_count: usize) {
        if self.matched.len() < line_count {
            self.matched.resize(line_count, None);
        }
    }

    /// The instructions in the function that the patterns have matched.
    pub fn get_matched_ids(&self) -> impl Iterator<Item = InstrId> + Clone {
        self.get_matched_instrs().filter_map(|instr| instr.id)
    }

    pub fn get_matched_instrs(&self) -> impl Iterator<Item = InstrRef> + Clone {
        self.matched[..self.line_count].iter().flatten().copied()
    }

    #[inline]
    pub fn begin_attempt(&mut self, rule: RuleId, line_count: usize) {
        (self.rule, self.line_count, self.retained_count) = (rule, line_count, self.arena.instrs.len());
        (self.step_count, self.assumed_mode) = (0, ModeSettings::empty());
        if !self.placeholders.is_empty() {
            self.placeholders = Placeholders::default();
        }
    }

    /// Substitutes what a commit has allocated, since the search may go on with variables bound to placeholders.
    #[cold]
    pub fn resolve_placeholders(&mut self, allocated: &PlaceholderMap) {
        for value in self.stack.locals.iter_mut().chain(&mut self.arena.elements) {
            match value {
                Value::Reg(operand, _) => allocated.resolve_reg(&mut operand.reg),
                Value::Operand(operand) => allocated.resolve_operand(operand),
                _ => {}
            }
        }
        let operands = self.arena.instrs[self.retained_count..]
            .iter_mut()
            .flat_map(|pending| &mut pending.instr.operands);
        operands.for_each(|operand| allocated.resolve_operand(operand));
    }
}
