//! The names that a file declares, in invalid items too.

use std::sync::Arc;

use lsp_types::{DocumentSymbol, SymbolKind};

use super::positions::Positions;
use crate::diagnostic::Source;
use crate::dsl::{Place, outline_items};

/// The keywords of the items that declare a name.
const ITEMS: [(&str, SymbolKind); 7] = [
    ("rule", SymbolKind::METHOD),
    ("fn", SymbolKind::FUNCTION),
    ("action", SymbolKind::FUNCTION),
    ("opcodes", SymbolKind::ENUM),
    ("const", SymbolKind::CONSTANT),
    ("pass", SymbolKind::MODULE),
    ("group", SymbolKind::NAMESPACE),
];

/// A name that a file declares.
pub struct Declaration {
    pub keyword: &'static str,
    kind: SymbolKind,
    pub place: Place,
}

impl Declaration {
    pub fn name(&self) -> &str {
        &self.place.source.text[self.place.span.range()]
    }

    /// The line that declares it.
    pub fn heading(&self) -> String {
        let source = &self.place.source;
        let rest = &source.text[source.rest_of_line(self.place.span.start as usize)];
        format!("{} {}", self.keyword, rest.trim_end_matches([' ', '{', '=']))
    }

    /// Whether it names a value or an action, rather than rules.
    pub fn is_value(&self) -> bool {
        !matches!(self.keyword, "rule" | "pass" | "group")
    }
}

pub fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

pub fn find_declarations(source: &Arc<Source>) -> Vec<Declaration> {
    let mut declarations = Vec::new();
    for item in outline_items(source) {
        let Some(&(keyword, kind)) = ITEMS.iter().find(|(keyword, _)| *keyword == item.keyword) else {
            continue;
        };
        let places = item.names.into_iter().map(|span| Place { source: source.clone(), span });
        declarations.extend(places.map(|place| Declaration { keyword, kind, place }));
    }
    declarations
}

/// The outline of a file.
pub fn list_symbols(source: &Arc<Source>) -> Vec<DocumentSymbol> {
    let positions = Positions::new(&source.text);
    let symbol = |declaration: Declaration| {
        let range = positions.range(declaration.place.span.range());
        #[expect(deprecated, reason = "the protocol's type has the field, and no default")]
        DocumentSymbol {
            name: declaration.name().to_owned(),
            detail: Some(declaration.keyword.to_owned()),
            kind: declaration.kind,
            tags: None,
            deprecated: None,
            range,
            selection_range: range,
            children: None,
        }
    };
    find_declarations(source).into_iter().map(symbol).collect()
}
