//! Subtarget features: LLVM's `-mattr` names, and the predicates that its passes derive from them.

use super::Subtarget;
use super::tables::{self, LLVM_FEATURES, show_by_name};

/// Something that a subtarget has or lacks.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Feature(pub(super) u16);

show_by_name!(Feature);

type Predicate = fn(&Subtarget) -> bool;

/// The derived features, which `-mattr` cannot set.
pub(super) const DERIVED: &[(&str, Predicate)] = {
    use Feature as F;
    &[
        ("addr64", |cpu| cpu.generation() < 8),
        ("dot-op-sel-hazard", |cpu| cpu.has(F::GFX940_INSTS) || cpu.has(F::GFX11_INSTS)),
        ("flat-scratch", |cpu| {
            cpu.has(F::ARCHITECTED_FLAT_SCRATCH)
                || cpu.has(F::ENABLE_FLAT_SCRATCH) && cpu.has(F::FLAT_SCRATCH_INSTS)
        }),
        ("flat-scratch-st-mode", |cpu| {
            cpu.has(F::FLAT_SCRATCH_INSTS) && (cpu.has(F::GFX10_3_INSTS) || cpu.has(F::GFX940_INSTS))
        }),
        ("flat-scratch-svs-mode", |cpu| cpu.has(F::GFX940_INSTS) || cpu.has(F::GFX11_INSTS)),
        ("has-swap", |cpu| cpu.has(F::GFX9_INSTS)),
        ("mov-b64", |cpu| cpu.has(F::GFX940_INSTS) || cpu.has(F::GFX1250_INSTS)),
        ("needs-aligned-vgprs", |cpu| cpu.has(F::VGPR_ALIGN2)),
        ("pk-mov-b32", |cpu| cpu.has(F::GFX90A_INSTS)),
        ("scalar-add-sub64", |cpu| cpu.generation() >= 12),
        ("scalar-compare-eq64", |cpu| cpu.generation() >= 8),
        ("scalar-mul-hi", |cpu| cpu.generation() >= 9),
        ("shift64-high-register-bug", |cpu| cpu.has(F::GFX90A_INSTS) && !cpu.has(F::GFX940_INSTS)),
        ("sopk-compare", |cpu| cpu.generation() < 12),
        ("use-real-true16", |cpu| cpu.uses_real_true16()),
        ("wave32", |cpu| cpu.wave_size() == 32),
        ("wave64", |cpu| cpu.wave_size() == 64),
    ]
};

impl Feature {
    /// Every feature: LLVM's, then the derived ones.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        (0..(LLVM_FEATURES + DERIVED.len()) as u16).map(Self)
    }

    /// The feature with that name, such as `vop3-literal`.
    pub fn from_name(name: &str) -> Option<Self> {
        let derived = || Self::all().skip(LLVM_FEATURES).find(|feature| feature.name() == name);
        tables::feature_names().find(name).map(Self).or_else(derived)
    }

    /// Its name.
    pub fn name(self) -> &'static str {
        match usize::from(self.0).checked_sub(LLVM_FEATURES) {
            Some(derived) => DERIVED[derived].0,
            None => tables::feature_names().get(self.0),
        }
    }

    /// Whether it follows from other features, so that `-mattr` does not know it.
    pub fn is_derived(self) -> bool {
        usize::from(self.0) >= LLVM_FEATURES
    }
}
