//! Sets of constants as terms. They are found by asking the target description, and so repeat none of it.

use std::sync::LazyLock;

use crate::target::{Arg, Opcode, OperandName, OperandType, Subtarget};
use crate::verify::term::{Op, Term, Terms};

/// The first of each run of numbers that are all encoded alike, but for whether their low word is 0.
static STARTS: LazyLock<Vec<i64>> = LazyLock::new(Subtarget::constant_boundaries);

/// How the operand at `at` would be encoded with each value: whether inline, whether at all, and the size.
pub fn encoding(
    cpu: &Subtarget,
    opcode: Opcode,
    args: &[Arg],
    at: usize,
) -> impl Fn(i64) -> (bool, bool, u32) {
    let ty = opcode.operands().get(at).map_or(OperandType::Unknown, |info| info.ty());
    move |value| {
        let mut args = smallvec::SmallVec::<Arg, 16>::from(args);
        args[at] = Arg::Imm(value);
        let is_inline = ty != OperandType::InlinePair && cpu.is_inline(value, ty);
        (is_inline, cpu.legal_operands(opcode, &args).is_ok(), cpu.size(opcode, &args))
    }
}

/// One bit: whether `number` is an inline constant of that type.
pub fn inline(terms: &mut Terms, number: Term, cpu: &Subtarget, ty: OperandType) -> Term {
    if ty != OperandType::InlinePair {
        return region(terms, number, |value| cpu.is_inline(value, ty));
    }
    let [low, high] = [0, 32].map(|first| {
        let word = terms.extract(number, first, 32);
        let word = terms.resize_signed(word, 64);
        inline(terms, word, cpu, OperandType::I32)
    });
    terms.binary(Op::And, low, high)
}

/// The numbers at which the validity of a DPP control can change, in order.
static DPP_STARTS: LazyLock<Vec<i64>> =
    LazyLock::new(|| [i64::MIN, 0].into_iter().chain(0x100..=0x200).collect());

/// [`region`] for the value of an operand.
pub fn operand_region(
    terms: &mut Terms,
    number: Term,
    (opcode, index): (Opcode, usize),
    member: impl Fn(i64) -> bool,
) -> Term {
    if opcode.operand_index(OperandName::DPP_CTRL) == Some(index) {
        return runs(terms, number, &DPP_STARTS, DPP_STARTS.iter().map(|&value| member(value)));
    }
    region(terms, number, member)
}

/// One bit: whether `number` is a `member`, which must depend only on how a number is encoded.
pub fn region(terms: &mut Terms, number: Term, member: impl Fn(i64) -> bool) -> Term {
    let ends = STARTS[1..].iter().map(|next| next - 1).chain([i64::MAX]);
    // For each run, the answers for its numbers with a low word of 0 and for the others.
    let answers: Vec<[bool; 2]> = std::iter::zip(STARTS.iter(), ends)
        .map(|(&first, last)| {
            let round = first.checked_add(0xffff_ffff).map(|above| above & !0xffff_ffff);
            let other = if first as u32 == 0 { first + 1 } else { first };
            let [round, other] = [round, Some(other)].map(|it| it.filter(|&it| it <= last).map(&member));
            [round.or(other), other.or(round)].map(Option::unwrap_or_default)
        })
        .collect();
    let [round, other] =
        [0, 1].map(|side| runs(terms, number, &STARTS, answers.iter().map(|both| both[side])));
    let low = terms.extract(number, 0, 32);
    let is_round = terms.is(low, 0);
    terms.select(is_round, round, other)
}

/// One bit: whether `number` lies in a run that is marked.
fn runs(terms: &mut Terms, number: Term, starts: &[i64], marks: impl Iterator<Item = bool>) -> Term {
    let (mut within, mut open) = (terms.constant(0, 1), None);
    for (&start, is_marked) in starts.iter().zip(marks).chain([(&i64::MIN, false)]) {
        match open {
            None if is_marked => open = Some(start),
            Some(first) if first == start => return terms.constant(1, 1),
            Some(first) if !is_marked => {
                let count = start.wrapping_sub(first) as u64;
                let (offset, limit) = (terms.with(Op::Sub, number, first as u64), terms.constant(count, 64));
                let inside = match count {
                    1 => terms.is(number, first as u64),
                    _ => terms.apply(Op::Ult, 1, &[offset, limit]),
                };
                (within, open) = (terms.binary(Op::Or, within, inside), None);
            }
            _ => {}
        }
    }
    within
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_term_for_inline_constants_agrees_with_the_description() {
        let mut random = fastrand::Rng::with_seed(1);
        for cpu in ["gfx600", "gfx900", "gfx1100"].map(|cpu| Subtarget::new("amdgcn", cpu, "").unwrap()) {
            for ty in OperandType::all() {
                let mut terms = Terms::default();
                let number = terms.input(0, 64, false);
                let bit = inline(&mut terms, number, &cpu, ty);
                for _ in 0..200 {
                    let [a, b] = [(); 2].map(|()| STARTS[random.usize(..STARTS.len())]);
                    let value = [a, a ^ 1, a << 32 | b & 0xffff_ffff, a << 16 | a][random.usize(..4)];
                    let said = terms.evaluate(bit, |_| value as u64) == 1;
                    assert_eq!(said, cpu.is_inline(value, ty), "{value:#x} as {}", ty.name());
                }
            }
        }
    }
}
