//! A disk cache of checked rules, so that a run on unchanged rule files neither parses nor checks them.
//!
//! The key is a hash of the executable's identity and of the name and text of every source, so no edit can
//! get a stale entry. The cache is direct-mapped, which bounds its size with no eviction. Rules with errors are
//! not stored. Any failure to read or write an entry is a cache miss.

mod lazy_vec;
mod tables;

use std::hash::Hash;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

pub use self::lazy_vec::LazyVec;
pub use self::tables::source_index;
use self::tables::{Tables, take_encoded_opcode_sets, with_tables};
use super::{OpcodeSet, Place, RuleSet, Span};
use crate::diagnostic::{Diagnostic, Source};
use crate::target::Opcode;

const SLOT_COUNT: u128 = 64;
/// Smaller rule sets are checked faster than an entry is written.
const MIN_SOURCE_BYTES: usize = 8 << 10;

/// The default directory, or `None` if `REWRITE_NO_CACHE` is set or the user has no cache directory.
pub fn get_default_directory() -> Option<PathBuf> {
    if env::var_os("REWRITE_NO_CACHE").is_some_and(|value| !value.is_empty()) {
        return None;
    }
    Some(dirs::cache_dir()?.join("rewrite").join("rules"))
}

/// The cache entry of one list of sources. Its file holds the key, a checksum, the opcode sets, then the rules.
pub struct CacheEntry<'a> {
    path: PathBuf,
    key: [u8; 16],
    sources: &'a [Arc<Source>],
}

impl<'a> CacheEntry<'a> {
    /// The entry for `sources`, or `None` if they are too small or the executable cannot be identified.
    pub fn locate(directory: &Path, sources: &'a [Arc<Source>]) -> Option<Self> {
        if sources.iter().map(|source| source.text.len()).sum::<usize>() < MIN_SOURCE_BYTES {
            return None;
        }
        let executable = env::current_exe().ok()?;
        let metadata = executable.metadata().ok()?;
        let mut hasher = Xxh3Default::new();
        (executable, metadata.len(), metadata.modified().ok()?, metadata.created().ok()).hash(&mut hasher);
        sources.iter().for_each(|source| (&source.name, &source.text).hash(&mut hasher));
        let key = hasher.digest128();
        Some(Self { path: directory.join((key % SLOT_COUNT).to_string()), key: key.to_le_bytes(), sources })
    }

    /// The stored rules, if the entry has this key and is intact.
    pub fn read(&self) -> Option<RuleSet> {
        let bytes = fs::read(&self.path).ok()?;
        let (checksum, payload) = bytes.strip_prefix(&self.key)?.split_first_chunk()?;
        if xxh3_64(payload) != u64::from_le_bytes(*checksum) {
            return None;
        }
        let (opcode_lists, payload) = postcard::take_from_bytes::<Vec<Vec<Opcode>>>(payload).ok()?;
        let opcode_sets = opcode_lists.into_iter().map(OpcodeSet::from_iter).collect();
        let tables = Arc::new(Tables { sources: self.sources.to_vec(), opcode_sets });
        let (rules, warnings): (RuleSet, Vec<Warning>) =
            with_tables(tables, || postcard::from_bytes(payload)).ok()?;
        Some(RuleSet { warnings: warnings.into_iter().map(Warning::into_diagnostic).collect(), ..rules })
    }

    /// Stores `rules`. The file is replaced by a rename, so parallel runs never see a part of it.
    pub fn write(&self, rules: &RuleSet) -> Option<()> {
        let directory = self.path.parent()?;
        fs::create_dir_all(directory).ok()?;
        let mut file = tempfile::NamedTempFile::new_in(directory).ok()?;
        let warnings = Vec::from_iter(rules.warnings.iter().map(Warning::from_diagnostic));
        let tables = Arc::new(Tables { sources: self.sources.to_vec(), ..Tables::default() });
        let encoded = with_tables(tables, || postcard::to_vec(&(rules, warnings)));
        let payload = [postcard::to_vec(&take_encoded_opcode_sets()).ok()?, encoded.ok()?].concat();
        file.write_all(&[&self.key[..], &xxh3_64(&payload).to_le_bytes(), &payload].concat()).ok()?;
        file.persist(&self.path).ok().map(drop)
    }
}

#[derive(Serialize, Deserialize)]
struct Warning {
    message: String,
    labels: Vec<(Place, String)>,
    help: Option<String>,
}

impl Warning {
    fn from_diagnostic(warning: &Diagnostic) -> Self {
        let labels = warning.labels.iter().map(|label| {
            let span = Span { start: label.range.start as u32, end: label.range.end as u32 };
            (Place { source: label.source.clone(), span }, label.text.clone())
        });
        Self { message: warning.message.clone(), labels: labels.collect(), help: warning.help.clone() }
    }

    fn into_diagnostic(self) -> Diagnostic {
        let warning = Diagnostic { help: self.help, ..Diagnostic::warning(self.message) };
        let add_label = |warning: Diagnostic, (place, text): (Place, String)| {
            warning.label(&place.source, place.span.range(), text)
        };
        self.labels.into_iter().fold(warning, add_label)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dsl::Loader;

    #[test]
    fn an_entry_restores_exactly_the_checked_rules() {
        let (directory, mut loader) = (tempfile::tempdir().unwrap(), Loader::default());
        loader.shipped().source(Source::new("warning.rules", "fn first(?a, ?b) = ?a"));
        let rules = loader.load().unwrap();
        assert_eq!(rules.warnings.len(), 1);
        let entry = CacheEntry::locate(directory.path(), loader.sources()).unwrap();
        assert!(entry.read().is_none());
        entry.write(&rules).unwrap();
        assert!(format!("{:?}", entry.read().unwrap()) == format!("{rules:?}"));

        let mut bytes = fs::read(&entry.path).unwrap();
        *bytes.last_mut().unwrap() ^= 1;
        fs::write(&entry.path, bytes).unwrap();
        assert!(entry.read().is_none());
    }
}
