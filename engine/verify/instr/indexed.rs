//! Instruction semantics for the moves that reach an element of a tuple by a variable index.

use super::builder::pieces;
use super::{Builder, Kind};
use crate::target::SubReg;
use crate::verify::term::{Op, Term};

/// The operand that holds the tuple, and the number of the word that `index` reaches from the operand `first`.
///
/// A pseudo has the tuple as its first source, and a subregister number for `first`. A real move has the tuple as an
/// implicit source, and names the first element.
fn locate(builder: &mut Builder, first: usize, index: Term) -> Option<(usize, Term)> {
    let shape = builder.shape;
    let (tuple, start) = match *shape.operands.get(first)? {
        Kind::Control(number) => (1, SubReg::from_number(number.try_into().ok()?)?.first / 2),
        Kind::Register(element) => {
            let sources = shape.registers().filter(|(_, register)| register.implicit && !register.def);
            (sources.last()?.0, element.word_in_tuple?)
        }
        _ => return None,
    };
    builder.consumed[first] = true;
    let index = builder.terms.resize(index, 64);
    Some((shape.register(tuple).map(|_| tuple)?, builder.terms.with(Op::Add, index, start.into())))
}

/// The first result is an element of the tuple, or undefined if the index is past its end.
pub fn extract(builder: &mut Builder, first: usize, index: Term) -> Option<()> {
    let (tuple, place) = locate(builder, first, index)?;
    let mut value = builder.undefined(32);
    for (number, word) in (0..).zip(builder.words(tuple)) {
        let is_it = builder.terms.is(place, number);
        value = builder.terms.select(is_it, word, value);
    }
    builder.write_part(0, 0, value);
    Some(())
}

/// The result is the tuple with `value` for an element.
pub fn insert(builder: &mut Builder, first: usize, index: Term, value: Term) -> Option<()> {
    let (tuple, place) = locate(builder, first, index)?;
    let halves = builder.shape.register(tuple)?.halves;
    let (result, _) =
        builder.shape.registers().find(|(_, register)| register.def && register.halves == halves)?;
    let new_words = builder.split(value);
    for ((half, _), mut word) in pieces(halves).zip(builder.words(tuple)) {
        for (offset, &new) in (0..=u64::from(half / 2)).zip(&new_words) {
            let is_it = builder.terms.is(place, u64::from(half / 2) - offset);
            word = builder.terms.select(is_it, new, word);
        }
        builder.write_part(result, half, word);
    }
    Some(())
}
