//! Instruction semantics for LLVM's generic opcodes and for spills, which move registers of any width.

use super::builder::pieces;
use super::{Builder, Kind, Port, Role, Sink};
use crate::target::{Opcode, Property, SubReg};

/// Where some halves of the result come from: an operand, and the half of it to start at.
type HalfSource = Option<(usize, u8)>;

/// Fills in the instruction semantics of a generic opcode. `None` if it is no such opcode, or its operands are malformed.
pub fn build(builder: &mut Builder) -> Option<()> {
    let shape = builder.shape;
    let part = |index: usize| match shape.operands.get(index) {
        Some(&Kind::Part(sub)) => Some(sub),
        _ => None,
    };
    let whole = |index: usize| Some((SubReg { first: 0, halves: shape.register(0)?.halves }, index, 0));
    let moves = match shape.opcode {
        Opcode::BUNDLE => return Some(()),
        opcode if opcode.has(Property::Debug) => return Some(()),
        Opcode::KILL => return Some(()),
        Opcode::IMPLICIT_DEF => Vec::new(),
        Opcode::COPY if copy_condition(builder).is_some() => return Some(()),
        opcode if opcode == Opcode::COPY || opcode.copies_every_lane() => vec![whole(1)?],
        Opcode::EXTRACT_SUBREG => vec![(whole(1)?.0, 1, part(2)?.first)],
        Opcode::INSERT_SUBREG => vec![whole(1)?, (part(3)?, 2, 0)],
        Opcode::SUBREG_TO_REG => vec![(part(3)?, 2, 0)],
        Opcode::REG_SEQUENCE => {
            let sources = (1..shape.operands.len()).step_by(2).take_while(|&index| part(index + 1).is_some());
            sources.map(|index| Some((part(index + 1)?, index, 0))).collect::<Option<_>>()?
        }
        _ => return None,
    };
    let mut sources: Vec<HalfSource> =
        vec![None; shape.register(0).filter(|result| result.def)?.halves.into()];
    for (sub, source, from) in moves {
        let available = shape.register(source)?.halves;
        for (half, origin) in (from..).zip(sources.iter_mut().skip(sub.first.into()).take(sub.halves.into()))
        {
            *origin = (half < available).then_some((source, half));
        }
    }
    for (first, halves) in pieces(sources.len() as u8) {
        match sources[first.into()..usize::from(first + halves)] {
            [None, None] => assemble(builder, first, 2, None),
            [Some((source, low)), Some(high)] if low % 2 == 0 && high == (source, low + 1) => {
                assemble(builder, first, 2, Some((source, low)));
            }
            ref each => (first..).zip(each).for_each(|(half, &origin)| assemble(builder, half, 1, origin)),
        }
    }
    Some(())
}

fn assemble(builder: &mut Builder, first: u8, halves: u8, origin: HalfSource) {
    let value = match origin {
        Some((source, from)) => builder.part(source, from, halves),
        None => builder.undefined(halves * 16),
    };
    if builder.shape.opcode.copies_every_lane()
        && builder.shape.register(0).is_some_and(|result| result.vector)
    {
        builder.output(Sink::WriteEveryLane(Port::Operand { index: 0, first, halves }), value);
    } else {
        builder.write_part(0, first, value);
    }
}

/// Copies to and from `$scc`, and of a vector into `$vcc`, convert a truth value.
fn copy_condition(builder: &mut Builder) -> Option<()> {
    let (to, from) = (builder.shape.register(0)?, builder.shape.register(1)?);
    let to_mask = to.role == Role::Vcc && from.vector && from.halves == 2;
    if !(to.role == Role::Scc || from.role == Role::Scc || to_mask) || !matches!(to.halves, 2 | 4) {
        return None;
    }
    let source = builder.operand(1)?;
    let terms = &mut builder.terms;
    let truth = if from.role == Role::Scc { terms.extract(source, 0, 1) } else { terms.any(source) };
    let truth = if to_mask { builder.ballot(truth) } else { truth };
    let value = builder.terms.resize(truth, to.halves * 16);
    builder.write_part(0, 0, value);
    Some(())
}

/// Gives the results the bits of the sources, both in operand order. `None` if the widths differ.
pub fn repack(builder: &mut Builder) -> Option<()> {
    let operands = builder.shape.registers().filter(|(_, register)| !register.implicit);
    let (results, sources): (Vec<_>, Vec<_>) = operands.partition(|(_, register)| register.def);
    let (mut sources, mut source_low) = (sources.into_iter().peekable(), 0);
    for (index, result) in results {
        let mut remaining = result.bits();
        while remaining > 0 {
            let &(source_index, source) = sources.peek()?;
            let count = remaining.min(source.bits() - source_low).min(32);
            let field = builder.read_bits(source_index, source_low, count as u8);
            builder.push_field(index, field);
            (remaining, source_low) = (remaining - count, source_low + count);
            if source_low == source.bits() {
                sources.next();
                source_low = 0;
            }
        }
    }
    sources.next().is_none().then_some(())
}

/// Moves the register operand `data` into the spill slot that the operand `slot` names, or back.
pub fn spill(builder: &mut Builder, data: usize, slot: usize, saves: bool) -> Option<()> {
    let register =
        builder.shape.register(data).filter(|_| builder.shape.operands.get(slot) == Some(&Kind::Frame))?;
    for (first, halves) in pieces(register.halves) {
        let port = Port::Slot { index: slot, first, halves, vector: register.vector };
        if saves {
            let value = builder.part(data, first, halves);
            builder.write(port, value);
        } else {
            let value = builder.read(port, halves * 16, register.vector);
            builder.write_part(data, first, value);
        }
    }
    Some(())
}
