//! Putting a instruction semantics together.

use super::{Event, Input, InstrSemantics, Kind, Output, Port, Precision, Shape, Sink, Store};
use crate::target::PhysReg;
use crate::verify::term::{Op, Space, Term, Terms};

/// The bits of 1/(2 pi), the one inline double whose low half is not zero.
const INVERSE_TAU: u64 = 0x3fc4_5f30_6dc9_c882;

/// A instruction semantics under construction.
pub struct Builder<'a> {
    pub shape: &'a Shape,
    pub terms: Terms,
    pub event: Option<Event>,
    pub precision: Precision,
    /// Which operands have been read.
    pub consumed: Vec<bool>,
    /// The lanes that a DPP control lets write.
    pub write_enable: Option<Term>,
    /// The index of the vector element that a generic opcode is computing.
    pub element: u16,
    /// The address, data, enable bit and cache policy of each store.
    pub(super) stores: Vec<(Space, [Term; 4])>,
    pub(super) loads: Vec<Term>,
    /// The operand index and the value of each field of a typed result, lowest bits first.
    fields: Vec<(usize, Term)>,
    inputs: Vec<Input>,
    outputs: Vec<(Sink, Term)>,
}

impl<'a> Builder<'a> {
    pub fn new(shape: &'a Shape) -> Self {
        Self {
            shape,
            terms: Terms::default(),
            event: None,
            precision: Precision::Exact,
            consumed: vec![false; shape.operands.len()],
            write_enable: None,
            element: 0,
            stores: Vec::new(),
            loads: Vec::new(),
            fields: Vec::new(),
            inputs: Vec::new(),
            outputs: Vec::new(),
        }
    }

    pub fn read(&mut self, port: Port, width: u8, varying: bool) -> Term {
        let index = self.inputs.iter().position(|input| input.port == port).unwrap_or_else(|| {
            self.inputs.push(Input { port, width, varying });
            self.inputs.len() - 1
        });
        self.terms.input(index, width, varying)
    }

    pub fn undefined(&mut self, width: u8) -> Term {
        self.read(Port::Undefined(self.inputs.len()), width, false)
    }

    /// Marks `value` as the result of a function that is known only with that `precision`.
    pub fn mark_inexact(&mut self, value: Term, precision: Precision) -> Term {
        self.precision = self.precision.max(precision);
        let marker = self.read(Port::Inexact(precision), 64, false);
        let marker = self.terms.resize(marker, self.terms.width(value));
        self.terms.binary(Op::Xor, value, marker)
    }

    /// The part of a wave-wide register that this wave uses.
    pub fn narrowed(&self, reg: PhysReg) -> PhysReg {
        match reg {
            PhysReg::VCC if self.shape.context.wave == 32 => PhysReg::VCC_LO,
            PhysReg::EXEC if self.shape.context.wave == 32 => PhysReg::EXEC_LO,
            other => other,
        }
    }

    /// The width of [`Self::fixed`].
    pub fn fixed_width(&self, reg: PhysReg) -> u8 {
        if reg == PhysReg::SCC { 1 } else { self.narrowed(reg).halves.min(4) * 16 }
    }

    /// A scalar register that the opcode implies.
    pub fn fixed(&mut self, reg: PhysReg) -> Term {
        if let (PhysReg::MODE, Some(mode)) = (reg, self.shape.context.mode) {
            return self.terms.constant(mode.into(), 32);
        }
        let width = self.fixed_width(reg);
        let whole = self.read(Port::Fixed(self.narrowed(reg)), width.max(32), false);
        self.terms.resize(whole, width)
    }

    pub fn write_fixed(&mut self, reg: PhysReg, value: Term) {
        let value = self.terms.resize(value, self.fixed_width(reg).max(32));
        self.write(Port::Fixed(self.narrowed(reg)), value);
    }

    /// Whether each lane is active.
    pub fn active(&mut self) -> Term {
        let exec = self.fixed(PhysReg::EXEC);
        self.terms.own_bit(exec)
    }

    /// The mask of the active lanes where `bit` is set.
    pub fn ballot(&mut self, bit: Term) -> Term {
        let active = self.active();
        let bit = self.write_enable.map_or(bit, |enable| self.terms.and(bit, enable));
        let both = self.terms.and(bit, active);
        self.terms.apply(Op::Ballot, self.shape.context.wave, &[both])
    }

    /// Some halves of a register operand.
    pub fn part(&mut self, index: usize, first: u8, halves: u8) -> Term {
        self.consumed[index] = true;
        let vector = self.shape.register(index).is_some_and(|register| register.vector);
        self.read(Port::Operand { index, first, halves }, halves * 16, vector)
    }

