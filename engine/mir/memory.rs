//! Memory operands: LLVM's `MachineMemOperand`.

use std::fmt;

use bitflags::bitflags;

use super::{Function, Instr, Text};

bitflags! {
    /// The flags of a memory operand.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct MemoryFlags: u16 {
        /// `volatile`.
        const VOLATILE = 1;
        /// `non-temporal`.
        const NON_TEMPORAL = 1 << 1;
        /// `dereferenceable`.
        const DEREFERENCEABLE = 1 << 2;
        /// `invariant`.
        const INVARIANT = 1 << 3;
        /// `"amdgpu-noclobber"`.
        const NO_CLOBBER = 1 << 4;
        /// `"amdgpu-last-use"`.
        const LAST_USE = 1 << 5;
        /// `"amdgpu-cooperative"`.
        const COOPERATIVE = 1 << 6;
        /// The access reads memory.
        const LOAD = 1 << 7;
        /// The access writes memory.
        const STORE = 1 << 8;
    }
}

impl MemoryFlags {
    /// Each flag with its spelling in MIR, in the order that llc prints them.
    pub const MIR_NAMES: [(Self, &str); 9] = [
        (Self::VOLATILE, "volatile"),
        (Self::NON_TEMPORAL, "non-temporal"),
        (Self::DEREFERENCEABLE, "dereferenceable"),
        (Self::INVARIANT, "invariant"),
        (Self::NO_CLOBBER, "\"amdgpu-noclobber\""),
        (Self::LAST_USE, "\"amdgpu-last-use\""),
        (Self::COOPERATIVE, "\"amdgpu-cooperative\""),
        (Self::LOAD, "load"),
        (Self::STORE, "store"),
    ];
}

/// The ordering of an atomic access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum AtomicOrdering {
    Unordered,
    Monotonic,
    Acquire,
    Release,
    AcquireRelease,
    SequentiallyConsistent,
}

impl AtomicOrdering {
    /// The spelling in MIR.
    pub fn name(self) -> &'static str {
        ORDERING_NAMES[self as usize].1
    }
}

const ORDERING_NAMES: [(AtomicOrdering, &str); 6] = [
    (AtomicOrdering::Unordered, "unordered"),
    (AtomicOrdering::Monotonic, "monotonic"),
    (AtomicOrdering::Acquire, "acquire"),
    (AtomicOrdering::Release, "release"),
    (AtomicOrdering::AcquireRelease, "acq_rel"),
    (AtomicOrdering::SequentiallyConsistent, "seq_cst"),
];

/// What the offset of a memory operand is relative to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum MemoryBase {
    /// Any address.
    #[default]
    Unknown,
    /// A stack object, numbered like [`super::Operand::FrameIndex`].
    FrameIndex(i32),
    /// An IR value or a pseudo source value, as MIR spells it.
    Value(Box<str>),
}

/// One memory operand.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct MemOperand {
    /// Its flags, the direction included.
    pub flags: MemoryFlags,
    /// The quoted name of the synchronization scope; `None` for the system scope.
    pub sync_scope: Option<Box<str>>,
    /// `None` unless the access is atomic.
    pub ordering: Option<AtomicOrdering>,
    /// The ordering of a compare-and-swap that fails.
    pub failure_ordering: Option<AtomicOrdering>,
    /// The number of bytes accessed, if known.
    pub size: Option<u64>,
    /// The pointer.
    pub base: MemoryBase,
    /// The distance in bytes from `base`.
    pub offset: i64,
    /// The alignment of `base` in bytes.
    pub base_alignment: u64,
    /// The address space; 0 is flat.
    pub address_space: u32,
    /// The alias metadata, each as in `!alias.scope !3`. `!range` describes the value, and is not kept.
    pub alias_metadata: Vec<Box<str>>,
}

impl MemOperand {
    /// Whether the access is volatile or atomic.
    pub fn is_ordered(&self) -> bool {
        self.flags.contains(MemoryFlags::VOLATILE) || self.ordering.is_some()
    }

    /// The alignment of the accessed address in bytes.
    pub fn alignment(&self) -> u64 {
        1 << (self.base_alignment | self.offset as u64).trailing_zeros().min(63)
    }

