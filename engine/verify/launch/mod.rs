//! Running a compiled kernel, with the functions that it calls, on buffers.
//!
//! The instructions come from the final MIR. The kernel descriptor, which sets up each wave and limits its registers
//! and memory, comes from the object file.

mod code_object;
mod memory;
mod wave;

use rustc_hash::FxHashMap;

pub use self::code_object::CodeObject;
use self::code_object::{KernelDescriptor, get_field};
use self::memory::{Segment, UNINITIALISED_BYTE, WaveMemory};
use self::wave::{DispatchWave, WaveError};
use super::Semantics;
use super::program::{BindOptions, Cells, Program, Purpose};
use super::simulate::Values;
use super::term::mask;
use crate::mir::Function;
use crate::target::{Bank, Feature, PhysReg};

/// Allocation number `n` starts at `n` times this, so that no stray access reaches another.
const ALLOCATION_STRIDE: u64 = 1 << 36;
/// The high dwords of the flat addresses of LDS and scratch; `semantics/memory.sem` has the same.
const APERTURES: [(&str, u64); 2] =
    [("src_shared_base", 0x1_0000 << 32), ("src_private_base", 0x2_0000 << 32)];
/// What each lane gets beyond the fixed size, if the stack is dynamic.
const DYNAMIC_STACK_BYTES: u32 = 1 << 14;
const MAX_GROUP_SIZE: u64 = 1024;
/// Above what any cpu has.
const MAX_SEGMENT_BYTES: u32 = 1 << 20;

/// An argument of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    /// A pointer to byte number `offset` of a buffer in global memory.
    Buffer {
        /// The contents, which the kernel may change.
        bytes: Vec<u8>,
        /// Where in the buffer the pointer points.
        offset: usize,
    },
    /// A value in little-endian order, aligned to its size.
    Value(Vec<u8>),
}

/// The shape of a launch, in x, y and z.
#[derive(Clone, Copy, Debug)]
pub struct Dispatch {
    /// The number of workgroups.
    pub group_count: [u32; 3],
    /// The work items of each.
    pub group_size: [u32; 3],
}

/// The functions of a module, bound to one register file.
pub struct Launcher<'a> {
    programs: Vec<Program<'a>>,
    cells: Cells,
    object: &'a CodeObject,
    /// The index of the function at each address.
    entry_points: FxHashMap<u64, usize>,
    /// The most instructions that one wave may run.
    max_steps: u64,
}

/// The global memory of a dispatch: the kernel arguments, the dispatch packet, then each buffer.
fn allocate_arguments(
    arguments: &[Argument],
    dispatch: Dispatch,
    descriptor: &KernelDescriptor,
) -> Vec<Segment> {
    let (mut block, mut buffers) = (Vec::<u8>::new(), Vec::new());
    for argument in arguments {
        let bytes = match argument {
            Argument::Value(bytes) => bytes.clone(),
            Argument::Buffer { bytes, offset } => {
                buffers.push(bytes.clone());
                ((2 + buffers.len() as u64) * ALLOCATION_STRIDE + *offset as u64).to_le_bytes().into()
            }
        };
        block.resize(block.len().next_multiple_of(bytes.len().next_power_of_two()), 0);
        block.extend(bytes);
    }
    // The hidden arguments of code object version 5 start with the counts and the sizes of the workgroups.
    let sizes = dispatch.group_size.map(|size| (size as u16).to_le_bytes());
    block.resize(block.len().next_multiple_of(8), 0);
    let hidden = block.len();
    block
        .extend(dispatch.group_count.map(u32::to_le_bytes).as_flattened().iter().chain(sizes.as_flattened()));
    block.resize((hidden + 256).max(descriptor.argument_bytes as usize + 64), 0);
    block[hidden + 64] = (1..3)
        .rfind(|&axis| dispatch.group_count[axis] > 1 || dispatch.group_size[axis] > 1)
        .map_or(1, |axis| axis as u8 + 1);
    let mut packet = vec![0; 64];
    let grid = [0, 1, 2]
        .map(|axis| dispatch.group_count[axis].wrapping_mul(dispatch.group_size[axis]).to_le_bytes());
    packet[4..10].copy_from_slice(sizes.as_flattened());
    packet[12..24].copy_from_slice(grid.as_flattened());
    let contents = [block, packet].into_iter().chain(buffers);
    (1..)
        .zip(contents)
        .map(|(number, bytes)| Segment {
            address: number * ALLOCATION_STRIDE,
            bytes,
            is_writable: number > 2,
        })
        .collect()
}

/// The x, y and z of element number `index` of a box with those `extents`.
fn split_index(index: u64, extents: [u32; 3]) -> [u64; 3] {
    let [x, y, _] = extents.map(u64::from);
    [index % x, index / x % y, index / x / y]
}

