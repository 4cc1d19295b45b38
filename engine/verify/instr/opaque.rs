//! Instruction semantics for instructions with no definition: events, loads, and unknown functions of their inputs.

use super::builder::pieces;
use super::{Builder, Event, Item, Kind, Port, Precision, Register, Sink, hash_text};
use crate::target::{Opcode, OperandName, PhysReg, Property, Relation};
use crate::verify::term::{Op, Term, mix};

/// One input of the operation.
pub(super) struct Argument {
    pub item: Item,
    pub operand: Option<usize>,
    pub words: Vec<Term>,
}

/// Fills in the instruction semantics. `stem` names an opcode without its encoding. `address` replaces the operands read so far.
pub fn build(builder: &mut Builder, stem: impl Fn(Opcode) -> &'static str, address: Option<Term>) {
    let shape = builder.shape;
    let opcode = shape.opcode;
    let has_effects = [Property::MayStore, Property::SideEffects, Property::Call, Property::Terminator];
    let is_event = has_effects.iter().any(|&effect| opcode.has(effect))
        || opcode == Opcode::INLINEASM
        || shape.access.is_ordered;
    if opcode.has(Property::WaitOrPadding) && shape.registers().next().is_none() {
        return;
    }
    builder.precision = Precision::Opaque;
    let mut arguments = arguments(builder, is_event);
    if let Some(address) = address {
        arguments.push(Argument { item: Item::Address, operand: None, words: builder.split(address) });
    }
    let (identity, order) = identify(opcode, stem);
    let identity = mix(identity, shape.unknown_name);
    let key = if is_event {
        add_event(builder, identity, &arguments)
    } else {
        function(builder, identity, &arguments, order)
    };
    results(builder, key, is_event);
}

/// An unknown function, one for each operation, of the operands not read so far.
pub fn value(builder: &mut Builder, stem: impl Fn(Opcode) -> &'static str, width: u8) -> Term {
    builder.precision = Precision::Opaque;
    let (arguments, (identity, order)) = (arguments(builder, false), identify(builder.shape.opcode, stem));
    let key = function(builder, identity, &arguments, order);
    let value = builder.terms.apply(Op::Draw, width, &[key]);
    builder.mark_inexact(value, Precision::Opaque)
}

/// A number that an opcode shares with its commuted form.
fn identify(opcode: Opcode, stem: impl Fn(Opcode) -> &'static str) -> (u64, Order) {
    let own = stem(opcode);
    match opcode.related(Relation::Commuted).map(stem) {
        Some(other) if other < own => (hash_text(other), Order::Exchanged),
        Some(other) if other > own => (hash_text(own), Order::Written),
        _ => (hash_text(own), if opcode.has(Property::Commutable) { Order::Any } else { Order::Written }),
    }
}

/// Whether the implicit operands beyond the opcode's own are real. On most instructions they only keep tuples live.
fn takes_extra_operands(opcode: Opcode, is_event: bool) -> bool {
    if opcode.has(Property::MayLoad) || opcode.has(Property::MayStore) {
        opcode.has(Property::Call) || opcode.has(Property::Variadic)
    } else {
        is_event || opcode.implicit_uses().contains(&PhysReg::M0)
    }
}

fn arguments(builder: &mut Builder, is_event: bool) -> Vec<Argument> {
    let shape = builder.shape;
    let extras = takes_extra_operands(shape.opcode, is_event);
    let (mut arguments, mut implicit) = (Vec::new(), 0..);
    for index in 0..shape.operands.len() {
        let item = match shape.register(index) {
            _ if builder.consumed[index] => continue,
            Some(Register { def: true, .. }) => continue,
            Some(Register { implicit: true, tied, .. }) if !(extras || tied) => continue,
            Some(Register { implicit: true, .. }) => Item::Implicit(implicit.next().unwrap_or_default()),
            _ => {
                let name = shape.opcode.operands().get(index).and_then(|info| info.name());
                name.map_or(Item::Explicit(index), Item::Named)
            }
        };
        // The addresses of an image come in one tuple or in registers of their own.
        let is_coordinate = shape.opcode.has(Property::Image)
            && matches!(item, Item::Named(name) if name.name().starts_with("vaddr"));
        let mut words = builder.words(index);
        // A constant for the accumulator of a matrix instruction stands for each element.
        if shape.opcode.has(Property::Mfma)
            && matches!(item, Item::Named(OperandName::SRC2))
            && let (Some(result), None) = (shape.register(0), shape.register(index))
        {
            words = words.iter().copied().cycle().take(pieces(result.halves).count()).collect();
        }
        match arguments.last_mut() {
            Some(Argument { item: Item::Address, words: earlier, .. }) if is_coordinate => {
                earlier.extend(words)
            }
            _ if is_coordinate => arguments.push(Argument { item: Item::Address, operand: None, words }),
            _ => arguments.push(Argument { item, operand: Some(index), words }),
        }
    }
    for &reg in shape.opcode.implicit_uses().iter().filter(|reg| !reg.overlaps(PhysReg::EXEC)) {
        let value = builder.fixed(reg);
        arguments.push(Argument { item: Item::Fixed(reg), operand: None, words: builder.split(value) });
    }
    arguments
}

