//! The names of physical registers.

use std::fmt;
use std::ops::Range;
use std::sync::OnceLock;

use super::PhysReg;
use super::register::MAX_HALVES;
use super::tables::{self, FILES};

/// A whole register file spelled as one tuple, so that the name of any tuple is a slice of it.
struct Spelling {
    text: Vec<u8>,
    /// Where each register's name starts, and where one more would.
    starts: Vec<u16>,
}

impl Spelling {
    fn of(file: usize) -> &'static Self {
        static ALL: [OnceLock<Spelling>; FILES.len()] = [const { OnceLock::new() }; FILES.len()];
        ALL[file].get_or_init(|| {
            let (prefix, units) = &FILES[file];
            let (mut text, mut starts) = (Vec::new(), vec![0]);
            for number in 0..units.len() / 2 {
                text.extend_from_slice(prefix.as_bytes());
                text.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
                text.push(b'_');
                starts.push(text.len() as u16);
            }
            Self { text, starts }
        })
    }

    fn tuple(&self, numbers: Range<usize>) -> Option<&[u8]> {
        let [start, end] = [self.starts.get(numbers.start)?, self.starts.get(numbers.end)?];
        self.text.get(usize::from(*start)..usize::from(*end).checked_sub(1)?)
    }
}

/// Splits off a register number: up to four digits, with no leading zero.
#[inline(always)]
fn split_number(text: &[u8]) -> Option<(u16, &[u8])> {
    let [first @ b'0'..=b'9', rest @ ..] = text else { return None };
    let (mut number, mut rest) = (u16::from(first - b'0'), rest);
    while let [digit @ b'0'..=b'9', after @ ..] = rest {
        (1..1000).contains(&number).then_some(())?;
        (number, rest) = (10 * number + u16::from(digit - b'0'), after);
    }
    Some((number, rest))
}

impl PhysReg {
    /// The register that MIR writes as `$name`.
    pub fn from_name(name: impl AsRef<[u8]>) -> Option<Self> {
        if let Some((register, rest)) = Self::split_numbered(name.as_ref()) {
            return rest.is_empty().then_some(register);
        }
        let row = tables::registers()[usize::from(tables::register_names().find(name)?)];
        Some(Self { first: row.first, halves: row.halves })
    }

    /// The register that the text starts with, such as `vgpr4`, `vgpr4_lo16` or `vgpr4_vgpr5`, and what follows it.
    #[inline(always)]
    pub fn split_numbered(text: &[u8]) -> Option<(Self, &[u8])> {
        let (prefix, rest) = text.split_first_chunk::<4>()?;
        let (_, units) = FILES.iter().find(|(its, _)| its.as_bytes().first_chunk() == Some(prefix))?.clone();
        let (mut number, mut rest) = split_number(rest)?;
        let mut register = Self { first: units.start + number * 2, halves: 2 };
        while let [b'_', tail @ ..] = rest {
            match tail.split_first_chunk::<4>()? {
                (word, after) if word == prefix && register.halves < MAX_HALVES => {
                    (number, rest) = split_number(after).filter(|&(next, _)| next == number + 1)?;
                    register.halves += 2;
                }
                (half @ (b"lo16" | b"hi16"), after) if register.halves == 2 => {
                    (register, rest) =
                        (Self { first: register.first + u16::from(half == b"hi16"), halves: 1 }, after);
                    break;
                }
                _ => return None,
            }
        }
        (register.units().end <= usize::from(units.end)).then_some((register, rest))
    }

    /// Appends the name, without the `$`.
    pub fn write_name(self, out: &mut Vec<u8>) {
        const NO_NAME: &str = "<no such register>";
        let Some(file) = FILES.iter().position(|(_, units)| units.contains(&self.first)) else {
            let name = self.named().map_or(NO_NAME, |(index, _)| tables::register_names().get(index));
            return out.extend_from_slice(name.as_bytes());
        };
        let offset = usize::from(self.first - FILES[file].1.start);
        let numbers = offset / 2..offset / 2 + usize::from(self.halves.div_ceil(2));
        out.extend_from_slice(Spelling::of(file).tuple(numbers).unwrap_or(NO_NAME.as_bytes()));
        if self.halves == 1 {
            out.extend_from_slice(if offset.is_multiple_of(2) { b"_lo16" } else { b"_hi16" });
        }
    }
}

impl fmt::Display for PhysReg {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut name = Vec::new();
        self.write_name(&mut name);
        formatter.pad(&String::from_utf8_lossy(&name))
    }
}
