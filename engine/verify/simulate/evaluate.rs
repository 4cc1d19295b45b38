//! Evaluating a instruction semantics's terms in all lanes at once.

use super::storage::Lanes;
use super::{Memory, Values};
use crate::verify::instr::InstrSemantics;
use crate::verify::term::{Load, Node, Op, Term, Widths};

/// A row of lanes for each node. A uniform node fills only lane 0, unless a use needs them all.
pub struct Evaluator {
    rows: Vec<Lanes>,
    wave: usize,
}

impl Evaluator {
    pub fn new(wave: u8) -> Self {
        Self { rows: Vec::new(), wave: wave.into() }
    }

    pub fn row(&self, term: Term) -> &Lanes {
        &self.rows[term.index()]
    }

    /// Evaluates the values, and the shadows if asked. `input` fills in the row of a numbered input.
    pub fn run(
        &mut self,
        instr_semantics: &InstrSemantics,
        shadows: bool,
        (values, memory, exec): (&Values, &dyn Memory, u64),
        input: impl Fn(usize, &mut Lanes),
    ) {
        let nodes = instr_semantics.terms.nodes();
        let nodes = if shadows { nodes } else { &nodes[..instr_semantics.value_nodes] };
        if self.rows.len() < nodes.len() {
            self.rows.resize(nodes.len(), [0; 64]);
        }
        for (index, node) in nodes.iter().enumerate() {
            let (earlier, rest) = self.rows.split_at_mut(index);
            let row = &mut rest[0];
            match node.op {
                Op::Const(value) => row[0] = value,
                Op::Input(number) => input(number as usize, row),
                Op::Lane => (0..).zip(row.iter_mut()).for_each(|(lane, value)| *value = lane),
                Op::Load(load) => load_lanes(
                    load,
                    node.width,
                    node.args.map(|arg| &earlier[arg.index()]),
                    exec,
                    memory,
                    row,
                ),
                _ => {
                    let args = node.args.map(|arg| &earlier[arg.index()][..self.wave]);
                    let count = if node.varying { self.wave } else { 1 };
                    operate(node, instr_semantics.terms.widths(node), args, &mut row[..count], values);
                }
            }
            if !node.varying && instr_semantics.in_every_lane[index] {
                let value = row[0];
                row[..self.wave].fill(value);
            }
        }
    }
}

fn load_lanes(
    load: Load,
    width: u8,
    [address, enable, policy]: [&Lanes; 3],
    exec: u64,
    memory: &dyn Memory,
    out: &mut Lanes,
) {
    let read = |index: usize, lane: usize| {
        if enable[index] == 0 {
            0
        } else {
            memory.load(load, lane, address[index], width, policy[0] as u8).into()
        }
    };
    if load.is_uniform {
        out[0] = read(0, exec.trailing_zeros() as usize % 64);
        return;
    }
    out.fill(0);
    super::iterate_lanes(exec).for_each(|lane| out[lane] = read(lane, lane));
}

fn operate(node: &Node, widths: Widths, [a, b, c]: [&[u64]; 3], out: &mut [u64], values: &Values) {
    let (xs, ys, zs) = (&a[..out.len()], &b[..out.len()], &c[..out.len()]);
    // One loop for each operation, so that the choice is made once and the loop can use SIMD.
    macro_rules! each_lane {
        ($op:expr) => {{
            let mut lane = 0;
            while lane < out.len() {
                out[lane] = $op.evaluate(widths, xs[lane], ys[lane], zs[lane]).unwrap_or_default();
                lane += 1;
            }
        }};
    }
    macro_rules! dispatch {
        ($($name:ident)*) => {
            match node.op {
                $(Op::$name => each_lane!(Op::$name),)*
                Op::Extract(low) => each_lane!(Op::Extract(low)),
                Op::Ballot => out[0] = a.iter().rev().fold(0, |lanes, bit| lanes << 1 | bit),
                Op::Gather => out[0] = a.iter().fold(0, |sum, &value| sum.wrapping_add(value)),
                Op::OwnBit => (0..).zip(out).for_each(|(lane, bit)| *bit = a[0] >> lane & 1),
                Op::ReadLane => out.iter_mut().zip(ys).for_each(|(value, &lane)| *value = a[lane as usize % a.len()]),
                Op::Draw => out.iter_mut().zip(a).for_each(|(value, &key)| *value = values.draw(key, node.width)),
                rare => each_lane!(rare),
            }
        };
    }
    dispatch!(And Or Xor Add Sub Mul Shl Lshr Ashr Eq Ult Slt Select Concat SignExtend FAdd FMul Fma FLess FEqual FConvert Mix);
}