    /// Parses the text after `::`. An operand that is not understood becomes a volatile access to any address.
    pub(super) fn parse_list(text: &str) -> Box<[Self]> {
        let flags = MemoryFlags::VOLATILE | MemoryFlags::LOAD | MemoryFlags::STORE;
        let unknown = || Self { flags, base_alignment: 1, ..Self::default() };
        Tokens(text)
            .filter(|&token| token != ",")
            .map(|token| Self::parse(token).unwrap_or_else(unknown))
            .collect()
    }

    fn parse(text: &str) -> Option<Self> {
        let mut tokens = Tokens(strip_parentheses(text)?).peekable();
        let mut operand = Self::default();
        let size = loop {
            let token = tokens.next()?;
            if let Some(&(flag, _)) = MemoryFlags::MIR_NAMES.iter().find(|(_, name)| *name == token) {
                operand.flags |= flag;
            } else if let Some(&(ordering, _)) = ORDERING_NAMES.iter().find(|(_, name)| *name == token) {
                let is_second = operand.ordering.is_some();
                *(if is_second { &mut operand.failure_ordering } else { &mut operand.ordering }) =
                    Some(ordering);
            } else if token == "syncscope" {
                operand.sync_scope = Some(strip_parentheses(tokens.next()?)?.into());
            } else {
                break token;
            }
        };
        operand.size = match strip_parentheses(size) {
            Some(ty) => Some(parse_type_bits(ty)?.div_ceil(8)),
            None if size == "unknown-size" => None,
            None => Some(size.parse().ok()?),
        };
        operand.base_alignment = operand.size.unwrap_or(1).checked_next_power_of_two()?;
        if tokens.next_if(|token| matches!(*token, "from" | "into" | "on")).is_some() {
            let words = Vec::from_iter(std::iter::from_fn(|| {
                tokens.next_if(|token| !matches!(*token, "," | "+" | "-"))
            }));
            operand.base = parse_base(&words.join(" "));
            if let Some(sign) = tokens.next_if(|&token| token != ",") {
                operand.offset = format!("{sign}{}", tokens.next()?).parse().ok()?;
            }
        }
        while let Some(key) = tokens.nth(1) {
            let value = tokens.next()?;
            match key {
                "align" | "basealign" => operand.base_alignment = value.parse().ok()?,
                "addrspace" => operand.address_space = value.parse().ok()?,
                "!range" => {}
                _ if key.starts_with('!') => operand.alias_metadata.push(format!("{key} {value}").into()),
                _ => return None,
            }
        }
        Some(operand)
    }
}

fn strip_parentheses(text: &str) -> Option<&str> {
    text.strip_prefix('(')?.strip_suffix(')')
}

/// The width of a low-level type, such as `s32`, `p1` or `<4 x s16>`.
pub fn parse_type_bits(ty: &str) -> Option<u64> {
    if let Some(vector) = ty.strip_prefix('<') {
        let (count, element) = vector.strip_suffix('>')?.split_once(" x ")?;
        return count.trim().parse::<u64>().ok()?.checked_mul(parse_scalar_bits(element.trim())?);
    }
    parse_scalar_bits(ty)
}

fn parse_scalar_bits(ty: &str) -> Option<u64> {
    let (kind, number) = ty.split_at(ty.find(|character: char| character.is_ascii_digit())?);
    match kind {
        "s" | "i" | "f" | "bf" => number.parse().ok(),
        "p" => Some(crate::target::get_pointer_bits(number.parse().ok()?).into()),
        _ => None,
    }
}

fn parse_base(text: &str) -> MemoryBase {
    let parse_id = |prefix| text.strip_prefix(prefix)?.split('.').next()?.parse::<i32>().ok();
    if let Some(id) = parse_id("%stack.") {
        MemoryBase::FrameIndex(id)
    } else if let Some(id) = parse_id("%fixed-stack.") {
        MemoryBase::FrameIndex(!id)
    } else if text == "unknown-address" {
        MemoryBase::Unknown
    } else {
        MemoryBase::Value(text.into())
    }
}

/// Splits text into commas, parenthesized groups and words. Quoted text stays within its token.
struct Tokens<'a>(&'a str);

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let text = self.0.trim_ascii_start();
        let (mut depth, mut quote) = (0_u32, None);
        let is_word = !text.starts_with(['(', ',']);
        let end = text.bytes().enumerate().find_map(|(index, byte)| {
            match (quote, byte) {
                (Some(open), _) if byte == open => quote = None,
                (Some(_), _) => {}
                (None, b'"' | b'`') => quote = Some(byte),
                (None, b' ' | b'\t' | b'\n' | b',' | b'(') if is_word && depth == 0 => return Some(index),
                (None, b'(' | b'{' | b'<') => depth += 1,
                (None, b')' | b'}' | b'>') => depth = depth.saturating_sub(1),
                _ => {}
            }
            (!is_word && depth == 0).then_some(index + 1)
        });
        let token;
        (token, self.0) = text.split_at(end.unwrap_or(text.len()));
        (!token.is_empty()).then_some(token)
    }
}

