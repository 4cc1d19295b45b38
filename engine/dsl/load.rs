//! Finding rule files: paths, directories, imports and the shipped rules.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use file_id::{FileId, get_file_id};
use include_dir::{Dir, include_dir};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use walkdir::WalkDir;

use super::ast::Item;
use super::cache::{self, CacheEntry};
use super::{RuleSet, parse, sema};
use crate::diagnostic::{Diagnostic, Source};

/// What the name of an embedded file starts with.
pub const SHIPPED_PREFIX: &str = "<shipped>/";

static SHIPPED: Dir = include_dir!("$CARGO_MANIFEST_DIR/rules");

/// The path under `rules/` and the text of each shipped file, in order.
pub fn shipped_files() -> Vec<(&'static Path, &'static str)> {
    fn collect(directory: &Dir<'static>, files: &mut Vec<(&'static Path, &'static str)>) {
        files.extend(directory.files().filter_map(|file| Some((file.path(), file.contents_utf8()?))));
        directory.dirs().for_each(|inner| collect(inner, files));
    }
    let mut files = Vec::new();
    collect(&SHIPPED, &mut files);
    files.retain(|(path, _)| is_rule_file(path));
    files.sort_unstable();
    files
}

/// Whether the name ends in `.rules`.
pub fn is_rule_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("rules"))
}

/// The file itself, or the `.rules` files under a directory in order of name. Hidden ones are an editor's.
pub fn rule_files(path: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
    files_under(path, is_rule_file)
}

/// The file itself, or the visible files under a directory that pass `is_included`, in order of name.
pub fn files_under(path: &Path, is_included: impl Fn(&Path) -> bool) -> Result<Vec<PathBuf>, Diagnostic> {
    let is_hidden =
        |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let is_ignored = |path: &Path| is_hidden(path) || !path.exists() && !is_included(path);
    let is_visible = |entry: &walkdir::DirEntry| entry.depth() == 0 || !is_hidden(entry.path());
    let mut files = Vec::new();
    for entry in
        WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_visible)
    {
        let entry = match entry {
            Ok(entry) => entry,
            // walkdir reports a dangling link, such as an editor's lock file, before it can be filtered out.
            Err(error) if error.depth() > 0 && error.path().is_some_and(is_ignored) => continue,
            Err(error) => {
                let cause = error.io_error().map_or(error.to_string(), ToString::to_string);
                return Err(Diagnostic::error(format!(
                    "cannot read {}: {cause}",
                    error.path().unwrap_or(path).display()
                )));
            }
        };
        if !entry.file_type().is_dir() && (entry.depth() == 0 || is_included(entry.path())) {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

/// Gathers rule files, each once, and checks them together.
#[derive(Default)]
pub struct Loader {
    sources: Vec<Arc<Source>>,
    /// Identifies a file in one system call, however its path is spelled.
    seen: FxHashSet<FileId>,
    has_shipped: bool,
    errors: Vec<Diagnostic>,
    warnings: Vec<Diagnostic>,
    /// The number of sources whose imports are resolved.
    resolved_count: usize,
    cache_directory: Option<PathBuf>,
}

impl Loader {
    /// Whether text starts with an item, rather than with the inside of a rule.
    pub fn is_item(text: &str) -> bool {
        parse::begins_item(text.trim_start()) || text.trim_start().starts_with("//")
    }

    /// Adds the rules that are embedded in the program.
    pub fn shipped(&mut self) -> &mut Self {
        if !std::mem::replace(&mut self.has_shipped, true) {
            for (path, text) in shipped_files() {
                self.sources
                    .push(Source::new(format!("{SHIPPED_PREFIX}{}", path.display()), text.to_owned()));
            }
        }
        self
    }

    /// Adds a file, or the `.rules` files under a directory.
    pub fn path(&mut self, path: &Path) -> &mut Self {
        if let Err(error) = self.read(path) {
            self.errors.push(error);
        }
        self
    }

    /// Adds text. If its name is the path of a file, it stands in for that file.
    pub fn source(&mut self, source: Arc<Source>) -> &mut Self {
        self.seen.extend(get_file_id(&source.name));
        self.sources.push(source);
        self
    }

    /// The files so far; after [`Self::load`], the imported ones too.
    pub fn sources(&self) -> &[Arc<Source>] {
        &self.sources
    }

    fn read(&mut self, path: &Path) -> Result<(), Diagnostic> {
        let files = rule_files(path)?;
        if files.is_empty() {
            self.warnings.push(Diagnostic::warning(format!("{} has no .rules files", path.display())));
        }
        for file in files {
            if get_file_id(&file).map_or(true, |id| self.seen.insert(id)) {
                self.sources.push(Source::read(&file)?);
            }
        }
        Ok(())
    }

    /// Follows the imports of every file, and puts imported files before the ones that import them.
    pub fn resolve_imports(&mut self) -> &[Arc<Source>] {
        if self.resolved_count == self.sources.len() {
            return &self.sources;
        }
        let mut pending = std::mem::take(&mut self.sources);
        let mut ordered = Vec::new();
        while !pending.is_empty() {
            // Files without the keyword, nearly all, are parsed only once.
            for source in pending
                .iter()
                .filter(|source| memchr::memmem::find(source.text.as_bytes(), b"import").is_some())
            {
                for item in parse::parse(source).0 {
                    let Item::Import(word) = item else { continue };
                    let outcome = match word.text.strip_prefix('"') {
                        Some(quoted) => {
                            self.read(&Path::new(&source.name).with_file_name(quoted.trim_end_matches('"')))
                        }
                        None if word.text == "shipped" => {
                            self.shipped();
                            Ok(())
                        }
                        None => Err(Diagnostic::error("an import names `shipped` or a path in quotes")),
                    };
                    self.errors.extend(
                        outcome.err().map(|error| error.label(source, word.span.range(), "imported here")),
                    );
                }
            }
            ordered.splice(0..0, pending);
            pending = std::mem::take(&mut self.sources);
        }
        (self.resolved_count, self.sources) = (ordered.len(), ordered);
        &self.sources
    }

    /// Lets [`Self::load`] keep the checked rules in the user's cache directory.
    pub fn use_cache(&mut self) -> &mut Self {
        self.cache_directory = cache::get_default_directory();
        self
    }

    /// Parses and checks what was added. The error holds every error found, and the warnings.
    pub fn load(&mut self) -> Result<RuleSet, Vec<Diagnostic>> {
        self.resolve_imports();
        let errors = std::mem::take(&mut self.errors);
        let entry = match &self.cache_directory {
            Some(directory) if errors.is_empty() => CacheEntry::locate(directory, &self.sources),
            _ => None,
        };
        let mut rules = match entry.as_ref().and_then(CacheEntry::read) {
            Some(rules) => rules,
            None => {
                let rules = self.parse_and_check(errors)?;
                entry.and_then(|entry| entry.write(&rules));
                rules
            }
        };
        rules.warnings.append(&mut self.warnings);
        Ok(rules)
    }

    fn parse_and_check(&self, mut errors: Vec<Diagnostic>) -> Result<RuleSet, Vec<Diagnostic>> {
        let parsed: Vec<_> = self.sources.par_iter().map(parse::parse).collect();
        let mut files = Vec::new();
        for (source, (items, syntax_errors)) in self.sources.iter().zip(parsed) {
            errors.extend(syntax_errors);
            files.push((source, items));
        }
        // After a syntax error, the names that the invalid item declares would be reported as unknown.
        if errors.is_empty() { sema::check(&files) } else { Err(errors) }
    }
}
