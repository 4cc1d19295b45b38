//! `tile`: covering registers with the widest pieces that fit.

use smallvec::SmallVec;

use super::actions::ActionOutput;
use crate::analysis::access;
use crate::dsl::Binary;
use crate::matcher::evaluator::Evaluator;
use crate::matcher::failure::{FailureReason, MatchFailure};
use crate::matcher::ir::{Tile, Tiling};
use crate::matcher::value::{Value, Values};
use crate::mir::{Instr, Operand, Reg, RegFlags, RegOperand};
use crate::target::{Opcode, SubReg};

/// Where a register starts, in 16-bit units: in the register file, or in its virtual register.
pub fn get_start_lane(reg: Reg) -> u32 {
    match reg {
        Reg::None => 0,
        Reg::Phys(reg) => 2 * reg.number() + u32::from(reg.first % 2),
        Reg::Virt(_, sub) => sub.first.into(),
    }
}

impl Evaluator<'_, '_> {
    pub(super) fn run_tiling(
        &mut self,
        tiling: &Tiling,
        output: &mut ActionOutput,
    ) -> Result<(), MatchFailure> {
        let wholes: Values = tiling.registers.iter().map(|(_, register)| self.eval(register)).collect();
        let skipped_mask = tiling
            .except
            .as_ref()
            .map_or(Some(0), |mask| self.eval(mask).int())
            .ok_or(FailureReason::NoValue)?;
        let mut pieces =
            self.select_pieces(tiling, &wholes, skipped_mask as u64).ok_or(FailureReason::NoValue)?;
        // Going down when the result lies above a source never overwrites a dword before it is read.
        let result = wholes[0].reg().ok_or(FailureReason::NoValue)?;
        let is_below_result = |source: Reg| match (source, result) {
            (Reg::Phys(source), Reg::Phys(result)) => source.number() < result.number(),
            _ => access::overlaps(source, result) && get_start_lane(source) < get_start_lane(result),
        };
        if wholes[1..].iter().filter_map(|source| source.reg()).any(is_below_result) {
            pieces.reverse();
        }
        let first_index = output.builder.rewrite.insertions.len();
        for &(sub, tile) in &pieces {
            self.bind_pieces(tiling, &wholes, sub).ok_or(FailureReason::NoValue)?;
            self.run_actions(&tile.actions, output)?;
        }
        if pieces.is_empty() {
            let marker = Instr::new(Opcode::IMPLICIT_DEF, vec![Operand::with_flags(result, RegFlags::DEF)]);
            output
                .builder
                .emit(self.function, marker.into(), None, |_| false)
                .map_err(FailureReason::Illegal)?;
        }
        let instrs =
            output.builder.rewrite.insertions[first_index..].iter_mut().map(|insertion| &mut insertion.instr);
        keep_tuples_live(instrs, &wholes);
        Ok(())
    }

    /// The pieces from the lowest up, or `None` if some dword has no tile.
    fn select_pieces<'t>(
        &mut self,
        tiling: &'t Tiling,
        wholes: &[Value],
        skipped_mask: u64,
    ) -> Option<SmallVec<(SubReg, &'t Tile), 8>> {
        let get_width = |whole: &Value| Some(self.function.bits(whole.reg()?)?.div_ceil(16));
        let width = get_width(&wholes[0])?;
        if wholes.iter().any(|whole| whole.traced_int().is_none() && get_width(whole) != Some(width)) {
            return None;
        }
        let stride = width.min(2);
        let is_skipped = |first: u32| !skipped_mask >> first & access::low_lanes(stride) == 0;
        let (mut pieces, mut first) = (SmallVec::new(), 0);
        while first < width {
            if is_skipped(first) {
                first += stride;
                continue;
            }
            let get_subreg = |tile: &Tile| SubReg { first: first as u8, halves: (tile.bits / 16) as u8 };
            let tile = tiling.tiles.iter().find(|tile| {
                let halves = tile.bits / 16;
                let is_aligned =
                    |whole: &Value| (whole.reg().map_or(0, get_start_lane) + first).is_multiple_of(halves);
                first + halves <= width
                    && !(first..first + halves).step_by(2).any(is_skipped)
                    && (!tile.is_aligned || wholes.iter().all(is_aligned))
                    && self.bind_pieces(tiling, wholes, get_subreg(tile)).is_some()
                    && tile.condition.as_ref().is_none_or(|condition| self.eval_condition(condition))
            })?;
            pieces.push((get_subreg(tile), tile));
            first += tile.bits / 16;
        }
        Some(pieces)
    }

    fn bind_pieces(&mut self, tiling: &Tiling, wholes: &[Value], sub: SubReg) -> Option<()> {
        for (&(local, _), &whole) in tiling.registers.iter().zip(wholes) {
            let piece = self.get_piece(whole, sub)?;
            self.state.stack.set(local, piece);
        }
        Some(())
    }

    /// A piece of a constant or a register. The latter is tied to the other pieces, so no longer `renamable`.
    pub fn get_piece(&self, whole: Value, sub: SubReg) -> Option<Value> {
        let Some(constant) = whole.traced_int() else {
            let piece = self.get_part(whole, sub)?;
            return Some(piece.with_reg(piece.reg()?, !RegFlags::RENAMABLE));
        };
        let high_bits = 64_u32.checked_sub(16 * u32::from(sub.first) + sub.bits())?;
        let shifted = self.apply_operator(Binary::ShiftLeft, constant, i64::from(high_bits).into())?;
        self.apply_operator(Binary::ShiftRight, shifted.traced_int()?, i64::from(64 - sub.bits()).into())
    }
}

