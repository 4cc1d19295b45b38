//! Expressions: names resolved, arguments counted, evident type errors found.

use super::{Checker, Declared, hints};
use crate::diagnostic::Diagnostic;
use crate::dsl::ast::{self, ExprKind, Iteration, Span, Word};
use crate::dsl::{Binary, Builtin, Comprehension, Constant, Expr, Slot, Test, Type, Unary, builtins};
use crate::mir::{Form, Reg};
use crate::target::{
    Bank, Feature, LowLevelType, NamedValue, OperandName, OperandType, PhysReg, RegClass, Relation, SubReg,
    Subtarget,
};

type Syntax<'s> = &'s ast::Expr<'s>;

const INVALID: (Expr, Type) = (Expr::Constant(Constant::None), Type::Any);

pub(super) const FORMS: [(&str, Form); 3] =
    [("ssa", Form::Ssa), ("virtual", Form::Virtual), ("allocated", Form::Allocated)];

/// An operator with the type of its arguments and of its result.
fn resolve_binary_operator(operator: &str) -> (Binary, Type, Type) {
    use Type::{Any, Bool, Int};
    match operator {
        "||" => (Binary::Or, Bool, Bool),
        "&&" => (Binary::And, Bool, Bool),
        "??" => (Binary::Otherwise, Any, Any),
        "==" => (Binary::Equal, Any, Bool),
        "!=" => (Binary::NotEqual, Any, Bool),
        "<" => (Binary::Less, Int, Bool),
        "<=" => (Binary::LessOrEqual, Int, Bool),
        ">" => (Binary::Greater, Int, Bool),
        ">=" => (Binary::GreaterOrEqual, Int, Bool),
        "in" => (Binary::In, Any, Bool),
        "|" => (Binary::BitOr, Int, Int),
        "^" => (Binary::BitXor, Int, Int),
        "&" => (Binary::BitAnd, Int, Int),
        "<<" => (Binary::ShiftLeft, Int, Int),
        ">>" => (Binary::ShiftRight, Int, Int),
        "+" => (Binary::Add, Any, Any),
        "-" => (Binary::Subtract, Int, Int),
        "*" => (Binary::Multiply, Int, Int),
        "/" => (Binary::Divide, Int, Int),
        _ => (Binary::Remainder, Int, Int),
    }
}

fn parse_number(text: &str) -> Option<Constant> {
    let text = text.replace('_', "");
    if text.contains('.') {
        return text.parse().ok().map(Constant::Float);
    }
    let digits = text.trim_start_matches('-');
    let magnitude = match digits.split_at_checked(2) {
        Some(("0x", hex)) => u64::from_str_radix(hex, 16),
        Some(("0b", binary)) => u64::from_str_radix(binary, 2),
        _ => digits.parse(),
    };
    let value = magnitude.ok()? as i64;
    Some(Constant::Int(if text.starts_with('-') { value.wrapping_neg() } else { value }))
}

fn find_target_constant(name: &str) -> Option<(Constant, Type)> {
    let word = match name {
        "none" => Some(Constant::None),
        "true" | "false" => Some(Constant::Bool(name == "true")),
        "sgpr" => Some(Constant::Bank(Bank::Sgpr)),
        "vgpr" => Some(Constant::Bank(Bank::Vgpr)),
        "agpr" => Some(Constant::Bank(Bank::Agpr)),
        _ => OperandName::from_name(name).map(Constant::OperandName),
    };
    (word.map(|word| (word, Type::Any)))
        .or_else(|| Some((Constant::Class(RegClass::from_name(name)?), Type::Class)))
        .or_else(|| Some((Constant::Type(LowLevelType::from_name(name)?), Type::Class)))
        .or_else(|| Some((Constant::OperandType(OperandType::from_name(name)?), Type::Any)))
}

fn list_function_names() -> impl Iterator<Item = &'static str> {
    let builtins = Builtin::all().map(|builtin| builtin.signature().name);
    builtins.chain(Relation::all().map(Relation::name)).chain(["has", "form"])
}

impl<'s> Checker<'s> {
    pub(super) fn report_mismatch(&mut self, span: Span, expected: Type, actual: Type) {
        let error = Diagnostic::error(format!("expected {}", expected.describe()));
        let error = self.add_label(error, span, format!("this is {}", actual.describe()));
        self.report(Diagnostic { help: hints::find_type_hint(expected, actual).map(str::to_owned), ..error });
    }

    pub(super) fn check_typed_expr(&mut self, syntax: Syntax<'s>, expected: Type) -> Expr {
        let (expr, actual) = self.check_expr(syntax);
        if !expected.accepts(actual) {
            self.report_mismatch(syntax.span, expected, actual);
        }
        expr
    }

