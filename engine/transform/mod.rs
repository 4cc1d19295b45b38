//! The only code that mutates a function.
//!
//! A [`Rewrite`] is a value. [`check_rewrite`] validates and completes it through a shared reference, and
//! [`commit`] applies it through the [`Editor`].

mod builder;
mod bundle;
mod cfg_edit;
mod commit;
mod editor;
mod flag_repair;
mod legality;
mod live_ins;
mod live_range_edit;
mod placeholders;
mod rewrite;
mod spill_slots;
#[cfg(test)]
mod tests;
mod vcc_branch;
mod violation;

pub use builder::{NamedReg, Origin, PendingInstr, RewriteBuilder};
pub use bundle::make_bundle;
pub use commit::{RewriteDelta, commit, commit_and_sweep, finish_pass};
pub use editor::Editor;
pub use legality::{
    Encoder, Match, MatchRole, MatchedInstr, RegBinding, SymbolicConstants, VariableId, check_rewrite,
};
pub use live_ins::prune_live_ins;
pub use placeholders::{PlaceholderMap, Placeholders};
pub use rewrite::{ClassUpdates, EdgeEdit, InsertPosition, Insertion, Rewrite};
pub use vcc_branch::shield_branch_masks;
pub use violation::{LegalityError, Violation};
