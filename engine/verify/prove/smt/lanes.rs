//! From terms that have a value in each lane to plain ones, for any one lane.

use rustc_hash::FxHashMap;

use crate::verify::instr::hash_text;
use crate::verify::term::{Node, Op, Term, Terms};

/// The mask of a permuted value brings up a new lane for each lane that it is tied in, so the number is limited.
const MAX_TIED_LANES: usize = 8;

/// An input of the plain terms.
#[derive(Clone, Copy, Debug)]
pub enum Variable {
    /// An input of the wave's terms; of one that varies, the lane whose number is that variable.
    Input(usize, Option<usize>),
    /// The number of a lane, or something that is left out.
    Other,
}

/// How much the solver is told. Less is quicker, and still enough to show that a bit is never set.
///
/// Floats and products are hard: they can keep it busy for long, even where both versions do the same.
#[derive(Clone, Copy)]
pub enum Detail<'a> {
    /// Hard operations are unknown functions, and a lane mask is known only in the lanes that are asked about.
    Outline,
    /// Hard operations are spelt out, unless they are marked as common to both versions.
    Changes(&'a [bool]),
    /// The same, with every lane of each mask.
    Lanes(&'a [bool]),
    Everything,
}

/// Whether a bit is set in some lane, as a question without lanes.
pub struct Flat {
    pub terms: Terms,
    pub root: Term,
    pub variables: Vec<Variable>,
    /// Whether anything was left out, so that a solution may not be real.
    pub is_loose: bool,
}

impl Flat {
    /// Asks the same, with a copy of the question for each of these values of an input. A product with a number
    /// is far easier than one with a variable.
    pub fn split(&mut self, input: usize, values: &[i64]) {
        let is_it = |variable: &Variable| matches!(*variable, Variable::Input(its, None) if its == input);
        let Some(index) = self.variables.iter().position(is_it) else { return };
        if !self.terms.depends_on(self.root, |node| node.op == Op::Mul) {
            return;
        }
        let (whole, asked, variable) = (self.terms.clone(), self.root, self.terms.input(index, 64, false));
        for &value in values {
            let copy = self.terms.import(&whole, &[asked], |terms, number, node| match number == index {
                true => terms.constant(value as u64, 64),
                false => terms.input(number, node.width, false),
            });
            let is_value = self.terms.is(variable, value as u64);
            self.root = self.terms.select(is_value, copy[0], self.root);
        }
    }
}

struct Flattener<'a> {
    from: &'a Terms,
    wave: u8,
    detail: Detail<'a>,
    is_loose: bool,
    terms: Terms,
    variables: Vec<Variable>,
    facts: Vec<Term>,
    /// The lanes met so far, each with the variable that holds its number.
    lanes: Vec<(Term, usize)>,
    /// Each loose lane mask, with the bit that it gathers.
    masks: Vec<(Term, Term)>,
    /// Each read of an input that varies: the input, the lane and the value.
    reads: Vec<(u32, Term, Term)>,
    done: FxHashMap<(Term, Option<Term>), Term>,
}

pub fn flatten(from: &Terms, bit: Term, wave: u8, detail: Detail) -> Flat {
    let mut flattener = Flattener {
        from,
        wave,
        detail,
        is_loose: false,
        terms: Terms::default(),
        variables: Vec::new(),
        facts: Vec::new(),
        lanes: Vec::new(),
        masks: Vec::new(),
        reads: Vec::new(),
        done: FxHashMap::default(),
    };
    let number = flattener.variable(Variable::Other, wave.ilog2() as u8);
    let lane = flattener.terms.resize(number, 32);
    flattener.lanes.push((lane, 0));
    let root = flattener.at(bit, lane);
    flattener.tie_masks(lane);
    let Flattener { mut terms, variables, facts, masks, is_loose, .. } = flattener;
    let root = facts.into_iter().fold(root, |all, fact| terms.binary(Op::And, all, fact));
    Flat { terms, root, variables, is_loose: is_loose || !masks.is_empty() }
}

