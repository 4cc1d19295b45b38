//! The rule compiler and its interpreters. Matching has no side effects: it hands checked rewrites to a sink.

mod builder;
mod builtins;
mod compile;
mod decision_tree;
mod definition_filter;
mod eval;
mod evaluator;
mod failure;
mod group_index;
mod host;
mod interpreter;
pub mod ir;
mod lower;
mod memo;
mod operands;
mod operators;
mod partial_eval;
mod reference;
mod search;
mod settings;
mod state;
mod symbolic;
#[cfg(test)]
mod tests;
mod tracer;
mod value;

pub use compile::{CompiledRules, Dispatch};
pub use host::{DefinitionProvider, Outcome, RewriteSink, RuleRewrite};
pub use interpreter::{Interpreter, RuleError};
pub use lower::Lowerer;
pub use operands::can_start_match;
pub use partial_eval::Environment;
pub use reference::{NearMiss, Nearness};
pub use settings::{RuleProfile, Settings};
pub use state::FatalError;
pub use tracer::SymbolicTracer;
pub use value::{InstrRef, Value};
