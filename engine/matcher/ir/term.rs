//! Terms: expressions without side effects. They are hash-consed, so equal terms are one object and rules that
//! test the same thing can share the test.

use std::borrow::Borrow;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::operand_kind::OperandKindSet;
use crate::dsl::{Binary, Builtin, OpcodeSet, Slot};
use crate::matcher::value::Value;
use crate::mir::{Form, InstrFlags, RegFlags};
use crate::target::{LowLevelType, Opcode, Property, RegClass, Relation, SubReg};

/// The index of an instruction pattern in [`crate::dsl::Rule::lines`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LineIndex(pub u16);

impl LineIndex {
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// A cell of the current call frame. Cells are numbered in order of binding, so the names that rules give their
/// variables do not distinguish terms.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Local(pub u16);

impl Local {
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// A test of one value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Predicate {
    KindIn(OperandKindSet),
    OpcodeIn(OpcodeSet),
    Class(RegClass),
    Type(LowLevelType),
    RegFlag(RegFlags),
    InstrFlags(InstrFlags),
    Property(Property),
}

/// An operation on terms. Where it has no answer, its value is `none`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Node {
    Const(Value),
    Local(Local),
    /// The instruction that a pattern matched, whose opcode is known.
    Instr(LineIndex, Opcode),
    /// The same with its sources exchanged. The opcode is the original's.
    Commuted(LineIndex, Opcode),
    /// An operand of a matched instruction, and the pattern variable that names it.
    Operand {
        line: LineIndex,
        index: u32,
        variable: Option<Slot>,
    },
    /// A register under the name of a pattern variable; any other value as it is.
    Named(Slot, Term),
    Index(Term, Term),
    Not(Term),
    And(Term, Term),
    Or(Term, Term),
    /// `??`
    Coalesce(Term, Term),
    Binary(Binary, Term, Term),
    If(Term, Term, Term),
    /// The second term of the first pair whose first term is true.
    Select(Box<[(Term, Term)]>),
    /// Binds the local to the first term, and evaluates the second.
    Let(Local, Term, Term),
    Is(Term, Predicate),
    /// Calls a function of the rules. Its frame starts at the local.
    Call(usize, Local, Box<[Term]>),
    Builtin(Builtin, Box<[Term]>),
    Related(Relation, Term),
    InStage(Form),
    List(Box<[Term]>),
    Comprehension(Box<Comprehension>),
    Build(Box<Template>),
    /// Binds the local to a new register of a class.
    NewRegister(Local, Term),

    // The nodes below come only from patterns.
    /// Whether the operands at the indexes in the bit set are all 0.
    AreZero(LineIndex, u64),
    /// Whether the matched instruction's sources can be exchanged.
    CanCommute(LineIndex),
    ExplicitCount(LineIndex),
    /// The indexes of the implicit results (true) or sources (false).
    ImplicitIndexes(LineIndex, bool),
    /// The explicit operands of an instruction from an index on, and its extra implicit ones.
    RestOperands(Term, u32),
    /// Whether an operand (the third term) of an opcode at an index (the second) reads as the first term.
    ReadsAs(Opcode, Box<[Term; 3]>),
    /// Whether an operand (the second term) sees the value that an earlier pattern bound to a register (the first).
    Carries(Term, Term),
    /// Whether the first register is the second or a part of it.
    Within(Term, Term),
    /// The whole register that an operand is any part of, or the given part of a tuple of that many dwords.
    Enclosing(Term, Option<(SubReg, u32)>),
}

/// A list made from another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Comprehension {
    pub list: Term,
    /// With more than one, each element is a list.
    pub binders: Box<[Local]>,
    pub filter: Option<Term>,
    pub element: Term,
}

/// An instruction to build; see [`crate::dsl::Template`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Template {
    pub head: Term,
    pub opcode: Option<Term>,
    pub flags: InstrFlags,
    pub results: Box<[Argument]>,
    pub operands: Box<[Argument]>,
    /// Operands by name or index.
    pub fields: Box<[(Term, Argument)]>,
}

/// One operand of a [`Template`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Argument {
    pub value: Term,
    pub flags: RegFlags,
    pub is_tied: bool,
    pub is_spread: bool,
    /// Whether the rule wrote `none` to drop the operand. A computed `none` is a failure.
    pub is_dropped: bool,
}

/// A reference to an interned [`Node`]. Terms of one [`TermTable`] are equal exactly if their nodes are.
#[derive(Clone, Debug)]
pub struct Term(Arc<Node>);

impl Deref for Term {
    type Target = Node;

    #[inline]
    fn deref(&self) -> &Node {
        &self.0
    }
}

impl PartialEq for Term {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Term {}

impl Hash for Term {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.get_id().hash(state);
    }
}

impl Term {
    /// A number that identifies the term while its table lives.
    pub fn get_id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub fn as_const(&self) -> Option<Value> {
        if let Node::Const(value) = **self { Some(value) } else { None }
    }

    /// Whether the term counts as true, if it is a constant.
    pub fn as_truth(&self) -> Option<bool> {
        self.as_const().map(Value::is_true)
    }

    pub fn is_none(&self) -> bool {
        matches!(**self, Node::Const(Value::None))
    }

    /// Whether evaluating it twice costs no more than binding it.
    pub fn is_trivial(&self) -> bool {
        matches!(
            **self,
            Node::Const(_) | Node::Local(_) | Node::Instr(..) | Node::Commuted(..) | Node::Operand { .. }
        )
    }

    /// The opcode of the instruction that the term is, or the opcode that it is.
    pub fn get_opcode(&self) -> Option<Opcode> {
        match **self {
            Node::Instr(_, opcode) | Node::Const(Value::Opcode(opcode)) => Some(opcode),
            Node::Commuted(_, opcode) => opcode.related(Relation::Commuted),
            _ => None,
        }
    }

    /// Whether its value is certainly not `none`.
    pub fn has_value(&self) -> bool {
        self.is_boolean() || self.is_trivial() && !matches!(**self, Node::Local(_) | Node::Const(Value::None))
    }

    /// Whether its value is certainly `true` or `false`.
    pub fn is_boolean(&self) -> bool {
        matches!(
            **self,
            Node::Const(Value::Bool(_))
                | Node::Not(_)
                | Node::And(..)
                | Node::Or(..)
                | Node::Is(..)
                | Node::InStage(_)
                | Node::Binary(Binary::Equal | Binary::NotEqual, ..)
        )
    }
}

/// Compares and hashes a term by its node, for the table alone.
#[derive(PartialEq, Eq, Hash)]
struct Entry(Arc<Node>);

impl Borrow<Node> for Entry {
    fn borrow(&self) -> &Node {
        &self.0
    }
}

/// The interned terms of one rule set.
#[derive(Default)]
pub struct TermTable(FxHashSet<Entry>);

impl TermTable {
    pub fn intern(&mut self, node: Node) -> Term {
        if let Some(Entry(existing)) = self.0.get(&node) {
            return Term(Arc::clone(existing));
        }
        let node = Arc::new(node);
        self.0.insert(Entry(Arc::clone(&node)));
        Term(node)
    }
}
