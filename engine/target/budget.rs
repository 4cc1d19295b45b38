//! How many registers a function may use, and how many waves then fit on a SIMD, as LLVM works them out.

use super::{Feature, Subtarget};

const MAX_WORK_GROUP: u32 = 1024;
/// What the trap handler keeps of each wave's SGPRs.
const TRAP_SGPRS: u32 = 16;
/// The fixed allocation that works round `sgpr-init-bug`.
const INIT_BUG_SGPRS: u32 = 96;
/// The blocks that a wave can hold with dynamic VGPRs.
const DYNAMIC_BLOCKS: u32 = 8;

fn round_down(value: u32, granule: u32) -> u32 {
    value - value % granule
}

impl Subtarget {
    /// The most waves that one SIMD holds.
    pub fn max_waves(&self) -> u32 {
        match self.generation() {
            _ if self.has(Feature::GFX90A_INSTS) => 8,
            ..10 => 10,
            _ if self.has(Feature::GFX10_3_INSTS) => 16,
            _ => 20,
        }
    }

    /// The VGPRs that the waves of one SIMD share; on gfx90a and its kin, the AGPRs come out of them too.
    pub fn total_vgprs(&self) -> u32 {
        match self.generation() {
            _ if self.has(Feature::GFX90A_INSTS) => 512,
            ..10 => 256,
            _ if self.has(Feature::ALLOCATE1_5XVGPRS) => 768 * 64 / self.wave_size(),
            _ => 512 * 64 / self.wave_size(),
        }
    }

    /// A wave's VGPRs are rounded up to a multiple of this.
    pub fn vgpr_granule(&self) -> u32 {
        match () {
            _ if self.has(Feature::GFX90A_INSTS) => 8,
            _ if self.has(Feature::ALLOCATE1_5XVGPRS) => 12 * 64 / self.wave_size(),
            _ if self.has(Feature::GFX10_3_INSTS) => 8 * 64 / self.wave_size(),
            _ => 4 * 64 / self.wave_size(),
        }
    }

    /// The VGPRs that an instruction can name.
    pub fn addressable_vgprs(&self) -> u32 {
        if self.has(Feature::HAS_1024_ADDRESSABLE_VGPRS) { 512 * 64 / self.wave_size() } else { 256 }
    }

    /// A wave's SGPRs are rounded up to a multiple of this. From gfx10, every wave gets them all.
    pub fn sgpr_granule(&self) -> u32 {
        match self.generation() {
            ..8 => 8,
            8 | 9 => 16,
            _ => self.addressable_sgprs(),
        }
    }

    /// The SGPRs that an instruction can name.
    pub fn addressable_sgprs(&self) -> u32 {
        match self.generation() {
            ..8 => 104,
            8 | 9 => 102,
            _ => 106,
        }
    }

    /// The waves that fit on a SIMD when each has this many VGPRs.
    pub fn occupancy_with_vgprs(&self, vgprs: u32) -> u32 {
        let granules = vgprs.max(1).div_ceil(self.vgpr_granule());
        (self.total_vgprs() / self.vgpr_granule() / granules).clamp(1, self.max_waves())
    }

    /// The waves that fit on a SIMD when each has this many SGPRs, counting `vcc` and the other reserved ones.
    pub fn occupancy_with_sgprs(&self, sgprs: u32) -> u32 {
        let steps: &[u32] = match self.generation() {
            ..8 => &[48, 56, 64, 72, 80],
            8 | 9 => &[80, 88, 100],
            _ => return self.max_waves(),
        };
        (10 - steps.partition_point(|&step| step < sgprs) as u32).min(self.max_waves())
    }

    /// The most VGPRs (with AGPRs, where they share a file) that still let `waves` fit.
    pub fn max_vgprs(&self, waves: u32) -> u32 {
        let reachable = self.addressable_vgprs() << u32::from(self.has(Feature::GFX90A_INSTS));
        self.vgpr_share(waves).min(reachable)
    }

    fn vgpr_share(&self, waves: u32) -> u32 {
        round_down(self.total_vgprs() / waves.max(1), self.vgpr_granule())
    }

    /// The fewest VGPRs that keep more than `waves` from fitting.
    fn min_vgprs(&self, waves: u32) -> u32 {
        let waves = waves.max(self.occupancy_with_vgprs(self.max_vgprs(1)));
        if waves >= self.max_waves() || self.vgpr_share(waves) == self.vgpr_share(self.max_waves()) {
            return 0;
        }
        let below = self.vgpr_share(waves + 1).min(self.vgpr_share(waves) - self.vgpr_granule());
        (below + 1).min(self.max_vgprs(1))
    }

