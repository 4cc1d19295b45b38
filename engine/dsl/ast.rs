//! The syntax tree of a rule file. Names borrow from the source and are not yet resolved.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Byte offsets in one source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    /// The first byte.
    pub start: u32,
    /// One past the last byte.
    pub end: u32,
}

impl Span {
    /// The offsets as a range.
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub(super) fn to(self, last: Span) -> Span {
        Span { start: self.start, end: last.end }
    }
}

/// A token and its span.
#[derive(Clone, Copy, Debug)]
pub struct Word<'s> {
    pub text: &'s str,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Expr<'s> {
    pub kind: ExprKind<'s>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExprKind<'s> {
    Variable(&'s str),
    Name(&'s str),
    Register(&'s str),
    SubReg(&'s str),
    Number(&'s str),
    String(&'s str),
    Call(Word<'s>, Vec<Expr<'s>>),
    List(Vec<Expr<'s>>),
    Comprehension(Box<Comprehension<'s>>),
    Unary(&'s str, Box<Expr<'s>>),
    Binary(&'s str, Box<[Expr<'s>; 2]>),
    If(Box<[Expr<'s>; 3]>),
    Match(Box<Expr<'s>>, Vec<[Expr<'s>; 2]>),
    /// `value:constraint`
    Is(Box<[Expr<'s>; 2]>),
    Member(Box<Expr<'s>>, Word<'s>),
    Index(Box<[Expr<'s>; 2]>),
    /// `instr as opcode`
    Convert(Box<[Expr<'s>; 2]>),
    /// `instr { key: operand }`
    Fields(Box<Expr<'s>>, Vec<Field<'s>>),
}

#[derive(Clone, Debug)]
pub struct Comprehension<'s> {
    pub element: Expr<'s>,
    pub source: Iteration<'s>,
    pub filter: Option<Expr<'s>>,
}

/// `for ?a, ?b in list`
#[derive(Clone, Debug)]
pub struct Iteration<'s> {
    pub binders: Vec<Word<'s>>,
    pub list: Expr<'s>,
}

#[derive(Clone, Debug)]
pub struct Field<'s> {
    pub key: Expr<'s>,
    pub value: Operand<'s>,
}

#[derive(Clone, Debug)]
pub struct Operand<'s> {
    pub flags: Vec<Word<'s>>,
    pub spread: bool,
    pub value: Expr<'s>,
}

#[derive(Debug)]
pub struct Instr<'s> {
    pub results: Vec<Operand<'s>>,
    pub flags: Vec<Word<'s>>,
    pub head: Expr<'s>,
    pub operands: Vec<Operand<'s>>,
    pub fields: Vec<Field<'s>>,
    pub span: Span,
}

#[derive(Debug)]
pub enum Clause<'s> {
    Gap(Span),
    Within(Word<'s>),
    Where(Expr<'s>),
    Let(Word<'s>, Expr<'s>),
    For(Iteration<'s>),
    Line(Vec<Word<'s>>, Instr<'s>),
}

#[derive(Debug)]
pub enum Action<'s> {
    Instr(Instr<'s>),
    Let(Word<'s>, Expr<'s>),
    Where(Expr<'s>),
    For(Iteration<'s>, Vec<Action<'s>>),
    Tile { binders: Vec<Word<'s>>, registers: Vec<Expr<'s>>, except: Option<Expr<'s>>, tiles: Vec<Tile<'s>> },
    If(Vec<(Expr<'s>, Vec<Action<'s>>)>, Vec<Action<'s>>),
    Place { after: bool, instr: Expr<'s>, body: Vec<Action<'s>> },
    Bundle { with_header: bool, body: Vec<Action<'s>> },
    Hint(Expr<'s>, Expr<'s>),
    Clobber(Expr<'s>),
    Reshape(Expr<'s>),
    Redirect(Expr<'s>, Expr<'s>),
    Unlink(Expr<'s>),
    Remove(Expr<'s>),
    Replace(Expr<'s>, Expr<'s>),
    Reclass(Expr<'s>, Expr<'s>),
    Apply(Word<'s>, Option<Expr<'s>>),
    Error(Word<'s>),
}

#[derive(Debug)]
pub struct Tile<'s> {
    pub bits: Word<'s>,
    pub aligned: bool,
    pub condition: Option<Expr<'s>>,
    pub body: Vec<Action<'s>>,
}

#[derive(Debug)]
pub struct Case<'s> {
    pub clauses: Vec<Clause<'s>>,
    pub actions: Vec<Action<'s>>,
    pub span: Span,
}

#[derive(Debug)]
pub struct Example<'s> {
    pub settings: Vec<Word<'s>>,
    pub text: Word<'s>,
}

#[derive(Debug)]
pub struct Rule<'s> {
    pub name: Word<'s>,
    pub groups: Vec<Word<'s>>,
    pub priority: Option<Word<'s>>,
    pub clauses: Vec<Clause<'s>>,
    pub cases: Vec<Case<'s>>,
    pub examples: Vec<Example<'s>>,
}

/// A `fn`, or a `const`, which is a function without parameters.
#[derive(Debug)]
pub struct Function<'s> {
    pub name: Word<'s>,
    pub parameters: Vec<Word<'s>>,
    pub clauses: Vec<Clause<'s>>,
    pub result: Expr<'s>,
}

#[derive(Debug)]
pub struct Macro<'s> {
    pub name: Word<'s>,
    pub parameters: Vec<Word<'s>>,
    pub actions: Vec<Action<'s>>,
}

#[derive(Debug)]
pub enum Item<'s> {
    Rule(Rule<'s>),
    Function(Function<'s>),
    Macro(Macro<'s>),
    Set(Word<'s>, Expr<'s>),
    Pass {
        name: Word<'s>,
        options: Vec<Word<'s>>,
        members: Vec<Word<'s>>,
    },
    Pipeline(Word<'s>, Vec<Word<'s>>),
    /// `pipeline after LLVM-PASS { passes }`
    PipelineAfter(Word<'s>, Vec<Word<'s>>),
    Group(Vec<Word<'s>>),
    Import(Word<'s>),
}
