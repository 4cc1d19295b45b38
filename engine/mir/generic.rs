//! GlobalISel: typed registers, and the constants and predicates that MIR spells as IR does.
//!
//! In memory those are plain immediates. An integer is sign-extended from the width of the result, a float of any
//! width is the bits of a double, and a predicate is LLVM's number for it. Other constants stay text.

use rustc_apfloat::ieee::{Double, Half};
use rustc_apfloat::{Float, FloatConvert};

use super::{Function, Instr, Operand, Reg, VReg, VRegInfo};
use crate::target::{Bank, GenericArg, GenericImmediate, LowLevelType, NamedValue, RegisterBank, SubReg};

impl VRegInfo {
    /// The register file of its class, or of its bank if it is generic.
    #[inline]
    pub fn get_bank(&self) -> Option<Bank> {
        self.class.map_or_else(|| self.register_bank()?.register_file(), |class| class.bank())
    }

    /// The bank of a generic register, once it has one.
    pub fn register_bank(&self) -> Option<RegisterBank> {
        RegisterBank::ALL.get(usize::from(self.bank?).checked_sub(1)?).copied()
    }
}

fn parse_integer(text: &str) -> Option<i64> {
    let (ty, digits) = text.split_once(' ')?;
    let shift = 64_u32.checked_sub(ty.strip_prefix('i')?.parse().ok()?).filter(|&shift| shift < 64)?;
    let value: i128 = match digits.trim() {
        "true" => 1,
        "false" => 0,
        digits => digits.parse().ok()?,
    };
    Some((value as i64) << shift >> shift)
}

fn parse_float(text: &str) -> Option<i64> {
    let (ty, digits) = text.split_once(' ').filter(|(ty, _)| matches!(*ty, "half" | "float" | "double"))?;
    let value = if let Some(hex) = digits.strip_prefix("0xH").filter(|_| ty == "half") {
        let double: Double =
            Half::from_bits(u16::from_str_radix(hex, 16).ok()?.into()).convert(&mut false).value;
        f64::from_bits(double.to_bits() as u64)
    } else if let Some(hex) = digits.strip_prefix("0x") {
        f64::from_bits(u64::from_str_radix(hex, 16).ok()?)
    } else {
        digits.parse().ok()?
    };
    // A conversion may change the payload of a NaN.
    (!value.is_nan()).then_some(value.to_bits() as i64)
}

/// As LLVM prints it: in decimal if six digits are exact, else in hexadecimal.
fn format_float(value: i64, bits: u32) -> String {
    if bits == 16 {
        let half: Half = Double::from_bits((value as u64).into()).convert(&mut false).value;
        return format!("half 0xH{:04X}", half.to_bits());
    }
    let (ty, number) = (if bits == 32 { "float" } else { "double" }, f64::from_bits(value as u64));
    let decimal = format!("{number:.5e}");
    match decimal.split_once('e').filter(|_| decimal.parse() == Ok(number)) {
        Some((digits, exponent)) => format!("{ty} {digits}0e{:+03}", exponent.parse().unwrap_or(0)),
        None => format!("{ty} 0x{value:X}"),
    }
}

/// The keyword in MIR, and the prefix of the named values.
fn get_predicate_spelling(kind: GenericImmediate) -> (&'static str, &'static str) {
    if kind == GenericImmediate::IntegerPredicate { ("intpred", "ICMP_") } else { ("floatpred", "FCMP_") }
}

impl Function {
    /// Whether LLVM's legalizer has run on it.
    pub fn is_legalized(&self) -> bool {
        self.is_legalized
    }

    /// The type of a whole virtual register, if it has one.
    pub fn get_type(&self, reg: Reg) -> Option<LowLevelType> {
        let Reg::Virt(vreg, SubReg::NONE) = reg else { return None };
        let info = self.vreg(vreg);
        info.placeholder_type.or_else(|| LowLevelType::from_name(self.text(info.ty?)))
    }

    /// The bank of a generic register, once it has one.
    pub fn get_register_bank(&self, reg: Reg) -> Option<RegisterBank> {
        if let Reg::Virt(vreg, _) = reg { self.vreg(vreg).register_bank() } else { None }
    }

    /// Makes `vreg` a generic register of type `ty` in `bank`.
    pub fn set_generic_type(&mut self, vreg: VReg, ty: LowLevelType, bank: Option<RegisterBank>) {
        let ty = Some(self.intern(&ty.to_string()));
        let info = &mut self.vregs[vreg.index()];
        (info.class, info.ty, info.bank) = (None, ty, bank.map(|bank| bank as u8 + 1));
    }

    /// An operand as the type check sees it.
    pub fn get_generic_arg(&self, operand: &Operand) -> GenericArg {
        match *operand {
            Operand::Imm(value) | Operand::Symbolic(_, value) => GenericArg::Imm(value),
            Operand::Reg(operand) if let Some(ty) = self.get_type(operand.reg) => {
                GenericArg::Typed(ty, self.get_register_bank(operand.reg))
            }
            _ => GenericArg::Other,
        }
    }

    /// The type of the first operand of `instr`.
    pub fn get_result_type(&self, instr: &Instr) -> Option<LowLevelType> {
        self.get_type(instr.operands.first()?.as_reg()?.reg)
    }

    /// Turns the constants and predicates that were read as text into immediates, where that loses nothing.
    pub(super) fn parse_generic_immediates(&mut self) {
        if self.vregs.iter().all(|info| info.ty.is_none()) {
            return;
        }
        for id in Vec::from_iter(self.all_instrs()) {
            if let Some(value) = self.parse_generic_immediate(&self[id]) {
                self[id].operands[1] = Operand::Imm(value);
            }
        }
    }

    fn parse_generic_immediate(&self, instr: &Instr) -> Option<i64> {
        let kind = instr.opcode.get_generic_immediate()?;
        let Operand::Other(text) = *instr.operands.get(1)? else { return None };
        let (text, bits) = (self.text(text), self.get_result_type(instr)?.bits());
        match kind {
            GenericImmediate::Integer => parse_integer(text),
            GenericImmediate::Float if matches!(bits, 16 | 32 | 64) => parse_float(text),
            GenericImmediate::Float => None,
            _ => {
                let (keyword, prefix) = get_predicate_spelling(kind);
                let name = text.strip_prefix(keyword)?.trim_matches(['(', ')', ' ']);
                Some(NamedValue::from_name(&format!("{prefix}{}", name.to_ascii_uppercase()))?.value)
            }
        }
    }

    /// The MIR text of the immediate `value` as operand 1 of `instr`, unless that is a plain number.
    pub fn format_generic_immediate(&self, instr: &Instr, value: i64) -> Option<String> {
        let kind = instr.opcode.get_generic_immediate()?;
        Some(match (kind, self.get_result_type(instr)?.bits()) {
            (GenericImmediate::Integer, 1) => format!("i1 {}", value != 0),
            (GenericImmediate::Integer, bits) => format!("i{bits} {value}"),
            (GenericImmediate::Float, bits) => format_float(value, bits),
            _ => {
                let (keyword, prefix) = get_predicate_spelling(kind);
                let mut matches = NamedValue::all().filter(|named| named.value == value);
                let name = matches.find_map(|named| named.name.strip_prefix(prefix))?;
                format!("{keyword}({})", name.to_ascii_lowercase())
            }
        })
    }
}
