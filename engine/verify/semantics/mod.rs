//! The semantics language: what each opcode computes, as data. `docs/semantics.md` is its reference.

mod builtins;
mod check;
mod definition;
mod encoding;
mod expression;
mod pattern;
mod syntax;

use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};

use include_dir::{Dir, include_dir};
use rustc_hash::{FxHashMap, FxHashSet};

use self::syntax::{Declaration, Definition, Helper, Span};
use super::instr::{Builder, InstrSemantics, Shape, generic, opaque};
use crate::diagnostic::{Diagnostic, Source};
use crate::target::{Feature, Opcode, Subtarget};

static SHIPPED: Dir = include_dir!("$CARGO_MANIFEST_DIR/semantics");

/// The meaning of instructions.
#[derive(Default)]
pub struct Semantics {
    suffixes: Vec<String>,
    ignored: FxHashSet<String>,
    defaults: FxHashMap<String, i128>,
    helpers: FxHashMap<String, Helper>,
    /// The shipped functions that a user's file cannot replace.
    final_helpers: FxHashMap<String, Helper>,
    /// The names of the other shipped functions.
    replaceable: FxHashSet<String>,
    shipped_sources: Vec<Arc<Source>>,
    definitions: Vec<Definition>,
    /// The features that definitions ask about.
    features: Vec<Feature>,
    cache: RwLock<FxHashMap<Shape, Arc<InstrSemantics>>>,
}

impl Semantics {
    /// The shipped semantics.
    pub fn shipped() -> Self {
        let mut semantics = Self::default();
        let mut files: Vec<_> = SHIPPED.files().collect();
        files.sort_by_key(|file| file.path());
        for file in files {
            let name = format!("semantics/{}", file.path().display());
            let source = Source::new(name, String::from_utf8_lossy(file.contents()));
            semantics.shipped_sources.push(Arc::clone(&source));
            semantics
                .declare(&source)
                .unwrap_or_else(|error| panic!("the shipped semantics are tested: {error}"));
        }
        semantics.replaceable = semantics.helpers.keys().cloned().collect();
        semantics
    }

    /// The shipped semantics, extended by files and by the `.sem` files in folders.
    pub fn load(paths: &[PathBuf]) -> Result<Self, Diagnostic> {
        let mut sources = Vec::new();
        for path in paths {
            for file in files_under(path)? {
                sources.push(Source::read(file)?);
            }
        }
        Self::shipped().extended(&sources)
    }

    /// Adds definitions, which take precedence over those already present, and checks them.
    pub fn extended(mut self, sources: &[Arc<Source>]) -> Result<Self, Diagnostic> {
        let (first_new, helpers) = (self.definitions.len(), self.helpers.len());
        let mut declared = 0;
        for source in sources {
            declared += self.declare(source)?;
        }
        // A replaced function changes the definitions that call it.
        let replaced = self.helpers.len() - helpers < declared;
        self.check(if replaced { 0 } else { first_new })?;
        self.cache = RwLock::default();
        Ok(self)
    }

    /// Takes in the declarations of `source`, and counts its functions.
    fn declare(&mut self, source: &Arc<Source>) -> Result<usize, Diagnostic> {
        let mut functions = 0;
        for declaration in syntax::parse(source)? {
            match declaration {
                Declaration::Suffixes(names) => {
                    self.suffixes.extend(names.iter().map(|name| name.text().into()))
                }
                Declaration::Ignore(names) => {
                    self.ignored.extend(names.iter().map(|name| name.text().into()))
                }
                Declaration::Default(name, value) => drop(self.defaults.insert(name.text().into(), value)),
                Declaration::Definition(definition) => self.definitions.push(definition),
                Declaration::Helper(name, helper) if helper.is_final && self.is_shipped(&name) => {
                    self.final_helpers.insert(name.text().into(), helper);
                }
                Declaration::Helper(name, helper) => {
                    functions += 1;
                    self.helpers.insert(name.text().into(), helper);
                }
            }
        }
        let strings = source.text.split('"').filter_map(Feature::from_name);
        for feature in strings {
            if !self.features.contains(&feature) && self.features.len() < 64 {
                self.features.push(feature);
            }
        }
        Ok(functions)
    }

    /// A bit for each feature of `subtarget` that a definition may ask about.
    pub(super) fn features_of(&self, subtarget: &Subtarget) -> u64 {
        self.features.iter().rev().fold(0, |bits, &feature| bits << 1 | u64::from(subtarget.has(feature)))
    }

    /// The opcode's name without the endings that only name an encoding.
    fn stem(&self, opcode: Opcode) -> &'static str {
        self.strip_suffixes(opcode.name())
    }

    fn is_shipped(&self, span: &Span) -> bool {
        self.shipped_sources.iter().any(|source| Arc::ptr_eq(source, span.source()))
    }

    /// The function that `name` means at `span`. A user's function hides no built-in or final function from the
    /// shipped files, so adding those never breaks a user's file.
    fn find_helper(&self, name: &str, span: &Span) -> Option<&Helper> {
        let helper =
            self.helpers.get(name).filter(|_| self.replaceable.contains(name) || !self.is_shipped(span));
        helper.or_else(|| self.final_helpers.get(name))
    }

    /// Whether any definition applies to `opcode`.
    pub fn defines(&self, opcode: Opcode) -> bool {
        !self.find_candidates(opcode).is_empty()
    }

    /// What instructions of this shape compute.
    pub(super) fn get_instr_semantics(&self, shape: &Shape) -> Arc<InstrSemantics> {
        if let Some(instr_semantics) = self.cache.read().unwrap_or_else(PoisonError::into_inner).get(shape) {
            return Arc::clone(instr_semantics);
        }
        let instr_semantics = Arc::new(self.build(shape));
        self.cache
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(shape.clone(), Arc::clone(&instr_semantics));
        instr_semantics
    }

    fn build(&self, shape: &Shape) -> InstrSemantics {
        let mut builder = Builder::new(shape);
        if generic::build(&mut builder).is_some() {
            return builder.finish();
        }
        // Definitions are checked when loaded, so one fails here only on operands that the opcode cannot have.
        let candidates = self.find_candidates(shape.opcode);
        let defined = candidates
            .first()
            .and_then(|components| definition::build(self, components, shape).ok().flatten());
        defined.unwrap_or_else(|| {
            let mut builder = Builder::new(shape);
            opaque::build(&mut builder, |opcode| self.stem(opcode), None);
            builder.finish()
        })
    }
}

fn files_under(path: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name() {
        let entry =
            entry.map_err(|error| Diagnostic::error(format!("cannot read the semantics: {error}")))?;
        let expected =
            entry.depth() == 0 || entry.path().extension().is_some_and(|extension| extension == "sem");
        if expected && !entry.file_type().is_dir() {
            files.push(entry.into_path());
        }
    }
    if files.is_empty() {
        return Err(Diagnostic::error(format!("{} holds no .sem file", path.display())));
    }
    Ok(files)
}
