//! One cpu with its features and wave size.

use super::feature::DERIVED;
use super::rows::{FeatureSet, has_bit, set_bit};
use super::tables::{self, LLVM_FEATURES, present};
use super::{Bank, Feature, Opcode, PhysReg, Property, RegClass, get_triple_cpu, split_target_id};

/// Why there is no such subtarget.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TargetError {
    /// The triple names another architecture.
    #[error("`{0}` is not an amdgcn triple")]
    Triple(String),
    /// LLVM 22 has no such cpu.
    #[error("unknown cpu `{name}`{}", .nearest.as_ref().map(|name| format!("; did you mean `{name}`?")).unwrap_or_default())]
    Cpu {
        /// The name given.
        name: String,
        /// A known cpu with a similar name.
        nearest: Option<String>,
    },
    /// A target id has a setting that is not `xnack` or `sramecc` with a sign.
    #[error("invalid setting `{0}` in the target id; expected `xnack+`, `xnack-`, `sramecc+` or `sramecc-`")]
    TargetId(String),
    /// Both wave sizes are on.
    #[error("the features turn on both `wavefrontsize32` and `wavefrontsize64`")]
    WaveSize,
}

/// A bit for each cpu name.
type CpuSet = [u64; 2];

/// What code is compiled for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Subtarget {
    features: FeatureSet,
    /// The features that decide which opcodes exist. A generic cpu borrows those of the cpu it stands for.
    opcode_features: FeatureSet,
    /// The cpus that must all have an opcode. It is one cpu, unless no target is named.
    candidate_cpus: CpuSet,
    cpu: u16,
    canonical: u16,
    generation: u8,
    /// The column of operand classes.
    mode: u8,
    hsa: bool,
}

impl Subtarget {
    /// The subtarget that llc makes of `-mtriple`, `-mcpu` and `-mattr`; each may be empty.
    ///
    /// As in llc, features that LLVM 22 does not know are ignored: IR from other versions has them.
    pub fn new(triple: &str, cpu: &str, features: &str) -> Result<Self, TargetError> {
        let (triple_cpu, (cpu, mut feature_list)) = (get_triple_cpu(triple)?, split_target_id(cpu)?);
        let cpu = if cpu.is_empty() { triple_cpu.as_deref().unwrap_or_default() } else { cpu };
        feature_list.push(features.to_owned());
        let hsa = triple.split('-').any(|part| part == "amdhsa");
        let name = if cpu.is_empty() { if hsa { "generic-hsa" } else { "generic" } } else { cpu };
        let cpu = tables::cpu_names().find(name).ok_or_else(|| unknown_cpu(name))?;
        let is_generic = name.starts_with("generic");
        let row = tables::cpus()[usize::from(cpu)];
        // Whichever generic cpu is named, the HSA runtime needs flat addressing, which came with gfx7.
        let stand_in = tables::cpu_names().find(if hsa { "gfx700" } else { "gfx600" }).filter(|_| is_generic);
        let canonical = stand_in.unwrap_or(row.canonical as u16);
        let model = tables::cpus()[usize::from(canonical)];

        let mut subtarget = Self {
            features: closure(&row.features),
            opcode_features: if is_generic { closure(&model.features) } else { FeatureSet::default() },
            candidate_cpus: CpuSet::default(),
            cpu,
            canonical,
            generation: model.generation as u8,
            mode: 0,
            hsa,
        };
        set_bit(&mut subtarget.candidate_cpus, canonical.into());
        subtarget.apply_features(&feature_list.join(","))?;
        for (opcode_features, features) in subtarget.opcode_features.iter_mut().zip(subtarget.features) {
            *opcode_features |= features;
        }
        subtarget.mode = match () {
            _ if subtarget.has(Feature::GFX1250_INSTS) => 3,
            _ if subtarget.has(Feature::GFX90A_INSTS) => 2,
            _ => u8::from(subtarget.wave_size() == 32),
        };
        subtarget.set_derived_features();
        Ok(subtarget)
    }

