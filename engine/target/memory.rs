//! Which bytes a load or store accesses.

use std::ops::Range;

use smallvec::SmallVec;

use super::{Opcode, OperandName, Property, Subtarget};

/// The alignment in bytes that a callee's stack pointer has on entry.
pub const STACK_ALIGNMENT: u64 = 16;
/// The `cpol` bit that multiplies the register offset by the size of the access.
const SCALE_OFFSET: i64 = 1 << 11;

/// The width of a pointer into `address_space`, from the target's data layout.
pub fn get_pointer_bits(address_space: u32) -> u32 {
    match address_space {
        2 | 3 | 5 | 6 => 32,
        7 => 160,
        8 => 128,
        9 => 192,
        _ => 64,
    }
}

/// The address space of the stack.
pub const PRIVATE_ADDRESS_SPACE: u32 = 5;
/// The address space of memory that no kernel writes.
pub const CONSTANT_ADDRESS_SPACE: u32 = 4;

/// Whether pointers into the two address spaces may address the same byte.
pub fn address_spaces_may_alias(first: u32, second: u32) -> bool {
    // One bit for each of global memory, GDS, LDS and scratch memory. Flat pointers reach all but GDS.
    let get_segments = |address_space| match address_space {
        0 => 0b1101,
        1 | 4 | 6..=9 => 0b0001,
        2 => 0b0010,
        3 => 0b0100,
        PRIVATE_ADDRESS_SPACE => 0b1000,
        _ => 0b1111,
    };
    get_segments(first) & get_segments(second) != 0
}

/// Whether the base and offset of a memory operand in `address_space` give its address. That of a buffer
/// access names only the resource.
pub fn has_exact_offsets(address_space: u32) -> bool {
    address_space <= 6
}

/// The bytes that each lane of a load or store accesses, relative to the address that its registers give.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AccessedBytes {
    /// Equal for opcodes that compute equal addresses from equal address operands.
    pub addressing_mode: (&'static str, &'static str),
    /// One range, or two for `read2` and `write2`.
    pub ranges: SmallVec<Range<i64>, 2>,
}

impl AccessedBytes {
    /// Whether one access is to LDS or GDS, and the other cannot reach those.
    pub fn is_in_other_memory(&self, other: &Self) -> bool {
        let families = [self.addressing_mode.0, other.addressing_mode.0];
        families[0] != families[1] && families.contains(&"DS") && !families.contains(&"FLAT")
    }

    /// The smallest range that holds all of them.
    pub fn get_extent(&self) -> Range<i64> {
        let ranges = self.ranges.iter().cloned();
        ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default()
    }
}

impl OperandName {
    /// Whether the operand takes part in the address, the immediate offsets aside.
    pub fn is_address(self) -> bool {
        matches!(self.name(), "vaddr" | "saddr" | "addr" | "sbase" | "srsrc" | "soffset" | "gds" | "swz")
    }

    /// Whether the operand holds what is loaded or stored.
    pub fn is_data(self) -> bool {
        matches!(self.name(), "vdst" | "sdst" | "vdata" | "sdata" | "data" | "data0" | "data1")
    }
}

fn parse_access_size(word: &str) -> Option<i64> {
    match word {
        "BYTE" | "UBYTE" | "SBYTE" => Some(1),
        "SHORT" | "USHORT" | "SSHORT" => Some(2),
        "DWORD" => Some(4),
        _ if let Some(count) = word.strip_prefix("DWORDX") => Some(4 * count.parse::<i64>().ok()?),
        _ => Some(word.strip_prefix(['B', 'I', 'U'])?.parse::<i64>().ok()? / 8),
    }
}

impl Subtarget {
    /// The bytes that a plain load or store accesses; `None` for atomics, formats, images and transposes.
    /// `get_immediate` gives the operand at an index, if it is an immediate.
    pub fn get_accessed_bytes(
        &self,
        opcode: Opcode,
        get_immediate: impl Fn(usize) -> Option<i64>,
    ) -> Option<AccessedBytes> {
        let get_index = |name| opcode.operand_index(OperandName::from_name(name)?);
        let get_field = |name| get_index(name).map_or(Some(0), &get_immediate);
        let name = opcode.name();
        let (family, rest) =
            ["_LOAD_", "_STORE_", "_READ", "_WRITE"].iter().find_map(|verb| name.split_once(verb))?;
        let has_word = |words: &[&'static str]| rest.split('_').find(|word| words.contains(word));
        let is_plain = matches!(family, "GLOBAL" | "FLAT" | "SCRATCH" | "BUFFER" | "DS" | "S" | "S_BUFFER")
            && has_word(&["LDS", "ADDTID", "TR"]).is_none();
        if !is_plain || get_field("cpol")? & SCALE_OFFSET != 0 {
            return None;
        }
        let mut words = rest.split('_');
        let stride = match if family == "DS" { words.next()? } else { "" } {
            "" => None,
            "2" => Some(1),
            "2ST64" => Some(64),
            _ => return None,
        };
        let size = parse_access_size(words.next()?)?;
        let get_range = |name, scale: i64| {
            let start = get_field(name)?.checked_mul(scale).filter(|start| i32::try_from(*start).is_ok())?;
            Some(start..start + size)
        };
        let ranges = match stride {
            Some(stride) => {
                [get_range("offset0", stride * size)?, get_range("offset1", stride * size)?].into()
            }
            // Scalar offsets count dwords before gfx8.
            None if opcode.has(Property::Smem) && self.generation() < 8 => [get_range("offset", 4)?].into(),
            None => [get_range("offset", 1)?].into(),
        };
        let indexing = has_word(&["OFFEN", "IDXEN", "BOTHEN", "ADDR64"]).unwrap_or_default();
        Some(AccessedBytes { addressing_mode: (family, indexing), ranges })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get_extent(cpu: &str, opcode: &str) -> Option<Range<i64>> {
        let (subtarget, opcode) =
            (Subtarget::new("amdgcn", cpu, "").unwrap(), Opcode::from_name(opcode).unwrap());
        let get_immediate =
            |index: usize| Some(if opcode.operands()[index].name()?.name() == "offset1" { 3 } else { 2 });
        subtarget.get_accessed_bytes(opcode, get_immediate).map(|bytes| bytes.get_extent())
    }

    #[test]
    fn offsets_scale_by_encoding() {
        assert_eq!(get_extent("gfx900", "GLOBAL_LOAD_DWORDX3_SADDR"), Some(2..14));
        assert_eq!(get_extent("gfx900", "BUFFER_STORE_SHORT_D16_HI_OFFEN"), Some(2..4));
        assert_eq!(get_extent("gfx900", "DS_READ2_B64_gfx9"), Some(16..32));
        assert_eq!(get_extent("gfx900", "DS_WRITE2ST64_B32_gfx9"), Some(512..772));
        assert_eq!(get_extent("gfx900", "S_LOAD_DWORDX2_IMM"), Some(2..10));
        assert_eq!(get_extent("gfx700", "S_LOAD_DWORDX2_IMM"), Some(8..16));
        assert_eq!(get_extent("gfx900", "BUFFER_LOAD_FORMAT_X_OFFEN"), None);
        assert_eq!(get_extent("gfx950", "DS_READ_B64_TR_B4"), None);
    }
}
