//! Operand lists and names, checked against the opcodes that they are for.

use super::Checker;
use crate::diagnostic::Diagnostic;
use crate::dsl::ast::{self, ExprKind, Span, Word};
use crate::dsl::{Key, Type};
use crate::mir::{InstrFlags, RegFlags};
use crate::target::{Opcode, OperandInfo, OperandName, OperandType, Property};

/// Sets up to this size are written out by hand, so a member that cannot match is a mistake.
const MAX_EXPLICIT_SET_SIZE: usize = 16;

/// Which of an opcode's sources a list in a rule stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    /// All of them, as in MIR.
    Full,
    /// All but the modifiers, which are then 0.
    Short,
}

impl Listing {
    /// The listing that has `count` sources, if either does.
    pub fn of(opcode: Opcode, count: usize) -> Option<Self> {
        let sources = &opcode.operands()[opcode.def_count()..];
        if count == sources.len() || opcode.has(Property::Variadic) {
            Some(Self::Full)
        } else {
            (count == sources.iter().filter(|info| Self::Short.includes(info)).count()).then_some(Self::Short)
        }
    }

    /// Whether that source is listed.
    pub fn includes(self, info: &OperandInfo) -> bool {
        self == Self::Full || !info.name().is_some_and(OperandName::is_modifier)
    }
}

/// The opcode as a line of MIR with the names of its operands.
pub fn synopsis(opcode: Opcode) -> String {
    let names = |infos: &[OperandInfo]| {
        infos.iter().map(|candidate| candidate.name().map_or("_", OperandName::name)).collect::<Vec<_>>()
    };
    let (results, sources) = opcode.operands().split_at(opcode.def_count());
    let equals = if results.is_empty() { "" } else { " = " };
    format!("{}{equals}{} {}", names(results).join(", "), opcode.name(), names(sources).join(", "))
}

impl<'s> Checker<'s> {
    pub(super) fn check_operand_flags(&self, words: &[Word]) -> RegFlags {
        let flag = |word: &Word| match word.text {
            "implicit-def" => RegFlags::IMPLICIT | RegFlags::DEF,
            "implicit" => RegFlags::IMPLICIT,
            "undef" => RegFlags::UNDEF,
            "killed" => RegFlags::KILLED,
            "dead" => RegFlags::DEAD,
            "renamable" => RegFlags::RENAMABLE,
            "internal" => RegFlags::INTERNAL,
            "early-clobber" => RegFlags::EARLY_CLOBBER,
            _ => RegFlags::empty(),
        };
        words.iter().map(flag).collect()
    }

    pub(super) fn check_instr_flags(&mut self, words: &[Word]) -> InstrFlags {
        let flag = |word: &Word| {
            InstrFlags::from_mir_name(word.text).unwrap_or_else(|| {
                let roles = ["keep", "def", "use", "here", "commutative", "where", "when", "let"];
                self.report_unknown(
                    "flag",
                    *word,
                    InstrFlags::MIR_NAMES.iter().map(|&(_, name)| name).chain(roles),
                );
                InstrFlags::empty()
            })
        };
        words.iter().map(flag).collect()
    }

    /// Reports numbers of results and sources, where they are listed, that the opcodes don't have.
    pub(super) fn check_operand_counts(
        &mut self,
        opcodes: &[Opcode],
        results: Option<usize>,
        sources: Option<usize>,
        span: Span,
    ) {
        let fits = |opcode: &&Opcode| {
            (opcode.has(Property::Variadic) || results.is_none_or(|count| count == opcode.def_count()))
                && sources.is_none_or(|count| Listing::of(**opcode, count).is_some())
        };
        let Some(&mismatched_opcode) = opcodes.iter().find(|opcode| !fits(opcode)) else { return };
        let message = format!("wrong number of operands for `{}`", mismatched_opcode.name());
        let report = match opcodes.iter().any(|opcode| fits(&opcode)) {
            true if opcodes.len() > MAX_EXPLICIT_SET_SIZE => return,
            true => Diagnostic::warning(message),
            false => Diagnostic::error(message),
        };
        let counted = [(results, "before"), (sources, "after")].into_iter();
        let label: Vec<_> =
            counted.filter_map(|(count, side)| Some(format!("{} {side} the opcode", count?))).collect();
        let has_modifiers = !mismatched_opcode.operands().iter().all(|info| Listing::Short.includes(info));
        let modifiers = if has_modifiers { "; the modifiers may be left out together" } else { "" };
        self.report(
            self.add_label(report, span, label.join(", "))
                .help(format!("it is `{}`{modifiers}", synopsis(mismatched_opcode))),
        );
    }

    /// Reports a number where every one of `opcodes` takes a generic register.
    pub(super) fn check_generic_sources(&mut self, opcodes: &[Opcode], instr: &ast::Instr) {
        for (index, source) in instr.operands.iter().take_while(|source| !source.spread).enumerate() {
            let takes_register = |opcode: &Opcode| {
                opcode
                    .operands()
                    .get(opcode.def_count() + index)
                    .is_some_and(|info| info.ty() == OperandType::Generic)
            };
            if let ExprKind::Number(number) = source.value.kind
                && !opcodes.is_empty()
                && opcodes.iter().all(takes_register)
            {
                let warning = Diagnostic::warning(format!("`{}` takes a register here", opcodes[0].name()));
                let help = format!(
                    "write `?k`, and `?k = G_CONSTANT {number}` as a `def` line or a new instruction"
                );
                self.report(self.add_label(warning, source.value.span, "this is a number").help(help));
            }
        }
    }

    /// The key of a field. `opcodes` are the ones that it may apply to, if they are known.
    pub(super) fn check_key(&mut self, key: &'s ast::Expr<'s>, opcodes: &[Opcode]) -> Key {
        let word = |text| Word { text, span: key.span };
        match key.kind {
            ExprKind::Variable(name) => Key::Variable(self.read_variable(word(name)).0),
            ExprKind::Name(text)
                if !matches!(self.lookup(text), Some(super::Declared::Function { arity: 0, .. })) =>
            {
                let has_operand = |name| {
                    opcodes.is_empty()
                        || opcodes.iter().any(|candidate| candidate.operand_index(name).is_some())
                };
                match (OperandName::from_name(text).filter(|&name| has_operand(name)), opcodes.first()) {
                    (Some(name), _) => return Key::Name(name),
                    (None, None) => {
                        self.report_unknown("operand", word(text), OperandName::all().map(OperandName::name))
                    }
                    (None, Some(&opcode)) => {
                        let error = Diagnostic::error(format!("`{}` has no operand `{text}`", opcode.name()));
                        let error = self
                            .add_label(error, key.span, "not found")
                            .help(format!("it is `{}`", synopsis(opcode)));
                        self.report(error.suggest(
                            text,
                            opcode.operands().iter().filter_map(|candidate| Some(candidate.name()?.name())),
                        ));
                    }
                }
                Key::Variable(0)
            }
            _ => Key::Computed(self.check_typed_expr(key, Type::Any)),
        }
    }
}