    /// Restricts a generic cpu to what every cpu can encode that has all of `opcodes`.
    ///
    /// Its operand rules are already the strictest, except for the alignment of vector tuples. A function with an
    /// unaligned tuple doesn't fit the cpus that require alignment.
    pub fn restrict_to_fitting_cpus(
        &mut self,
        opcodes: impl Iterator<Item = Opcode>,
        has_unaligned_tuple: bool,
    ) {
        let mut fitting: CpuSet = [u64::MAX; _];
        for opcode in opcodes {
            fitting.iter_mut().zip(opcode.support().cpus).for_each(|(word, cpus)| *word &= cpus);
        }
        for (cpu, row) in tables::cpus().iter().enumerate() {
            let is_real =
                row.canonical as usize == cpu && !tables::cpu_names().get(cpu as u16).contains("generic");
            if !is_real || !has_bit(&fitting, cpu) {
                continue;
            }
            if has_bit(&closure(&row.features), Feature::VGPR_ALIGN2.0.into()) {
                if has_unaligned_tuple {
                    continue;
                }
                set_bit(&mut self.features, Feature::VGPR_ALIGN2.0.into());
            }
            set_bit(&mut self.candidate_cpus, cpu);
        }
        self.set_derived_features();
    }

    fn set_derived_features(&mut self) {
        for (index, (_, predicate)) in DERIVED.iter().enumerate() {
            if predicate(self) {
                set_bit(&mut self.features, LLVM_FEATURES + index);
            }
        }
    }

    /// Applies the defaults of the triple, then the list, then the defaults that depend on both.
    fn apply_features(&mut self, list: &str) -> Result<(), TargetError> {
        use Feature as F;
        let mut defaults =
            vec![F::PROMOTE_ALLOCA, F::LOAD_STORE_OPT, F::ENABLE_DS128, F::ENABLE_PRT_STRICT_NULL];
        if self.hsa {
            defaults.extend([F::UNALIGNED_ACCESS_MODE, F::TRAP_HANDLER]);
        }
        if self.generation >= 8 || self.hsa && self.has(F::FLAT_ADDRESS_SPACE) {
            defaults.push(F::FLAT_FOR_GLOBAL);
        }
        // Unless the list says otherwise, code must be able to run with XNACK on.
        if self.has(F::XNACK_SUPPORT) {
            defaults.push(F::XNACK);
        }
        defaults.into_iter().for_each(|feature| self.switch(feature, true));
        if list.contains("+wavefrontsize") {
            for size in [F::WAVEFRONTSIZE16, F::WAVEFRONTSIZE32, F::WAVEFRONTSIZE64] {
                if !list.contains(size.name()) {
                    self.switch(size, false);
                }
            }
        }
        for item in list.split(',').map(str::trim) {
            if let Some(feature) = tables::feature_names().find(item.trim_start_matches(['+', '-'])) {
                self.switch(Feature(feature), !item.starts_with('-'));
            }
        }
        match (self.has(F::WAVEFRONTSIZE32), self.has(F::WAVEFRONTSIZE64)) {
            (true, true) => return Err(TargetError::WaveSize),
            (false, false) if self.generation >= 10 => self.switch(F::WAVEFRONTSIZE32, true),
            (false, false) => self.switch(F::WAVEFRONTSIZE64, true),
            _ => {}
        }
        Ok(())
    }

    /// Turns a feature on with those that it implies, or off with those that imply it.
    fn switch(&mut self, feature: Feature, on: bool) {
        let row = &tables::features()[usize::from(feature.0)];
        for (index, word) in self.features.iter_mut().enumerate() {
            *word = if on { *word | row.implies[index] } else { *word & !row.implied_by[index] };
        }
    }