    /// An `Emit` takes instructions, or lists of them.
    pub(super) fn check_instructions(&mut self, syntax: Syntax<'s>) -> Expr {
        let (expr, actual) = self.check_expr(syntax);
        if !matches!(actual, Type::Any | Type::Instr | Type::List) {
            self.report_mismatch(syntax.span, Type::Instr, actual);
        }
        expr
    }

    pub(super) fn check_binding(&mut self, name: Word<'s>, value: Syntax<'s>) -> (Slot, Expr) {
        let (value, ty) = self.check_expr(value);
        (self.declare(name, ty), value)
    }

    pub(super) fn check_iteration(&mut self, iteration: &'s Iteration<'s>) -> (Vec<Slot>, Expr) {
        let list = self.check_typed_expr(&iteration.list, Type::List);
        (iteration.binders.iter().map(|&binder| self.declare(binder, Type::Any)).collect(), list)
    }

    /// A whole number within `range`.
    pub(super) fn check_count(&mut self, word: Word, range: std::ops::RangeInclusive<i64>) -> i64 {
        match parse_number(word.text) {
            Some(Constant::Int(value)) if range.contains(&value) => value,
            _ => {
                self.report_error(
                    word.span,
                    format!("expected a number from {} to {}", range.start(), range.end()),
                    "here",
                );
                *range.start()
            }
        }
    }

    pub(super) fn intern_string(&mut self, text: &str) -> u32 {
        self.rule_set.strings.push(text.to_owned());
        self.rule_set.strings.len() as u32 - 1
    }

    pub(super) fn resolve_subreg(&mut self, name: Word) -> SubReg {
        SubReg::from_name(name.text).unwrap_or_else(|| {
            self.report_unknown("subregister index", name, SubReg::all().filter_map(SubReg::name));
            SubReg::NONE
        })
    }

    pub(super) fn check_expr(&mut self, syntax: Syntax<'s>) -> (Expr, Type) {
        let word = |text| Word { text, span: syntax.span };
        match &syntax.kind {
            ExprKind::Variable(name) => {
                let (slot, ty) = self.read_variable(word(name));
                (Expr::Variable(slot), ty)
            }
            ExprKind::Name(name) => self.check_name(word(name)),
            ExprKind::Register("noreg") => (Expr::Constant(Constant::Reg(Reg::None)), Type::Reg),
            ExprKind::Register(name) => match PhysReg::from_name(name) {
                Some(reg) => (Expr::Constant(Constant::Reg(Reg::Phys(reg))), Type::Reg),
                None => {
                    self.report_unknown(
                        "register",
                        word(name),
                        ["exec", "exec_lo", "vcc", "vcc_lo", "scc", "m0", "mode"],
                    );
                    INVALID
                }
            },
            ExprKind::SubReg(name) => {
                (Expr::Constant(Constant::SubReg(self.resolve_subreg(word(name)))), Type::Operand)
            }
            ExprKind::Number(text) => match parse_number(text) {
                Some(float @ Constant::Float(_)) => (Expr::Constant(float), Type::Float),
                Some(int) => (Expr::Constant(int), Type::Int),
                None => {
                    self.report_error(syntax.span, format!("`{text}` is not a 64-bit number"), "here");
                    INVALID
                }
            },
            ExprKind::String(text) => {
                (Expr::Constant(Constant::String(self.intern_string(text))), Type::Text)
            }
            ExprKind::Call(name, arguments) => self.check_call(*name, arguments),
            ExprKind::List(elements) => (Expr::List(self.check_expr_list(elements)), Type::List),
            ExprKind::Comprehension(parts) => self.with_nested_scope(|checker| {
                let (binders, list) = checker.check_iteration(&parts.source);
                let filter = parts.filter.as_ref().map(|filter| checker.check_typed_expr(filter, Type::Bool));
                let element = checker.check_typed_expr(&parts.element, Type::Any);
                (Expr::Comprehension(Box::new(Comprehension { element, binders, list, filter })), Type::List)
            }),
            ExprKind::Unary(operator, value) => {
                let (operator, ty) = match *operator {
                    "!" => (Unary::Not, Type::Bool),
                    "~" => (Unary::Complement, Type::Int),
                    _ => (Unary::Negate, Type::Int),
                };
                (Expr::Unary(operator, Box::new(self.check_typed_expr(value, ty))), ty)
            }
            ExprKind::Binary(operator, sides) => {
                let (operator, argument, result) = resolve_binary_operator(operator);
                (
                    Expr::Binary(
                        operator,
                        Box::new(sides.each_ref().map(|side| self.check_typed_expr(side, argument))),
                    ),
                    result,
                )
            }
            ExprKind::If(parts) => (
                Expr::If(Box::new(parts.each_ref().map(|part| self.check_typed_expr(part, Type::Any)))),
                Type::Any,
            ),
            ExprKind::Match(subject, arms) => {
                let subject = Box::new(self.check_typed_expr(subject, Type::Any));
                (Expr::Match(subject, arms.iter().flat_map(|arm| self.check_arm(arm)).collect()), Type::Any)
            }
            ExprKind::Is(sides) => {
                let value = Box::new(self.check_typed_expr(&sides[0], Type::Any));
                (Expr::Is(value, self.check_constraint(&sides[1])), Type::Bool)
            }
            ExprKind::Member(value, name) => {
                let (key, expected, ty) = match OperandName::from_name(name.text) {
                    Some(operand) => (Constant::OperandName(operand), Type::Instr, Type::Operand),
                    None if SubReg::from_name(name.text).is_some() => {
                        (Constant::SubReg(self.resolve_subreg(*name)), Type::Reg, Type::Reg)
                    }
                    None => {
                        let known = OperandName::all()
                            .map(OperandName::name)
                            .chain(SubReg::all().filter_map(SubReg::name));
                        self.report_unknown("operand or subregister", *name, known);
                        (Constant::None, Type::Any, Type::Any)
                    }
                };
                (Expr::Index(Box::new([self.check_typed_expr(value, expected), Expr::Constant(key)])), ty)
            }
            ExprKind::Index(sides) => (
                Expr::Index(Box::new(sides.each_ref().map(|side| self.check_typed_expr(side, Type::Any)))),
                Type::Any,
            ),
            ExprKind::Convert(_) => (self.check_edit(syntax, &[]), Type::Instr),
            ExprKind::Fields(head, fields) => (self.check_edit(head, fields), Type::Instr),
        }
    }

