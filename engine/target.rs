//! What LLVM 22 knows of AMD GPUs: opcodes, registers, cpus, and what each cpu can encode.
//!
//! The facts are text in `data/`, written by `tools/extract-target`. `build.rs` turns them into tables that
//! are read in place, so every lookup takes constant time and start-up takes none.

mod bitwise;
mod budget;
mod class;
mod commute;
mod constant;
mod convention;
mod dual_issue;
mod empty_exec;
mod exec;
mod feature;
mod generic_types;
mod late_passes;
mod legal;
mod low_level_type;
mod memory;
mod mode;
mod named_values;
mod opcode;
mod operand;
mod operation;
mod register;
mod register_set;
mod rows;
mod schedule;
mod serialization;
mod spelling;
mod subtarget;
mod tables;
#[cfg(test)]
mod tests;
mod triple;
mod vocabulary;

pub use bitwise::{AND, Bitwise, TruthTable};
pub use budget::Budget;
pub use class::RegClass;
pub use commute::Commutation;
pub use feature::Feature;
pub use generic_types::{GenericArg, GenericImmediate, TypeError};
pub use late_passes::{EXEC_HAZARD_WAIT_STATES, MAX_INSTRS_WITHOUT_LONG_BRANCH};
pub use legal::Illegal;
pub use low_level_type::{LowLevelType, RegisterBank};
pub use memory::{
    AccessedBytes, CONSTANT_ADDRESS_SPACE, PRIVATE_ADDRESS_SPACE, STACK_ALIGNMENT, address_spaces_may_alias,
    get_pointer_bits, has_exact_offsets,
};
pub use mode::{ModeSettings, ModeWrite};
pub use named_values::{NamedValue, ValueTable};
pub use opcode::{ImageEncoding, ImageForm, Opcode};
pub use operand::{Arg, OperandName};
pub use operation::{FloatOperation, IntegerOperator, ValueOperation};
pub use register::{Bank, PhysReg, RegMask, SubReg};
pub use register_set::PhysRegSet;
pub use rows::OperandInfo;
pub use schedule::IssueKind;
pub(crate) use serialization::serialize_as;
pub use subtarget::{Subtarget, TargetError};
pub use triple::{get_triple_cpu, split_target_id};
pub use vocabulary::{OperandType, Property, Relation};
