//! What may be written at the cursor.

use lsp_types::{
    CompletionItem, CompletionItemKind as Kind, CompletionList, CompletionTextEdit, Documentation, TextEdit,
};
use rustc_hash::FxHashSet;

use super::cursor::{Cursor, find_span_around};
use super::declarations::{Declaration, is_name_character};
use super::positions::Positions;
use crate::dsl::{Builtin, constraint_names};
use crate::target::{
    Feature, LowLevelType, NamedValue, Opcode, OperandName, RegClass, Relation, SubReg, Subtarget,
};

/// There are tens of thousands of opcodes; the editor asks again as the word grows.
const MAX_ITEMS: usize = 300;

const KEYWORDS: &str = "rule fn action opcodes const pass pipeline group import priority example keep def use here \
    commutative within where when let for in if then else match as tile aligned except before after bundle remove \
    with_header replace with reclass to hint clobber reshape redirect unlink apply error \
    implicit none true false has form";

fn make_item(label: impl Into<String>, kind: Kind) -> CompletionItem {
    CompletionItem { label: label.into(), kind: Some(kind), ..CompletionItem::default() }
}

fn make_items(labels: impl Iterator<Item = impl Into<String>>, kind: Kind) -> Vec<CompletionItem> {
    labels.map(|label| make_item(label, kind)).collect()
}

pub fn complete(cursor: &Cursor) -> CompletionList {
    let text = &cursor.source.text;
    let start = match cursor.names_rules() {
        true => find_span_around(text, cursor.offset, |c| is_name_character(c) || c == '-').start,
        false => cursor.word.start.min(cursor.offset),
    };
    let typed = &text[start..cursor.offset];
    let (mut items, mut seen) = (list_candidates(cursor, typed), FxHashSet::default());
    items.retain(|item| item.label.starts_with(typed) && seen.insert(item.label.clone()));
    let is_incomplete = items.len() > MAX_ITEMS || typed.is_empty();
    items.truncate(MAX_ITEMS);
    let range = Positions::new(text).range(start..cursor.offset);
    for item in &mut items {
        item.text_edit = Some(CompletionTextEdit::Edit(TextEdit::new(range, item.label.clone())));
    }
    CompletionList { is_incomplete, items }
}

fn list_candidates(cursor: &Cursor, typed: &str) -> Vec<CompletionItem> {
    let (before, text) = (cursor.before(), &cursor.source.text);
    let list_declared = |values: bool| {
        cursor
            .declarations()
            .iter()
            .filter(|declaration| declaration.is_value() == values)
            .map(describe_declaration)
            .collect::<Vec<_>>()
    };
    let in_fields = before.rsplit_once('{').is_some_and(|(_, inside)| {
        !inside.contains('}') && inside.rsplit(',').next().is_some_and(|field| field.trim().is_empty())
    });
    match before {
        _ if before.contains("//") => Vec::new(),
        _ if typed.starts_with('?') => make_items(
            cursor.variables().filter(|name| *name != cursor.word).map(|name| &text[name]),
            Kind::VARIABLE,
        ),
        _ if cursor.names_rules() => list_declared(false),
        _ if typed.starts_with(char::is_uppercase) => {
            [list_declared(true), NamedValue::all().map(describe_named_value).collect(), list_opcodes(typed)]
                .concat()
        }
        _ if before.ends_with("has(") => {
            make_items(Feature::all().map(|feature| feature.name().replace('-', "_")), Kind::CONSTANT)
        }
        _ if before.ends_with("cpu(") => {
            make_items(Subtarget::cpus().map(|cpu| cpu.replace('-', "_")), Kind::CONSTANT)
        }
        _ if before.trim_start() == "example " => make_items(Subtarget::cpus(), Kind::CONSTANT),
        _ if before.ends_with("form(") => {
            make_items(["ssa", "virtual", "allocated"].into_iter(), Kind::CONSTANT)
        }
        _ if before.ends_with('.') => [
            list_operands(&text[cursor.item()]),
            make_items(SubReg::all().filter_map(SubReg::name), Kind::FIELD),
        ]
        .concat(),
        _ if in_fields => list_operands(before),
        _ if before.trim_end_matches(['!', '(']).ends_with(':') => {
            [list_declared(true), make_items(constraint_names(), Kind::CLASS)].concat()
        }
        _ => [
            list_declared(true),
            Builtin::all().map(describe_builtin).collect(),
            make_items(Relation::all().map(Relation::name), Kind::FUNCTION),
            make_items(KEYWORDS.split_whitespace(), Kind::KEYWORD),
            make_items(OperandName::all().map(OperandName::name), Kind::FIELD),
            make_items(RegClass::all().map(RegClass::name).chain(LowLevelType::COMMON_NAMES), Kind::CLASS),
        ]
        .concat(),
    }
}

fn describe_declaration(declaration: &Declaration) -> CompletionItem {
    let documentation = Some(Documentation::String(declaration.place.doc()));
    CompletionItem {
        detail: Some(declaration.heading()),
        documentation,
        ..make_item(declaration.name(), Kind::FUNCTION)
    }
}

fn describe_builtin(builtin: Builtin) -> CompletionItem {
    let signature = builtin.signature();
    let documentation = Some(Documentation::String(signature.doc.to_owned()));
    CompletionItem {
        detail: Some(signature.to_string()),
        documentation,
        ..make_item(signature.name, Kind::FUNCTION)
    }
}

fn describe_named_value(named: NamedValue) -> CompletionItem {
    CompletionItem {
        documentation: Some(Documentation::String(named.to_string())),
        ..make_item(named.name, Kind::CONSTANT)
    }
}

fn list_operand_names(opcode: Opcode) -> impl Iterator<Item = &'static str> {
    opcode.operands().iter().filter_map(|info| Some(info.name()?.name()))
}

fn list_opcodes(prefix: &str) -> Vec<CompletionItem> {
    let with_operands = |opcode: Opcode| {
        let detail = Some(Vec::from_iter(list_operand_names(opcode)).join(", "));
        CompletionItem { detail, ..make_item(opcode.name(), Kind::ENUM_MEMBER) }
    };
    Opcode::with_prefix(prefix).take(MAX_ITEMS + 1).map(with_operands).collect()
}

/// The operands of the opcodes that a text spells out or, if it has none, of all opcodes.
fn list_operands(text: &str) -> Vec<CompletionItem> {
    let names = make_items(
        text.split(|c| !is_name_character(c)).filter_map(Opcode::from_name).flat_map(list_operand_names),
        Kind::FIELD,
    );
    if names.is_empty() { make_items(OperandName::all().map(OperandName::name), Kind::FIELD) } else { names }
}
