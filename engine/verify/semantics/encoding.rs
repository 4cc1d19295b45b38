//! Finding the definitions of an opcode. DPP and dual-issue opcodes reuse those of the plain operations.

use super::Semantics;
use super::pattern::Found;
use super::syntax::Definition;
use crate::target::{Opcode, Property};

/// How an instruction applies a definition.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Plain,
    /// With `src0` from another lane.
    Dpp,
    /// To the operands whose names have this letter.
    Dual(char),
}

/// One operation of an instruction.
pub struct Component<'a> {
    pub definition: &'a Definition,
    pub found: Found<'a>,
    pub encoding: Encoding,
}

impl Semantics {
    /// `name` without the suffixes that only name an encoding.
    pub(super) fn strip_suffixes<'n>(&self, mut name: &'n str) -> &'n str {
        while let Some(shorter) = self.suffixes.iter().find_map(|suffix| name.strip_suffix(suffix.as_str())) {
            name = shorter;
        }
        name
    }

    /// The definitions that match `name`, the one that takes precedence first.
    fn find_matches<'a>(&'a self, name: &str, encoding: Encoding) -> impl Iterator<Item = Component<'a>> {
        let stem = self.strip_suffixes(name);
        // Positional operand names refer to the layout of the plain opcode.
        let applicable = self
            .definitions
            .iter()
            .rev()
            .filter(move |it| encoding == Encoding::Plain || it.operands.is_empty());
        applicable.filter_map(move |definition| {
            Some(Component { definition, found: definition.pattern.find(stem)?, encoding })
        })
    }

    /// The candidate meanings of `opcode`, in order of precedence. A dual-issue opcode has two components in each.
    pub(super) fn find_candidates(&self, opcode: Opcode) -> Vec<Vec<Component<'_>>> {
        let name = opcode.name();
        let mut candidates: Vec<_> = self.find_matches(name, Encoding::Plain).map(|it| vec![it]).collect();
        if let Some(plain) = name.strip_suffix("_dpp") {
            candidates.extend(self.find_matches(plain, Encoding::Dpp).map(|it| vec![it]));
        }
        if opcode.has(Property::Vopd)
            && let Some((unit, pair)) = name.split_once("_DUAL")
            && let Some((x, y)) = pair.split_once("_X_")
            && let Some((y, _generation)) = y.rsplit_once('_')
        {
            let names = [format!("{unit}{x}"), format!("{unit}_{}", y.trim_end_matches("_e96"))];
            let components = names
                .iter()
                .zip(['X', 'Y'])
                .map(|(name, letter)| self.find_matches(name, Encoding::Dual(letter)).next());
            candidates.extend(components.collect::<Option<Vec<_>>>());
        }
        candidates
    }
}