impl<'a> Launcher<'a> {
    /// `functions` are the final code of `object`. A wave may run `max_steps` instructions.
    pub fn new(
        functions: &'a [Function],
        object: &'a CodeObject,
        semantics: &Semantics,
        max_steps: u64,
    ) -> Self {
        let (mut programs, mut cells) = (Vec::new(), Cells::default());
        let resolve: &dyn Fn(super::program::SymbolReference) -> Option<u64> =
            &|reference| object.resolve(reference);
        for function in functions {
            // Every inexact result is tracked.
            let altered = &vec![true; function.instr_capacity()];
            let mut program = Program::with_cells(
                function,
                BindOptions { altered, ..BindOptions::new(semantics, Purpose::Execution(resolve)) },
                cells,
            );
            cells = std::mem::take(&mut program.cells);
            programs.push(program);
        }
        let addresses = functions
            .iter()
            .enumerate()
            .filter(|(_, function)| function.block_count() > 0)
            .filter_map(|(index, function)| Some((object.find_symbol(function.name())?, index)));
        Self { programs, cells, object, entry_points: addresses.collect(), max_steps }
    }

    /// The names of the functions that have a kernel descriptor.
    pub fn list_kernels(&self) -> impl Iterator<Item = &'a str> {
        self.programs
            .iter()
            .map(|program| program.function.name())
            .filter(|name| self.object.find_descriptor(name).is_some())
    }

    fn check_symbols(&self, function: usize) -> Result<(), WaveError> {
        self.programs[function]
            .unresolved_symbol
            .clone()
            .map_or(Ok(()), |name| Err(WaveError::UnresolvedSymbol(name)))
    }

    /// Runs `kernel` to its end, and updates the buffers among `arguments`.
    pub fn run(&self, kernel: &str, dispatch: Dispatch, arguments: &mut [Argument]) -> Result<(), String> {
        let index = self
            .programs
            .iter()
            .position(|program| program.function.name() == kernel && !program.blocks.is_empty());
        let (index, descriptor) = index
            .zip(self.object.find_descriptor(kernel))
            .ok_or("the MIR or the object file has no such kernel")?;
        let [item_count, group_count] = [dispatch.group_size, dispatch.group_count].map(|extents| {
            extents.into_iter().fold(1, |product: u64, extent| product.saturating_mul(extent.into()))
        });
        let wave_size = self.programs[index].wave;
        if !(1..=MAX_GROUP_SIZE).contains(&item_count) {
            return Err(format!("a workgroup has 1 to {MAX_GROUP_SIZE} work items, not {item_count}"));
        }
        if descriptor.get_wave_size() != u32::from(wave_size) {
            return Err(format!("the MIR is for wave{wave_size}, but the kernel descriptor is not"));
        }
        if descriptor.lds_bytes.max(descriptor.scratch_bytes).max(descriptor.argument_bytes)
            > MAX_SEGMENT_BYTES
        {
            return Err(format!(
                "the kernel descriptor declares a segment of more than {MAX_SEGMENT_BYTES} bytes"
            ));
        }
        self.check_symbols(index).map_err(|error| error.to_string())?;
        let mut global = allocate_arguments(arguments, dispatch, &descriptor);
        global.extend(self.object.segments.iter().cloned());
        for group in 0..group_count {
            let values = Values::new(0, group as usize, wave_size, &[]);
            let start = |first_item| {
                let mut wave = DispatchWave::new(self, index, &values);
                self.initialize_wave(
                    &mut wave,
                    index,
                    &descriptor,
                    &global[0].bytes,
                    dispatch,
                    [group, first_item],
                );
                wave
            };
            let mut waves: Vec<_> = (0..item_count).step_by(wave_size.into()).map(start).collect();
            let mut lds = vec![UNINITIALISED_BYTE; descriptor.lds_bytes as usize];
            while waves.iter().any(|wave| wave.counter.is_some()) {
                for (number, wave) in waves.iter_mut().enumerate() {
                    let mut scratch = std::mem::take(&mut wave.scratch);
                    let mut memory = WaveMemory {
                        global: &mut global,
                        lds: &mut lds,
                        scratch: &mut scratch,
                        error: None.into(),
                    };
                    let result = wave.run(self, &descriptor, &values, &mut memory);
                    result.map_err(|error| {
                        format!(
                            "{error}\n  in wave {number} of workgroup {group}, at {}",
                            self.describe_position(wave)
                        )
                    })?;
                    wave.scratch = scratch;
                }
            }
        }
        let buffers = arguments.iter_mut().filter_map(|argument| {
            if let Argument::Buffer { bytes, .. } = argument { Some(bytes) } else { None }
        });
        buffers.zip(global.into_iter().skip(2)).for_each(|(bytes, segment)| *bytes = segment.bytes);
        Ok(())
    }

    fn describe_position(&self, wave: &DispatchWave) -> String {
        let Some(counter) = wave.counter else { return "the end".to_owned() };
        let program = &self.programs[counter.function];
        let (function, step) =
            (program.function, program.blocks[counter.block.index()].body.get(counter.step));
        let instr =
            step.map_or(String::new(), |step| format!(": {}", function.display(&function[step.instr])));
        format!("{} bb.{}{instr}", function.name(), function.block(counter.block).number())
    }

    /// Sets the registers that the descriptor asks for, in the wave that starts at work item `first_item` of `group`.
    fn initialize_wave(
        &self,
        wave: &mut DispatchWave,
        kernel: usize,
        descriptor: &KernelDescriptor,
        argument_block: &[u8],
        dispatch: Dispatch,
        [group, first_item]: [u64; 2],
    ) {
        let cpu = self.programs[kernel].function.subtarget();
        let has = |name| Feature::from_name(name).is_some_and(|feature| cpu.has(feature));
        let (wave_size, [_, settings, _]) = (u64::from(cpu.wave_size()), descriptor.resources);
        let scratch_bytes =
            descriptor.scratch_bytes + if descriptor.has_dynamic_stack() { DYNAMIC_STACK_BYTES } else { 0 };
        wave.scratch = vec![vec![UNINITIALISED_BYTE; scratch_bytes as usize]; wave_size as usize];

        // The scratch descriptor, the dispatch packet, the queue, the arguments, the dispatch id, flat scratch, its size.
        let user_values = [
            (4, 0),
            (2, 2 * ALLOCATION_STRIDE),
            (2, 0),
            (2, ALLOCATION_STRIDE),
            (2, 0),
            (2, 0),
            (1, scratch_bytes.into()),
        ];
        let enabled =
            (0..).zip(user_values).filter(|&(bit, _)| get_field(descriptor.properties, bit, 1) == 1);
        let mut sgprs: Vec<u64> = enabled
            .flat_map(|(_, (count, value))| (0..count).map(move |index| value.unbounded_shr(32 * index)))
            .collect();
        let preloaded =
            argument_block.as_chunks().0.iter().skip(get_field(descriptor.properties, 23, 9) as usize);
        sgprs.extend(
            preloaded
                .take(get_field(descriptor.properties, 16, 7) as usize)
                .map(|&bytes| u64::from(u32::from_le_bytes(bytes))),
        );
        sgprs.resize(get_field(settings, 1, 5) as usize, 0);
        let group_id = split_index(group, dispatch.group_count);
        sgprs.extend(
            (7..).zip(group_id).filter(|&(bit, _)| get_field(settings, bit, 1) == 1).map(|(_, id)| id),
        );
        let numbered = (0..)
            .zip(sgprs)
            .filter_map(|(number, value)| Some((PhysReg::general(Bank::Sgpr, number, 32)?, value)));
        let mut named = Vec::from(APERTURES);
        if has("architected-sgprs") {
            named.extend([
                ("ttmp9", group_id[0]),
                ("ttmp7", group_id[2] << 16 | group_id[1]),
                ("ttmp8", (first_item / wave_size) << 25),
            ]);
        }
        let named = named.into_iter().filter_map(|(name, value)| Some((PhysReg::from_name(name)?, value)));
        let item_count: u64 = dispatch.group_size.into_iter().map(u64::from).product();
        let exec = mask((item_count - first_item).min(wave_size) as u8);
        for (reg, value) in numbered
            .chain(named)
            .chain([(PhysReg::EXEC, exec), (PhysReg::MODE, descriptor.get_mode().into())])
        {
            wave.set_scalar(self, reg, value);
        }

        let ids: [[u64; 3]; 64] =
            std::array::from_fn(|lane| split_index(first_item + lane as u64, dispatch.group_size));
        let axis_count = get_field(settings, 11, 2).min(2) as usize + 1;
        let packed =
            ids.map(|id| (0..axis_count).fold(0, |bits, axis| bits | (id[axis] & 0x3ff) << (10 * axis)));
        let vgprs: Vec<_> = if has("packed-tid") {
            vec![packed]
        } else {
            (0..axis_count).map(|axis| ids.map(|id| id[axis])).collect()
        };
        for (reg, lanes) in (0..).filter_map(|number| PhysReg::general(Bank::Vgpr, number, 32)).zip(vgprs) {
            wave.set_lanes(self, reg, &lanes);
        }
    }
}
