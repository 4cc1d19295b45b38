//! Checked expressions and constraints.
//!
//! `repr(u8)` gives an enum a plain tag. One that hides in a field takes several steps to decode at every node.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::{Builtin, Template};
use crate::mir::{Form, InstrFlags, Reg, RegFlags};
use crate::target::{
    Bank, Feature, LowLevelType, Opcode, OperandName, OperandType, Property, RegClass, Relation, SubReg,
};

/// The index of a variable in its rule, function or action.
pub type Slot = u8;
/// A set of slots, a bit each.
pub type Slots = u128;

/// A value that is known when the rules are checked.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Constant {
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    /// An index in [`RuleSet::strings`](super::RuleSet::strings).
    String(u32),
    Reg(Reg),
    SubReg(SubReg),
    Opcode(Opcode),
    Class(RegClass),
    Bank(Bank),
    OperandName(OperandName),
    OperandType(OperandType),
    Type(LowLevelType),
}

/// An operator on one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Unary {
    Not,
    Complement,
    Negate,
}

/// An operator on two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Binary {
    Or,
    And,
    /// `??`
    Otherwise,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    BitOr,
    BitXor,
    BitAnd,
    ShiftLeft,
    ShiftRight,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

/// An expression. Where it has no answer its value is `none`, which counts as false.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[repr(u8)]
pub enum Expr {
    /// A literal or a name from the target description.
    Constant(Constant),
    /// A variable.
    Variable(Slot),
    /// `!`, `~` or `-`.
    Unary(Unary, Box<Expr>),
    /// An infix operator.
    Binary(Binary, Box<[Expr; 2]>),
    /// `if … then … else …`.
    If(Box<[Expr; 3]>),
    /// `match`.
    Match(Box<Expr>, Vec<(Test, Expr)>),
    /// `value:constraint`.
    Is(Box<Expr>, Test),
    /// A call of a function in the rules.
    Call(usize, Box<[Expr]>),
    /// A call of a built-in.
    Builtin(Builtin, Box<[Expr]>),
    /// A related form of an opcode, such as `e32(?i)`.
    Related(Relation, Box<Expr>),
    /// `has(feature)`.
    Has(Feature),
    /// `form(ssa)` and the like.
    InForm(Form),
    /// `[a, b]`.
    List(Vec<Expr>),
    /// `[element for ?x in list if filter]`.
    Comprehension(Box<Comprehension>),
    /// `?i.src0`, `?i[2]`, `?r.sub0` or `?list[0]`.
    Index(Box<[Expr; 2]>),
    /// A new instruction, or a changed copy of one.
    Build(Box<Template>),
    /// `?t:vgpr_32` as a result that no line has bound: binds the slot to a new virtual register.
    Fresh(Slot, Box<Expr>),
}

/// A list made from another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Comprehension {
    /// The value for each element.
    pub element: Expr,
    /// The variables; with more than one, each element is a list.
    pub binders: Vec<Slot>,
    /// The elements.
    pub list: Expr,
    /// Which of them count.
    pub filter: Option<Expr>,
}

/// A kind of operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Kind {
    Imm,
    Reg,
    Virtual,
    Physical,
    FrameIndex,
    Global,
    Block,
}

/// A constraint on a value.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[repr(u8)]
pub enum Test {
    /// `_`
    Any,
    /// An operand of that kind.
    Kind(Kind),
    /// A register of that bank.
    Bank(Bank),
    /// A register in that class, or of a subclass.
    Class(RegClass),
    /// A generic register of that type, or the type itself.
    Type(LowLevelType),
    /// A register operand with that flag.
    RegFlag(RegFlags),
    /// An instruction or opcode in the set.
    Opcodes(OpcodeSet),
    /// An instruction or opcode with that property.
    Property(Property),
    /// An instruction with that flag.
    InstrFlag(InstrFlags),
    /// A value for which a function in the rules is true.
    Call(usize),
    /// A value for which a built-in is true.
    Builtin(Builtin),
    /// An instruction or opcode that has that related form.
    Related(Relation),
    /// Exactly that value.
    Equal(Constant),
    /// `!`
    Not(Box<Test>),
    /// `&`
    Both(Box<[Test; 2]>),
    /// `|`
    Either(Box<[Test; 2]>),
}

/// A sorted set of opcodes.
#[derive(Clone)]
pub struct OpcodeSet(Arc<Members>);

/// The members alone, whether or not the bit set has been built.
impl std::fmt::Debug for OpcodeSet {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_set().entries(self.iter()).finish()
    }
}

impl Eq for OpcodeSet {}

impl std::hash::Hash for OpcodeSet {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        // A set may have thousands of members, and these few tell nearly all sets apart.
        (self.0.sorted.len(), self.0.sorted.first(), self.0.sorted.last()).hash(state);
    }
}

struct Members {
    sorted: Vec<Opcode>,
    /// A bit for each opcode up to the last member, made when the set is first asked.
    bits: OnceLock<Vec<u64>>,
}

impl OpcodeSet {
    /// Whether the opcode is a member.
    #[inline]
    pub fn contains(&self, opcode: Opcode) -> bool {
        if let Some(only) = self.only() {
            return only == opcode;
        }
        let bits = self.0.bits.get_or_init(|| {
            let mut bits = vec![0; self.0.sorted.last().map_or(0, |last| last.index() / 64 + 1)];
            self.iter().for_each(|member| bits[member.index() / 64] |= 1 << (member.index() % 64));
            bits
        });
        bits.get(opcode.index() / 64).is_some_and(|word| word >> (opcode.index() % 64) & 1 == 1)
    }

    /// The member, if there is just one.
    #[inline]
    pub fn only(&self) -> Option<Opcode> {
        if let [only] = self.0.sorted[..] { Some(only) } else { None }
    }

    /// The members.
    pub fn iter(&self) -> impl Iterator<Item = Opcode> + '_ {
        self.0.sorted.iter().copied()
    }
}

impl PartialEq for OpcodeSet {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0.sorted == other.0.sorted
    }
}

impl FromIterator<Opcode> for OpcodeSet {
    fn from_iter<I: IntoIterator<Item = Opcode>>(opcodes: I) -> Self {
        let mut sorted: Vec<_> = opcodes.into_iter().collect();
        sorted.sort_unstable();
        sorted.dedup();
        Self(Arc::new(Members { sorted, bits: OnceLock::new() }))
    }
}