impl Flattener<'_> {
    fn variable(&mut self, variable: Variable, width: u8) -> Term {
        self.variables.push(variable);
        self.terms.input(self.variables.len() - 1, width, false)
    }

    /// The variable that holds the number of a lane.
    fn lane_variable(&mut self, lane: Term) -> usize {
        if let Some(&(_, variable)) = self.lanes.iter().find(|(known, _)| *known == lane) {
            return variable;
        }
        let number = self.variable(Variable::Other, 32);
        self.facts.push(self.terms.equal(number, lane));
        self.lanes.push((lane, self.variables.len() - 1));
        self.variables.len() - 1
    }

    fn at(&mut self, term: Term, lane: Term) -> Term {
        let node = self.from[term];
        let key = (term, node.varying.then_some(lane));
        if let Some(&done) = self.done.get(&key) {
            return done;
        }
        let [a, b, _] = node.args;
        let flat = match node.op {
            Op::Const(value) => self.terms.constant(value, node.width),
            Op::Input(input) if node.varying => self.read(input, lane, node.width),
            Op::Input(input) => self.variable(Variable::Input(input as usize, None), node.width),
            Op::Lane => lane,
            Op::OwnBit => {
                let mask = self.at(a, lane);
                self.bit_of(mask, lane)
            }
            Op::ReadLane => {
                let other = self.at(b, lane);
                self.lane_variable(other);
                self.at(a, other)
            }
            Op::Ballot if matches!(self.detail, Detail::Lanes(_) | Detail::Everything) => {
                let bits: Vec<_> = (0..self.wave).map(|lane| self.at_number(a, lane)).collect();
                let mask = bits[1..].iter().fold(bits[0], |below, &bit| self.terms.concat(bit, below));
                self.terms.resize(mask, node.width)
            }
            Op::Ballot => {
                let mask = self.variable(Variable::Other, node.width);
                self.masks.push((mask, a));
                mask
            }
            // Unrelated dwords at overlapping addresses prove most rules, with a quarter of the terms.
            Op::Fetch if matches!(self.detail, Detail::Outline) => {
                self.is_loose = true;
                let args = [self.at(a, lane), self.at(b, lane)];
                let dword = self.terms.apply(Op::Fetch, 32, &args);
                self.terms.resize(dword, node.width)
            }
            Op::Fetch => {
                let (key, address) = (self.at(a, lane), self.at(b, lane));
                let bytes: Vec<_> = (0..node.width / 8)
                    .map(|index| {
                        let address = self.terms.with(Op::Add, address, index.into());
                        self.terms.apply(Op::Fetch, 8, &[key, address])
                    })
                    .collect();
                bytes[1..].iter().fold(bytes[0], |below, &byte| self.terms.concat(byte, below))
            }
            Op::Gather => self.variable(Variable::Other, node.width),
            op => {
                let is_hard =
                    op.is_float() || matches!(op, Op::Mul | Op::UDiv) && self.from.value(b).is_none();
                match self.detail {
                    Detail::Changes(common) | Detail::Lanes(common) if is_hard && common[term.index()] => {
                        self.is_loose = true;
                        self.variable(Variable::Other, node.width)
                    }
                    detail => {
                        let args: Vec<_> = node.args().iter().map(|&arg| self.at(arg, lane)).collect();
                        match detail {
                            Detail::Outline if is_hard => self.unknown_function(&node, args),
                            _ => self.terms.apply(op, node.width, &args),
                        }
                    }
                }
            }
        };
        self.done.insert(key, flat);
        flat
    }

    fn unknown_function(&mut self, node: &Node, mut args: Vec<Term>) -> Term {
        self.is_loose = true;
        let terms = &mut self.terms;
        if node.op.commutes() {
            let in_order = terms.apply(Op::Ult, 1, &args[..2]);
            (args[0], args[1]) =
                (terms.select(in_order, args[0], args[1]), terms.select(in_order, args[1], args[0]));
        }
        let name = terms.constant(hash_text(&format!("{:?} {}", node.op, terms.width(args[0]))), 64);
        let key = args.into_iter().fold(name, |key, arg| terms.mix(key, arg));
        terms.apply(Op::Draw, node.width, &[key])
    }

    fn at_number(&mut self, term: Term, lane: u8) -> Term {
        let lane = self.terms.constant(lane.into(), 32);
        self.at(term, lane)
    }

    fn bit_of(&mut self, mask: Term, lane: Term) -> Term {
        let count = self.terms.resize(lane, self.terms.width(mask));
        let shifted = self.terms.binary(Op::Lshr, mask, count);
        self.terms.extract(shifted, 0, 1)
    }

    /// Two reads of one input agree if their lanes do.
    fn read(&mut self, input: u32, lane: Term, width: u8) -> Term {
        let number = self.lane_variable(lane);
        let value = self.variable(Variable::Input(input as usize, Some(number)), width);
        for &(_, other_lane, other) in self.reads.iter().filter(|read| read.0 == input) {
            let (same_lane, same) = (self.terms.equal(lane, other_lane), self.terms.equal(value, other));
            let elsewhere = self.terms.not(same_lane);
            self.facts.push(self.terms.binary(Op::Or, elsewhere, same));
        }
        self.reads.push((input, lane, value));
        value
    }

    /// Says what each loose mask holds in each lane that matters. That may bring up more of both.
    fn tie_masks(&mut self, lane: Term) {
        if self.wave == 64 && !self.masks.is_empty() {
            // Lanes 32 apart answer for the same bit of a word.
            let twin = self.terms.with(Op::Xor, lane, 32);
            self.lane_variable(twin);
        }
        let mut tied = (0, 0);
        while tied != (self.masks.len(), self.lanes.len().min(MAX_TIED_LANES)) {
            let (old, new) = (tied, (self.masks.len(), self.lanes.len().min(MAX_TIED_LANES)));
            for (mask, lane) in (0..new.0).flat_map(|mask| (0..new.1).map(move |lane| (mask, lane))) {
                if mask >= old.0 || lane >= old.1 {
                    let ((mask, bit), (lane, _)) = (self.masks[mask], self.lanes[lane]);
                    let (held, gathered) = (self.bit_of(mask, lane), self.at(bit, lane));
                    self.facts.push(self.terms.equal(held, gathered));
                }
            }
            tied = new;
        }
    }
}
