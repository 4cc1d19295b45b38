//! serde for the target's values, as table indices. The result is valid only for the build that wrote it.

use super::{Bank, Feature, Opcode, OperandName, OperandType, PhysReg, Property, RegClass, Relation, SubReg};

/// Implements serde's traits for a type through a conversion to `$raw`, and one back that returns an `Option`.
macro_rules! serialize_as {
    ($type:ty, $raw:ty, $to_raw:expr, $from_raw:expr) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let to_raw: fn(&Self) -> $raw = $to_raw;
                serde::Serialize::serialize(&to_raw(self), serializer)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let from_raw: fn($raw) -> Option<Self> = $from_raw;
                from_raw(serde::Deserialize::deserialize(deserializer)?)
                    .ok_or_else(|| serde::de::Error::custom(concat!("invalid ", stringify!($type))))
            }
        }
    };
}
pub(crate) use serialize_as;

serialize_as!(Opcode, u16, |opcode| opcode.0, |index| Some(Self(index)));
serialize_as!(RegClass, u16, |class| class.0, |index| Some(Self(index)));
serialize_as!(Feature, u16, |feature| feature.0, |index| Some(Self(index)));
serialize_as!(OperandName, u8, |name| name.0, |index| Some(Self(index)));
serialize_as!(PhysReg, (u16, u8), |reg| (reg.first, reg.halves), |(first, halves)| Some(Self {
    first,
    halves
}));
serialize_as!(SubReg, (u8, u8), |subreg| (subreg.first, subreg.halves), |(first, halves)| Some(Self {
    first,
    halves
}));
serialize_as!(Property, usize, |property| *property as usize, |index| Self::ALL.get(index).copied());
serialize_as!(Relation, usize, |relation| *relation as usize, |index| Self::ALL.get(index).copied());
serialize_as!(OperandType, usize, |ty| *ty as usize, |index| Self::ALL.get(index).copied());
serialize_as!(Bank, u8, |bank| *bank as u8, |index| {
    [Self::Sgpr, Self::Vgpr, Self::Agpr, Self::Special].into_iter().find(|&bank| bank as u8 == index)
});
