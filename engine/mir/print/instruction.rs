//! Instructions and operands.

use std::fmt::Display;

use super::Put;
use crate::mir::{Function, Instr, InstrFlags, InstrId, Operand, Reg, RegFlags, RegOperand, VReg, VRegInfo};
use crate::target::{Opcode, PhysReg, Property};

/// The flags after `implicit` or `def`, in llc's order.
const FLAG_NAMES: [(RegFlags, &str); 6] = [
    (RegFlags::INTERNAL, "internal "),
    (RegFlags::DEAD, "dead "),
    (RegFlags::KILLED, "killed "),
    (RegFlags::UNDEF, "undef "),
    (RegFlags::EARLY_CLOBBER, "early-clobber "),
    (RegFlags::RENAMABLE, "renamable "),
];

/// Where a virtual register is written, which decides where its class is printed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Written {
    Nowhere,
    AfterOpcode,
    BeforeEquals,
}

pub(super) struct Printer<'a> {
    function: &'a Function,
    /// Empty when printing a lone instruction.
    written: Vec<Written>,
    /// For each virtual register, whether it shows only the class that it was read with, and only before `=`.
    is_plain: Vec<bool>,
}

/// The number of operands that stand before `=`.
fn result_count(instr: &Instr) -> usize {
    let is_result = |operand: &&Operand| operand.is(RegFlags::DEF) && !operand.is(RegFlags::IMPLICIT);
    instr.operands.iter().take_while(is_result).count()
}

impl<'a> Printer<'a> {
    pub fn for_body(function: &'a Function) -> Self {
        let mut written = vec![Written::Nowhere; function.vreg_count()];
        let nodes =
            (0..if written.is_empty() { 0 } else { function.instr_capacity() }).map(InstrId::from_index);
        for id in nodes.filter(|&id| function.is_present(id)) {
            let (instr, results) = (&function[id], result_count(&function[id]));
            // A line that can be copied writes no virtual register after its opcode.
            let count =
                if function.nodes[id.index()].text_length > 0 { results } else { instr.operands.len() };
            for (index, operand) in instr.operands[..count].iter().enumerate() {
                if let Operand::Reg(RegOperand { reg: Reg::Virt(vreg, _), flags, .. }) = operand
                    && flags.contains(RegFlags::DEF)
                {
                    let here = if index < results { Written::BeforeEquals } else { Written::AfterOpcode };
                    written[vreg.index()] = written[vreg.index()].max(here);
                }
            }
        }
        let is_plain = |(info, written): (&VRegInfo, &Written)| {
            *written == Written::BeforeEquals && !info.class_changed && info.ty.is_none()
        };
        Self { function, is_plain: function.vregs.iter().zip(&written).map(is_plain).collect(), written }
    }

