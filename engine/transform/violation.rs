//! Why a rewrite is illegal.

use crate::analysis::{MotionBlocker, access};
use crate::mir::{Function, InstrId, Operand, Reg, RegFlags};
use crate::target::{Illegal, Opcode, TypeError};

/// A guarantee that a rewrite would break. [`Self::describe`] explains each.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Violation {
    Unchanged,
    NotEncodable(Opcode, Illegal),
    RegClass(Reg),
    Type(Reg),
    IllTyped(Opcode, TypeError),
    TypeChanged(Reg),
    InterveningRead(Reg),
    InterveningWrite(Reg),
    MemoryDependence,
    ControlDependence,
    OrderedAccess,
    UnknownMemoryOperand,
    OpaqueInstr,
    ScanLimit,
    LiveResult(Reg),
    ClobbersLiveReg(Reg),
    OverlappingVariables(Reg),
    UndefinedSource(Reg),
    DivergentLoop(Reg),
    SharedDef(Reg),
    Structure,
    UntrackedLiveness,
    NotMovable,
    InactiveLanes(Reg),
    SchedulingBarrier,
    ConvertingCopy(Reg),
    LatePass(&'static str),
    WaitCounts,
    HazardPadding,
    ModeChanged,
}

/// The error of [`super::check_rewrite`].
#[derive(Clone, Copy, Debug)]
pub struct LegalityError {
    /// The broken guarantee.
    pub violation: Violation,
    /// The instruction that causes it.
    pub blocker: Option<InstrId>,
}

pub(super) type CheckResult = Result<(), LegalityError>;

impl From<Violation> for LegalityError {
    fn from(violation: Violation) -> Self {
        Self { violation, blocker: None }
    }
}

impl From<MotionBlocker> for LegalityError {
    fn from(blocker: MotionBlocker) -> Self {
        match blocker {
            MotionBlocker::NotMovable => Violation::NotMovable.into(),
            MotionBlocker::NoDominance => Violation::ScanLimit.into(),
            MotionBlocker::ExecChanged => Violation::InterveningWrite(access::EXEC).into(),
            MotionBlocker::Redefined(reg, def) => Violation::InterveningWrite(reg).at(def),
            MotionBlocker::UnstableSource(reg) => Violation::InterveningWrite(reg).into(),
            MotionBlocker::Clobbers(reg) => Violation::ClobbersLiveReg(reg).into(),
            MotionBlocker::SchedulingBarrier(barrier) => Violation::SchedulingBarrier.at(barrier),
            MotionBlocker::MemoryChanged => Violation::MemoryDependence.into(),
            MotionBlocker::DivergentLoop(reg) => Violation::DivergentLoop(reg).into(),
        }
    }
}

impl Violation {
    /// This violation, caused by the instruction `blocker`.
    pub fn at(self, blocker: InstrId) -> LegalityError {
        LegalityError { violation: self, blocker: Some(blocker) }
    }

    /// How the author of the rule can avoid it.
    pub fn help(self) -> Option<&'static str> {
        Some(match self {
            Self::InterveningRead(_) | Self::InterveningWrite(_) => {
                "`here` before a line puts the replacement in that line's place"
            }
            Self::LiveResult(Reg::Phys(reg)) if !reg.is_general() => {
                "if a new or kept instruction leaves the same value there, name it, as in `, implicit-def $scc`"
            }
            Self::LiveResult(_) => "`keep` before a line lets its instruction stay",
            Self::OverlappingVariables(_) => {
                "`tile` orders the parts of overlapping registers safely; `for` does not"
            }
            Self::UntrackedLiveness => "add `tracksRegLiveness: true` and the live-in lists to the function",
            _ => return None,
        })
    }

    /// The message for `explain --why-not`.
    pub fn describe(self, function: &Function) -> String {
        let name =
            |reg| format!("`{}`", function.display_operand(&Operand::with_flags(reg, RegFlags::empty())));
        match self {
            Self::Unchanged => "the replacement is what is there already".into(),
            Self::NotEncodable(opcode, cause) => {
                format!("{} cannot encode the new `{}`: {cause}", function.subtarget().cpu(), opcode.name())
            }
            Self::RegClass(reg) => format!("{} cannot take the register class that it would need", name(reg)),
            Self::Type(reg) => format!("{} does not have the type that its operand requires", name(reg)),
            Self::IllTyped(opcode, error) => format!("the new `{}` is ill-typed: {error}", opcode.name()),
            Self::TypeChanged(reg) => {
                format!("{} differs in type or bank from the register that it replaces", name(reg))
            }
            Self::InterveningRead(reg) => format!("an instruction in between reads {}", name(reg)),
            Self::InterveningWrite(reg) => format!("an instruction in between writes {}", name(reg)),
            Self::MemoryDependence => {
                "an instruction in between may access the same memory, or has side effects".into()
            }
            Self::ControlDependence => {
                "a side effect, or a load that is not `dereferenceable`, would move across a branch".into()
            }
            Self::OrderedAccess => {
                "a volatile or atomic access would be dropped, repeated, resized or reordered".into()
            }
            Self::UnknownMemoryOperand => "the memory operand of the new access cannot be derived".into(),
            Self::OpaqueInstr => "an instruction in between is not in the target description".into(),
            Self::ScanLimit => {
                "the lines are too far apart to know that their registers are unchanged".into()
            }
            Self::LiveResult(reg) => {
                format!("{} is still live, and the replacement doesn't write it", name(reg))
            }
            Self::ClobbersLiveReg(reg) => {
                format!("the replacement would overwrite {}, which is live", name(reg))
            }
            Self::OverlappingVariables(reg) => {
                format!("{} is written under one name and read under another", name(reg))
            }
            Self::UndefinedSource(reg) => {
                format!("{} has no value where the replacement reads it", name(reg))
            }
            Self::DivergentLoop(reg) => {
                format!("{} changes in a loop that lanes exit in different iterations", name(reg))
            }
            Self::SharedDef(reg) => {
                format!("the `def` of {} would change, and other instructions read it", name(reg))
            }
            Self::Structure => "the change would break a bundle, inline assembly or the control flow".into(),
            Self::UntrackedLiveness => {
                "`redirect` needs live-in lists, and `tracksRegLiveness` is not set".into()
            }
            Self::NotMovable => "the instruction does more than compute one register, lane by lane".into(),
            Self::InactiveLanes(reg) => format!("{} may be read in inactive lanes", name(reg)),
            Self::SchedulingBarrier => "a computation would cross a scheduling barrier".into(),
            Self::ConvertingCopy(reg) => {
                format!("the `COPY` to {} converts its source to a truth value", name(reg))
            }
            Self::LatePass(pass) => format!("LLVM's `{pass}` would miscompile the result"),
            Self::ModeChanged => "an instruction may have changed the setting that `mode` reads".into(),
            Self::WaitCounts => "the rewrite would invalidate the wait counts".into(),
            Self::HazardPadding => "the rewrite would invalidate the hazard padding".into(),
        }
    }
}
