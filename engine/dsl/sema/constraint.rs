//! Constraints: what follows a colon, stands in the opcode position or labels a `match` arm.

use super::{Checker, Declared};
use crate::dsl::ast::{self, ExprKind, Word};
use crate::dsl::{Builtin, Constant, Expr, Kind, OpcodeSet, Test, Type};
use crate::mir::{InstrFlags, RegFlags};
use crate::target::{Bank, LowLevelType, NamedValue, Opcode, Property, RegClass, Relation};

const WORDS: [(&str, Test); 17] = [
    ("_", Test::Any),
    ("imm", Test::Kind(Kind::Imm)),
    ("reg", Test::Kind(Kind::Reg)),
    ("virtual", Test::Kind(Kind::Virtual)),
    ("physical", Test::Kind(Kind::Physical)),
    ("frame_index", Test::Kind(Kind::FrameIndex)),
    ("global", Test::Kind(Kind::Global)),
    ("block", Test::Kind(Kind::Block)),
    ("sgpr", Test::Bank(Bank::Sgpr)),
    ("vgpr", Test::Bank(Bank::Vgpr)),
    ("agpr", Test::Bank(Bank::Agpr)),
    ("undef", Test::RegFlag(RegFlags::UNDEF)),
    ("killed", Test::RegFlag(RegFlags::KILLED)),
    ("dead", Test::RegFlag(RegFlags::DEAD)),
    ("renamable", Test::RegFlag(RegFlags::RENAMABLE)),
    ("implicit", Test::RegFlag(RegFlags::IMPLICIT)),
    ("written", Test::RegFlag(RegFlags::DEF)),
];

/// The words that are constraints in every rule file, opcodes aside.
pub fn constraint_names() -> impl Iterator<Item = &'static str> {
    let words = WORDS.into_iter().map(|(word, _)| word);
    let flags = InstrFlags::MIR_NAMES.iter().map(|&(_, name)| name);
    words
        .chain(Property::all().map(Property::name))
        .chain(flags)
        .chain(RegClass::all().map(RegClass::name))
        .chain(LowLevelType::COMMON_NAMES)
}

impl Test {
    /// The outcome for every instruction with that opcode, if the opcode alone decides it.
    pub fn decides(&self, opcode: Opcode) -> Option<bool> {
        match self {
            Test::Any => Some(true),
            Test::Opcodes(set) => Some(set.contains(opcode)),
            Test::Property(property) => Some(opcode.has(*property)),
            Test::Related(relation) => Some(opcode.related(*relation).is_some()),
            Test::Not(test) => Some(!test.decides(opcode)?),
            Test::Both(tests) => Some(tests[0].decides(opcode)? & tests[1].decides(opcode)?),
            Test::Either(tests) => Some(tests[0].decides(opcode)? | tests[1].decides(opcode)?),
            _ => None,
        }
    }

    /// The type of the values that can pass.
    pub(super) fn ty(&self) -> Type {
        match self {
            Test::Kind(Kind::Imm) => Type::Int,
            Test::Kind(Kind::Reg | Kind::Virtual | Kind::Physical)
            | Test::Bank(_)
            | Test::Class(_)
            | Test::Type(_) => Type::Reg,
            Test::Kind(_) => Type::Operand,
            Test::Opcodes(_) | Test::Property(_) | Test::Related(_) => Type::Opcode,
            Test::InstrFlag(_) => Type::Instr,
            Test::Both(tests) => tests[0].ty(),
            Test::Either(tests) if tests[0].ty() == tests[1].ty() => tests[0].ty(),
            _ => Type::Any,
        }
    }
}

fn intersect_tests(left: Test, right: Test) -> Test {
    match (left, right) {
        (Test::Opcodes(set), other) | (other, Test::Opcodes(set))
            if other.decides(Opcode::COPY).is_some() =>
        {
            Test::Opcodes(set.iter().filter(|&opcode| other.decides(opcode) == Some(true)).collect())
        }
        (left, right) => Test::Both(Box::new([left, right])),
    }
}

