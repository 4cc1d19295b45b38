//! What a name means.

use lsp_types::{Hover, HoverContents, MarkupContent, MarkupKind};

use super::cursor::Cursor;
use super::positions::Positions;
use crate::dsl::Builtin;
use crate::target::NamedValue;
use crate::{TargetDescription, TargetOptions};

pub fn describe_name(cursor: &Cursor) -> Option<Hover> {
    let word = Some(cursor.word()).filter(|word| !word.is_empty() && !word.starts_with('?'))?;
    let value = if let Some(declaration) = cursor.declaration() {
        format!("```rules\n{}\n```\n{}", declaration.heading(), declaration.place.doc())
    } else if let Some(builtin) = Builtin::from_name(word).filter(|_| !cursor.before().ends_with('$')) {
        format!("```rules\n{}\n```\n{}", builtin.signature(), builtin.signature().doc)
    } else if let Some(named) = NamedValue::from_name(word) {
        named.to_string()
    } else {
        format!("```text\n{}```", TargetDescription::look_up(Some(word), &TargetOptions::default()).ok()?)
    };
    Some(Hover {
        contents: HoverContents::Markup(MarkupContent { kind: MarkupKind::Markdown, value }),
        range: Some(Positions::new(&cursor.source.text).range(cursor.word.clone())),
    })
}
