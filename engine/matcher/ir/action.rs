//! Actions: the lines of a replacement. They describe a rewrite and change nothing.

use super::term::{Local, Term};
use crate::dsl::Span;

/// An action that adds one entry to the rewrite, from the values of its arguments.
#[derive(Clone, Copy, Debug)]
pub enum Request {
    Hint,
    Clobber,
    Reshape,
    Redirect,
    Unlink,
    Remove,
    Replace,
    Reclass,
}

/// See [`crate::dsl::Action`].
#[derive(Debug)]
#[repr(u8)]
pub enum Action {
    Emit(Term, Span),
    /// Runs an `action` item. Its frame starts at the local.
    Call(usize, Local, Box<[Term]>),
    /// Binds a local, to `none` too.
    Assign(Local, Term),
    /// Binds a local, and gives up the case on `none`.
    Bind(Local, Term),
    Require(Term, Span),
    ForEach(Box<[Local]>, Term, Vec<Action>),
    Tile(Box<Tiling>),
    /// Runs the first branch whose condition is true, or else the last list.
    If(Vec<(Term, Vec<Action>)>, Vec<Action>),
    InsertAt {
        is_after: bool,
        instr: Term,
        body: Vec<Action>,
    },
    Bundle {
        has_header: bool,
        body: Vec<Action>,
    },
    Request(Request, Box<[Term]>),
    /// Applies a group to the instructions of the term, or else to the new ones.
    Apply(usize, Option<Term>),
    /// Stops the run with the string at that index.
    Error(u32),
}

/// See [`crate::dsl::Tiling`].
#[derive(Debug)]
pub struct Tiling {
    pub registers: Vec<(Local, Term)>,
    pub except: Option<Term>,
    pub tiles: Vec<Tile>,
}

/// See [`crate::dsl::Tile`].
#[derive(Debug)]
pub struct Tile {
    pub bits: u32,
    pub is_aligned: bool,
    pub condition: Option<Term>,
    pub actions: Vec<Action>,
}
