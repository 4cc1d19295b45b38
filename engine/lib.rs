//! A rewrite-rule engine for LLVM's AMDGPU Machine IR.
//!
//! Load [`Rules`], parse a file into [`Mir`], run the one on the other, and print the result:
//!
//! ```
//! use rewrite::{Mir, Rules, TargetOptions};
//!
//! let rules = Rules::parse("mine.rules", "rule xor_self { ?d = S_XOR_B32 ?x, ?x => ?d = S_MOV_B32 0 }")?;
//! let text = "
//! name: f
//! body: |
//!   bb.0:
//!     $sgpr0 = S_XOR_B32 $sgpr1, $sgpr1, implicit-def dead $scc
//!     S_ENDPGM 0, implicit $sgpr0
//! ";
//! let mut mir = Mir::parse("f.mir", text, &TargetOptions::for_cpu("gfx900"))?;
//!
//! let summary = rules.run(&mut mir)?;
//!
//! assert_eq!(summary.fired["xor_self"], 1);
//! assert!(mir.to_string().contains("$sgpr0 = S_MOV_B32 0"));
//! # Ok::<(), rewrite::Error>(())
//! ```
//!
//! [`RuleOptions`] and [`Rules::process`] do the same with all options of the program. The directory `dsl-spec/` is
//! the reference of the rule language.

#![deny(missing_docs)]

mod analysis;
mod api;
pub mod cli;
pub mod compile;
pub mod diagnostic;
mod diff;
mod dsl;
mod explain;
mod file_output;
mod flag_spelling;
mod lint;
mod lsp;
mod matcher;
pub mod mir;
mod near_miss;
mod pipeline;
mod saturate;
mod signal_guard;
pub mod stats;
pub mod target;
pub mod testing;
mod transform;
mod verify;

pub use api::*;
pub use compile::{CompileOptions, FallbackPolicy, FileType};
pub use diff::format_unified as format_unified_diff;
pub use dsl::{files_under as find_files, is_rule_file, rule_files as find_rule_files};
pub use file_output::write_atomically;
pub use flag_spelling::convert_llc_flags;
pub use lsp::serve_language_server;
pub use mir::TargetOptions;
