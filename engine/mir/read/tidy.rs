//! Lines that are spelled exactly as we would print them, as nearly all of llc's are.
//!
//! Such a line takes few steps to read, and is printed by copying it. At anything else these functions give
//! `None` and leave the cursor alone, so that the general reader, which has the errors, starts afresh.

use super::cursor::is_name_byte;
use super::{Reader, describe};
use crate::mir::{BlockId, InstrFlags, Operand, Reg, RegFlags};
use crate::target::{Opcode, PhysReg, Property, RegClass, SubReg};

/// The text that is still to be read.
#[derive(Clone, Copy)]
pub struct Rest<'a>(pub &'a [u8]);

impl<'a> Rest<'a> {
    #[inline(always)]
    pub fn peek(self) -> u8 {
        self.0.first().copied().unwrap_or(0)
    }

    #[inline(always)]
    pub fn looks_at(self, expected: &str) -> bool {
        self.0.starts_with(expected.as_bytes())
    }

    #[inline(always)]
    pub fn eat(&mut self, expected: &str) -> bool {
        self.0.strip_prefix(expected.as_bytes()).map(|rest| self.0 = rest).is_some()
    }

    #[inline(always)]
    fn take(&mut self, length: usize) -> &'a [u8] {
        let taken;
        (taken, self.0) = self.0.split_at(length);
        taken
    }

    /// Up to 18 digits, with no zero in front.
    #[inline(always)]
    pub fn number(&mut self) -> Option<u64> {
        let [first @ b'0'..=b'9', rest @ ..] = self.0 else { return None };
        let mut value = u64::from(first - b'0');
        self.0 = rest;
        while let [digit @ b'0'..=b'9', rest @ ..] = self.0 {
            (1..100_000_000_000_000_000).contains(&value).then_some(())?;
            (value, self.0) = (10 * value + u64::from(digit - b'0'), rest);
        }
        Some(value)
    }

    /// The bytes before the first that sorts below `-`, as a blank, a comma and a bracket do.
    #[inline(always)]
    pub fn word(&mut self) -> Option<&'a [u8]> {
        const EACH: u64 = u64::MAX / 255;
        let mut length = 0;
        loop {
            let bytes = u64::from_le_bytes(*self.0.get(length..)?.first_chunk()?);
            match bytes.wrapping_sub(EACH * u64::from(b'-')) & !bytes & EACH << 7 {
                0 => length += 8,
                below => return Some(self.take(length + below.trailing_zeros() as usize / 8)),
            }
        }
    }

    #[inline(always)]
    fn subregister(&mut self) -> Option<SubReg> {
        SubReg::from_name(self.take(self.0.iter().position(|&byte| !is_name_byte(byte))?))
    }

    /// What follows a `$`.
    #[inline(always)]
    fn physical_register(&mut self) -> Option<PhysReg> {
        if let Some((reg, rest)) = PhysReg::split_numbered(self.0) {
            self.0 = rest;
            return Some(reg);
        }
        match self.word()? {
            b"exec" => Some(PhysReg::EXEC),
            b"mode" => Some(PhysReg::MODE),
            name => PhysReg::from_name(name),
        }
    }

    /// The flags of a register after `implicit`, which have one order.
    #[inline(always)]
    fn register_flags(&mut self) -> RegFlags {
        let mut flags = RegFlags::empty();
        if self.peek().is_ascii_lowercase() {
            flags.set(RegFlags::DEAD, self.eat("dead "));
            flags.set(RegFlags::KILLED, self.eat("killed "));
            flags.set(RegFlags::UNDEF, self.eat("undef "));
            flags.set(RegFlags::EARLY_CLOBBER, self.eat("early-clobber "));
            flags.set(RegFlags::RENAMABLE, self.eat("renamable "));
        }
        flags
    }

    /// Instruction flags are printed in the order of their bits.
    #[inline(always)]
    fn instruction_flags(&mut self) -> Option<InstrFlags> {
        let mut flags = InstrFlags::empty();
        while self.peek().is_ascii_lowercase() {
            let flag = match self.word()? {
                b"nofpexcept" => InstrFlags::NOFPEXCEPT,
                name => InstrFlags::from_mir_name(str::from_utf8(name).ok()?)?,
            };
            (flag.bits() > flags.bits() && self.eat(" ")).then_some(())?;
            flags |= flag;
        }
        Some(flags)
    }
}

