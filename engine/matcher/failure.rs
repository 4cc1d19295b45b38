//! Why a rule did not fire.

use crate::dsl::Span;
use crate::mir::{Function, InstrId, Operand, Reg, RegFlags};
use crate::transform::{LegalityError, Violation};

/// A failed clause or guarantee.
#[derive(Clone, Copy, Debug)]
pub enum FailureReason {
    /// No instruction matches the pattern.
    NoMatch,
    /// The pattern matches an instruction beyond the rule's window of that size.
    OutsideWindow(usize),
    /// The pattern matches a later instruction, and has no gap before it.
    NotAdjacent,
    /// The pattern needs a value where the instruction says `undef`.
    UndefinedRead(Reg),
    GuardFailed,
    /// A guard failed after it found that an instruction reads the register.
    GuardSawRead(Reg),
    GuardSawWrite(Reg),
    /// The replacement needs a new register, and the function has only physical ones.
    NoVirtualRegisters,
    /// An expression is `none`.
    NoValue,
    /// The run has made as many rewrites as it may.
    RewriteLimit,
    Illegal(Violation),
}

/// A [`FailureReason`] with what to point at.
#[derive(Clone, Copy, Debug)]
pub struct MatchFailure {
    pub reason: FailureReason,
    /// The instruction that prevents the match.
    pub blocker: Option<InstrId>,
    /// The action that failed, where that says more than the case.
    pub span: Option<Span>,
}

impl From<FailureReason> for MatchFailure {
    fn from(reason: FailureReason) -> Self {
        Self { reason, blocker: None, span: None }
    }
}

impl From<LegalityError> for MatchFailure {
    fn from(LegalityError { violation, blocker }: LegalityError) -> Self {
        Self { reason: FailureReason::Illegal(violation), blocker, span: None }
    }
}

impl FailureReason {
    pub fn at(self, blocker: InstrId) -> MatchFailure {
        MatchFailure { blocker: Some(blocker), ..self.into() }
    }

    pub fn in_action(self, span: Span) -> MatchFailure {
        MatchFailure { span: Some(span), ..self.into() }
    }

    /// What the rule's author can do about it.
    pub fn get_help(self) -> Option<&'static str> {
        match self {
            Self::OutsideWindow(_) => Some("`within N` sets that distance"),
            Self::NotAdjacent => {
                Some("`...` between two lines allows that, and a `def` line may be anywhere")
            }
            Self::NoVirtualRegisters => {
                Some("reuse a result as the temporary, or run the rule on virtual registers")
            }
            Self::Illegal(violation) => violation.help(),
            _ => None,
        }
    }

    pub fn describe(self, function: &Function) -> String {
        let quote =
            |reg| format!("`{}`", function.display_operand(&Operand::with_flags(reg, RegFlags::empty())));
        match self {
            Self::NoMatch => "no instruction matches this line".to_owned(),
            Self::OutsideWindow(window) => {
                format!("the match is more than {window} instructions after the first line")
            }
            Self::NotAdjacent => "other instructions stand between this line and the one before".to_owned(),
            Self::UndefinedRead(reg) => {
                format!("{} is marked `undef`, so it doesn't hold the matched value", quote(reg))
            }
            Self::GuardFailed => "a guard is false".to_owned(),
            Self::GuardSawRead(reg) => format!("a guard fails at an instruction that reads {}", quote(reg)),
            Self::GuardSawWrite(reg) => format!("a guard fails at an instruction that writes {}", quote(reg)),
            Self::NoVirtualRegisters => "there are no new registers after allocation".to_owned(),
            Self::NoValue => "an expression has no value".to_owned(),
            Self::RewriteLimit => "the rewrite limit is reached".to_owned(),
            Self::Illegal(violation) => violation.describe(function),
        }
    }
}
