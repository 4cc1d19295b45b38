//! The registers of a function that is being generated, and which of them hold a value.

use std::fmt;

use fastrand::Rng;

use crate::mir::Form;
use crate::target::{Bank, Feature, PhysReg, RegClass, RegMask, SubReg, Subtarget};

/// Physical results go to so few registers that they often overlap. A call preserves about half of them.
const SHARED: std::ops::Range<u32> = 40..56;
const SHARED_VECTORS: std::ops::Range<u32> = 36..46;
/// Private results take the registers from here on in turn.
const PRIVATE: std::ops::Range<u32> = 56..96;

/// What a placeholder asks for.
#[derive(Clone, Copy, PartialEq)]
struct Kind {
    bank: Bank,
    words: u32,
    is_mask: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Home {
    Physical(PhysReg),
    /// The number, the class, and the first word that is meant.
    Virtual(u32, RegClass, u32),
}

/// A register, or some words of one.
#[derive(Clone, Copy, PartialEq)]
pub struct Register {
    kind: Kind,
    home: Home,
}

impl Register {
    pub fn part(self, first: u32, words: u32) -> Self {
        let home = match self.home {
            Home::Physical(reg) => {
                Home::Physical(PhysReg { first: reg.first + 2 * first as u16, halves: 2 * words as u8 })
            }
            Home::Virtual(number, class, from) => Home::Virtual(number, class, from + first),
        };
        Self { kind: Kind { words, ..self.kind }, home }
    }

    fn clashes_with(self, other: Self) -> bool {
        match (self.home, other.home) {
            (Home::Physical(a), Home::Physical(b)) => a.overlaps(b),
            (a, b) => a == b,
        }
    }
}

impl fmt::Display for Register {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.home {
            Home::Physical(reg) => write!(formatter, "${reg}"),
            Home::Virtual(number, class, _) if class.bits() == 32 * self.kind.words => {
                write!(formatter, "%{number}:{}", class.name())
            }
            Home::Virtual(number, class, first) => {
                let sub = SubReg { first: 2 * first as u8, halves: 2 * self.kind.words as u8 };
                write!(formatter, "%{number}.{}:{}", sub.name().unwrap_or_default(), class.name())
            }
        }
    }
}

#[derive(Clone)]
pub struct Pool<'a> {
    cpu: &'a Subtarget,
    form: Form,
    /// The registers that can be read, the latest last.
    pub values: Vec<Register>,
    /// How many registers have been made for one result alone.
    made: u32,
}

impl<'a> Pool<'a> {
    pub fn new(cpu: &'a Subtarget, form: Form) -> Self {
        Self { cpu, form, values: Vec::new(), made: 0 }
    }

    fn kind(&self, name: &str) -> Kind {
        let bank = match &name[..1] {
            "v" => Bank::Vgpr,
            "a" => Bank::Agpr,
            _ => Bank::Sgpr,
        };
        let words = if name == "m" { self.cpu.wave_size() / 32 } else { name[1..].parse().unwrap_or(1) };
        Kind { bank, words, is_mask: name == "m" }
    }

    fn alignment(&self, kind: Kind) -> u32 {
        match kind.bank {
            Bank::Sgpr => kind.words,
            _ if self.cpu.has(Feature::VGPR_ALIGN2) => kind.words.min(2),
            _ => 1,
        }
    }

    /// A value or a part of one; mostly a recent one, so that instructions feed each other.
    pub fn source(&self, name: &str, random: &mut Rng) -> Option<Register> {
        let wanted = self.kind(name);
        let fits = |value: &&Register| {
            Kind { words: wanted.words, ..value.kind } == wanted && value.kind.words >= wanted.words
        };
        let mut fitting = self.values.iter().rev().filter(fits);
        let value = fitting.clone().find(|_| random.bool()).or_else(|| fitting.next_back())?;
        let first = random.u32(..=value.kind.words - wanted.words);
        Some(value.part(first - first % self.alignment(wanted), wanted.words))
    }

    /// A register to write, apart from the `others` that its instruction writes.
    pub fn result(&mut self, name: &str, others: &[Register], random: &mut Rng) -> Option<Register> {
        let kind = self.kind(name);
        let register = match self.form {
            Form::Allocated if kind.is_mask && random.u8(..3) == 0 => {
                Register { kind, home: Home::Physical(self.cpu.vcc()) }
            }
            Form::Allocated => {
                let shared = if kind.bank == Bank::Sgpr { SHARED } else { SHARED_VECTORS };
                let number = random.u32(shared.start..=shared.end - kind.words);
                let reg =
                    PhysReg::general(kind.bank, number - number % self.alignment(kind), 32 * kind.words)?;
                return Some(Register { kind, home: Home::Physical(reg) });
            }
            Form::Virtual if name != "x" && random.u8(..3) == 0 => self.source(name, random)?,
            _ => self.private(name)?,
        };
        others.iter().all(|&other| !register.clashes_with(other)).then_some(register)
    }

    pub fn private(&mut self, name: &str) -> Option<Register> {
        let kind = self.kind(name);
        self.made += 1;
        let home = match (self.form, name, kind.words) {
            (Form::Allocated, ..) => {
                let number = PRIVATE.start + 2 * self.made % PRIVATE.len() as u32;
                return Some(Register {
                    kind,
                    home: Home::Physical(PhysReg::general(kind.bank, number, 32 * kind.words)?),
                });
            }
            (_, "x", _) => RegClass::from_name("sreg_32_xm0"),
            (_, "m", 1) => RegClass::from_name("sreg_32_xm0_xexec"),
            (_, "m", _) => RegClass::from_name("sreg_64_xexec"),
            _ => self.cpu.class_for(kind.bank, 32 * kind.words),
        };
        Some(Register { kind, home: Home::Virtual(self.made, home?, 0) })
    }

    /// Forgets the physical registers that a call may change.
    pub fn survive_call(&mut self) {
        let mask = RegMask::from_name("csr_amdgpu");
        self.values.retain(|value| !matches!(value.home, Home::Physical(reg) if mask.is_none_or(|mask| !mask.preserves(reg))));
    }
}
