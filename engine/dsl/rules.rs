//! Checked rules: every name resolved, every variable a slot, every pattern a search plan.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::cache::LazyVec;
use super::{Expr, OpcodeSet, Slot, Slots, Span, Test};
use crate::diagnostic::{Diagnostic, Source};
use crate::mir::{Form, InstrFlags, RegFlags};
use crate::target::{OperandName, SubReg};

/// The index of a rule in [`RuleSet::rules`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RuleId(pub u32);

/// A place in a rule file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Place {
    /// The file.
    #[serde(with = "super::cache::source_index")]
    pub source: Arc<Source>,
    /// The bytes in it.
    pub span: Span,
}

impl Place {
    /// The `///` comment above the line of this place.
    pub fn doc(&self) -> String {
        let before = &self.source.text[..self.span.start as usize];
        let above = before[..before.rfind('\n').unwrap_or(0)].lines().rev();
        let mut lines: Vec<_> =
            above.map_while(|line| line.trim().strip_prefix("///")).map(str::trim).collect();
        lines.reverse();
        lines.join("\n")
    }

    /// Whether the file is one of those embedded in the program.
    pub fn is_shipped(&self) -> bool {
        self.source.name.starts_with(super::load::SHIPPED_PREFIX)
    }

    /// The line number, from 1.
    pub fn line(&self) -> usize {
        1 + memchr::memchr_iter(b'\n', &self.source.text.as_bytes()[..self.span.start as usize]).count()
    }
}

/// `file:line`
impl std::fmt::Display for Place {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}:{}", self.source.name, self.line())
    }
}

/// Everything that a set of rule files defines.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct RuleSet {
    /// The rules, in the order of their files.
    pub rules: LazyVec<Rule>,
    /// Functions and constants.
    pub functions: LazyVec<Function>,
    /// The `action` items.
    pub macros: LazyVec<Macro>,
    /// The `opcodes` items.
    pub sets: Vec<(String, Place, OpcodeSet)>,
    /// The groups that rules join; each pass is one too.
    pub groups: Vec<Group>,
    /// The passes.
    pub passes: Vec<Pass>,
    /// The default passes for each form, as indices in `passes`.
    pub pipelines: Vec<(Form, Vec<usize>)>,
    /// The `pipeline after` items, one for each LLVM pass.
    pub pipelines_after: Vec<PipelineAfter>,
    /// String literals.
    pub strings: Vec<String>,
    /// What is suspect but doesn't stop the rules from running.
    #[serde(skip)]
    pub warnings: Vec<Diagnostic>,
}

impl RuleSet {
    /// The rule with that id.
    pub fn rule(&self, id: RuleId) -> &Rule {
        &self.rules[id.0 as usize]
    }

    /// Each rule with its id.
    pub fn iter(&self) -> impl Iterator<Item = (RuleId, &Rule)> {
        (0..).map(RuleId).zip(self.rules.iter())
    }

    /// The id of the rule with that name.
    pub fn find_rule(&self, name: &str) -> Option<RuleId> {
        self.rules.iter().position(|rule| rule.name == name).map(|index| RuleId(index as u32))
    }

    /// The index of the pass with that name.
    pub fn find_pass(&self, name: &str) -> Option<usize> {
        self.passes.iter().position(|pass| pass.name == name)
    }

    /// The default passes for a function of that form.
    pub fn pipeline(&self, form: Form) -> &[usize] {
        self.pipelines.iter().find(|(its, _)| *its == form).map_or(&[], |(_, passes)| passes)
    }
}

/// A `pipeline after LLVM-PASS` item.
#[derive(Debug, Serialize, Deserialize)]
pub struct PipelineAfter {
    /// The name of the LLVM machine pass. Only LLVM can check it.
    pub llvm_pass: String,
    /// The location of that name.
    pub place: Place,
    /// The passes to run, as indices in [`RuleSet::passes`].
    pub passes: Vec<usize>,
}

/// Rules that run together, in the order in which they are tried.
#[derive(Debug, Serialize, Deserialize)]
pub struct Group {
    /// Its name.
    pub name: String,
    /// Its rules.
    pub rules: Vec<RuleId>,
}

/// How a pass visits a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Strategy {
    /// Top to bottom.
    Forward,
    /// Blocks in depth-first preorder from the entry, each top to bottom.
    DepthFirst,
    /// Reachable blocks, each before its successors except along a back edge.
    ReversePostorder,
    /// Where register pressure rises, in reverse postorder.
    ByPressure,
    /// Only the first instruction.
    Entry,
    /// Bottom to top.
    Backward,
    /// All rules at once on an e-graph, then the cheapest code.
    Saturate,
}