/// Adds what tells LLVM that pieces belong to whole registers, of which the first is the result.
///
/// Each instruction that reads part of a physical source names the whole, and the first that writes part
/// of a physical result names that. The first write to a virtual result is `undef`.
fn keep_tuples_live<'i>(instrs: impl Iterator<Item = &'i mut Instr>, wholes: &[Value]) {
    let Value::Reg(result, _) = wholes[0] else { return };
    let is_whole_result = |operand: &Operand| {
        operand.as_reg().is_some_and(|operand| {
            operand.reg == result.reg && operand.flags.contains(RegFlags::IMPLICIT | RegFlags::DEF)
        })
    };
    let mut is_first_write = true;
    for instr in instrs {
        for source in &wholes[1..] {
            if let Value::Reg(source @ RegOperand { reg: Reg::Phys(_), .. }, _) = *source {
                add_whole_source(instr, source);
            }
        }
        let names_whole_result = instr.operands.iter().any(is_whole_result);
        let piece = instr.operands.iter_mut().filter_map(Operand::as_reg_mut).find(|operand| {
            operand.flags & (RegFlags::DEF | RegFlags::IMPLICIT) == RegFlags::DEF
                && access::overlaps(operand.reg, result.reg)
        });
        let starts_result = piece.is_some() && std::mem::take(&mut is_first_write);
        match (piece.filter(|piece| starts_result && piece.reg != result.reg), result.reg) {
            (None, _) => instr.operands.retain(|operand| !is_whole_result(operand)),
            (Some(piece), Reg::Virt(_, sub)) => piece
                .flags
                .set(RegFlags::UNDEF, sub == SubReg::NONE || result.flags.contains(RegFlags::UNDEF)),
            _ if names_whole_result => {}
            _ => instr.operands.push(Operand::with_flags(result.reg, RegFlags::IMPLICIT | RegFlags::DEF)),
        }
    }
}

/// Adds an implicit use of `source` to an instruction that reads only a part of it.
fn add_whole_source(instr: &mut Instr, source: RegOperand) {
    // The `$exec` that the opcode calls for does not stand for a copied `$exec`.
    let indexes = (0..instr.explicit_count()).chain(access::extras(instr));
    let operands = indexes
        .filter_map(|index| instr.operands[index].as_reg())
        .filter(|operand| !operand.flags.contains(RegFlags::DEF));
    let overlapping: SmallVec<Reg, 4> =
        operands.map(|operand| operand.reg).filter(|&reg| access::overlaps(reg, source.reg)).collect();
    if !overlapping.is_empty() && !overlapping.contains(&source.reg) || instr.opcode == Opcode::IMPLICIT_DEF {
        let flags = source.flags & (RegFlags::KILLED | RegFlags::UNDEF) | RegFlags::IMPLICIT;
        instr.operands.push(Operand::with_flags(source.reg, flags));
    }
}