/// Shows the arguments, and returns a key for the results.
pub(super) fn add_event(builder: &mut Builder, identity: u64, arguments: &[Argument]) -> Term {
    let shape = builder.shape;
    let opcode = shape.opcode;
    let ends = opcode.has(Property::Return)
        || opcode.has(Property::Barrier) && !shape.operands.contains(&Kind::Block);
    let reads_exec = opcode.implicit_uses().iter().any(|reg| reg.overlaps(PhysReg::EXEC));
    let needs_lanes = reads_exec
        && (opcode.has(Property::MayStore) || opcode.has(Property::MayLoad))
        && !opcode.has(Property::SideEffects)
        && !ends;
    let identity = if opcode.has(Property::Return) { 0 } else { identity };
    builder.event = Some(Event { identity, needs_lanes, ends });

    let exec = builder.fixed(PhysReg::EXEC);
    let has_lanes = shape.registers().any(|(_, register)| register.vector);
    let shows_lanes =
        if ends { !shape.context.is_entry } else { reads_exec || has_lanes || opcode.has(Property::Call) };
    let lanes =
        shows_lanes.then(|| Argument { item: Item::Lanes, operand: None, words: builder.split(exec) });
    // A caller and a callee both rely on the floating-point mode.
    let passes_mode = opcode.has(Property::Call) || ends && !shape.context.is_entry;
    let mode = passes_mode.then(|| Argument {
        item: Item::Fixed(PhysReg::MODE),
        operand: None,
        words: vec![builder.fixed(PhysReg::MODE)],
    });
    for &Argument { item, operand, ref words } in lanes.iter().chain(&mode).chain(arguments) {
        for (word, &value) in (0..).zip(words) {
            builder.output(Sink::Observe { item, word, operand }, value);
        }
    }
    let epoch = builder.read(Port::Epoch, 32, false);
    let happens = if needs_lanes { builder.terms.any(exec) } else { builder.terms.constant(1, 1) };
    let step = builder.terms.resize(happens, 32);
    let next = builder.terms.binary(Op::Add, epoch, step);
    builder.write(Port::Epoch, next);
    let key = builder.terms.constant(identity, 64);
    builder.terms.mix(key, epoch)
}

/// How the first two sources of this opcode stand to those of the opcode that names the function.
#[derive(Clone, Copy, PartialEq)]
enum Order {
    Written,
    Exchanged,
    Any,
}

/// A key that depends on all the arguments, and is the same for every encoding of the operation.
fn function(builder: &mut Builder, identity: u64, arguments: &[Argument], order: Order) -> Term {
    let shape = builder.shape;
    let zero = builder.terms.constant(0, 64);
    let mut key = builder.terms.constant(identity, 64);
    let mut sources = [zero; 2];
    // The parts are summed, so that neither their order nor a missing zero modifier matters.
    for argument in arguments {
        let name = match argument.item {
            Item::Named(name) => name.name().to_owned(),
            other => other.to_string(),
        };
        let source = ["src0", "src1"].iter().position(|prefix| name.starts_with(prefix));
        let label = builder.terms.constant(hash_text(&name[source.map_or(0, |_| 4)..]), 64);
        let words = significant_words(builder, argument, &name);
        let mut part = words.iter().fold(label, |part, &word| builder.terms.mix(part, word));
        let is_source =
            |index: usize| shape.opcode.operands().get(index).is_some_and(|info| info.ty().is_source());
        if argument.operand.is_some_and(|index| shape.register(index).is_none() && !is_source(index)) {
            let all = words.iter().fold(zero, |all, &word| {
                let word = builder.terms.resize(word, 64);
                builder.terms.binary(Op::Or, all, word)
            });
            let absent = builder.terms.is(all, 0);
            part = builder.terms.select(absent, zero, part);
        }
        let total = source.map_or(&mut key, |which| &mut sources[which]);
        *total = builder.terms.binary(Op::Add, *total, part);
    }
    let terms = &mut builder.terms;
    let [first, second] = sources;
    let both = match order {
        Order::Written => terms.mix(first, second),
        Order::Exchanged => terms.mix(second, first),
        Order::Any => terms.binary(Op::Add, first, second),
    };
    key = terms.mix(key, both);
    if shape.opcode.has(Property::MayLoad) && !shape.access.is_invariant {
        let epoch = builder.read(Port::Epoch, 32, false);
        key = builder.terms.mix(key, epoch);
        let stored_bytes = builder.read(Port::StoredBytes, 32, true);
        key = builder.terms.mix(key, stored_bytes);
    }
    if shape.opcode.has(Property::CrossLane) {
        let (lane, active) = (builder.terms.lane(), builder.active());
        let terms = &mut builder.terms;
        let own = terms.mix(key, lane);
        let own = terms.select(active, own, zero);
        let all = terms.apply(Op::Gather, 64, &[own]);
        key = terms.mix(all, lane);
    }
    key
}