/// A group with a way to run it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Pass {
    /// The name that `--run-pass` takes.
    pub name: String,
    /// Where it is declared; the pass of rules outside any group has no such place.
    pub place: Option<Place>,
    /// The index of its rules in [`RuleSet::groups`].
    pub group: usize,
    /// The order of visits.
    pub strategy: Strategy,
    /// Whether a replacement is left alone, rather than visited in its turn.
    pub once: bool,
    /// Whether the pass runs again until nothing changes.
    pub repeat: bool,
    /// Whether each run starts by cutting the live-in lists down to the scalar registers that are read.
    pub prune_live_ins: bool,
    /// Whether it leaves alone the functions that ask not to be optimised.
    pub skip_optnone: bool,
    /// The function that prices an instruction for extraction.
    pub cost: Option<usize>,
}

/// A `fn` or `const`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Function {
    /// Its name.
    pub name: String,
    /// Where the name is declared.
    pub place: Place,
    /// The number of parameters, which take the first slots.
    pub arity: usize,
    /// The number of slots.
    pub slots: usize,
    /// `let` lines, with their slot, and `where` lines.
    pub prelude: Vec<(Option<Slot>, Expr)>,
    /// The result.
    pub result: Expr,
    /// Whether the result depends only on the function being rewritten, so that it can be remembered.
    pub invariant: bool,
}

/// An `action`: replacement lines with parameters.
#[derive(Debug, Serialize, Deserialize)]
pub struct Macro {
    /// Its name.
    pub name: String,
    /// Where the name is declared.
    pub place: Place,
    /// The number of slots; the parameters take the first.
    pub slots: usize,
    /// Its lines.
    pub actions: Vec<Action>,
}

/// One rule.
#[derive(Debug, Serialize, Deserialize)]
pub struct Rule {
    /// Its name.
    pub name: String,
    /// Where the name is declared.
    pub place: Place,
    /// The stated priority; higher is tried first.
    pub priority: Option<i64>,
    /// The pattern's lines as written, those of its cases included. The first is the anchor.
    pub lines: Vec<Line>,
    /// The search that starts from the first line.
    pub plan: Vec<Step>,
    /// For a tree of `def` lines under one root, the search that starts from the root.
    pub root_plan: Option<Vec<Step>>,
    /// The replacements, tried in order. A rule without any only searches.
    pub cases: Vec<Case>,
    /// The name of the variable in each slot.
    pub variables: Vec<String>,
    /// How far the last line of a sequence may be from its first.
    pub window: usize,
    /// Its `example` blocks.
    pub examples: Vec<Example>,
}

/// An `example` block.
#[derive(Debug, Serialize, Deserialize)]
pub struct Example {
    /// The words before the brace: a cpu, and features with `+` or `-`.
    pub settings: Vec<String>,
    /// The MIR between the braces.
    pub text: Span,
}

/// A replacement with the clauses that lead to it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Case {
    /// The `when` clause and those after it.
    pub plan: Vec<Step>,
    /// What follows `=>`.
    pub actions: Vec<Action>,
    /// The whole case.
    pub span: Span,
}

/// One step of a search.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    /// What it does.
    pub kind: StepKind,
    /// The variables that it binds.
    pub binds: Slots,
    /// Its clause.
    pub span: Span,
}

/// What a step does.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[repr(u8)]
pub enum StepKind {
    /// Finds candidates for a line, and matches them.
    Line(usize, Via),
    /// `where`.
    Guard(Expr),
    /// `let`.
    Let(Slot, Expr),
    /// `for`: goes on with each element.
    For(Vec<Slot>, Expr),
}

/// Where the candidates for a line come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Via {
    /// The instruction being visited.
    Anchor,
    /// The instruction that a variable holds.
    Given(Slot),
    /// The definition of a variable's register that reaches the given line.
    DefinitionOf(Slot, usize),
    /// The readers of a variable's register as the given line wrote it.
    UsersOf(Slot, usize),
    /// The instruction after a line or, with a gap, any in the window.
    After {
        /// The line before.
        line: usize,
        /// Whether `...` stands between them.
        gap: bool,
    },
}

/// How a line is tied to the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// Part of the sequence.
    Sequence,
    /// `def`: it computes a value that another line reads.
    Def,
    /// `use`: it reads a value that another line computes.
    Use,
}

/// One instruction of a pattern.
#[derive(Debug, Serialize, Deserialize)]
pub struct Line {
    /// How it is tied to the others.
    pub role: Role,
    /// `keep`: it stays, even when nothing reads it any more.
    pub keep: bool,
    /// `here`: the replacement goes in its place.
    pub here: bool,
    /// `commutative`: its commuted form may match too.
    pub commutative: bool,
    /// The variable that takes the instruction.
    pub instr: Option<Slot>,
    /// What the instruction must be.
    pub test: Option<Test>,
    /// The opcodes that can pass `test`, where they can be listed.
    pub opcodes: Option<OpcodeSet>,
    /// Flags that it must have.
    pub flags: InstrFlags,
    /// Its results, if the pattern lists them.
    pub results: Option<Vec<Pattern>>,
    /// Its sources by position, with or without the modifiers, if the pattern lists them.
    pub sources: Option<Vec<Pattern>>,
    /// Implicit operands that it must have.
    pub implicit: Vec<Pattern>,
    /// `..?rest`: the operands not listed, which the engine then leaves to the rule.
    pub rest: Option<Pattern>,
    /// Operands by name or position.
    pub fields: Vec<(Key, Pattern)>,
    /// The line.
    pub span: Span,
}

