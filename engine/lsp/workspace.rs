//! The open documents, and the files that each is checked with.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lsp_types::{
    DiagnosticRelatedInformation, DiagnosticSeverity, Location, PublishDiagnosticsParams,
    TextDocumentPositionParams, Uri,
};
use tempfile::TempDir;

use super::cursor::Cursor;
use super::positions::{Positions, path_to_uri, uri_to_path};
use crate::diagnostic::{Diagnostic, Label, Source};
use crate::dsl::{Loader, SHIPPED_PREFIX, rule_files};
use crate::export_shipped_rules;
use crate::lint::lint;

/// Without `--rules`, the files under a directory of this name belong together.
const RULES_DIRECTORY: &str = "rules";

pub struct Workspace {
    /// The directories that `--rules` names.
    directories: Vec<PathBuf>,
    /// By the name of their source, which for a file is its path without links.
    documents: BTreeMap<String, (Uri, Arc<Source>)>,
    /// The documents closed since diagnostics were last published.
    closed: Vec<Uri>,
    /// A copy of the shipped rules for the editor to open, made when first needed.
    shipped: OnceCell<Option<TempDir>>,
}

fn get_source_name(uri: &Uri) -> String {
    let path = uri_to_path(uri).map(|path| path.canonicalize().unwrap_or(path));
    path.map_or(uri.as_str().to_owned(), |path| path.display().to_string())
}

impl Workspace {
    pub fn new(directories: &[PathBuf]) -> Self {
        let directories = directories.iter().filter_map(|directory| directory.canonicalize().ok()).collect();
        Self { directories, documents: BTreeMap::new(), closed: Vec::new(), shipped: OnceCell::new() }
    }

    pub fn set(&mut self, uri: Uri, text: String) {
        // A new file's name may change when it is first saved.
        self.documents.retain(|_, (other, _)| *other != uri);
        let source = Source::new(get_source_name(&uri), text);
        self.documents.insert(source.name.clone(), (uri, source));
    }

    pub fn close(&mut self, uri: &Uri) {
        self.documents.retain(|_, (other, _)| other != uri);
        self.closed.push(uri.clone());
    }

    pub fn document(&self, uri: &Uri) -> Option<&Arc<Source>> {
        self.documents.values().find(|(other, _)| other == uri).map(|(_, source)| source)
    }

    pub fn cursor(&self, at: &TextDocumentPositionParams) -> Option<Cursor> {
        let source = self.document(&at.text_document.uri)?.clone();
        let mut loader = self.loader(&source);
        loader.resolve_imports();
        Some(Cursor::new(
            Positions::new(&source.text).offset(at.position),
            source.clone(),
            loader.sources().to_vec(),
        ))
    }

    /// The directories whose files a document is checked with.
    fn find_directories(&self, document: &Source) -> Vec<PathBuf> {
        let path = Path::new(&document.name);
        if self.directories.iter().any(|directory| path.starts_with(directory)) {
            return self.directories.clone();
        }
        let shipped =
            self.shipped.get().and_then(Option::as_ref).and_then(|copy| copy.path().canonicalize().ok());
        let is_root = |directory: &&Path| {
            directory.ends_with(RULES_DIRECTORY) || Some(*directory) == shipped.as_deref()
        };
        path.ancestors().skip(1).find(is_root).map(Path::to_owned).into_iter().collect()
    }

    /// The document with the files of its directories, in the order of a run, and with what is not saved yet.
    fn loader(&self, document: &Arc<Source>) -> Loader {
        let mut loader = Loader::default();
        for file in self
            .find_directories(document)
            .iter()
            .flat_map(|directory| rule_files(directory).unwrap_or_default())
        {
            match self.documents.get(&file.display().to_string()) {
                Some((_, open)) => loader.source(open.clone()),
                None => loader.path(&file),
            };
        }
        if !loader.sources().iter().any(|source| Arc::ptr_eq(source, document)) {
            loader.source(document.clone());
        }
        loader
    }

    /// The diagnostics of every open document, and none for those just closed.
    pub fn diagnose(&mut self) -> Vec<PublishDiagnosticsParams> {
        let cleared = self.closed.drain(..).map(|uri| PublishDiagnosticsParams::new(uri, Vec::new(), None));
        let mut published: Vec<_> = cleared.collect();
        let mut checked: Vec<(Loader, Vec<Diagnostic>)> = Vec::new();
        for (uri, source) in self.documents.values() {
            let contains_source =
                |(loader, _): &(Loader, _)| loader.sources().iter().any(|other| Arc::ptr_eq(other, source));
            let index = checked.iter().position(contains_source).unwrap_or_else(|| {
                let mut loader = self.loader(source);
                let findings = loader.load().map_or_else(|errors| errors, |rules| lint(&rules));
                checked.push((loader, findings));
                checked.len() - 1
            });
            let diagnostics =
                checked[index].1.iter().filter_map(|finding| self.convert(finding, source)).collect();
            published.push(PublishDiagnosticsParams::new(uri.clone(), diagnostics, None));
        }
        published
    }

    /// A finding as `document` shows it. An error in a file that is not open keeps this one from being checked,
    /// so it shows at the top.
    fn convert(&self, finding: &Diagnostic, document: &Arc<Source>) -> Option<lsp_types::Diagnostic> {
        let own = finding.labels.iter().find(|label| Arc::ptr_eq(&label.source, document));
        let is_shown = |label: &Label| self.documents.contains_key(&label.source.name);
        let mut message = match (own, finding.labels.first()) {
            (Some(label), _) if matches!(label.text.as_str(), "" | "here") => finding.message.clone(),
            (Some(label), _) => format!("{}: {}", finding.message, label.text),
            (None, first) if !finding.is_error() || first.is_some_and(is_shown) => return None,
            (None, Some(first)) => format!("in {}: {}", first.source.name, finding.message),
            (None, None) => finding.message.clone(),
        };
        message.extend(finding.help.iter().map(|help| format!("\n{help}")));
        let related = |label: &Label| {
            Some(DiagnosticRelatedInformation {
                location: self.location(&label.source, label.range.clone())?,
                message: label.text.clone(),
            })
        };
        let others = finding.labels.iter().filter(|label| own.is_none_or(|own| !std::ptr::eq(own, *label)));
        Some(lsp_types::Diagnostic {
            range: Positions::new(&document.text).range(own.map_or(0..0, |label| label.range.clone())),
            severity: Some(if finding.is_error() {
                DiagnosticSeverity::ERROR
            } else {
                DiagnosticSeverity::WARNING
            }),
            source: Some("rewrite".to_owned()),
            message,
            related_information: Some(others.filter_map(related).collect()),
            ..lsp_types::Diagnostic::default()
        })
    }

    pub fn location(&self, source: &Source, range: Range<usize>) -> Option<Location> {
        let uri = match (self.documents.get(&source.name), source.name.strip_prefix(SHIPPED_PREFIX)) {
            (Some((uri, _)), _) => uri.clone(),
            (None, Some(path)) => {
                let copy = || {
                    TempDir::with_prefix("rewrite-shipped-")
                        .ok()
                        .filter(|copy| export_shipped_rules(copy.path(), true).is_ok())
                };
                path_to_uri(&self.shipped.get_or_init(copy).as_ref()?.path().join(path))?
            }
            (None, None) => path_to_uri(Path::new(&source.name))?,
        };
        Some(Location::new(uri, Positions::new(&source.text).range(range)))
    }
}