    /// `width` bits of a register operand, from bit `low` up.
    pub fn read_bits(&mut self, index: usize, low: u16, width: u8) -> Term {
        let halves = self.shape.register(index).map_or(0, |register| register.halves);
        let (end, mut value) = (low + u16::from(width), None);
        for dword in low / 32..end.div_ceil(32) {
            let first = 2 * dword as u8;
            let whole = self.part(index, first, (halves - first).min(2));
            let (from, to) = (low.max(32 * dword), end.min(32 * dword + 32));
            let piece = self.terms.extract(whole, (from % 32) as u8, (to - from) as u8);
            value = Some(value.map_or(piece, |below| self.terms.concat(piece, below)));
        }
        value.expect("width is at least 1")
    }

    /// Appends `value` to the bits written to a typed result.
    pub fn push_field(&mut self, index: usize, value: Term) {
        self.fields.push((index, value));
    }

    /// Writes the fields of each typed result as dwords, padded with zeros.
    pub fn write_fields(&mut self) {
        let fields = std::mem::take(&mut self.fields);
        for (index, register) in self.shape.registers().filter(|(_, register)| register.def) {
            let mut dwords: Vec<Term> = Vec::new();
            for &(_, value) in fields.iter().filter(|field| field.0 == index) {
                let (width, mut low) = (self.terms.width(value), 0);
                while low < width {
                    let partial = dwords.pop_if(|last| self.terms.width(*last) < 32);
                    let count = (width - low).min(32 - partial.map_or(0, |term| self.terms.width(term)));
                    let piece = self.terms.extract(value, low, count);
                    dwords.push(partial.map_or(piece, |below| self.terms.concat(piece, below)));
                    low += count;
                }
            }
            for ((first, halves), dword) in pieces(register.halves).zip(dwords) {
                let padded = self.terms.resize(dword, halves * 16);
                self.write_part(index, first, padded);
            }
        }
    }

    /// The value of an operand, unless it has none or is wider than 64 bits.
    pub fn operand(&mut self, index: usize) -> Option<Term> {
        match *self.shape.operands.get(index)? {
            Kind::Register(super::Register { ty: Some(ty), .. }) => {
                let width = u8::try_from(ty.element_bits).ok().filter(|&width| width <= 64)?;
                Some(self.read_bits(index, self.element.min(ty.element_count - 1) * ty.element_bits, width))
            }
            Kind::Register(register) => {
                matches!(register.halves, 1 | 2 | 4).then(|| self.part(index, 0, register.halves))
            }
            Kind::Control(value) => {
                self.consumed[index] = true;
                Some(self.terms.constant(value as u64, 64))
            }
            Kind::Immediate | Kind::Frame | Kind::Symbol => {
                let bits = self.part(index, 0, 4);
                Some(self.constant_as_read(index, bits))
            }
            Kind::Block | Kind::Part(_) | Kind::Nothing => None,
        }
    }

    /// What the hardware makes of 64 untyped bits in this operand.
    fn constant_as_read(&mut self, index: usize, bits: Term) -> Term {
        let info = self.shape.opcode.operands().get(index);
        let Some(ty) = info.map(|info| info.ty()).filter(|ty| ty.is_source()) else { return bits };
        let terms = &mut self.terms;
        let low = terms.extract(bits, 0, 32);
        match ty.bits() {
            Some(64) if ty.is_packed() => terms.concat(low, low),
            Some(64) if ty.is_float() && !self.shape.context.wide_literals => {
                // A literal holds only the high half; the inline integers are -16 to 64.
                let (shifted, count) = (terms.with(Op::Add, bits, 16), terms.constant(81, 64));
                let (small, tau) = (terms.apply(Op::Ult, 1, &[shifted, count]), terms.is(bits, INVERSE_TAU));
                let (inline, high) = (terms.binary(Op::Or, small, tau), terms.with(Op::And, bits, !0 << 32));
                terms.select(inline, bits, high)
            }
            Some(64) => bits,
            _ => low,
        }
    }

    /// An operand of any width, as words of at most 32 bits.
    pub fn words(&mut self, index: usize) -> Vec<Term> {
        match self.shape.register(index) {
            Some(register) => {
                let bits = register.bits();
                (0..bits)
                    .step_by(32)
                    .map(|low| self.read_bits(index, low, (bits - low).min(32) as u8))
                    .collect()
            }
            None => self.operand(index).map_or_else(Vec::new, |value| self.split(value)),
        }
    }

    /// `value` as words of at most 32 bits.
    pub fn split(&mut self, value: Term) -> Vec<Term> {
        let width = self.terms.width(value);
        (0..width).step_by(32).map(|low| self.terms.extract(value, low, (width - low).min(32))).collect()
    }

    pub fn output(&mut self, sink: Sink, value: Term) {
        self.outputs.push((sink, value));
    }

