//! The ELF object of a compiled module: its symbols, its constant data and its kernel descriptors.

use object::{Object, ObjectSection, ObjectSymbol, SectionKind};
use rustc_hash::FxHashMap;

use super::memory::Segment;
use crate::target::{Bank, Feature, PhysReg, Subtarget};
use crate::verify::program::SymbolReference;

/// Where the first section is loaded. Every symbol's address stays below 2 GiB.
const FIRST_SECTION_ADDRESS: u64 = 0x1000_0000;
const MAX_IMAGE_BYTES: u64 = 1 << 30;
const SECTION_ALIGNMENT: u64 = 1 << 16;

pub struct CodeObject {
    pub segments: Vec<Segment>,
    /// The address of each symbol, and that of its entry in the global offset table.
    symbols: FxHashMap<String, [u64; 2]>,
}

impl CodeObject {
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let file = object::File::parse(bytes).map_err(|error| error.to_string())?;
        let (mut segments, mut bases, mut next) = (Vec::new(), FxHashMap::default(), FIRST_SECTION_ADDRESS);
        for section in file.sections() {
            let is_writable = matches!(section.kind(), SectionKind::Data | SectionKind::UninitializedData);
            if !is_writable
                && !matches!(
                    section.kind(),
                    SectionKind::Text | SectionKind::ReadOnlyData | SectionKind::ReadOnlyString
                )
            {
                continue;
            }
            if (next - FIRST_SECTION_ADDRESS).saturating_add(section.size()) > MAX_IMAGE_BYTES {
                return Err(format!("its sections exceed the limit of {MAX_IMAGE_BYTES} bytes"));
            }
            let mut bytes = section.data().map_err(|error| error.to_string())?.to_vec();
            bytes.resize(section.size() as usize, 0);
            bases.insert(section.index(), next.wrapping_sub(section.address()));
            segments.push(Segment { address: next, bytes, is_writable });
            next += (section.size() + 1).next_multiple_of(SECTION_ALIGNMENT);
        }
        let (mut symbols, mut offset_table) = (FxHashMap::default(), Vec::new());
        for symbol in file.symbols() {
            if let (Ok(name), Some(base)) =
                (symbol.name(), symbol.section_index().and_then(|index| bases.get(&index)))
            {
                let address = base.wrapping_add(symbol.address());
                symbols.insert(
                    name.trim_start_matches(".L").to_owned(),
                    [address, next + offset_table.len() as u64],
                );
                offset_table.extend(address.to_le_bytes());
            }
        }
        segments.push(Segment { address: next, bytes: offset_table, is_writable: false });
        Ok(Self { segments, symbols })
    }

    pub fn find_symbol(&self, name: &str) -> Option<u64> {
        Some(self.symbols.get(name)?[0])
    }

    /// The value of a relocated operand. The program counter reads as 0, so a relative address is absolute.
    pub fn resolve(&self, SymbolReference { text, offset }: SymbolReference) -> Option<u64> {
        let (flags, name) = text.split_once('@')?;
        let address = self.symbols.get(name.trim_matches('"'))?[usize::from(flags.contains("gotprel"))]
            .wrapping_add_signed(offset);
        Some(if flags.contains("-hi)") { address >> 32 } else { address })
    }

    pub fn find_descriptor(&self, kernel: &str) -> Option<KernelDescriptor> {
        let address = self.find_symbol(&format!("{kernel}.kd"))?;
        let bytes = self.segments.iter().find_map(|segment| segment.get(address, 64))?;
        let dword = |offset: usize| u32::from_le_bytes(bytes.as_chunks().0[offset / 4]);
        Some(KernelDescriptor {
            lds_bytes: dword(0),
            scratch_bytes: dword(4),
            argument_bytes: dword(8),
            resources: [48, 52, 44].map(dword),
            properties: dword(56),
        })
    }
}

/// An AMDHSA kernel descriptor, as LLVM's AMDGPUUsage lays it out.
pub struct KernelDescriptor {
    pub lds_bytes: u32,
    pub scratch_bytes: u32,
    pub argument_bytes: u32,
    /// COMPUTE_PGM_RSRC1 to 3.
    pub resources: [u32; 3],
    /// The code properties, with the kernel argument preload in the high half.
    pub properties: u32,
}

/// `count` bits of `dword`, from bit `low` up.
pub fn get_field(dword: u32, low: u32, count: u32) -> u32 {
    dword >> low & ((1 << count) - 1)
}

impl KernelDescriptor {
    pub fn get_wave_size(&self) -> u32 {
        if get_field(self.properties, 10, 1) == 1 { 32 } else { 64 }
    }

    pub fn has_dynamic_stack(&self) -> bool {
        get_field(self.properties, 11, 1) == 1
    }

    /// The mode register on entry.
    pub fn get_mode(&self) -> u32 {
        let first = self.resources[0];
        get_field(first, 12, 8) | get_field(first, 21, 1) << 8 | get_field(first, 23, 1) << 9
    }

    /// The number of registers of the bank of `reg` that a wave gets, if the descriptor limits them.
    pub fn get_register_limit(&self, cpu: &Subtarget, reg: PhysReg) -> Option<u32> {
        let is_unified = cpu.has(Feature::GFX90A_INSTS);
        let granule = match self.get_wave_size() {
            32 if cpu.has(Feature::GFX1250_INSTS) => 16,
            64 if !is_unified => 4,
            _ => 8,
        };
        let total = (get_field(self.resources[0], 0, 6) + 1) * granule;
        let first_accumulator = (get_field(self.resources[2], 0, 6) + 1) * 4;
        match reg.bank() {
            _ if !reg.is_general() => None,
            Bank::Sgpr => (cpu.generation() < 10).then(|| (get_field(self.resources[0], 6, 4) + 1) * 8),
            Bank::Vgpr if is_unified => Some(first_accumulator.min(total)),
            Bank::Agpr if is_unified => Some(total.saturating_sub(first_accumulator)),
            _ => Some(total),
        }
    }
}
