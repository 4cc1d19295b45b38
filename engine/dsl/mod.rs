//! The rule language: pest grammar, syntax tree, checked rules. `dsl-spec/` is its reference.

mod ast;
pub mod builtins;
mod cache;
mod example;
mod expr;
mod format;
mod layout;
mod load;
mod parse;
#[cfg(test)]
mod reference_tests;
mod rules;
mod sema;

pub use ast::Span;
pub use builtins::{Builtin, Type};
pub use example::{ExampleFunction, ExampleText};
pub use expr::{Binary, Comprehension, Constant, Expr, Kind, OpcodeSet, Slot, Slots, Test, Unary};
pub use format::format;
pub use layout::Given;
pub use load::{Loader, SHIPPED_PREFIX, files_under, is_rule_file, rule_files, shipped_files};
pub use parse::{TokenKind, outline_items, tokenize};
pub use rules::*;
pub use sema::{Listing, MAX_WINDOW, constraint_names};