    /// Whether anything was written to `port`.
    pub fn has_written(&self, expected: impl Fn(Port) -> bool) -> bool {
        self.outputs.iter().any(
            |&(sink, _)| matches!(sink, Sink::Write(port) | Sink::WriteEveryLane(port) if expected(port)),
        )
    }

    fn is_vector(&self, port: Port) -> bool {
        match port {
            Port::Operand { index, .. } => self.shape.register(index).is_some_and(|register| register.vector),
            Port::Slot { vector, .. } => vector,
            _ => false,
        }
    }

    /// `value` in the first active lane.
    pub fn uniform(&mut self, value: Term) -> Term {
        if !self.terms[value].varying {
            return value;
        }
        let exec = self.fixed(PhysReg::EXEC);
        self.terms.first_lane(value, exec)
    }

    pub fn write(&mut self, port: Port, value: Term) {
        let value = if self.is_vector(port) { value } else { self.uniform(value) };
        self.output(Sink::Write(port), value);
    }

    /// Writes `value` to a register operand, from its half `first` up.
    pub fn write_part(&mut self, index: usize, first: u8, value: Term) {
        self.write(Port::Operand { index, first, halves: self.terms.width(value) / 16 }, value);
    }

    /// Marks `condition` as one that the simulator may change.
    pub fn steer(&mut self, condition: Term) -> Term {
        if self.terms[condition].varying || self.outputs.iter().any(|output| output.0 == Sink::Condition) {
            return condition;
        }
        let width = self.terms.width(condition);
        self.output(Sink::Condition, condition);
        let (clear, flip) =
            (self.read(Port::SteerClear, width, false), self.read(Port::SteerFlip, width, false));
        let keep = self.terms.not(clear);
        let kept = self.terms.binary(Op::And, condition, keep);
        self.terms.binary(Op::Xor, kept, flip)
    }

    /// The instruction semantics, without the terms and inputs that no output needs.
    pub fn finish(self) -> InstrSemantics {
        let (mut terms, mut inputs) = (Terms::default(), Vec::new());
        let store_terms = self.stores.iter().flat_map(|store| store.1);
        let roots: Vec<Term> = self.outputs.iter().map(|output| output.1).chain(store_terms).collect();
        let values = terms.import(&self.terms, &roots, |terms, index, node| {
            inputs.push(self.inputs[index]);
            terms.input(inputs.len() - 1, node.width, node.varying)
        });
        let value_nodes = terms.nodes().len();
        let shadows = terms.shadows(inputs.len());
        let output = |(&(sink, _), value): (&(Sink, Term), Term)| Output {
            sink,
            value,
            shadow: shadows[value.index()],
        };
        let outputs: Vec<Output> = self.outputs.iter().zip(values.iter().copied()).map(output).collect();
        let store = |(&(space, _), fields): (&(Space, _), &[Term; 4])| {
            let [address, data, enable, policy] = fields.map(|term| [term, shadows[term.index()]]);
            Store { space, address, data, enable, policy }
        };
        let stores: Vec<Store> =
            self.stores.iter().zip(values[outputs.len()..].as_chunks().0).map(store).collect();
        let has_loads = terms.nodes().iter().any(|node| matches!(node.op, Op::Load(_)));

        let mut in_every_lane = vec![false; terms.nodes().len()];
        for node in
            terms.nodes().iter().filter(|node| node.varying || matches!(node.op, Op::Ballot | Op::Gather))
        {
            node.args().iter().for_each(|arg| in_every_lane[arg.index()] = true);
        }
        for store in &stores {
            for term in [store.address, store.data, store.enable].as_flattened() {
                in_every_lane[term.index()] = true;
            }
        }
        let mut is_vector = !stores.is_empty() || inputs.iter().any(|input| input.varying);
        for output in &outputs {
            if matches!(output.sink, Sink::Write(port) | Sink::WriteEveryLane(port) if self.is_vector(port)) {
                is_vector = true;
                in_every_lane[output.value.index()] = true;
                in_every_lane[output.shadow.index()] = true;
            }
        }
        let reads_other_lanes = terms.nodes().iter().any(|node| node.op == Op::ReadLane)
            || outputs.iter().any(|output| matches!(output.sink, Sink::WriteEveryLane(_)));
        let (event, precision) = (self.event, self.precision);
        let entry = None;
        InstrSemantics {
            terms,
            value_nodes,
            in_every_lane,
            inputs,
            outputs,
            stores,
            has_loads,
            event,
            reads_other_lanes,
            is_vector,
            precision,
            entry,
        }
    }
}

/// The first half and the length of each word in a run of `halves`.
pub fn pieces(halves: u8) -> impl Iterator<Item = (u8, u8)> {
    (0..halves).step_by(2).map(move |first| (first, (halves - first).min(2)))
}