impl fmt::Display for MemOperand {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "(")?;
        for (_, name) in MemoryFlags::MIR_NAMES.iter().filter(|(flag, _)| self.flags.contains(*flag)) {
            write!(out, "{name} ")?;
        }
        if let Some(scope) = &self.sync_scope {
            write!(out, "syncscope({scope}) ")?;
        }
        for ordering in [self.ordering, self.failure_ordering].into_iter().flatten() {
            write!(out, "{} ", ordering.name())?;
        }
        match self.size {
            Some(size) => write!(out, "(s{})", u128::from(size) * 8)?,
            None => write!(out, "unknown-size")?,
        }
        let preposition =
            match (self.flags.contains(MemoryFlags::LOAD), self.flags.contains(MemoryFlags::STORE)) {
                (true, true) => "on",
                (true, false) => "from",
                (false, _) => "into",
            };
        match &self.base {
            MemoryBase::Unknown if self.offset == 0 => {}
            MemoryBase::Unknown => write!(out, " {preposition} unknown-address")?,
            MemoryBase::FrameIndex(index @ 0..) => write!(out, " {preposition} %stack.{index}")?,
            MemoryBase::FrameIndex(index) => write!(out, " {preposition} %fixed-stack.{}", !index)?,
            MemoryBase::Value(value) => write!(out, " {preposition} {value}")?,
        }
        if self.offset != 0 {
            write!(out, " {} {}", if self.offset < 0 { '-' } else { '+' }, self.offset.unsigned_abs())?;
        }
        if Some(self.alignment()) != self.size {
            write!(out, ", align {}", self.alignment())?;
        }
        if self.alignment() != self.base_alignment {
            write!(out, ", basealign {}", self.base_alignment)?;
        }
        for metadata in &self.alias_metadata {
            write!(out, ", {metadata}")?;
        }
        if self.address_space != 0 {
            write!(out, ", addrspace {}", self.address_space)?;
        }
        write!(out, ")")
    }
}

impl Function {
    /// The memory operands of `instr`. Each distinct list is parsed once, on first use.
    pub fn memory_operands(&self, instr: &Instr) -> &[MemOperand] {
        instr.memory.map_or(&[], |text| self.texts.get_memory_operands(text))
    }

    /// The value for [`Instr::memory`] that stands for `operands`.
    pub fn intern_memory_operands(&mut self, operands: &[MemOperand]) -> Option<Text> {
        let format = || Vec::from_iter(operands.iter().map(MemOperand::to_string)).join(", ");
        (!operands.is_empty()).then(|| self.intern(&format()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operands_round_trip() {
        for text in [
            "(load (s32))",
            "(store (s64) into %stack.3 + 4, align 4, basealign 16, addrspace 5)",
            "(load (s32) from %fixed-stack.0, addrspace 5)",
            "(dereferenceable invariant load (s128) from `ptr addrspace(4) poison` - 16, addrspace 4)",
            "(volatile load store syncscope(\"agent\") seq_cst monotonic (s32) on %ir.\"a, (b\", addrspace 1)",
            "(\"amdgpu-noclobber\" load (s16) from %ir.p, !tbaa !4, !alias.scope !{!5, !6}, addrspace 1)",
            "(store unknown-size into unknown-address + 8, align 1)",
        ] {
            assert_eq!(MemOperand::parse_list(text)[0].to_string(), text);
        }
    }

    #[test]
    fn pointer_names_are_not_flags() {
        let operands = MemOperand::parse_list(
            "(load (<2 x p1>) from %ir.invariant.volatile), (store 2 into %ir.release)",
        );
        let summary = operands.iter().map(|operand| (operand.flags, operand.size, operand.is_ordered()));
        assert!(summary.eq([(MemoryFlags::LOAD, Some(16), false), (MemoryFlags::STORE, Some(2), false)]));
    }

    #[test]
    fn unknown_syntax_is_ordered() {
        assert!(MemOperand::parse_list("(\"new-flag\" load (s32))")[0].is_ordered());
    }
}
