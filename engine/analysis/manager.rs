//! The analysis manager: every analysis of one function, computed on demand through a shared reference.

use std::cell::{Cell, OnceCell, Ref, RefCell, RefMut};
use std::ops::Deref;

use super::fp_mode::FpModeAnalysis;
use super::indexed_function::{IndexedFunction, Indexes};
use super::known_bits::KnownBits;
use super::limits::Limits;
use super::live_intervals::LiveIntervals;
use super::pressure::RegPressureTracker;
use super::scalar_live_ins::ScalarLiveInAnalysis;
use super::scalar_regs::ScalarRegSet;
use super::scalar_values::ScalarValueAnalysis;
use crate::mir::{Function, InstrId, Reg};
use crate::target::{ModeSettings, PhysReg};

/// The number of instructions and interval entries that verification may recompute for each commit.
/// A function of up to this size is verified after every commit, and a larger one proportionally less often.
const VERIFIED_ENTRIES_PER_COMMIT: usize = 128;

/// A function with all its analyses. Dereferences to the [`IndexedFunction`], and so to the [`Function`].
///
/// The incremental analyses are returned as `RefCell` guards, which must be dropped before the next request.
pub struct FunctionAnalyses<'f> {
    function: IndexedFunction<'f>,
    max_vgprs: Option<u32>,
    limits: OnceCell<Limits>,
    known_bits: RefCell<KnownBits>,
    fp_mode: OnceCell<RefCell<FpModeAnalysis>>,
    scalar_live_ins: RefCell<ScalarLiveInAnalysis>,
    scalar_values: OnceCell<Box<RefCell<ScalarValueAnalysis>>>,
    /// `None` inside if the function has no live intervals.
    pressure: OnceCell<Option<Box<RefCell<RegPressureTracker>>>>,
    commits_until_verification: Cell<usize>,
}

impl<'f> Deref for FunctionAnalyses<'f> {
    type Target = IndexedFunction<'f>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.function
    }
}

impl<'f> FunctionAnalyses<'f> {
    /// Starts analysing `function`. `max_vgprs` overrides the VGPR budget that LLVM derives.
    pub fn new(function: &'f mut Function, max_vgprs: Option<u32>) -> Self {
        Self {
            function: IndexedFunction::new(function),
            max_vgprs,
            limits: OnceCell::new(),
            known_bits: RefCell::default(),
            fp_mode: OnceCell::new(),
            scalar_live_ins: RefCell::default(),
            scalar_values: OnceCell::new(),
            pressure: OnceCell::new(),
            commits_until_verification: Cell::new(0),
        }
    }

    /// The only mutable access to the function. It is for `transform::Editor`, which keeps the two consistent.
    #[inline]
    pub(crate) fn split_for_edit(&mut self) -> (&mut Function, &mut Indexes) {
        (self.function.function, &mut self.function.indexes)
    }

    /// Drops the live intervals, and gives the next pass its own fuel.
    pub(crate) fn reset_pass_state(&mut self) {
        self.pressure.take();
        self.function.indexes.edit_log.records_vregs.set(false);
        if let Some(analysis) = self.scalar_values.get_mut() {
            analysis.get_mut().reset_fuel(&self.function);
        }
    }

    /// The register budget.
    pub fn limits(&self) -> Limits {
        *self.limits.get_or_init(|| Limits::new(self, self.max_vgprs))
    }

    /// The known bits and ranges of the SSA values.
    pub fn known_bits(&self) -> RefMut<'_, KnownBits> {
        self.known_bits.borrow_mut()
    }

    /// The floating-point settings that may differ from their values at the function's entry just before `id`.
    pub fn get_changed_mode_settings(&self, id: InstrId) -> ModeSettings {
        if self.is_stable(Reg::Phys(PhysReg::MODE)) {
            return ModeSettings::empty();
        }
        self.fp_mode
            .get_or_init(|| FpModeAnalysis::new(self).into())
            .borrow_mut()
            .get_changed_settings(self, id)
    }

    /// For each block, the scalar dwords of its live-in list that some path reads; `None` past the iteration limit.
    pub fn compute_scalar_live_ins(&self) -> Option<Vec<ScalarRegSet>> {
        self.scalar_live_ins.borrow_mut().solve(self)
    }

    /// The values of the physical scalar registers.
    pub fn scalar_values(&self) -> RefMut<'_, ScalarValueAnalysis> {
        self.scalar_values.get_or_init(|| Box::new(ScalarValueAnalysis::new(self).into())).borrow_mut()
    }

    /// A new pressure tracker, which unlike [`Self::pressure`] also exists for SSA and allocated functions.
    pub fn compute_pressure(&self) -> Option<RegPressureTracker> {
        RegPressureTracker::new(self, self.limits())
    }

    fn get_updated_tracker(&self) -> Option<&RefCell<RegPressureTracker>> {
        let compute = || {
            if !self.may_leave_ssa() {
                return None;
            }
            Some(Box::new(self.compute_pressure()?.into()))
        };
        let tracker = self.pressure.get_or_init(compute).as_deref()?;
        if !tracker.borrow().intervals.is_up_to_date(self) {
            tracker.borrow_mut().apply_edits(self);
        }
        Some(tracker)
    }

    /// The register pressure. `None` if the function must stay in SSA, is allocated, has a `PHI`, or is out of fuel.
    pub fn pressure(&self) -> Option<RefMut<'_, RegPressureTracker>> {
        Some(self.get_updated_tracker()?.borrow_mut()).filter(|tracker| !tracker.intervals.is_out_of_fuel())
    }

    /// The live intervals, under the conditions of [`Self::pressure`].
    pub fn live_intervals(&self) -> Option<Ref<'_, LiveIntervals>> {
        self.live_intervals_for_repair().filter(|intervals| !intervals.is_out_of_fuel())
    }

    /// The live intervals even if they are out of fuel, because a started commit must finish its repairs.
    pub(crate) fn live_intervals_for_repair(&self) -> Option<Ref<'_, LiveIntervals>> {
        Some(Ref::map(self.get_updated_tracker()?.borrow(), |tracker| &tracker.intervals))
    }

    /// Recomputes each cached analysis and panics if it differs. Consumes no fuel and changes no result.
    pub fn verify(&self) {
        self.function.verify();
        self.scalar_values.get().inspect(|analysis| analysis.borrow().verify(self));
        let tracker = self.pressure.get().and_then(Option::as_ref);
        let interval_entries = tracker.map_or(0, |tracker| tracker.borrow().intervals.verify(self));
        self.commits_until_verification
            .set((self.instr_capacity() + interval_entries) / VERIFIED_ENTRIES_PER_COMMIT);
    }

    /// Calls [`Self::verify`] as often as `VERIFIED_ENTRIES_PER_COMMIT` allows.
    pub(crate) fn verify_after_commit(&self) {
        match self.commits_until_verification.get() {
            0 => self.verify(),
            remaining => self.commits_until_verification.set(remaining - 1),
        }
    }
}
