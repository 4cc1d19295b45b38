//! One instruction: results, flags, opcode, operands, attributes and memory operands.

use memchr::{memchr_iter, memchr3};

use super::cursor::Cursor;
use super::operand::register_flag;
use super::{Reader, Result, describe};
use crate::diagnostic::Diagnostic;
use crate::mir::yaml::line_end;
use crate::mir::{BlockId, Instr, InstrFlags, Operand, RegFlags, Text};
use crate::target::Opcode;

/// Whether one of the words that may follow the operands comes next.
fn at_attribute(cursor: &Cursor<'_>) -> bool {
    matches!(cursor.peek(), b'd' | b'p' | b'h' | b'm' | b'c')
        && matches!(
            { *cursor }.word(),
            "debug-location"
                | "debug-instr-number"
                | "deactivation-symbol"
                | "pre-instr-symbol"
                | "post-instr-symbol"
                | "pcsections"
                | "heap-alloc-marker"
                | "mmra"
                | "cfi-type"
        )
}

impl<'a> Reader<'a> {
    /// Adds the next instruction to a block.
    pub(super) fn instruction(&mut self, block: BlockId, bundled: bool) -> Result<()> {
        let origin = self.cursor.at as u32;
        self.operands.clear();
        let tidy = self.tidy_instruction();
        let (flags, opcode, opaque) = match tidy {
            Some((flags, opcode)) => (flags, opcode, None),
            None => self.untidy_instruction(origin)?,
        };
        let (mut attributes, mut debug_location, mut memory) = (None, None, None);
        let mut is_tidy = tidy.is_some();
        if self.cursor.peek() != b'\n' {
            let mut rest = self.cursor.rest();
            if at_attribute(&self.cursor) {
                rest.eat({ self.cursor }.balanced(b"")?);
                (attributes, debug_location) = self.parse_attributes()?;
            }
            if self.cursor.eat_token("::") {
                let text = self.memory_operands()?;
                memory = Some(self.function.intern(text));
                is_tidy &= rest.eat(" :: ") && rest.eat(text);
            }
            is_tidy &= rest.peek() == b'\n';
        }
        let operands = self.operands.clone();
        let instr =
            Instr { opcode, flags, operands, bundled, opaque, attributes, debug_location, memory, origin };
        let id = self.function.push(block, instr);
        if is_tidy {
            self.function.nodes[id.index()].text_length =
                u16::try_from(self.cursor.at - origin as usize).unwrap_or(0);
        }
        Ok(())
    }

    /// Parses the comma-separated attributes. Returns all but the debug location, and the debug location.
    fn parse_attributes(&mut self) -> Result<(Option<Text>, Option<Text>)> {
        let (start, mut end, mut debug_location) = (self.cursor.at, self.cursor.at, None);
        while at_attribute(&self.cursor) {
            if self.cursor.eat_word("debug-location") {
                self.cursor.skip();
                debug_location = Some(self.function.intern(self.cursor.balanced(b"")?));
                break;
            }
            end = self.cursor.at + self.cursor.balanced(b",")?.len();
            self.cursor.eat_token(",");
            self.cursor.skip();
        }
        Ok(((end > start).then(|| self.function.intern(&self.cursor.text[start..end])), debug_location))
    }

    /// Reads any instruction up to the end of its operands. Gives the name too, if the description doesn't fit.
    #[inline(never)]
    fn untidy_instruction(&mut self, origin: u32) -> Result<(InstrFlags, Opcode, Option<Text>)> {
        self.operands.clear();
        self.results()?;
        let (flags, name) = self.flags_and_opcode()?;
        let name_at = self.cursor.at - name.len();
        let opcode = Opcode::from_name(name);
        if opcode == Some(Opcode::CFI_INSTRUCTION) {
            self.call_frame_directive()?;
        } else {
            self.sources(origin, opcode == Some(Opcode::INLINEASM))?;
        }
        let subtarget = &self.function.subtarget;
        if self.cpu_is_assumed
            && opcode.is_some_and(|opcode| !describe::suits(opcode, &self.operands, subtarget))
        {
            let error = Diagnostic::error(format!("`{}` does not fit llc's generic cpu", self.function.name))
                .label(self.cursor.source, name_at..name_at + name.len(), "this needs another cpu")
                .help("name the cpu with `--mcpu`, as in `--mcpu gfx1100`");
            return Err(error.into());
        }
        Ok(match opcode.filter(|&opcode| describe::complete(opcode, &mut self.operands, subtarget)) {
            Some(opcode) => (flags, opcode, None),
            None => (flags, Opcode::UNKNOWN, Some(self.function.intern(name))),
        })
    }

