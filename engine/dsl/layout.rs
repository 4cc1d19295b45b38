//! Which operand of an opcode each part of a line stands for.

use super::{Argument, Key, Line, Listing, Pattern, Template};
use crate::mir::RegFlags;
use crate::target::Opcode;

/// What a line says of one operand.
pub enum Given<'r, T> {
    /// It may be anything.
    Nothing,
    /// A modifier that is left out, and so 0.
    Zero,
    /// This pattern or argument stands for it.
    This(&'r T),
}

impl Line {
    /// What it says of each explicit operand of that opcode. `None` if that cannot be told.
    pub fn layout(&self, opcode: Opcode) -> Option<Vec<Given<'_, Pattern>>> {
        self.named_layout(opcode).filter(|_| self.fields.iter().all(|(key, _)| matches!(key, Key::Name(_))))
    }

    /// The same, leaving out the fields whose keys are no names.
    pub fn named_layout(&self, opcode: Opcode) -> Option<Vec<Given<'_, Pattern>>> {
        let named = self.fields.iter().filter(|(key, _)| matches!(key, Key::Name(_)));
        let sources: Vec<_> = self.sources.iter().flatten().collect();
        let listing = Listing::of(opcode, sources.len()).or(self.rest.as_ref().map(|_| Listing::Full));
        place(opcode, self.results.as_deref().unwrap_or_default(), sources, listing, named)
    }
}

impl Template {
    /// What it says of each explicit operand of that opcode. `None` if that cannot be told.
    pub fn layout(&self, opcode: Opcode) -> Option<Vec<Given<'_, Argument>>> {
        let mut sources =
            Vec::from_iter(self.operands.iter().filter(|it| !it.flags.contains(RegFlags::IMPLICIT)));
        if sources.iter().any(|source| source.spread) {
            sources.clear();
        }
        // `name: none` drops an operand of the old opcode, which the new one lacks.
        let is_dropped = |key: &Key| matches!(key, Key::Name(name) if opcode.operand_index(*name).is_none());
        let listing = Listing::of(opcode, sources.len());
        place(opcode, &self.results, sources, listing, self.fields.iter().filter(|(key, _)| !is_dropped(key)))
    }
}

fn place<'r, T>(
    opcode: Opcode,
    results: &'r [T],
    sources: Vec<&'r T>,
    listing: Option<Listing>,
    fields: impl IntoIterator<Item = &'r (Key, T)>,
) -> Option<Vec<Given<'r, T>>> {
    let (infos, defs) = (opcode.operands(), opcode.def_count());
    if !results.is_empty() && results.len() != defs {
        return None;
    }
    let mut given: Vec<_> = results.iter().map(Given::This).collect();
    given.resize_with(defs, || Given::Nothing);
    if !sources.is_empty() {
        let (listing, mut sources) = (listing?, sources.into_iter());
        for info in &infos[defs..] {
            let listed = listing.includes(info).then(|| sources.next().map_or(Given::Nothing, Given::This));
            given.push(listed.unwrap_or(Given::Zero));
        }
        given.extend(sources.map(Given::This));
    }
    given.resize_with(given.len().max(infos.len()), || Given::Nothing);
    for (key, value) in fields {
        let Key::Name(name) = key else { return None };
        given[opcode.operand_index(*name)?] = Given::This(value);
    }
    Some(given)
}
