//! Help for names and types that are wrong in ways that a spelling suggestion would miss.

use super::expr::FORMS;
use crate::dsl::Type;
use crate::target::{Feature, Opcode, SubReg, Subtarget};

/// The most opcodes that one help lists.
const MAX_SUGGESTED_OPCODES: usize = 8;

/// Names that other languages have, without `is_`, `has_` and underscores, and how to say the same here.
const FOREIGN_NAMES: [(&str, &str); 17] = [
    ("pow2 poweroftwo powerof2 power2", "a power of two has `popcount(?c) == 1`"),
    ("log2 ilog2 ctz cttz countrzero", "`trailing_zeros(?c)` is the logarithm of a power of two"),
    ("clz ctlz countlzero leadingzeros", "write `32 - bit_length(zext(?c, 32))`"),
    ("ctpop popcnt countones", "write `popcount(?c)`"),
    ("abs", "write `max(?c, -?c)`"),
    (
        "lo low lo32 hi high hi32",
        "a register has `?r.sub0` and `?r.sub1`; a number `sext(?c, 32)` and `?c >> 32`",
    ),
    ("oneuse singleuse usedonce usecount numuses", "write `uses(?x) == 1`"),
    ("dead live livein liveout", "the engine keeps live registers safe; `live_after(?i, ?r)` asks"),
    (
        "inline inlineconstant inlineimm inlinable literal",
        "`inline(?c, i32)` tells an inline constant from a literal",
    ),
    ("const constant int integer immediate number", "the constraint for a constant is `imm`"),
    ("width sizeof bitwidth", "write `bits(?r)`"),
    ("feature subtarget target arch mcpu gpu", "write `cpu(gfx900)`, `generation >= 10` or `has(FEATURE)`"),
    ("wave32 wave64", "write `wave_size == 32`"),
    ("nothing erase delete remove drop", "`=>` with nothing after it removes the matched lines"),
    ("within", "`within N` is a clause of its own"),
    ("keep def use here commutative", "this word goes at the start of the line"),
    ("vgpr sgpr agpr imm reg", "this is a constraint, as in `?x:vgpr`"),
];

/// For an unknown `name` where the checker expected a `kind`. `before` is its line up to it.
pub fn find_name_hint(kind: &str, name: &str, before: &str) -> Option<String> {
    let upper = name.to_uppercase();
    let bare = ["is", "has"].iter().fold(name.to_lowercase().replace('_', ""), |name, start| {
        name.strip_prefix(start).unwrap_or(&name).to_owned()
    });
    let in_expression =
        matches!(kind, "name" | "function" | "constraint" | "flag" | "operand or subregister");
    let foreign_name = FOREIGN_NAMES
        .iter()
        .find(|(names, _)| in_expression && names.split(' ').any(|candidate| candidate == bare));
    let is_feature = [name, &name.replace('_', "-")].iter().any(|name| Feature::from_name(name).is_some());
    Some(match kind {
        "function" if Opcode::from_name(name).is_some() => {
            "a pattern is lines, not calls: write `?t` here, and add `def ?t = …`".to_owned()
        }
        "opcode" | "constraint" | "flag" | "name" if let Some(forms) = suggest_opcode_variants(&upper) => {
            forms
        }
        "flag" | "opcode" | "constraint" | "name"
            if before.trim_end().ends_with(';') && !name.contains('_') =>
        {
            "`;` separates lines, and comments start with `//`".to_owned()
        }
        _ if Subtarget::cpus().any(|cpu| cpu == name) => format!("`cpu({name})` tests for that cpu"),
        _ if let Some(generation @ 6..=13) =
            name.strip_prefix("gfx").and_then(|number| number.parse::<u8>().ok()) =>
        {
            format!("a whole generation is `generation == {generation}`")
        }
        _ if let Some((_, help)) = foreign_name => (*help).to_owned(),
        "name" if is_feature => format!("`has({name})` tests for that feature"),
        "name" if FORMS.iter().any(|(form, _)| *form == name) => format!("write `form({name})`"),
        "name" if SubReg::from_name(name).is_some() => format!("as an operand it is `%subreg.{name}`"),
        "name" | "register" if name.len() == 1 => format!("variables start with `?`: write `?{name}`"),
        _ => return None,
    })
}

/// The ISA manuals name an instruction without its encoding, and assemblers in lower case.
fn suggest_opcode_variants(name: &str) -> Option<String> {
    let operation = name.trim_end_matches("_E32").trim_end_matches("_E64");
    let is_form = |opcode: &&str| {
        let suffix = &opcode[operation.len()..];
        opcode.eq_ignore_ascii_case(name)
            || operation == name
                && suffix.strip_prefix('_').is_some_and(|rest| rest.starts_with(char::is_lowercase))
    };
    let mut forms: Vec<_> = Opcode::with_prefix(operation).map(Opcode::name).filter(is_form).collect();
    forms.sort_by_key(|form| (!form.ends_with("_e32") && !form.ends_with("_e64"), form.len()));
    let forms: Vec<_> = forms.iter().take(MAX_SUGGESTED_OPCODES).map(|form| format!("`{form}`")).collect();
    (!forms.is_empty()).then(|| format!("in MIR it is {}", forms.join(", ")))
}

/// For a value of type `actual` where `expected` is required.
pub fn find_type_hint(expected: Type, actual: Type) -> Option<&'static str> {
    Some(match (expected, actual) {
        (Type::Opcode | Type::Instr, Type::Operand | Type::Reg) => "a copy is `?d = COPY ?x`",
        (Type::Opcode | Type::Instr, Type::Int | Type::Float) => {
            "a constant needs a move, as in `?d = S_MOV_B32 0`"
        }
        (Type::Opcode, Type::List) => {
            "to keep the opcode that matched, write `?i:OPCODES` in the pattern and `?i` here"
        }
        (Type::List, Type::Reg | Type::Operand) => "`lanes(?r)` lists the parts of a register",
        (Type::Int, Type::Bool) => "comparisons don't chain; join them with `&&`",
        (Type::Reg | Type::Operand, Type::Bool) => "a constraint such as `:vgpr` belongs in the pattern",
        _ => return None,
    })
}