    /// The registers before `=`, if there are any.
    fn results(&mut self) -> Result<()> {
        let starts_register = match self.cursor.peek() {
            b'%' | b'$' | b'_' => true,
            b'a'..=b'z' => register_flag({ self.cursor }.word()).is_some(),
            _ => false,
        };
        if !starts_register {
            return Ok(());
        }
        loop {
            self.register(RegFlags::DEF)?;
            if !self.cursor.eat_token(",") {
                return self.cursor.expect("=");
            }
        }
    }

    fn flags_and_opcode(&mut self) -> Result<(InstrFlags, &'a str)> {
        let mut flags = InstrFlags::empty();
        loop {
            let first = self.cursor.skip();
            if !first.is_ascii_alphabetic() {
                return Err(self.cursor.expected("an opcode"));
            }
            let (start, word) = (self.cursor.at, self.cursor.word());
            if first.is_ascii_uppercase() {
                return Ok((flags, word));
            }
            flags |= InstrFlags::from_mir_name(word).ok_or_else(|| {
                let flags = InstrFlags::MIR_NAMES.iter().map(|&(_, name)| name);
                self.cursor.unknown(
                    "opcode or flag",
                    start,
                    word,
                    flags.chain(Opcode::all().map(|op| op.name())),
                )
            })?;
        }
    }

    /// The operands after the opcode.
    fn sources(&mut self, origin: u32, is_inline_asm: bool) -> Result<()> {
        // Like llc, we let a comma trail.
        while !matches!(self.cursor.skip(), b'\n' | b':' | b'{' | b'}') && !at_attribute(&self.cursor) {
            self.operand()?;
            if is_inline_asm {
                if let [Operand::Global(text, 0)] = self.operands[..] {
                    self.operands[0] = Operand::Other(text);
                }
                self.asm_note(origin);
            }
            if !self.cursor.eat_token(",") {
                break;
            }
        }
        Ok(())
    }

    /// Keeps the `/* regdef:VGPR_32 */` with which llc explains an inline asm's flag words.
    fn asm_note(&mut self, origin: u32) {
        self.cursor.take_while(|byte| byte == b' ');
        if let Some(note) = self.cursor.block_comment().filter(|note| !note.contains('\n')) {
            let note = self.function.intern(note);
            self.function.asm_notes.push(((origin, self.operands.len() - 1), note));
        }
    }

    /// A CFI directive is one operand, commas and all, and the registers in it are not read.
    fn call_frame_directive(&mut self) -> Result<()> {
        self.cursor.skip();
        let (start, mut end) = (self.cursor.at, self.cursor.at);
        while !at_attribute(&self.cursor) {
            end = self.cursor.at + self.cursor.balanced(b",")?.len();
            if !self.cursor.eat(",") {
                break;
            }
            self.cursor.skip();
        }
        if end > start {
            self.operands.push(Operand::Other(self.function.intern(&self.cursor.text[start..end])));
        }
        Ok(())
    }

    fn memory_operands(&mut self) -> Result<&'a str> {
        if self.cursor.skip() != b'(' {
            return Err(self.cursor.expected("a memory operand in parentheses"));
        }
        let end = line_end(self.cursor.bytes(), self.cursor.at);
        let line = &self.cursor.text[self.cursor.at..end];
        // Nearly always they are the whole rest of the line, which is far quicker to check than to scan.
        let count = |bracket| memchr_iter(bracket, line.as_bytes()).count();
        let plain = line.ends_with(')') && memchr3(b';', b'{', b'}', line.as_bytes()).is_none();
        if plain && count(b'(') == count(b')') {
            self.cursor.at = end;
            return Ok(line);
        }
        self.cursor.balanced(b"")
    }
}