/// A 16-bit source with no modifiers ignores the high half of its register or constant.
fn significant_words(builder: &mut Builder, argument: &Argument, name: &str) -> Vec<Term> {
    let (shape, opcode) = (builder.shape, builder.shape.opcode);
    let wide = opcode.related(Relation::E64).unwrap_or(opcode);
    let ty = OperandName::from_name(name)
        .and_then(|name| wide.operand_index(name))
        .map(|at| wide.operands()[at].ty());
    let modifiers =
        OperandName::from_name(&format!("{name}_modifiers")).and_then(|name| opcode.operand_index(name));
    let plain = modifiers.is_none_or(|index| shape.operands.get(index) == Some(&Kind::Control(0)));
    let narrow = ty.is_some_and(|ty| ty.bits() == Some(16) && !ty.is_packed());
    match argument.words[..] {
        [word] if narrow && plain && !opcode.has(Property::Sdwa) && !opcode.has(Property::Vop3p) => {
            vec![builder.terms.resize(word, 16)]
        }
        _ => argument.words.clone(),
    }
}

/// Draws every result from `key`.
fn results(builder: &mut Builder, key: Term, is_event: bool) {
    let shape = builder.shape;
    let extras = takes_extra_operands(shape.opcode, is_event);
    let mut count = 0..;
    let mut draw = |builder: &mut Builder, key: Term, width: u8| {
        let number = builder.terms.constant(count.next().unwrap_or_default(), 64);
        let key = builder.terms.binary(Op::Add, key, number);
        let value = builder.terms.apply(Op::Draw, width, &[key]);
        builder.mark_inexact(value, Precision::Opaque)
    };
    for (index, register) in
        shape.registers().filter(|(_, register)| register.def && (extras || !register.implicit))
    {
        let lane = builder.terms.lane();
        let key = if is_event && register.vector { builder.terms.mix(key, lane) } else { key };
        let is_mask = shape.opcode.has(Property::Valu) && !shape.opcode.has(Property::CrossLane);
        if is_mask && !register.vector && matches!(register.halves, 2 | 4) {
            let bit = draw(builder, key, 1);
            let lanes = builder.ballot(bit);
            let lanes = builder.terms.resize(lanes, register.halves * 16);
            builder.write_part(index, 0, lanes);
            continue;
        }
        for (first, halves) in pieces(register.halves) {
            let value = draw(builder, key, halves * 16);
            builder.write_part(index, first, value);
        }
    }
    for &reg in shape.opcode.implicit_defs() {
        let value = if reg == PhysReg::VCC || reg.overlaps(PhysReg::EXEC) {
            let lane = builder.terms.lane();
            let key = builder.terms.mix(key, lane);
            let bit = draw(builder, key, 1);
            builder.ballot(bit)
        } else {
            draw(builder, key, builder.fixed_width(reg))
        };
        builder.write_fixed(reg, value);
    }
    if shape.opcode.has(Property::Branch) && shape.operands.contains(&Kind::Block) {
        let always = shape.opcode.has(Property::Barrier);
        let taken = if always { builder.terms.constant(1, 1) } else { draw(builder, key, 1) };
        builder.output(Sink::Branch, taken);
    }
}
