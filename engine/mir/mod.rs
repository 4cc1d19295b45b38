//! Reading, holding, editing and printing LLVM's Machine IR.
//!
//! A [`Module`] is a view of a file. Each [`Function`] is read from it on demand, and printed as its
//! new body between the untouched stretches of the file.

mod compiler_facts;
mod flags;
mod function;
mod generic;
mod ids;
mod info;
mod instr;
mod ir;
mod list;
mod memory;
mod module;
mod placeholder;
mod print;
mod read;
mod reserved;
mod successors;
mod target_options;
mod texts;
mod yaml;

pub use compiler_facts::{AliasOracle, CompilerFacts, RegisterLimits};
pub use flags::InstrFlags;
pub use function::{Block, Form, Function, SpillSlot, VRegInfo};
pub use ids::{BlockId, InstrId, SymbolId, Text, VReg};
pub use info::{FunctionInfo, Mode};
pub use instr::{Instr, Int, Operand, Reg, RegFlags, RegOperand};
pub use memory::{AtomicOrdering, MemOperand, MemoryBase, MemoryFlags, parse_type_bits};
pub use module::Module;
pub use print::Output;
pub(crate) use print::{CommentedLine, merge_comments, split_comments};
pub use target_options::TargetOptions;
