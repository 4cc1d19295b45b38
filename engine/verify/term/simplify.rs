//! Identities applied as terms are built, so that unused modifiers cost nothing and equal code gives equal terms.

use super::{Node, Op, Term, Terms, mask};

impl Terms {
    /// A simpler term equal to `node`. Constants of commuting operations are on the right.
    pub(super) fn simplify(&mut self, node: &Node) -> Option<Term> {
        let [a, b, c] = node.args;
        let width = node.width;
        // A solver must see an unknown function as unknown even on constants.
        if !matches!(node.op, Op::Mix | Op::Approximate(_))
            && node.args().iter().all(|&arg| self.value(arg).is_some())
        {
            let [x, y, z] = node.args.map(|arg| self.value(arg).unwrap_or(0));
            if let Some(value) = node.op.evaluate(self.widths(node), x, y, z) {
                return Some(self.constant(value, width));
            }
        }
        let right = node.args().get(1).and_then(|&arg| self.value(arg));
        let ones = Some(mask(width));
        Some(match node.op {
            Op::And | Op::Or if a == b => a,
            Op::And if right == ones => a,
            Op::And | Op::Mul if right == Some(0) => b,
            Op::Or if right == ones => b,
            Op::Or | Op::Xor | Op::Add | Op::Sub | Op::Shl | Op::Lshr | Op::Ashr if right == Some(0) => a,
            Op::Shl | Op::Lshr | Op::Ashr if self.value(a) == Some(0) => a,
            Op::Mul if right == Some(1) => a,
            Op::Xor | Op::Sub | Op::Ult | Op::Slt if a == b => self.constant(0, width),
            Op::Add if self[a].op == Op::Add => {
                let sum = right?.wrapping_add(self.value(self[a].args[1])?);
                self.with(Op::Add, self[a].args[0], sum)
            }
            Op::Sub => return self.simplify_difference(a, b),
            Op::Load(_) if right == Some(0) => self.constant(0, width),
            Op::And | Op::Or if self.is_complement(a, b) || self.is_complement(b, a) => {
                self.constant(if node.op == Op::And { 0 } else { !0 }, width)
            }
            Op::Xor if self[a].op == Op::Xor => {
                let both = right? ^ self.value(self[a].args[1])?;
                self.with(Op::Xor, self[a].args[0], both)
            }
            Op::Eq if a == b => self.constant(1, 1),
            Op::Eq if self.width(a) == 1 => self.with(Op::Xor, a, right? ^ 1),
            Op::Select => return self.simplify_select(a, b, c),
            Op::Extract(low) => return self.simplify_extract(a, low, width),
            Op::Concat => return self.simplify_concat(a, b),
            Op::ReadLane if !self[a].varying => a,
            Op::Ballot if self.value(a) == Some(0) => self.constant(0, width),
            Op::OwnBit => return self.simplify_own_bit(a),
            _ => return None,
        })
    }

    fn is_complement(&self, a: Term, b: Term) -> bool {
        let Node { op, args: [inner, ones, _], width, .. } = self[a];
        op == Op::Xor && inner == b && self.value(ones) == Some(mask(width))
    }

    /// Cancels the base of two addresses that differ by a constant.
    fn simplify_difference(&mut self, a: Term, b: Term) -> Option<Term> {
        let [(base_a, offset_a), (base_b, offset_b)] = [a, b].map(|term| match self[term] {
            Node { op: Op::Add, args: [base, offset, _], .. } if let Some(offset) = self.value(offset) => {
                (base, offset)
            }
            _ => (term, 0),
        });
        (base_a == base_b).then(|| self.constant(offset_a.wrapping_sub(offset_b), self.width(a)))
    }

    fn simplify_select(&mut self, condition: Term, yes: Term, no: Term) -> Option<Term> {
        let arm = |terms: &Self, term: Term, which: usize| {
            (terms[term].op == Op::Select && terms[term].args[0] == condition)
                .then(|| terms[term].args[which])
        };
        match self.value(condition) {
            Some(value) => Some(if value == 0 { no } else { yes }),
            None if yes == no => Some(yes),
            None => match (arm(self, yes, 1), arm(self, no, 2)) {
                (None, None) => None,
                (inner_yes, inner_no) => {
                    Some(self.select(condition, inner_yes.unwrap_or(yes), inner_no.unwrap_or(no)))
                }
            },
        }
    }

    fn simplify_extract(&mut self, whole: Term, low: u8, width: u8) -> Option<Term> {
        let Node { op, args: [a, b, _], width: whole_width, .. } = self[whole];
        match op {
            _ if width == whole_width => Some(whole),
            Op::Extract(inner) => Some(self.extract(a, inner + low, width)),
            Op::Concat if low + width <= self.width(b) => Some(self.extract(b, low, width)),
            Op::Concat if low >= self.width(b) => Some(self.extract(a, low - self.width(b), width)),
            Op::SignExtend if low + width <= self.width(a) => Some(self.extract(a, low, width)),
            _ => None,
        }
    }

    fn simplify_concat(&mut self, high: Term, low: Term) -> Option<Term> {
        let (high, low) = (self[high], self[low]);
        match (high.op, low.op) {
            (Op::Extract(above), Op::Extract(from)) if high.args == low.args && above == from + low.width => {
                Some(self.extract(low.args[0], from, high.width + low.width))
            }
            (Op::Select, Op::Select) if high.args[0] == low.args[0] => {
                let yes = self.concat(high.args[1], low.args[1]);
                let no = self.concat(high.args[2], low.args[2]);
                Some(self.select(high.args[0], yes, no))
            }
            _ => None,
        }
    }

    /// Looks through mask arithmetic to the comparison behind it, which spares a solver the other lanes.
    fn simplify_own_bit(&mut self, lanes: Term) -> Option<Term> {
        let Node { op, args: [a, b, _], width, .. } = self[lanes];
        match op {
            Op::Const(value) if value == 0 || value == mask(width) => Some(self.constant(value, 1)),
            Op::Ballot => Some(a),
            Op::And | Op::Or | Op::Xor => {
                let (a, b) = (self.own_bit(a), self.own_bit(b));
                Some(self.binary(op, a, b))
            }
            _ => None,
        }
    }
}