impl Reader<'_> {
    /// Reads an instruction up to its debug location, its memory operands or the end of its line.
    #[inline(always)]
    pub(super) fn tidy_instruction(&mut self) -> Option<(InstrFlags, Opcode)> {
        let mut rest = self.cursor.rest();
        let mut results = 0;
        if matches!(rest.peek(), b'%' | b'$' | b'r' | b'd' | b'u' | b'e') {
            loop {
                let flags = rest.register_flags() | RegFlags::DEF;
                self.tidy_register(&mut rest, flags, true)?;
                results += 1;
                if rest.eat(" = ") {
                    break;
                }
                rest.eat(", ").then_some(())?;
            }
        }
        let flags = rest.instruction_flags()?;
        let opcode = Opcode::from_name(rest.word()?)?;
        let mut explicit = results;
        if !rest.looks_at(" :") && rest.eat(" ") {
            loop {
                explicit += usize::from(self.tidy_operand(&mut rest, explicit == self.operands.len())?);
                if rest.looks_at(", d") || !rest.eat(", ") {
                    break;
                }
            }
        }
        let is_usual = !matches!(opcode, Opcode::INLINEASM | Opcode::CFI_INSTRUCTION)
            && !opcode.has(Property::Debug)
            && !opcode.has(Property::Generic);
        let has_location = self.operands.len() > results && rest.eat(", ");
        let has_ended = if has_location {
            rest.looks_at("debug-location ")
        } else {
            rest.peek() == b'\n' || rest.looks_at(" :: (")
        };
        let subtarget = &self.function.subtarget;
        let fits = describe::is_complete(opcode, &self.operands, explicit, subtarget);
        (is_usual && has_ended && fits && (!self.cpu_is_assumed || subtarget.has_opcode(opcode)))
            .then_some(())?;
        for result in self.operands[..results].iter().filter_map(Operand::as_reg) {
            if let Reg::Virt(vreg, sub) = result.reg {
                self.vregs.count_write(vreg, sub != SubReg::NONE);
            }
        }
        self.cursor.go_on_with(rest);
        Some((flags, opcode))
    }

    /// Adds an operand, and tells whether it is an explicit one.
    #[inline(always)]
    fn tidy_operand(&mut self, rest: &mut Rest, may_be_explicit: bool) -> Option<bool> {
        let mut role = RegFlags::empty();
        let ahead = rest.0;
        let operand = match ahead {
            [b'i', ..] => {
                let is_def = !rest.eat("implicit ");
                (!is_def || rest.eat("implicit-def ")).then_some(())?;
                role = if is_def { RegFlags::IMPLICIT | RegFlags::DEF } else { RegFlags::IMPLICIT };
                None
            }
            _ if !may_be_explicit => return None,
            [b'0'..=b'9', ..] => Some(Operand::Imm(rest.number()? as i64)),
            [b'%', b'0'..=b'9', ..] => None,
            _ if rest.eat("%subreg.") => Some(Operand::SubRegIndex(rest.subregister()?)),
            _ if rest.looks_at("%bb.") => Some(Operand::Block(self.tidy_block(rest)?)),
            _ if rest.eat("-") => Some(Operand::Imm(-(rest.number().filter(|&it| it != 0)? as i64))),
            _ => None,
        };
        match operand {
            Some(operand) => self.operands.push(operand),
            None => {
                let flags = role | rest.register_flags();
                self.tidy_register(rest, flags, false)?;
            }
        }
        Some(role.is_empty())
    }

    fn tidy_block(&mut self, rest: &mut Rest) -> Option<BlockId> {
        let start = self.cursor.offset_of(*rest);
        rest.eat("%bb.");
        let number =
            u32::try_from(rest.number()?).ok().filter(|&it| it != u32::MAX && rest.peek() != b'.')?;
        self.block_mentions.push((number, start..self.cursor.offset_of(*rest)));
        Some(BlockId::from_index(number as usize))
    }

    #[inline(always)]
    fn tidy_register(&mut self, rest: &mut Rest, flags: RegFlags, is_result: bool) -> Option<()> {
        let start = self.cursor.offset_of(*rest);
        let reg = if rest.eat("%") {
            let vreg = self.vregs.numbered(rest.number()?.try_into().ok()?, start);
            let sub = if rest.eat(".") { rest.subregister()? } else { SubReg::NONE };
            (!flags.contains(RegFlags::RENAMABLE) && flags.contains(RegFlags::DEF) == is_result)
                .then_some(())?;
            if is_result {
                rest.eat(":").then_some(())?;
                let class = RegClass::from_name(rest.word()?)?;
                self.vregs.give_class(vreg, class).then_some(())?;
            }
            Reg::Virt(vreg, sub)
        } else {
            rest.eat("$").then_some(())?;
            Reg::Phys(rest.physical_register()?)
        };
        self.operands.push(Operand::with_flags(reg, flags));
        Some(())
    }

    /// Reads what follows `liveins`, unless the block has some already.
    pub(super) fn tidy_live_ins(&mut self, block: BlockId) -> Option<()> {
        let mut rest = self.cursor.rest();
        let is_first = self.function.block(block).live_ins.is_empty() && self.function.first(block).is_none();
        (is_first && rest.eat(": $")).then_some(())?;
        self.live_ins.clear();
        loop {
            let reg = rest.physical_register()?;
            let lanes = if rest.eat(":0x") {
                let digit = |byte: u8| char::from(byte).to_digit(16).filter(|_| !byte.is_ascii_lowercase());
                let mut digits = rest.0.first_chunk::<16>()?.iter();
                rest.take(16);
                // A lane mask is mostly zeros.
                digits = digits.as_slice().strip_prefix(b"000000000000").map_or(digits, |low| low.iter());
                let lanes = digits.try_fold(0, |lanes, &byte| Some(lanes << 4 | u64::from(digit(byte)?)));
                lanes.filter(|&lanes| lanes != u64::MAX)?
            } else {
                u64::MAX
            };
            self.live_ins.push((reg, lanes));
            if !rest.eat(", $") {
                break;
            }
        }
        (rest.peek() == b'\n').then_some(())?;
        let block = &mut self.function.blocks[block.index()];
        block.live_ins.clone_from(&self.live_ins);
        block.live_ins_text = self.cursor.at as u32..self.cursor.offset_of(rest) as u32;
        self.cursor.go_on_with(rest);
        Some(())
    }
}