    /// The most SGPRs, reserved ones included, that still let `waves` fit.
    pub fn max_sgprs(&self, waves: u32) -> u32 {
        let (total, most) = match self.generation() {
            ..8 => (512, 104),
            8 | 9 => (800, 112),
            _ => return 108,
        };
        let trap = if self.has(Feature::TRAP_HANDLER) { TRAP_SGPRS } else { 0 };
        round_down((total / waves.max(1)).saturating_sub(trap), self.sgpr_granule()).min(most)
    }

    /// The fewest SGPRs that keep more than `waves` from fitting.
    fn min_sgprs(&self, waves: u32) -> u32 {
        if self.generation() >= 10 || waves >= self.max_waves() {
            return 0;
        }
        (self.max_sgprs(waves + 1) + 1).min(self.addressable_sgprs())
    }

    /// Whether a work group may spread over both halves of a gfx10 work-group processor.
    fn spans_two_units(&self) -> bool {
        self.generation() >= 10 && !self.has(Feature::CUMODE)
    }

    /// The SIMDs that share one work group.
    fn simds(&self) -> u32 {
        if self.generation() >= 10 && self.has(Feature::CUMODE) && !self.has(Feature::GFX1250_INSTS) {
            2
        } else {
            4
        }
    }

    /// The fewest and the most waves on a SIMD with work groups of any size in a range, each using `lds_bytes`.
    fn occupancy_with_groups(&self, (smallest, largest): (u32, u32), lds_bytes: u32) -> (u32, u32) {
        let lds = match () {
            _ if self.has(Feature::ADDRESSABLELOCALMEMORYSIZE327680) => 327_680,
            _ if self.has(Feature::ADDRESSABLELOCALMEMORYSIZE163840) => 163_840,
            _ if self.has(Feature::ADDRESSABLELOCALMEMORYSIZE65536) => 65_536,
            _ => 32_768,
        };
        let units = 1 + u32::from(self.spans_two_units());
        let slots = self.max_waves() * self.simds();
        let shape = |size: u32| {
            let waves = size.div_ceil(self.wave_size());
            // A group of several waves takes one of the 16 barriers of a compute unit.
            let groups = if waves == 1 { slots } else { (slots / waves).min(16 * units) };
            (waves, groups.min(lds * units / lds_bytes.max(1)))
        };
        let ((few, many_groups), (many, few_groups)) = (shape(smallest), shape(largest));
        let (large, small) = (many * few_groups, few * many_groups);
        let (mut fewest, mut most) = (large.min(small), large.max(small));
        if large < small {
            // The small groups may each grow into the slots that are left.
            most += many_groups * ((slots - most) / many_groups).min(many - few);
            // The large ones may each shrink, as long as no further group fits.
            let spare = (many.saturating_sub(slots.div_ceil(few_groups + 1))).min(many - few);
            fewest -= few_groups * spare;
        }
        let bounded = |waves: u32| waves.clamp(1, self.max_waves());
        (bounded(fewest / self.simds()), bounded(most.div_ceil(self.simds())))
    }
}

/// The limits of one function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    /// The waves that must fit on a SIMD.
    pub min_waves: u32,
    /// The waves that can fit whatever registers it uses.
    pub max_waves: u32,
    /// The allocator uses VGPRs below this number.
    pub vgprs: u32,
    /// The VGPRs that cost no waves with the least favourable size of work group.
    pub free_vgprs: u32,
    /// The allocator uses AGPRs below this number.
    pub agprs: u32,
    /// The allocator uses SGPRs below this number.
    pub sgprs: u32,
    /// The SGPRs that are allocated on top, for `vcc`, `xnack_mask` and `flat_scr`.
    pub reserved_sgprs: u32,
}