impl<'s> Checker<'s> {
    pub(super) fn check_constraint(&mut self, syntax: &'s ast::Expr<'s>) -> Test {
        match &syntax.kind {
            ExprKind::Name(text) => self.check_named_constraint(Word { text, span: syntax.span }),
            ExprKind::Unary("!", test) => Test::Not(Box::new(self.check_constraint(test))),
            ExprKind::Binary("&", tests) => {
                intersect_tests(self.check_constraint(&tests[0]), self.check_constraint(&tests[1]))
            }
            ExprKind::Binary("|", tests) => {
                match (self.check_constraint(&tests[0]), self.check_constraint(&tests[1])) {
                    (Test::Opcodes(left), Test::Opcodes(right)) => {
                        Test::Opcodes(left.iter().chain(right.iter()).collect())
                    }
                    (left, right) => Test::Either(Box::new([left, right])),
                }
            }
            ExprKind::Number(_) | ExprKind::Register(_) | ExprKind::SubReg(_) => {
                match self.check_typed_expr(syntax, Type::Any) {
                    Expr::Constant(constant) => Test::Equal(constant),
                    _ => Test::Any,
                }
            }
            _ => {
                self.report_error(
                    syntax.span,
                    "a constraint is made of names, constants, `!`, `&` and `|`",
                    "move this to a `where`, or to a `let ?x = …`",
                );
                Test::Any
            }
        }
    }

    fn check_named_constraint(&mut self, name: Word<'s>) -> Test {
        match self.lookup(name.text) {
            Some(Declared::Set(index)) => return Test::Opcodes(self.resolve_set(index)),
            Some(Declared::Function { index, arity: 1 }) => {
                self.scope.callees.push(index);
                return Test::Call(index);
            }
            None if let Some(named) = NamedValue::from_name(name.text) => {
                return Test::Equal(Constant::Int(named.value));
            }
            _ if name.text.starts_with(char::is_uppercase) => {
                return Test::Opcodes(self.resolve_opcodes(name).into_iter().collect());
            }
            _ => {}
        }
        let text = name.text;
        let builtin = Builtin::from_name(text).filter(|builtin| builtin.signature().parameters.len() == 1);
        let test = (WORDS.into_iter().find(|(word, _)| *word == text).map(|(_, test)| test))
            .or_else(|| RegClass::from_name(text).map(Test::Class))
            .or_else(|| LowLevelType::from_name(text).map(Test::Type))
            .or_else(|| Property::from_name(text).map(Test::Property))
            .or_else(|| InstrFlags::from_mir_name(&text.replace('_', "-")).map(Test::InstrFlag))
            .or_else(|| Relation::from_name(text).map(Test::Related))
            .or_else(|| builtin.map(|builtin| Test::Builtin(self.record_builtin_use(builtin))));
        test.unwrap_or_else(|| {
            self.report_unknown("constraint", name, self.names.list_candidates(constraint_names()));
            Test::Any
        })
    }

    /// A list of the opcodes that can pass, where the constraint gives one.
    pub(super) fn list_passing_opcodes(&self, test: &Test) -> Option<OpcodeSet> {
        match test {
            Test::Opcodes(set) => Some(set.clone()),
            Test::Both(tests) => {
                self.list_passing_opcodes(&tests[0]).or_else(|| self.list_passing_opcodes(&tests[1]))
            }
            Test::Either(tests) => Some(
                self.list_passing_opcodes(&tests[0])?
                    .iter()
                    .chain(self.list_passing_opcodes(&tests[1])?.iter())
                    .collect(),
            ),
            // A function that is one `match` on its argument is a table of opcodes.
            Test::Call(index) => match &self.rule_set.functions.get(*index)?.result {
                Expr::Match(subject, arms) if matches!(**subject, Expr::Variable(0)) => {
                    let listed = |(test, _): &(Test, Expr)| match test {
                        Test::Opcodes(set) => Some(set.iter().collect::<Vec<_>>()),
                        _ => None,
                    };
                    Some(arms.iter().map(listed).collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
                }
                _ => None,
            },
            _ => None,
        }
    }
}