    /// The name of every cpu, aliases included.
    pub fn cpus() -> impl Iterator<Item = &'static str> + Clone {
        (0..tables::cpu_names().count()).map(|cpu| tables::cpu_names().get(cpu))
    }

    /// The cpu as it was named.
    pub fn cpu(&self) -> &'static str {
        tables::cpu_names().get(self.cpu)
    }

    /// The gfx name of the cpu: `gfx803` for `fiji`, and for a generic cpu the one whose opcodes it has.
    pub fn canonical_cpu(&self) -> &'static str {
        tables::cpu_names().get(self.canonical)
    }

    /// Whether `name` is this cpu or an alias of it, as `fiji` and `gfx803` are. A generic cpu has no alias.
    pub fn is_cpu(&self, name: &str) -> bool {
        if name.contains("generic") || self.cpu().contains("generic") {
            return name == self.cpu();
        }
        let row = tables::cpu_names().find(name).map(|cpu| &tables::cpus()[usize::from(cpu)]);
        row.is_some_and(|row| row.canonical == u32::from(self.canonical))
    }

    /// Whether the triple names the HSA runtime.
    pub fn is_hsa(&self) -> bool {
        self.hsa
    }

    /// The major version, from 6 to 12.
    #[inline]
    pub fn generation(&self) -> u32 {
        self.generation.into()
    }

    /// Whether the feature is on.
    #[inline]
    pub fn has(&self, feature: Feature) -> bool {
        has_bit(&self.features, feature.0.into())
    }

    /// 32 or 64.
    #[inline]
    pub fn wave_size(&self) -> u32 {
        if self.has(Feature::WAVEFRONTSIZE32) { 32 } else { 64 }
    }

    /// `$exec_lo` in wave32, else `$exec`.
    pub fn exec(&self) -> PhysReg {
        if self.wave_size() == 32 { PhysReg::EXEC_LO } else { PhysReg::EXEC }
    }

    /// `$vcc_lo` in wave32, else `$vcc`.
    pub fn vcc(&self) -> PhysReg {
        if self.wave_size() == 32 { PhysReg::VCC_LO } else { PhysReg::VCC }
    }

    pub(super) fn uses_real_true16(&self) -> bool {
        self.has(Feature::TRUE16) && self.has(Feature::REAL_TRUE16)
    }

    /// Whether llc may select the opcode: the cpu encodes it, and it is in the true16 flavour in use.
    #[inline]
    pub fn has_opcode(&self, opcode: Opcode) -> bool {
        let other_flavour = if self.uses_real_true16() { Property::FakeTrue16 } else { Property::RealTrue16 };
        self.encodes(opcode) && !opcode.has(other_flavour)
    }

    /// Whether the cpu has the instruction. Pseudos that the compiler expands exist everywhere.
    #[inline]
    pub fn encodes(&self, opcode: Opcode) -> bool {
        let support = opcode.support();
        self.candidate_cpus.iter().zip(&support.cpus).all(|(candidates, cpus)| candidates & !cpus == 0)
            && support.needs.iter().zip(&self.opcode_features).all(|(needs, has)| needs & !has == 0)
    }

    /// The registers that an operand accepts.
    #[inline(always)]
    pub fn operand_class(&self, opcode: Opcode, operand: usize) -> Option<RegClass> {
        present(opcode.operands().get(operand)?.classes[usize::from(self.mode)]).map(RegClass)
    }

    /// The class that LLVM gives a new register of that bank and width.
    pub fn class_for(&self, bank: Bank, bits: u32) -> Option<RegClass> {
        RegClass::usual(bank, bits, self.has(Feature::VGPR_ALIGN2))
    }
}

impl Opcode {
    /// The features without which no cpu has this opcode.
    pub fn needed_features(self) -> impl Iterator<Item = Feature> {
        Feature::all().filter(move |feature| has_bit(&self.support().needs, feature.0.into()))
    }
}

/// The features with all that they imply.
fn closure(features: &FeatureSet) -> FeatureSet {
    let mut all = FeatureSet::default();
    for (_, row) in tables::features().iter().enumerate().filter(|&(feature, _)| has_bit(features, feature)) {
        all.iter_mut().zip(row.implies).for_each(|(word, implied)| *word |= implied);
    }
    all
}

fn unknown_cpu(name: &str) -> TargetError {
    TargetError::Cpu {
        name: name.to_owned(),
        nearest: crate::diagnostic::did_you_mean(name, Subtarget::cpus()),
    }
}