impl Budget {
    /// The limits that follow from the calling convention (`amdgpu_kernel`, `amdgpu_ps`...), the bytes of LDS
    /// in use, and the IR attributes, which `attribute` looks up. As in LLVM, requests that are malformed or
    /// contradict each other are ignored.
    pub fn new<'a>(
        cpu: &Subtarget,
        convention: &str,
        lds_bytes: u32,
        attribute: impl Fn(&str) -> Option<&'a str>,
    ) -> Self {
        let pair = |key: &str, default: (u32, u32)| {
            let mut numbers =
                attribute(key).into_iter().flat_map(|text| text.split(',')).map(|n| n.trim().parse());
            match (numbers.next(), numbers.next()) {
                (Some(Ok(first)), Some(Ok(second))) => (first, second),
                (Some(Ok(first)), None) => (first, default.1),
                _ => default,
            }
        };
        let number = |key: &str| Some(pair(key, (0, 0)).0).filter(|&value| value != 0);
        let stage = convention.strip_prefix("amdgpu_").unwrap_or_default();
        let is_graphics = matches!(stage, "vs" | "ls" | "hs" | "es" | "gs" | "ps");
        let any_size = (1, if is_graphics { cpu.wave_size() } else { MAX_WORK_GROUP });
        let sizes = Some(pair("amdgpu-flat-work-group-size", any_size))
            .filter(|&(low, high)| 1 <= low && low <= high && high <= MAX_WORK_GROUP)
            .unwrap_or(any_size);

        // All the waves of the largest work group must be resident at once.
        let most = cpu.occupancy_with_groups(sizes, pair("amdgpu-lds-size", (0, 0)).0).1;
        let least = sizes.1.div_ceil(cpu.wave_size()).div_ceil(cpu.simds()).min(most);
        let waves = Some(pair("amdgpu-waves-per-eu", (1, cpu.max_waves())))
            .filter(|&(low, high)| (least..=most.min(high)).contains(&low) && high <= cpu.max_waves())
            .map_or((least, most), |(low, high)| (low, high.min(most)));

        let unified = cpu.has(Feature::GFX90A_INSTS);
        let (fewest, limit) = match number("amdgpu-dynamic-vgpr-block-size") {
            Some(block @ (16 | 32)) => (0, block * DYNAMIC_BLOCKS),
            _ => (cpu.min_vgprs(waves.1), cpu.max_vgprs(waves.0)),
        };
        let wanted = number("amdgpu-num-vgpr").filter(|&wanted| wanted != limit);
        let vector = wanted
            .map_or(limit, |wanted| wanted.saturating_mul(1 + u32::from(unified)).max(fewest).min(limit));
        let (vgprs, agprs) = if unified {
            let (low, high) = match pair("amdgpu-agpr-alloc", (u32::MAX, u32::MAX)) {
                (u32::MAX, _) => (vector / 2, vector / 2),
                (low, high) => (low.min(256).next_multiple_of(4), high),
            };
            let vgprs = vector.saturating_sub(low).min(cpu.addressable_vgprs());
            (vgprs, (vector - vgprs).min(high.max(low)))
        } else if cpu.has(Feature::MAI_INSTS) {
            // gfx908 copies between AGPRs through its last VGPR.
            (vector - 1, vector)
        } else {
            (vector, 0)
        };

        let is_entry = is_graphics || matches!(stage, "kernel" | "cs") || convention == "spir_kernel";
        let asks = cpu.is_hsa()
            && !is_graphics
            && stage != "cs"
            && attribute("amdgpu-no-flat-scratch-init").is_none();
        let sets_up_scratch = is_entry
            && cpu.has(Feature::FLAT_ADDRESS_SPACE)
            && (asks || cpu.has(Feature::ENABLE_FLAT_SCRATCH));
        let reserved_sgprs =
            match (cpu.generation(), sets_up_scratch || cpu.has(Feature::ARCHITECTED_FLAT_SCRATCH)) {
                (10.., _) => 2,
                (8.., true) => 6,
                (7, true) => 4,
                _ if cpu.has(Feature::XNACK) => 4,
                _ => 2,
            };
        let possible = cpu.min_sgprs(waves.1).max(reserved_sgprs + 1)..=cpu.max_sgprs(waves.0);
        let scalar = match number("amdgpu-num-sgpr") {
            _ if cpu.has(Feature::SGPR_INIT_BUG) => INIT_BUG_SGPRS,
            Some(wanted) if possible.contains(&wanted) => wanted,
            _ => *possible.end(),
        };
        let (fewest_waves, most_waves) = cpu.occupancy_with_groups(sizes, lds_bytes);
        Self {
            min_waves: waves.0,
            // A cap on waves is kept by asking for more registers than are used, as far as that can go.
            max_waves: most_waves
                .min(cpu.occupancy_with_vgprs(fewest))
                .min(cpu.occupancy_with_sgprs(cpu.min_sgprs(waves.1))),
            vgprs,
            free_vgprs: cpu.max_vgprs(fewest_waves),
            agprs,
            sgprs: (scalar - reserved_sgprs).min(cpu.max_sgprs(waves.0)).min(cpu.addressable_sgprs()),
            reserved_sgprs,
        }
    }

    /// The waves that fit on a SIMD when the function uses this many registers, reserved SGPRs aside.
    pub fn occupancy(&self, cpu: &Subtarget, vgprs: u32, agprs: u32, sgprs: u32) -> u32 {
        let unified = cpu.has(Feature::GFX90A_INSTS) && agprs > 0;
        let vector = if unified { vgprs.next_multiple_of(4) + agprs } else { vgprs.max(agprs) };
        self.max_waves
            .min(cpu.occupancy_with_vgprs(vector))
            .min(cpu.occupancy_with_sgprs(sgprs + self.reserved_sgprs))
    }
}
