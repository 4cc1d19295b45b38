//! GlobalISel's types and register banks.

use std::fmt;

use super::{Bank, get_pointer_bits};

/// LLVM's `LLT`: a scalar, a pointer, or a vector of either.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct LowLevelType {
    /// The width of a scalar element, or the address space of a pointer.
    element: u16,
    is_pointer: bool,
    /// 1 unless it is a vector.
    element_count: u16,
}

impl LowLevelType {
    /// The commonest names, for completion and suggestions.
    pub const COMMON_NAMES: [&str; 14] =
        ["s1", "s8", "s16", "s32", "s64", "s128", "p0", "p1", "p3", "p4", "p5", "v2s16", "v2s32", "v4s32"];

    /// The scalar of that width.
    pub fn new_scalar(bits: u16) -> Option<Self> {
        (bits > 0).then_some(Self { element: bits, is_pointer: false, element_count: 1 })
    }

    /// Parses `s32`, `p1`, MIR's `<2 x s16>` or the rule language's `v2s16`.
    pub fn from_name(name: &str) -> Option<Self> {
        let (count, element) = if let Some(vector) = name.strip_prefix('<') {
            vector.strip_suffix('>')?.split_once('x')?
        } else if let Some(vector) = name.strip_prefix('v') {
            vector.split_at(vector.find(['s', 'p'])?)
        } else {
            return Self::parse_element(name);
        };
        let element_count = count.trim().parse().ok().filter(|&count| count > 1)?;
        Some(Self { element_count, ..Self::parse_element(element.trim())? })
    }

    fn parse_element(name: &str) -> Option<Self> {
        match name.strip_prefix('p') {
            Some(space) => Some(Self { element: space.parse().ok()?, is_pointer: true, element_count: 1 }),
            None => Self::new_scalar(name.strip_prefix('s')?.parse().ok()?),
        }
    }

    /// The width of all elements together.
    pub fn bits(self) -> u32 {
        let element = u32::from(self.element);
        u32::from(self.element_count) * if self.is_pointer { get_pointer_bits(element) } else { element }
    }

    /// The type of one element; the type itself unless it is a vector.
    pub fn element_type(self) -> Self {
        Self { element_count: 1, ..self }
    }

    /// 1 unless it is a vector.
    pub fn element_count(self) -> u16 {
        self.element_count
    }

    /// Whether it is a pointer or a vector of pointers.
    pub fn has_pointers(self) -> bool {
        self.is_pointer
    }

    /// Whether it is neither a pointer nor a vector.
    pub fn is_scalar(self) -> bool {
        !self.is_pointer && self.element_count == 1
    }
}

/// The spelling in MIR.
impl fmt::Display for LowLevelType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.element_count {
            1 => write!(formatter, "{}{}", if self.is_pointer { 'p' } else { 's' }, self.element),
            count => write!(formatter, "<{count} x {}>", self.element_type()),
        }
    }
}

/// The bank that `regbankselect` gives a generic register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum RegisterBank {
    Sgpr,
    Vgpr,
    Agpr,
    /// A lane mask of type `s1`.
    Vcc,
}

impl RegisterBank {
    /// Every bank.
    pub const ALL: [Self; 4] = [Self::Sgpr, Self::Vgpr, Self::Agpr, Self::Vcc];

    /// The register file; `None` for a lane mask, which has a value per lane but lives in SGPRs.
    pub fn register_file(self) -> Option<Bank> {
        match self {
            Self::Sgpr => Some(Bank::Sgpr),
            Self::Vgpr => Some(Bank::Vgpr),
            Self::Agpr => Some(Bank::Agpr),
            Self::Vcc => None,
        }
    }
}