    /// The text in `source` of an instruction that is printed as it stands there.
    #[inline]
    pub fn unchanged<'s>(&self, id: InstrId, source: &'s [u8]) -> Option<&'s [u8]> {
        let node = &self.function.nodes[id.index()];
        let is_plain = |operand: &Operand| match operand {
            Operand::Reg(RegOperand { reg: Reg::Virt(vreg, _), .. }) => self.is_plain[vreg.index()],
            _ => true,
        };
        (node.text_length > 0 && (self.is_plain.is_empty() || node.instr.operands.iter().all(is_plain)))
            .then(|| &source[node.instr.origin as usize..][..node.text_length.into()])
    }

    pub fn instr(&self, instr: &Instr, out: &mut Vec<u8>) {
        let function = self.function;
        let results = result_count(instr);
        for (index, operand) in instr.operands[..results].iter().filter_map(Operand::as_reg).enumerate() {
            self.register(operand, true, true, out);
            if index + 1 < results { out.put(", ") } else { out.put(" = ") }
        }
        if instr.flags == InstrFlags::NOFPEXCEPT {
            out.put("nofpexcept ");
        } else if !instr.flags.is_empty() {
            for (_, name) in InstrFlags::MIR_NAMES.iter().filter(|(flag, _)| instr.flags.contains(*flag)) {
                out.put(name);
                out.push(b' ');
            }
        }
        out.put(instr.opaque.map_or_else(|| instr.opcode.name(), |name| function.text(name)));
        // Whether the use and the def of `$vcc` that the description lists are behind us.
        let mut vcc_printed = [false; 2];
        let is_generic = instr.opcode.has(Property::Generic);
        for (index, operand) in instr.operands.iter().enumerate().skip(results) {
            if index > results {
                out.put(", ")
            } else {
                out.push(b' ')
            }
            match operand {
                Operand::Imm(value)
                    if is_generic
                        && index == 1
                        && let Some(text) = function.format_generic_immediate(instr, *value) =>
                {
                    out.put(&text)
                }
                Operand::Imm(value) => out.put_number(*value),
                Operand::Reg(RegOperand {
                    reg: Reg::Phys(reg),
                    flags: RegFlags::IMPLICIT,
                    tied_def: None,
                }) if matches!(*reg, PhysReg::EXEC | PhysReg::MODE) => {
                    if *reg == PhysReg::EXEC {
                        out.put("implicit $exec")
                    } else {
                        out.put("implicit $mode")
                    }
                }
                Operand::Reg(operand) if operand.reg == Reg::Phys(PhysReg::VCC_LO) => {
                    self.register(&as_llc_reads(instr.opcode, *operand, &mut vcc_printed), false, true, out);
                }
                Operand::Reg(operand) => {
                    self.register(operand, false, !is_generic || self.first_of_its_type(instr, index), out);
                }
                _ => self.operand(operand, out),
            }
            if instr.opcode == Opcode::INLINEASM
                && let Ok(found) =
                    function.asm_notes.binary_search_by_key(&(instr.origin, index), |note| note.0)
            {
                out.push(b' ');
                out.put(function.text(function.asm_notes[found].1));
            }
        }
        if let Some(attributes) = instr.attributes {
            out.put(if instr.operands.len() > results { ", " } else { " " });
            out.put(function.text(attributes));
        }
        if let Some(location) = instr.debug_location {
            out.put(if instr.operands.len() > results || instr.attributes.is_some() { ", " } else { " " });
            out.put("debug-location ");
            out.put(function.text(location));
        }
        if let Some(memory) = instr.memory {
            out.put(" :: ");
            out.put(function.text(memory));
        }
    }

    /// A generic instruction shows each of its types once. Any repeat that llc needs is on the register's def.
    fn first_of_its_type(&self, instr: &Instr, index: usize) -> bool {
        let ty = |operand: &Operand| match operand.as_reg()?.reg {
            Reg::Virt(vreg, _) => self.function.vreg(vreg).ty,
            _ => None,
        };
        let (earlier, this) = (&instr.operands[..index], &instr.operands[index]);
        instr.opcode.has(Property::Variadic) || earlier.iter().all(|other| ty(other) != ty(this))
    }

    fn operand(&self, operand: &Operand, out: &mut Vec<u8>) {
        let function = self.function;
        match *operand {
            Operand::Reg(ref operand) => self.register(operand, false, true, out),
            Operand::Imm(value) | Operand::Symbolic(_, value) => out.put_number(value),
            Operand::FrameIndex(index) if index < 0 => {
                out.put("%fixed-stack.");
                out.put_number(-1 - index);
            }
            Operand::FrameIndex(index) => {
                out.put("%stack.");
                out.put_number(index);
                if let Ok(found) = function.stack_names.binary_search_by_key(&index, |&(id, _)| id) {
                    out.push(b'.');
                    out.put(function.text(function.stack_names[found].1));
                }
            }
            Operand::Block(block) => {
                out.put("%bb.");
                out.put_number(function.block(block).number);
            }
            Operand::SubRegIndex(sub) => {
                out.put("%subreg.");
                out.put(sub.name().unwrap_or("<none>"));
            }
            Operand::RegMask(mask) => out.put(mask.name()),
            Operand::Global(text, offset) => {
                out.put(function.text(text));
                if offset != 0 {
                    out.put(if offset < 0 { " - " } else { " + " });
                    out.put(itoa::Buffer::new().format(offset.unsigned_abs()));
                }
            }
            Operand::CustomRegMask(text) | Operand::Other(text) => out.put(function.text(text)),
        }
    }

    fn register(&self, operand: &RegOperand, is_result: bool, typed: bool, out: &mut Vec<u8>) {
        let (mut flags, is_def) = (operand.flags, operand.flags.contains(RegFlags::DEF));
        match (flags.contains(RegFlags::IMPLICIT), is_def) {
            (true, true) => out.put("implicit-def "),
            (true, false) => out.put("implicit "),
            (false, true) if !is_result => out.put("def "),
            _ => {}
        }
        if !matches!(operand.reg, Reg::Phys(_)) {
            flags -= RegFlags::RENAMABLE;
        }
        let usual = RegFlags::DEF | RegFlags::IMPLICIT | RegFlags::KILLED | RegFlags::RENAMABLE;
        if usual.contains(flags) {
            flags.contains(RegFlags::KILLED).then(|| out.put("killed "));
            flags.contains(RegFlags::RENAMABLE).then(|| out.put("renamable "));
        } else {
            FLAG_NAMES.iter().filter(|(flag, _)| flags.contains(*flag)).for_each(|(_, name)| out.put(name));
        }
        let mut ty = None;
        match operand.reg {
            Reg::None => out.put("$noreg"),
            Reg::Phys(reg) => {
                out.push(b'$');
                reg.write_name(out);
            }
            Reg::Virt(vreg, sub) => {
                let info = self.function.vreg(vreg);
                out.push(b'%');
                match info.name {
                    Some(name) => out.put(self.function.text(name)),
                    None => out.put_number(
                        vreg.placeholder_serial()
                            .map_or(info.number, |serial| self.function.next_vreg_number + serial),
                    ),
                }
                if sub.halves != 0 {
                    out.push(b'.');
                    out.put(sub.name().unwrap_or("<none>"));
                }
                let needs_class = is_result || self.needs_class(vreg, is_def);
                if needs_class {
                    out.push(b':');
                    out.put(info.class_name());
                }
                ty = info.ty.filter(|_| typed || needs_class);
            }
        }
        if let Some(def) = operand.tied_def {
            out.put("(tied-def ");
            out.put_number(def);
            out.push(b')');
        }
        // llc reads a tie or a type, never both.
        if let Some(ty) = ty.filter(|_| operand.tied_def.is_none()) {
            out.push(b'(');
            out.put(self.function.text(ty));
            out.push(b')');
        }
    }

    /// Whether a register after the opcode must show its class, because nothing else does.
    fn needs_class(&self, vreg: VReg, is_def: bool) -> bool {
        match self.written.get(vreg.index()) {
            Some(Written::Nowhere) => true,
            Some(Written::AfterOpcode) => is_def && self.function.vreg(vreg).declared_at == 0,
            Some(Written::BeforeEquals) | None => false,
        }
    }
}

