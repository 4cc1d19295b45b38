//! The limits that belong to one encoding: SDWA, DPP, SOPK, memory offsets, dual issue and a few opcodes.

use std::ops::RangeInclusive;

use super::{Candidate, Illegal, Verdict, require};
use crate::target::{Arg, Bank, Feature, OperandName as N, OperandType, PhysReg, Property};

/// Bits of `srcN_modifiers`.
const ABS: i64 = 2;
const OP_SEL: i64 = 4 | 8;

fn unsigned(bits: u32) -> RangeInclusive<i64> {
    0..=(1 << bits) - 1
}

fn signed(bits: u32) -> RangeInclusive<i64> {
    -1 << (bits - 1)..=(1 << (bits - 1)) - 1
}

impl Candidate<'_> {
    pub(super) fn fields(&self) -> Verdict {
        if self.has(Property::Valu) {
            self.vector_fields()?;
        } else if self.has(Property::Sopk) {
            self.field(N::SIMM16, if self.has(Property::UnsignedImm16) { unsigned(16) } else { signed(16) })?;
        }
        if self.has(Property::Image) && !self.cpu.has(Feature::GFX10_3_INSTS) {
            // The first gfx10 chips take five separate addresses at most.
            require(self.named(N::VADDR5).is_none(), Illegal::Opcode)?;
        }
        if (self.has(Property::MayLoad) || self.has(Property::MayStore)) && !self.has(Property::Spill) {
            self.offsets()?;
            self.memory_registers()?;
        }
        Ok(())
    }

    /// Tests the immediate of that name, if there is one.
    fn test(&self, name: N, accepts: impl FnOnce(i64) -> bool) -> Verdict {
        match self.named(name) {
            Some((at, Arg::Imm(value))) => require(accepts(value), Illegal::Field(at)),
            _ => Ok(()),
        }
    }

    fn field(&self, name: N, range: RangeInclusive<i64>) -> Verdict {
        self.test(name, |value| range.contains(&value))
    }

    fn not_scalar(&self, name: N) -> Verdict {
        self.named(name)
            .map_or(Ok(()), |(at, arg)| require(arg.bank() != Some(Bank::Sgpr), Illegal::Scalar(at)))
    }

    fn vector_fields(&self) -> Verdict {
        const SOURCES: [(N, N); 3] =
            [(N::SRC0, N::SRC0_MODIFIERS), (N::SRC1, N::SRC1_MODIFIERS), (N::SRC2, N::SRC2_MODIFIERS)];
        self.field(N::OMOD, unsigned(2))?;
        // LLVM writes a true `i1` as -1.
        self.field(N::CLAMP, -1..=1)?;
        if self.has(Property::Sdwa) {
            self.sdwa()?;
        }
        if self.has(Property::Dpp) {
            self.dpp()?;
        }
        if self.has(Property::Vopd) {
            self.dual_banks()?;
        }
        if self.has(Property::Mfma) || self.has(Property::Wmma) {
            self.matrix_formats()?;
        }
        if self.has(Property::AccumulatorWrite) && !self.cpu.has(Feature::GFX90A_INSTS) {
            self.not_scalar(N::SRC0)?;
        }
        if self.has(Property::DivScale) {
            let [a, b, c] = SOURCES.map(|(source, _)| self.named(source).map_or(Arg::Other, |(_, arg)| arg));
            // Constants are folded one operand at a time, so only registers can be held to this.
            require(
                a == b || a == c || ![a, b, c].iter().all(|arg| arg.is_register()),
                Illegal::UnrepeatedSource,
            )?;
            // The carry-out takes the place of the `abs` bits.
            SOURCES.iter().try_for_each(|&(_, modifiers)| self.test(modifiers, |bits| bits & ABS == 0))?;
        }
        if self.has(Property::PackedFp32) && self.cpu.generation() >= 12 {
            // Only the low dword of a scalar pair is read.
            for (source, modifiers) in SOURCES {
                self.test(modifiers, |bits| bits & OP_SEL == 0).or_else(|_| self.not_scalar(source))?;
            }
        }
        Ok(())
    }

    /// A matrix of 8, 6 or 4-bit floats has an opcode for each width, and a field that must agree with it.
    fn matrix_formats(&self) -> Verdict {
        let (formats, elements) = match self.opcode.operand_index(N::ABID) {
            _ if self.has(Property::Wmma) => ([N::MATRIX_A_FMT, N::MATRIX_B_FMT], 64),
            None => ([N::CBSZ, N::BLGP], 32),
            Some(_) => return Ok(()),
        };
        formats.into_iter().zip([N::SRC0, N::SRC1]).try_for_each(|(format, source)| {
            let class =
                self.opcode.operand_index(source).and_then(|at| self.cpu.operand_class(self.opcode, at));
            self.test(format, |format| {
                let width = usize::try_from(format).ok().and_then(|format| [8, 8, 6, 6, 4].get(format));
                class.is_none_or(|class| width.is_some_and(|width| width * elements == class.bits()))
            })
        })
    }

    fn sdwa(&self) -> Verdict {
        [N::DST_SEL, N::SRC0_SEL, N::SRC1_SEL]
            .into_iter()
            .try_for_each(|select| self.field(select, 0..=6))?;
        self.field(N::DST_UNUSED, 0..=2)?;
        // An accumulating form adds to the whole of its result.
        if self.opcode.operand_index(N::SRC2).is_some() {
            self.field(N::DST_SEL, 6..=6)?;
        }
        if !self.cpu.has(Feature::SDWA_SCALAR) {
            self.not_scalar(N::SRC0)?;
            self.not_scalar(N::SRC1)?;
        }
        if !self.cpu.has(Feature::SDWA_OMOD) {
            self.field(N::OMOD, 0..=0)?;
        }
        // A compare has no vector result.
        if self.opcode.operand_index(N::VDST).is_none() {
            if !self.cpu.has(Feature::SDWA_OUT_MODS_VOPC) {
                self.field(N::CLAMP, 0..=0)?;
            }
            if let (false, Some((at, result))) = (self.cpu.has(Feature::SDWA_SDST), self.named(N::SDST)) {
                require(result == Arg::Phys(PhysReg::VCC), Illegal::Class(at))?;
            }
        }
        Ok(())
    }

    fn dpp(&self) -> Verdict {
        if !self.cpu.has(Feature::DPP_SRC1_SGPR) {
            self.not_scalar(N::SRC1)?;
            self.registers(self.opcode.operand_index(N::SRC1).into_iter())?;
        }
        let is_wide = |at| self.cpu.operand_class(self.opcode, at).is_some_and(|class| class.bits() == 64);
        // The 64-bit move with no encoding of its own is split in two where need be.
        let double = self.cpu.base_size(self.opcode) <= 12
            && [N::VDST, N::SRC0].into_iter().filter_map(|name| self.opcode.operand_index(name)).any(is_wide)
            // These share the 64-bit ALU.
            || ["V_MUL_LO_U32", "V_MUL_HI_U32_e", "V_MUL_HI_I32_e", "V_MAD_U32_e"].iter().any(|stem| self.opcode.name().starts_with(stem));
        let gfx10 = self.cpu.generation() >= 10;
        self.test(N::DPP_CTRL, |control| match control {
            // Row share, which gfx90a calls a broadcast, is all that the 64-bit ALU has.
            0x150..=0x15F => gfx10 || self.cpu.has(Feature::GFX90A_INSTS),
            _ if double => false,
            // Quad permutations, row shifts and rotations, mirrors.
            0..=0xFF | 0x101..=0x10F | 0x111..=0x11F | 0x121..=0x12F | 0x140 | 0x141 => true,
            // Wave shifts and rotations, row broadcasts.
            0x130 | 0x134 | 0x138 | 0x13C | 0x142 | 0x143 => !gfx10,
            // Row masks.
            0x160..=0x16F => gfx10,
            _ => false,
        })
    }

    /// The halves of a dual instruction read and write through different VGPR banks.
    fn dual_banks(&self) -> Verdict {
        let vgpr = |at: usize| match self.args[at] {
            Arg::Phys(register) if register.bank() == Bank::Vgpr => Some(register),
            _ => None,
        };
        let differ = |x: usize, y: usize, banks: u32, may_share: bool| {
            let taken = |register: PhysReg| {
                (0..register.bits() / 32).map(move |dword| (register.number() + dword) % banks)
            };
            let clash = vgpr(x).zip(vgpr(y)).is_some_and(|(x, y)| {
                !(may_share && x == y) && taken(x).any(|bank| taken(y).any(|other| other == bank))
            });
            require(!clash, Illegal::DualBank(y as u8))
        };
        let wide = self.has(Property::Vopd3);
        differ(0, 1, if wide { u32::MAX } else { 2 }, false)?;
        let operands = self.infos;
        let second = self.opcode.operand_index(N::SRC0Y).unwrap_or(operands.len());
        let is_source =
            |&at: &usize| !matches!(operands[at].ty(), OperandType::Modifiers | OperandType::Immediate);
        let (xs, ys) = ((2..second).filter(is_source), (second..operands.len()).filter(is_source));
        // One mode field gives both halves the upper bits of each operand's register number.
        for (x, y) in xs.clone().zip(ys.clone()).chain([(0, 1)]) {
            let is_split = vgpr(x).zip(vgpr(y)).is_some_and(|(x, y)| x.number() / 256 != y.number() / 256);
            require(!is_split, Illegal::DualBank(y as u8))?;
        }
        // From gfx12, the second of two moves reads through the port of the third source.
        if self.cpu.generation() >= 12 && operands.len() == 4 {
            return Ok(());
        }
        let may_share = self.cpu.has(Feature::GFX1250_INSTS);
        let banks = [4, 4, if wide { 4 } else { 2 }];
        xs.zip(ys).zip(banks).try_for_each(|((x, y), banks)| differ(x, y, banks, may_share))
    }

    fn offsets(&self) -> Verdict {
        let generation = self.cpu.generation();
        let range = if self.has(Property::Mubuf) || self.has(Property::Mtbuf) {
            unsigned(if generation >= 12 { 23 } else { 12 })
        } else if self.has(Property::Ds) {
            self.field(N::OFFSET0, unsigned(8))?;
            self.field(N::OFFSET1, unsigned(8))?;
            self.test(N::GDS, |gds| gds == 0 || self.cpu.has(Feature::GDS))?;
            // A swizzle pattern may be written as a negative number.
            -0x8000..=0xFFFF
        } else if self.has(Property::Flat) {
            let is_segment = self.has(Property::FlatGlobal) || self.has(Property::FlatScratch);
            let bits = if generation == 10 { 12 } else { 13 };
            match generation {
                _ if !self.cpu.has(Feature::FLAT_INST_OFFSETS) => 0..=0,
                // gfx10.1 ignores the offset of a flat access to global memory.
                _ if !is_segment && self.cpu.has(Feature::FLAT_SEGMENT_OFFSET_BUG) => 0..=0,
                12.. => signed(24),
                _ if is_segment => signed(bits),
                _ => unsigned(bits - 1),
            }
        } else if self.has(Property::Smem) {
            match generation {
                // gfx7 has a longer encoding with a literal offset.
                ..=7 => unsigned(if self.cpu.base_size(self.opcode) == 8 { 32 } else { 8 }),
                8 => unsigned(20),
                9..=11 => signed(21),
                _ => signed(24),
            }
        } else {
            return Ok(());
        };
        self.field(N::OFFSET, range)
    }

    fn memory_registers(&self) -> Verdict {
        // One bit of the encoding chooses AGPRs for all data.
        let mut accumulators = (!self.cpu.has(Feature::GFX90A_INSTS)).then_some(false);
        for (at, arg) in
            [N::VDST, N::VDATA, N::DATA0, N::DATA1].into_iter().filter_map(|name| self.named(name))
        {
            if let Some(bank) = arg.bank() {
                let is_agpr = bank == Bank::Agpr;
                require(*accumulators.get_or_insert(is_agpr) == is_agpr, Illegal::Accumulator(at))?;
            }
        }
        let aligned = if self.has(Property::Gws) { N::DATA0 } else { N::VADDR };
        if self.cpu.has(Feature::VGPR_ALIGN2)
            && (self.has(Property::Gws) || self.has(Property::Mimg))
            && let Some((at, arg)) = self.named(aligned)
        {
            // These 32-bit operands must be even too, which only the low part of an aligned tuple is sure to be.
            let even = match arg {
                Arg::Phys(register) => register.number().is_multiple_of(2),
                Arg::Virt { class: Some(class), sub, .. } => class.bits() > 32 && sub.first.is_multiple_of(4),
                _ => true,
            };
            require(even, Illegal::Alignment(at))?;
        }
        match self.named(N::SOFFSET) {
            Some((at, offset)) if self.has(Property::ScalarStore) && self.cpu.generation() == 8 => {
                require(offset == Arg::Phys(PhysReg::M0), Illegal::Class(at))
            }
            _ => Ok(()),
        }
    }
}
