//! Running rules inside LLVM: the engine's side of the plugin in `plugin/`, and llc with that plugin.
//!
//! The plugin sends each function as MIR text at each hook, and applies the edit list that
//! it gets back. [`Engine`] answers it. [`Compiler`] runs llc with and without the plugin and compares.

mod assembly;
mod driver;
mod edits;
mod guard;
mod hooks;
mod input;
mod llc;
mod plugin;
mod process;
mod protocol;
mod run_time;
mod session;
mod snapshot;
mod toolchain;

pub use assembly::FunctionMetrics;
pub use driver::{Compilation, CompileOptions, Compiler, FallbackPolicy, FileType};
pub use hooks::HookOptions;
pub use input::Input;
pub use plugin::{get_adapter_id, install_plugin};
pub use process::connect_to_compiler;
pub use protocol::Channel;
pub use session::{Engine, report_startup_errors};
pub use toolchain::Toolchain;
