//! Opcodes: their operands, effects and related forms.

use bytemuck::AnyBitPattern;

use super::rows::{EffectsRow, NO_OPERAND, OpcodeRow, OperandsRow, SupportRow, has_bit, image_key};
use super::tables::{self, present, show_by_name};
use super::{OperandInfo, OperandName, PhysReg, Property, Relation};

/// An opcode that can appear in MIR.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, AnyBitPattern)]
#[repr(transparent)]
pub struct Opcode(pub(super) u16);

show_by_name!(Opcode);

/// The properties of one opcode, for asking about many.
#[derive(Clone, Copy)]
pub(super) struct Properties(&'static [u64; 2]);

impl Properties {
    #[inline]
    pub fn has(self, property: Property) -> bool {
        has_bit(self.0, property as usize)
    }
}

/// How an image instruction is encoded, in the order in which LLVM numbers the encodings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the names are LLVM's encodings")]
pub enum ImageEncoding {
    Gfx10,
    Gfx10Nsa,
    Gfx11,
    Gfx11Nsa,
    Gfx12,
    Gfx6,
    Gfx8,
    Gfx90a,
}

impl ImageEncoding {
    const ALL: [Self; 8] = {
        use ImageEncoding::*;
        [Gfx10, Gfx10Nsa, Gfx11, Gfx11Nsa, Gfx12, Gfx6, Gfx8, Gfx90a]
    };

    /// For an encoding with a register for each address, the one that takes them as one tuple.
    pub fn sequential(self) -> Option<Self> {
        match self {
            Self::Gfx10Nsa => Some(Self::Gfx10),
            Self::Gfx11Nsa => Some(Self::Gfx11),
            _ => None,
        }
    }
}

/// What tells apart the opcodes of one image operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImageForm {
    /// The encoding.
    pub encoding: ImageEncoding,
    /// The width of the data.
    pub data_dwords: u8,
    /// The width of all addresses together.
    pub address_dwords: u8,
}

impl Opcode {
    /// The number of opcodes.
    pub const COUNT: usize = tables::OPCODES;

    /// Every opcode.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        (0..Self::COUNT as u16).map(Self)
    }

    /// The opcodes whose names start with `prefix`, in the order of their names.
    pub fn with_prefix(prefix: &str) -> impl Iterator<Item = Self> + Clone + use<> {
        let sorted = tables::opcodes_by_name();
        let from = &sorted[sorted.partition_point(|opcode| opcode.name() < prefix)..];
        let found = &from[..from.partition_point(|opcode| opcode.name().starts_with(prefix))];
        found.iter().copied().filter(|&opcode| opcode != Self::UNKNOWN)
    }

    /// The opcode with that name; never [`Self::UNKNOWN`].
    #[inline]
    pub fn from_name(name: impl AsRef<[u8]>) -> Option<Self> {
        tables::opcode_names().find(name).map(Self).filter(|&opcode| opcode != Self::UNKNOWN)
    }

    /// Its name in MIR.
    #[inline]
    pub fn name(self) -> &'static str {
        tables::opcode_names().get(self.0)
    }

    /// A dense index, below [`Self::COUNT`].
    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }

    /// The opcode with that [index](Self::index), which must be below [`Self::COUNT`].
    #[inline]
    pub fn from_index(index: usize) -> Self {
        assert!(index < Self::COUNT);
        Self(index as u16)
    }

    #[inline(always)]
    fn row(self) -> &'static OpcodeRow {
        &tables::opcodes()[self.index()]
    }

    #[inline(always)]
    fn operand_list(self) -> &'static OperandsRow {
        &tables::operand_lists()[usize::from(self.row().operands)]
    }

    #[inline(always)]
    fn effects(self) -> &'static EffectsRow {
        &tables::effects()[usize::from(self.row().effects)]
    }

    #[inline]
    pub(super) fn support(self) -> &'static SupportRow {
        &tables::support()[usize::from(self.row().support)]
    }

    /// The explicit operands, results first.
    #[inline(always)]
    pub fn operands(self) -> &'static [OperandInfo] {
        let list = self.operand_list();
        &tables::operands()[usize::from(list.start)..][..list.count.into()]
    }

    /// The number of explicit results.
    #[inline(always)]
    pub fn def_count(self) -> usize {
        self.operand_list().defs.into()
    }

    /// The position of the operand with that name.
    #[inline]
    pub fn operand_index(self, name: OperandName) -> Option<usize> {
        let position = self.operand_list().positions[usize::from(name.0)];
        (position != NO_OPERAND).then_some(position.into())
    }

    /// The registers that it always reads; `$vcc` and `$exec` in either wave size.
    #[inline]
    pub fn implicit_uses(self) -> &'static [PhysReg] {
        let effects = self.effects();
        &tables::implicit()[effects.start as usize..][..effects.uses.into()]
    }

    /// The registers that it always writes; `$vcc` and `$exec` in either wave size.
    #[inline]
    pub fn implicit_defs(self) -> &'static [PhysReg] {
        let effects = self.effects();
        &tables::implicit()[effects.start as usize + usize::from(effects.uses)..][..effects.defs.into()]
    }

    /// Whether the property holds.
    #[inline(always)]
    pub fn has(self, property: Property) -> bool {
        self.properties().has(property)
    }

    #[inline(always)]
    pub(super) fn properties(self) -> Properties {
        Properties(&self.effects().properties)
    }

    /// The related opcode, which a given cpu may still lack.
    pub fn related(self, relation: Relation) -> Option<Self> {
        let slot = usize::from(self.row().relations) * Relation::ALL.len() + relation as usize;
        let listed = present(tables::relations()[slot]).map(Self);
        match relation {
            Relation::Commuted => self.commutable_operands().map(|_| listed.unwrap_or(self)),
            _ => listed,
        }
    }

    /// The positions of the two sources that can be exchanged.
    ///
    /// DPP has none, since only its first source comes from another lane.
    pub fn commutable_operands(self) -> Option<(usize, usize)> {
        if !self.has(Property::Commutable) || self.has(Property::Dpp) {
            return None;
        }
        if self.has(Property::Generic) {
            return Some((self.def_count(), self.def_count() + 1));
        }
        self.operand_index(OperandName::SRC0).zip(self.operand_index(OperandName::SRC1))
    }

    /// For an image opcode, its encoding and widths.
    pub fn image_form(self) -> Option<ImageForm> {
        let [address_dwords, data_dwords, encoding, _] = tables::image_keys()[self.index()].to_le_bytes();
        let encoding = ImageEncoding::ALL[usize::from(encoding & 15)];
        self.has(Property::Image).then_some(ImageForm { encoding, data_dwords, address_dwords })
    }

    /// The same image operation in another encoding or with other widths.
    pub fn with_image_form(self, form: ImageForm) -> Option<Self> {
        self.image_form()?;
        let base = (tables::image_keys()[self.index()] >> 20) as u16;
        let key = image_key(base, form.encoding as u8, form.data_dwords, form.address_dwords);
        let found = tables::images().binary_search_by_key(&key, |row| row[0]).ok()?;
        Some(Self(tables::images()[found][1] as u16))
    }
}
