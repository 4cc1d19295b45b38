//! Exchanging the two sources of an instruction.

use super::{Arg, Opcode, OperandName, Property, Relation, Subtarget};

/// In `src0_modifiers` of a VOP3 that is not packed, this bit selects the half of the result.
const RESULT_HALF: i64 = 8;

/// How to exchange an instruction's sources.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Commutation {
    /// The opcode to use afterwards.
    pub opcode: Opcode,
    swaps: [Option<(usize, usize)>; 3],
}

impl Commutation {
    /// The pairs of positions to exchange: the sources, then any modifiers and SDWA selects.
    pub fn swaps(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        self.swaps.into_iter().flatten()
    }

    /// Exchanges them in a list that starts with the explicit operands.
    pub fn apply<T>(&self, operands: &mut [T]) {
        self.swaps().for_each(|(a, b)| operands.swap(a, b));
    }
}

impl Subtarget {
    /// How to commute the instruction on this cpu. The result computes the same, but may not be [legal].
    ///
    /// [legal]: Self::legal
    pub fn commute(&self, opcode: Opcode, args: &[Arg]) -> Option<Commutation> {
        use OperandName as N;
        let commuted =
            opcode.related(Relation::Commuted).filter(|&other| other == opcode || self.encodes(other))?;
        if args.len() < opcode.operands().len() {
            return None;
        }
        let mut swaps =
            [(N::SRC0, N::SRC1), (N::SRC0_MODIFIERS, N::SRC1_MODIFIERS), (N::SRC0_SEL, N::SRC1_SEL)]
                .map(|(a, b)| opcode.operand_index(a).zip(opcode.operand_index(b)));
        swaps[0] = opcode.commutable_operands();
        let moves_result = swaps[1].is_some_and(
            |(a, b)| matches!((args[a], args[b]), (Arg::Imm(a), Arg::Imm(b)) if (a ^ b) & RESULT_HALF != 0),
        );
        (opcode.has(Property::Vop3p) || !moves_result).then_some(Commutation { opcode: commuted, swaps })
    }
}
