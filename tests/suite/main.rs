//! The integration tests, as one binary so that they link once.

mod agreement;
mod architecture;
mod authoring;
mod cli;
mod compatibility;
mod compile;
mod data_safety;
mod diagnostics;
mod docs;
mod editors;
mod engine;
mod explain;
mod format;
mod generic;
mod known_bits;
mod mir_edit;
mod mir_text;
mod plugin;
mod pressure;
mod program;
mod prove;
mod rule_cache;
mod saturate;
mod stats;
mod target;
mod validate;