impl Line {
    /// Whether a match removes the instruction.
    pub fn is_replaced(&self) -> bool {
        self.role == Role::Sequence && !self.keep
    }

    /// All of its operand patterns.
    pub fn patterns(&self) -> impl Iterator<Item = &Pattern> {
        let listed = [&self.results, &self.sources].into_iter().flatten().flatten();
        listed.chain(&self.implicit).chain(&self.rest).chain(self.fields.iter().map(|(_, pattern)| pattern))
    }
}

/// Which operand a field means.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[repr(u8)]
pub enum Key {
    /// The operand with that name.
    Name(OperandName),
    /// A variable that holds a position or name. In a pattern, an unbound one tries each source.
    Variable(Slot),
    /// A computed position or name.
    Computed(Expr),
}

/// One operand of a pattern.
#[derive(Debug, Serialize, Deserialize)]
pub struct Pattern {
    /// Flags that it must have.
    pub flags: RegFlags,
    /// What it binds or equals.
    pub shape: Shape,
    /// What it must be.
    pub test: Option<Test>,
    /// The operand.
    pub span: Span,
}

/// What an operand pattern binds or equals.
#[derive(Debug, Serialize, Deserialize)]
#[repr(u8)]
pub enum Shape {
    /// `_`
    Any,
    /// `?x`
    Variable(Slot),
    /// `?x.sub0`
    Part(Slot, SubReg),
    /// `?part in ?whole`: the whole register or any part of it.
    Within(Slot, Slot),
    /// A constant or an expression.
    Equal(Expr),
}

/// One line of a replacement.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[repr(u8)]
pub enum Action {
    /// An instruction, or a list of them.
    Emit(Expr, Span),
    /// A call of an `action`.
    Call(usize, Vec<Expr>),
    /// `let`.
    Let(Slot, Expr),
    /// `where`: gives up the case unless it holds.
    Require(Expr, Span),
    /// `for`.
    For(Vec<Slot>, Expr, Vec<Action>),
    /// `tile`.
    Tile(Box<Tiling>),
    /// `if`, with its `else if` branches and its `else`.
    If(Vec<(Expr, Vec<Action>)>, Vec<Action>),
    /// `before` (false) or `after` (true).
    Place(bool, Expr, Vec<Action>),
    /// `bundle`, and whether it gets a header.
    Bundle(bool, Vec<Action>),
    /// `hint … to …`.
    Hint(Expr, Expr),
    /// `clobber`.
    Clobber(Expr),
    /// `reshape`.
    Reshape(Expr),
    /// `redirect … to …`.
    Redirect(Expr, Expr),
    /// `unlink`.
    Unlink(Expr),
    /// `remove`.
    Remove(Expr),
    /// `replace … with …`.
    Replace(Expr, Expr),
    /// `reclass … to …`.
    Reclass(Expr, Expr),
    /// `apply GROUP [to …]`.
    Apply(usize, Option<Expr>),
    /// `error`, with the index of its string.
    Error(u32),
}

/// An instruction to build.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Template {
    /// An opcode, or an instruction whose operands are kept unless others are listed.
    pub head: Expr,
    /// The opcode after `as`.
    pub opcode: Option<Expr>,
    /// Flags to set.
    pub flags: InstrFlags,
    /// The results.
    pub results: Vec<Argument>,
    /// The sources and implicit operands.
    pub operands: Vec<Argument>,
    /// Operands by name.
    pub fields: Vec<(Key, Argument)>,
}

/// One operand of a replacement.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Argument {
    /// Flags to set.
    pub flags: RegFlags,
    /// `tied`: an implicit source is tied to the last result with the same register.
    pub tied: bool,
    /// `..list`: any number of operands, taken as they are.
    pub spread: bool,
    /// Its value.
    pub value: Expr,
}

/// A `tile` action.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tiling {
    /// Each variable, and the register whose pieces it takes. The first register is the one written.
    pub registers: Vec<(Slot, Expr)>,
    /// The lanes to leave out.
    pub except: Option<Expr>,
    /// The shapes, in order of preference.
    pub tiles: Vec<Tile>,
}

/// One shape of a [`Tiling`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tile {
    /// Its width.
    pub bits: u32,
    /// Whether each piece must start at a multiple of the width.
    pub aligned: bool,
    /// When it may be used.
    pub condition: Option<Expr>,
    /// What it emits.
    pub actions: Vec<Action>,
}
