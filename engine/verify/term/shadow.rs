//! Which bits of a term are undefined, as a term of its own.

use super::{Load, Node, Op, Term, Terms};

impl Terms {
    /// For every node so far, a term with a bit set wherever that node's bit may depend on an undefined one.
    /// The undefined bits of input `i` are input `inputs + i`.
    pub fn shadows(&mut self, inputs: usize) -> Vec<Term> {
        let mut shadows: Vec<Term> = Vec::with_capacity(self.nodes.len());
        for index in 0..self.nodes.len() {
            let node = self.nodes[index];
            let shadow = match node.op {
                Op::Input(number) => self.input(inputs + number as usize, node.width, node.varying),
                Op::Const(_) | Op::Lane => self.constant(0, node.width),
                _ => self.shadow(&node, node.args.map(|arg| shadows[arg.index()])),
            };
            shadows.push(shadow);
        }
        shadows
    }

    fn shadow(&mut self, node: &Node, shadows: [Term; 3]) -> Term {
        let ([a, b, c], [sa, sb, sc], width) = (node.args, shadows, node.width);
        match node.op {
            Op::Xor => self.binary(Op::Or, sa, sb),
            Op::And | Op::Or => {
                let (a, b) = if node.op == Op::Or { (self.not(a), self.not(b)) } else { (a, b) };
                let (may_a, may_b) = (self.binary(Op::Or, a, sa), self.binary(Op::Or, b, sb));
                let (left, right) = (self.binary(Op::And, sa, may_b), self.binary(Op::And, sb, may_a));
                self.binary(Op::Or, left, right)
            }
            Op::Add | Op::Sub | Op::Mul => {
                let (either, zero) = (self.binary(Op::Or, sa, sb), self.constant(0, width));
                let upwards = self.binary(Op::Sub, zero, either);
                self.binary(Op::Or, either, upwards)
            }
            Op::Shl | Op::Lshr | Op::Ashr | Op::ReadLane => {
                let (moved, undefined_bits) =
                    (self.apply(node.op, width, &[sa, b]), self.spread(&[sb], width));
                self.binary(Op::Or, moved, undefined_bits)
            }
            Op::Select => {
                let (differ, either) = (self.binary(Op::Xor, b, c), self.binary(Op::Or, sb, sc));
                let (unknown, chosen) = (self.binary(Op::Or, differ, either), self.select(a, sb, sc));
                self.select(sa, unknown, chosen)
            }
            Op::Extract(_) | Op::Concat | Op::SignExtend | Op::Reverse | Op::Ballot | Op::OwnBit => {
                self.apply(node.op, width, &shadows[..node.op.arity()])
            }
            Op::Load(load) => {
                let stored = self.apply(Op::Load(Load { is_shadow: true, ..load }), width, &[a, b, c]);
                let (address, zero) = (self.spread(&[sa], width), self.constant(0, width));
                let (address, enable) = (self.select(b, address, zero), self.spread(&[sb], width));
                let operands = self.or(address, enable);
                self.or(stored, operands)
            }
            Op::Gather => {
                let undefined_bits = self.any(sa);
                let lanes = self.apply(Op::Ballot, 64, &[undefined_bits]);
                self.spread(&[lanes], width)
            }
            op => self.spread(&shadows[..op.arity()], width),
        }
    }

    /// All ones if any of `shadows` has a bit set.
    fn spread(&mut self, shadows: &[Term], width: u8) -> Term {
        let mut undefined_bits = self.constant(0, 1);
        for &shadow in shadows {
            let any = self.any(shadow);
            undefined_bits = self.binary(Op::Or, undefined_bits, any);
        }
        self.resize_signed(undefined_bits, width)
    }
}
