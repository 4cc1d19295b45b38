//! Read-only facts about a function. [`FunctionAnalyses`] computes each on demand, and updates it from one edit log.

pub mod access;
mod alias;
mod block_frequency;
mod block_liveness;
mod bundle;
mod cfg;
mod code_motion;
mod dominators;
mod edit_log;
mod fp_mode;
mod indexed_function;
pub mod known_bits;
mod limits;
mod literal_usage;
mod live_interval;
mod live_intervals;
pub mod liveness;
mod loop_info;
mod manager;
mod phys_reg_pressure;
mod pressure;
mod pressure_upper_bound;
mod reaching_defs;
mod scalar_live_ins;
pub(crate) mod scalar_regs;
pub mod scalar_values;
mod slot_indexes;
#[cfg(test)]
pub(crate) mod tests;
mod unused_regs;
mod use_def;

pub use alias::{get_accessed_bytes, get_address_operands, has_memory_dependence};
pub use block_frequency::{ENTRY_FREQUENCY, estimate_frequency, get_loop_weight};
pub use bundle::{bundle_members, bundle_start, is_in_bundle};
pub use cfg::Cfg;
pub use code_motion::MotionBlocker;
pub use edit_log::Edit;
pub use indexed_function::{IndexedFunction, MAX_SCAN_INSTRS};
pub use limits::Limits;
pub use literal_usage::{collect_literal_users, find_literal_operand};
pub use live_interval::{LiveInterval, RegAccess};
pub use live_intervals::{LiveIntervals, get_spill_slot};
pub use manager::FunctionAnalyses;
pub use phys_reg_pressure::BANKS;
pub use pressure::RegPressure;
pub use slot_indexes::{SlotIndex, SlotIndexes};
