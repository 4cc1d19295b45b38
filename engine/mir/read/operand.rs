//! One operand.

use super::cursor::is_word_byte;
use super::{Reader, Result};
use crate::mir::{Operand, Reg, RegFlags, RegOperand, Text, VReg};
use crate::target::{PhysReg, RegMask, SubReg};

pub fn register_flag(word: &str) -> Option<RegFlags> {
    Some(match word {
        "implicit" => RegFlags::IMPLICIT,
        "implicit-def" => RegFlags::IMPLICIT | RegFlags::DEF,
        "def" => RegFlags::DEF,
        "dead" => RegFlags::DEAD,
        "killed" => RegFlags::KILLED,
        "undef" => RegFlags::UNDEF,
        "internal" => RegFlags::INTERNAL,
        "early-clobber" => RegFlags::EARLY_CLOBBER,
        "debug-use" => RegFlags::DEBUG,
        "renamable" => RegFlags::RENAMABLE,
        _ => return None,
    })
}

/// Offered when a word is not known.
const COMMON_WORDS: [&str; 8] =
    ["implicit", "implicit-def", "dead", "killed", "undef", "early-clobber", "renamable", "debug-location"];

const COMMON_REGISTERS: [&str; 9] =
    ["exec", "exec_lo", "vcc", "vcc_lo", "scc", "m0", "mode", "noreg", "sgpr_null"];

/// Whether `word` starts an operand that is kept as text: a typed constant, a predicate and the like.
fn starts_other(word: &str) -> bool {
    let is_sized_type = word.strip_prefix(['i', 's', 'p']).is_some_and(|bits| bits.parse::<u32>().is_ok());
    is_sized_type
        || matches!(word, "half" | "bfloat" | "float" | "double" | "x86_fp80" | "fp128" | "ppc_fp128")
        || matches!(word, "intrinsic" | "intpred" | "floatpred" | "shufflemask" | "lanemask" | "liveout")
        || matches!(word, "blockaddress" | "target-index" | "dbg-instr-ref" | "distinct")
}

