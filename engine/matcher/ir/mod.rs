//! The matcher's IR: hash-consed terms, the actions that build a rewrite, and the programs that search.

mod action;
mod operand_kind;
mod program;
mod term;

pub use action::{Action, Request, Tile, Tiling};
pub use operand_kind::OperandKindSet;
pub use program::{
    CandidateSource, Continuation, InstrShape, LineSearch, Program, Replacement, Scope, SourceSearch, Start,
    Step, Tail,
};
pub use term::{Argument, Comprehension, LineIndex, Local, Node, Predicate, Template, Term, TermTable};
