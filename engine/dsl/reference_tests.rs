//! The reference page of built-ins lists what the program has.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use super::Builtin;
use crate::target::{OperandType, Property, Relation, ValueTable};

/// The part of the page of built-ins that the program's own tables give.
fn format_builtin_tables() -> String {
    let mut text = String::new();
    for topic in Vec::from_iter(Builtin::all()).chunk_by(|a, b| a.topic() == b.topic()) {
        _ = writeln!(text, "\n## {}\n\n| Built-in | Gives | Meaning |\n|---|---|---|", topic[0].topic());
        for signature in topic.iter().map(|builtin| builtin.signature()) {
            let doc = signature.doc.replace('|', "\\|");
            _ = writeln!(text, "| `{signature}` | {} | {doc} |", signature.result.describe());
        }
    }
    _ = writeln!(text, "\n## Named values\n\n| Field | Meaning | Names |\n|---|---|---|");
    for add_table in ValueTable::ALL {
        let names = Vec::from_iter(add_table.values.iter().map(|(name, value)| format!("`{name}` {value}")));
        _ = writeln!(text, "| {} | {} | {} |", add_table.field, add_table.summary, names.join(", "));
    }
    let mut add_table = |title: &str, heading: &str, rows: &mut dyn Iterator<Item = (String, &str)>| {
        _ = writeln!(text, "\n## {title}\n\n| {heading} | Meaning |\n|---|---|");
        rows.for_each(|(name, doc)| _ = writeln!(text, "| `{name}` | {doc} |"));
    };
    add_table(
        "Related opcodes",
        "Function",
        &mut Relation::all().map(|value| (format!("{}(opcode)", value.name()), value.summary())),
    );
    add_table(
        "Properties of opcodes",
        "Constraint",
        &mut Property::all().map(|value| (value.name().to_owned(), value.summary())),
    );
    add_table(
        "Operand types",
        "Type",
        &mut OperandType::all().map(|value| (value.name().to_owned(), value.summary())),
    );
    text
}

#[test]
fn the_builtins_page_is_up_to_date() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("dsl-spec/builtins.md");
    let text = fs::read_to_string(&path).unwrap();
    let expected = text.split("\n## ").next().unwrap().to_owned() + &format_builtin_tables();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, &expected).unwrap();
    } else {
        assert!(text == expected, "run `UPDATE_DOCS=1 cargo test --lib builtins_page`");
    }
}