impl Reader<'_> {
    /// Adds the next operand.
    pub(super) fn operand(&mut self) -> Result<()> {
        let operand = match self.cursor.peek() {
            b'$' | b'_' => None,
            b'0'..=b'9' | b'-' => Some(self.immediate()?),
            b'%' => self.percent_operand()?,
            b'@' | b'&' => Some(self.parse_symbol()?),
            // A dot starts a target's own spelling of an immediate, such as a delay's.
            b'!' | b'<' | b'.' => Some(Operand::Other(self.kept_as_text()?)),
            byte if byte.is_ascii_alphabetic() => self.word_operand()?,
            _ => return Err(self.cursor.expected("an operand")),
        };
        match operand {
            Some(operand) => self.operands.push(operand),
            None => self.register(RegFlags::empty())?,
        }
        Ok(())
    }

    fn kept_as_text(&mut self) -> Result<Text> {
        Ok(self.function.intern(self.cursor.balanced(b",")?))
    }

    /// Parses a symbol with its target flags and offset, as in `@table + 8`. A quoted name ends in its quote, so
    /// digits at the end after a sign are always an offset.
    fn parse_symbol(&mut self) -> Result<Operand> {
        let text = self.cursor.balanced(b",")?;
        let split_offset = |sign: &str| {
            let (name, digits) = text.rsplit_once(sign)?;
            Some((name, format!("{}{}", sign.trim(), digits.trim()).parse().ok()?))
        };
        let (name, offset) = split_offset("+").or_else(|| split_offset(" -")).unwrap_or((text, 0));
        Ok(Operand::Global(self.function.intern(name.trim_end()), offset))
    }

    /// Any 64 bits, signed or unsigned.
    fn immediate(&mut self) -> Result<Operand> {
        let (start, negative) = (self.cursor.at, self.cursor.eat("-"));
        let magnitude: u64 = self.cursor.decimal()?;
        if is_word_byte(self.cursor.peek()) {
            self.cursor.word();
            return Err(self.cursor.error(start..self.cursor.at, "an immediate must be a decimal integer"));
        }
        let value = if negative { 0_i64.checked_sub_unsigned(magnitude) } else { Some(magnitude as i64) };
        value.map(Operand::Imm).ok_or_else(|| self.cursor.too_large(start))
    }

    /// An operand that starts with a letter; `None` for a register, which is left unread.
    fn word_operand(&mut self) -> Result<Option<Operand>> {
        let (start, word) = (self.cursor.at, self.cursor.word());
        if let Some(mask) = RegMask::from_name(word) {
            return Ok(Some(Operand::RegMask(mask)));
        }
        self.cursor.at = start;
        let kind = match word {
            _ if register_flag(word).is_some() => return Ok(None),
            "target-flags" => return self.parse_symbol().map(Some),
            // Other versions of LLVM have other named masks.
            _ if word == "CustomRegMask" || word.starts_with("csr_") => Operand::CustomRegMask,
            _ if starts_other(word) => Operand::Other,
            _ if PhysReg::from_name(word).is_some() => {
                return Err(self
                    .cursor
                    .expected("an operand")
                    .help(format!("did you mean `${word}`?"))
                    .into());
            }
            _ => return Err(self.cursor.unknown("operand", start, word, COMMON_WORDS)),
        };
        self.kept_as_text().map(kind).map(Some)
    }

    /// An operand that starts with `%`; `None` for a register, which is left unread.
    fn percent_operand(&mut self) -> Result<Option<Operand>> {
        let start = self.cursor.at;
        let operand = if self.cursor.looks_at("%bb.") {
            self.block_mention().map(Operand::Block)
        } else if self.cursor.eat("%subreg.") {
            self.subregister().map(Operand::SubRegIndex)
        } else if self.cursor.eat("%stack.") {
            self.frame_index(start, |id| id)
        } else if self.cursor.eat("%fixed-stack.") {
            self.frame_index(start, |id| -1 - id)
        } else if ["%const.", "%jump-table.", "%ir-block.", "%ir."]
            .iter()
            .any(|kind| self.cursor.looks_at(kind))
        {
            self.kept_as_text().map(Operand::Other)
        } else {
            return Ok(None);
        };
        operand.map(Some)
    }

    fn frame_index(&mut self, start: usize, index_of: fn(i32) -> i32) -> Result<Operand> {
        let index = index_of(self.cursor.decimal()?);
        if self.cursor.eat(".") {
            self.cursor.word();
        }
        if self.frame_indexes.binary_search(&index).is_err() {
            let list = if index < 0 { "fixedStack" } else { "stack" };
            return Err(self
                .cursor
                .error(start..self.cursor.at, format!("this object is not in the `{list}:` list")));
        }
        Ok(Operand::FrameIndex(index))
    }

    fn subregister(&mut self) -> Result<SubReg> {
        let (start, name) = (self.cursor.at, self.cursor.word());
        SubReg::from_name(name).ok_or_else(|| {
            self.cursor.unknown("subregister", start, name, SubReg::all().filter_map(SubReg::name))
        })
    }

    /// Reads `$name`; `None` is `$noreg`.
    pub(super) fn physical_register(&mut self) -> Result<Option<PhysReg>> {
        self.cursor.at += 1;
        let (start, name) = (self.cursor.at, self.cursor.name());
        match PhysReg::from_name(name) {
            None if name != "noreg" => Err(self.cursor.unknown("register", start, name, COMMON_REGISTERS)),
            reg => Ok(reg),
        }
    }

    /// Adds a register with its flags, of which `flags` are already read or implied.
    pub(super) fn register(&mut self, mut flags: RegFlags) -> Result<()> {
        while self.cursor.skip().is_ascii_lowercase() {
            let (start, word) = (self.cursor.at, self.cursor.word());
            flags |=
                register_flag(word).ok_or_else(|| self.cursor.unknown("flag", start, word, COMMON_WORDS))?;
        }
        let reg = match self.cursor.peek() {
            b'$' => self.physical_register()?.map_or(Reg::None, Reg::Phys),
            b'%' => self.virtual_register(flags)?,
            b'_' if self.cursor.eat_word("_") => Reg::None,
            _ => return Err(self.cursor.expected("a register")),
        };
        let mut tied_def = None;
        while self.cursor.skip() == b'(' {
            self.cursor.at += 1;
            match reg {
                _ if self.cursor.eat_token("tied-def") => tied_def = Some(self.cursor.number()?),
                Reg::Virt(vreg, _) => self.generic_type(vreg)?,
                _ => return Err(self.cursor.expected("`tied-def`")),
            }
            self.cursor.expect(")")?;
        }
        self.operands.push(Operand::Reg(RegOperand { reg, flags, tied_def }));
        Ok(())
    }

    fn virtual_register(&mut self, flags: RegFlags) -> Result<Reg> {
        let start = self.cursor.at;
        self.cursor.at += 1;
        let vreg = if self.cursor.peek().is_ascii_digit() {
            self.vregs.numbered(self.cursor.decimal()?, start)
        } else {
            match self.cursor.name() {
                "" => return Err(self.cursor.expected("a register's number or name")),
                name => self.vregs.named(self.function.intern(name), start),
            }
        };
        let sub = if self.cursor.eat(".") { self.subregister()? } else { SubReg::NONE };
        if self.cursor.skip() == b':' && self.cursor.peek_at(1) != b':' {
            self.cursor.at += 1;
            self.cursor.skip();
            let (at, class) = (self.cursor.at, self.cursor.word());
            self.vregs.classify(&self.cursor, vreg, class, at)?;
        }
        if flags.contains(RegFlags::DEF) {
            self.vregs.count_write(vreg, sub != SubReg::NONE);
        }
        Ok(Reg::Virt(vreg, sub))
    }

    fn generic_type(&mut self, vreg: VReg) -> Result<()> {
        if !matches!(self.cursor.peek(), b'a'..=b'z' | b'<') {
            return Err(self.cursor.expected("a type, such as `s32`, or `tied-def`"));
        }
        let ty = self.function.intern(self.cursor.balanced(b",")?);
        self.vregs.info(vreg).ty = Some(ty);
        Ok(())
    }
}
