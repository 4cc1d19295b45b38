//! The tables that `build.rs` makes, read in place from the binary.

use super::rows::*;
use super::{Feature, Opcode, OperandName, PhysReg};

include!(concat!(env!("OUT_DIR"), "/constants.rs"));

#[repr(C, align(8))]
struct Aligned<T>(T);

macro_rules! embed {
    ($($file:expr),*) => {{
        const LENGTH: usize = include_bytes!(concat!(env!("OUT_DIR"), "/", $($file),*)).len();
        static BYTES: Aligned<[u8; LENGTH]> = Aligned(*include_bytes!(concat!(env!("OUT_DIR"), "/", $($file),*)));
        bytemuck::cast_slice(&BYTES.0)
    }};
}

macro_rules! tables {
    ($($name:ident: $row:ty,)*) => {$(
        #[inline]
        pub fn $name() -> &'static [$row] {
            embed!(stringify!($name))
        }
    )*};
}

tables! {
    opcodes: OpcodeRow,
    opcodes_by_name: Opcode,
    operand_lists: OperandsRow,
    operands: OperandInfo,
    effects: EffectsRow,
    implicit: PhysReg,
    support: SupportRow,
    relations: u16,
    image_keys: u32,
    images: [u32; 2],
    features: FeatureRow,
    cpus: CpuRow,
    registers: RegisterRow,
    units: UnitRow,
    masks: UnitSet,
    subregs: [u8; 2],
    subregs_by_number: [u8; 2],
    subregs_by_range: u16,
    classes: ClassRow,
    class_parts: u16,
    base_classes: u16,
    usual_classes: u16,
    schedule_models: u8,
    schedule_classes: u8,
    schedule_costs: CostRow,
}

/// An index from a table, unless it marks an absence.
#[inline]
pub fn present(index: u16) -> Option<u16> {
    (index != NONE).then_some(index)
}

/// A list of names with a hash table over it.
pub struct Names {
    text: &'static str,
    offsets: &'static [u32],
    slots: &'static [u16],
}

impl Names {
    pub fn count(&self) -> u16 {
        (self.offsets.len() - 1) as u16
    }

    #[inline]
    pub fn get(&self, index: u16) -> &'static str {
        let index = usize::from(index);
        &self.text[self.offsets[index] as usize..self.offsets[index + 1] as usize]
    }

    #[inline(always)]
    pub fn find(&self, name: impl AsRef<[u8]>) -> Option<u16> {
        let name = name.as_ref();
        let mut slot = first_slot(name, self.slots.len());
        loop {
            let index = present(self.slots[slot])?;
            let (start, end) =
                (self.offsets[usize::from(index)] as usize, self.offsets[usize::from(index) + 1] as usize);
            if is_same(&self.text.as_bytes()[start..end], name) {
                return Some(index);
            }
            slot = (slot + 1) & (self.slots.len() - 1);
        }
    }
}

/// Most names are short enough for their ends to tell them apart, which needs no call.
#[inline(always)]
fn is_same(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len() && if a.len() <= 16 { ends(a) == ends(b) } else { a == b }
}

macro_rules! names {
    ($($name:ident: $table:literal,)*) => {$(
        #[inline]
        pub fn $name() -> Names {
            static TEXT: &str = include_str!(concat!(env!("OUT_DIR"), "/", $table, ".text"));
            Names { text: TEXT, offsets: embed!($table, ".offsets"), slots: embed!($table, ".slots") }
        }
    )*};
}

names! {
    opcode_names: "opcodes",
    operand_names: "operand_names",
    feature_names: "features",
    cpu_names: "cpus",
    register_names: "registers",
    mask_names: "masks",
    subreg_names: "subregs",
    class_names: "classes",
}

/// Shows a value by its name, in both `Display` and `Debug`.
macro_rules! show_by_name {
    ($ty:ty) => {
        impl std::fmt::Display for $ty {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                formatter.pad(self.name())
            }
        }

        impl std::fmt::Debug for $ty {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                formatter.pad(self.name())
            }
        }
    };
}
pub(super) use show_by_name;