/// In wave32 llc holds and prints an opcode's implicit `$vcc` as `$vcc_lo`, but reads only `$vcc`.
fn as_llc_reads(opcode: Opcode, mut operand: RegOperand, printed: &mut [bool; 2]) -> RegOperand {
    if operand.flags.contains(RegFlags::IMPLICIT) {
        let is_def = operand.flags.contains(RegFlags::DEF);
        let described = if is_def { opcode.implicit_defs() } else { opcode.implicit_uses() };
        if described.contains(&PhysReg::VCC) && !std::mem::replace(&mut printed[usize::from(is_def)], true) {
            operand.reg = Reg::Phys(PhysReg::VCC);
        }
    }
    operand
}

impl Function {
    /// An instruction as MIR, with no indentation or newline.
    pub fn display(&self, instr: &Instr) -> impl Display + use<> {
        self.shown(|printer, out| printer.instr(instr, out))
    }

    /// An operand as it would stand after the opcode.
    pub fn display_operand(&self, operand: &Operand) -> impl Display + use<> {
        self.shown(|printer, out| printer.operand(operand, out))
    }

    fn shown(&self, print: impl FnOnce(&Printer<'_>, &mut Vec<u8>)) -> String {
        let mut out = Vec::new();
        print(&Printer { function: self, written: Vec::new(), is_plain: Vec::new() }, &mut out);
        String::from_utf8_lossy(&out).into_owned()
    }
}
