//! Typed indexes into a function.

use std::num::NonZeroU32;

/// Ids are stored from 1, so that an absent one takes no room.
macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(NonZeroU32);

        impl $name {
            /// The position in a dense table.
            pub fn index(self) -> usize {
                self.0.get() as usize - 1
            }

            /// The id at a position in a dense table.
            pub fn from_index(index: usize) -> Self {
                Self(NonZeroU32::MIN.saturating_add(index as u32))
            }
        }
    };
}

id! {
    /// A virtual register, numbered densely. [`super::VRegInfo`] has its written number or name.
    VReg
}
id! {
    /// An instruction. Ids survive edits and are never reused.
    InstrId
}
id! {
    /// A block, by its position in the layout.
    BlockId
}
id! {
    /// A string held by a function. Equal strings have equal ids.
    Text
}
id! {
    /// A constant that the prover varies, or a value computed from such constants.
    SymbolId
}
