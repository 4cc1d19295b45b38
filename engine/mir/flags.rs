//! The flags written before an opcode.

use bitflags::bitflags;

macro_rules! instr_flags {
    ($($bit:literal $flag:ident $name:literal,)*) => {
        bitflags! {
            /// The flags written before an opcode.
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
            pub struct InstrFlags: u32 {
                $(#[doc = concat!("`", $name, "`.")] const $flag = 1 << $bit;)*
            }
        }

        impl InstrFlags {
            /// Each flag with its name in MIR, in the order that llc prints them.
            pub const MIR_NAMES: &[(Self, &str)] = &[$((Self::$flag, $name),)*];

            /// The flag that MIR spells `name`.
            pub fn from_mir_name(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$flag),)*
                    _ => None,
                }
            }
        }
    };
}

instr_flags! {
    0 FRAME_SETUP "frame-setup",
    1 FRAME_DESTROY "frame-destroy",
    2 NNAN "nnan",
    3 NINF "ninf",
    4 NSZ "nsz",
    5 ARCP "arcp",
    6 CONTRACT "contract",
    7 AFN "afn",
    8 REASSOC "reassoc",
    9 NUW "nuw",
    10 NSW "nsw",
    11 EXACT "exact",
    12 NOFPEXCEPT "nofpexcept",
    13 NOMERGE "nomerge",
    14 UNPREDICTABLE "unpredictable",
    15 NOCONVERGENT "noconvergent",
    16 NNEG "nneg",
    17 DISJOINT "disjoint",
    18 NUSW "nusw",
    19 SAMESIGN "samesign",
    20 INBOUNDS "inbounds",
}