    pub(super) fn check_expr_list(&mut self, list: &'s [ast::Expr<'s>]) -> Vec<Expr> {
        list.iter().map(|element| self.check_typed_expr(element, Type::Any)).collect()
    }

    /// One arm; or several, where braces on both sides pair opcodes up.
    fn check_arm(&mut self, [label, value]: &'s [ast::Expr<'s>; 2]) -> Vec<(Test, Expr)> {
        let (ExprKind::Name(from), ExprKind::Name(to)) = (&label.kind, &value.kind) else {
            return vec![(self.check_constraint(label), self.check_typed_expr(value, Type::Any))];
        };
        if !to.contains('{') {
            return vec![(self.check_constraint(label), self.check_typed_expr(value, Type::Any))];
        }
        let from = self.resolve_opcodes(Word { text: from, span: label.span });
        let to = self.resolve_opcodes(Word { text: to, span: value.span });
        if from.len() != to.len() && !from.is_empty() && !to.is_empty() {
            let label = format!("{} here, for {} on the left", to.len(), from.len());
            self.report_error(value.span, "both sides must stand for as many opcodes", label);
        }
        let pair =
            |(from, to)| (Test::Opcodes([from].into_iter().collect()), Expr::Constant(Constant::Opcode(to)));
        from.into_iter().zip(to).map(pair).collect()
    }

    fn check_name(&mut self, name: Word<'s>) -> (Expr, Type) {
        let opcode = |opcode| Expr::Constant(Constant::Opcode(opcode));
        match self.lookup(name.text) {
            Some(Declared::Set(index)) => {
                (Expr::List(self.resolve_set(index).iter().map(opcode).collect()), Type::List)
            }
            // Without arguments, the name of a function that needs some can only mean an operand.
            Some(Declared::Function { arity: 1.., .. })
                if let Some(operand) = OperandName::from_name(name.text) =>
            {
                (Expr::Constant(Constant::OperandName(operand)), Type::Any)
            }
            Some(_) => self.check_call(name, &[]),
            None if let Some(named) = NamedValue::from_name(name.text) => {
                (Expr::Constant(Constant::Int(named.value)), Type::Int)
            }
            None if name.text.starts_with(char::is_uppercase) => match self.resolve_opcodes(name)[..] {
                [] => INVALID,
                [only] => (opcode(only), Type::Opcode),
                ref several => (Expr::List(several.iter().copied().map(opcode).collect()), Type::List),
            },
            // One opcode has an operand named `exec`.
            None if Builtin::from_name(name.text)
                .is_some_and(|candidate| candidate.signature().parameters.is_empty()) =>
            {
                self.check_call(name, &[])
            }
            None => match find_target_constant(name.text) {
                Some((constant, ty)) => (Expr::Constant(constant), ty),
                None if Builtin::from_name(name.text).is_some() => self.check_call(name, &[]),
                None => {
                    let target = RegClass::all()
                        .map(RegClass::name)
                        .chain(OperandName::all().map(OperandName::name))
                        .chain(LowLevelType::COMMON_NAMES);
                    self.report_unknown(
                        "name",
                        name,
                        self.names.list_candidates(target.chain(list_function_names())),
                    );
                    INVALID
                }
            },
        }
    }

    pub(super) fn check_arity(&mut self, name: Word, expected: usize, actual: usize) -> bool {
        if expected != actual {
            let plural = if expected == 1 { "" } else { "s" };
            self.report_error(
                name.span,
                format!("`{}` takes {expected} argument{plural}", name.text),
                format!("{actual} given"),
            );
        }
        expected == actual
    }

    pub(super) fn record_builtin_use(&mut self, builtin: Builtin) -> Builtin {
        self.scope.reads_code |= !builtin.is_invariant();
        builtin
    }

    fn check_call(&mut self, name: Word<'s>, arguments: &'s [ast::Expr<'s>]) -> (Expr, Type) {
        match self.lookup(name.text) {
            Some(Declared::Function { index, arity }) => {
                self.check_arity(name, arity, arguments.len());
                self.scope.callees.push(index);
                return (Expr::Call(index, self.check_expr_list(arguments).into()), Type::Any);
            }
            Some(_) => {
                self.report_error(name.span, format!("`{}` is not a function", name.text), "called here")
            }
            None if matches!(name.text, "has" | "form" | "cpu") => {
                return (self.check_target_query(name, arguments), Type::Bool);
            }
            None => {
                if let Some(builtin) = Builtin::from_name(name.text) {
                    return self.check_builtin(name, builtin, arguments);
                }
                match Relation::from_name(name.text) {
                    Some(relation) if self.check_arity(name, 1, arguments.len()) => {
                        return (
                            Expr::Related(
                                relation,
                                Box::new(self.check_typed_expr(&arguments[0], Type::Opcode)),
                            ),
                            Type::Opcode,
                        );
                    }
                    Some(_) => {}
                    None => self.report_unknown(
                        "function",
                        name,
                        self.names.list_candidates(list_function_names()),
                    ),
                }
            }
        }
        // The arguments may hold more errors, and they use their variables.
        self.check_expr_list(arguments);
        INVALID
    }

    fn check_builtin(
        &mut self,
        name: Word<'s>,
        builtin: Builtin,
        arguments: &'s [ast::Expr<'s>],
    ) -> (Expr, Type) {
        let signature = self.record_builtin_use(builtin).signature();
        let expected = if builtin == Builtin::Register(builtins::Register::Lanes) {
            arguments.len().clamp(1, 4)
        } else {
            signature.parameters.len()
        };
        if !self.check_arity(name, expected, arguments.len()) {
            self.check_expr_list(arguments);
            return INVALID;
        }
        let types = signature.parameters.iter().cycle().map(|&(_, ty)| ty);
        let arguments =
            arguments.iter().zip(types).map(|(argument, ty)| self.check_typed_expr(argument, ty)).collect();
        (Expr::Builtin(builtin, arguments), signature.result)
    }

    /// `has`, `form` and `cpu` take a word that only they know. `_` may stand for `-` in it.
    fn check_target_query(&mut self, query: Word, arguments: &[ast::Expr]) -> Expr {
        let span = arguments.first().zip(arguments.last()).map(|(first, last)| first.span.to(last.span));
        let text = self.files[self.file].0.text[span.unwrap_or_default().range()].trim_matches('"');
        let is_word = text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        let Some(span) = span.filter(|_| is_word) else {
            let help = format!("write `{0}(NAME)`, or `{0}(A) || {0}(B)`", query.text);
            self.report_error_with_help(
                span.unwrap_or(query.span),
                format!("`{}` takes one name", query.text),
                "here",
                help,
            );
            return INVALID.0;
        };
        let (word, dashed) = (Word { text, span }, text.replace('_', "-"));
        match query.text {
            "has" => match Feature::from_name(&dashed).or_else(|| Feature::from_name(text)) {
                Some(feature) => return Expr::Has(feature),
                None => self.report_unknown(
                    "feature",
                    word,
                    Feature::all().map(|feature| feature.name().replace('-', "_")),
                ),
            },
            "form" => match FORMS.iter().find(|(name, _)| *name == text) {
                Some(&(_, form)) => return Expr::InForm(form),
                None => self.report_unknown("form", word, FORMS.map(|(name, _)| name)),
            },
            _ if Subtarget::cpus().any(|cpu| cpu == dashed) => {
                return Expr::Builtin(
                    Builtin::Target(builtins::Target::Cpu),
                    [Expr::Constant(Constant::String(self.intern_string(&dashed)))].into(),
                );
            }
            _ => self.report_unknown("cpu", word, Subtarget::cpus()),
        }
        INVALID.0
    }
}
