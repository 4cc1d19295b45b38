//! Validating rewrites, proving rules and running compiled kernels.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{Error, LoadError, Mir, RuleOptions};
use crate::diagnostic::Diagnostic;
use crate::dsl::RuleId;
use crate::mir::{Module, TargetOptions};
use crate::target::Subtarget;
pub use crate::verify::{
    Argument, Counterexample, Coverage, Difference, Dispatch, Extent, Generator, InconclusiveReason,
    ProofLimits, Reach, Semantics, Validation, ValidationOptions, Validator, Verdict, VerdictFile,
    VerdictKind,
};
use crate::verify::{CodeObject, Launcher, Prover, validate};

impl TryFrom<Module> for Mir {
    type Error = Error;

    fn try_from(module: Module) -> Result<Self, Error> {
        Ok(Self { functions: module.functions()?, module })
    }
}

impl Mir {
    /// The target that the file was read for.
    pub fn get_target(&self) -> &TargetOptions {
        self.module.options()
    }

    /// Runs each function and its namesake in `after` on a simulated wave, and compares what they do.
    ///
    /// ```
    /// use rewrite::{Mir, Semantics, TargetOptions, ValidationOptions};
    ///
    /// let parse = |instr: &str| {
    ///     let text = format!("name: f\nbody: |\n  bb.0:\n    $sgpr0 = {instr}\n    S_ENDPGM 0, implicit $sgpr0\n");
    ///     Mir::parse("f.mir", &text, &TargetOptions::for_cpu("gfx900"))
    /// };
    /// let (before, after) = (parse("S_MUL_I32 $sgpr1, 2")?, parse("S_MOV_B32 $sgpr1")?);
    ///
    /// let results = before.validate(&after, &Semantics::shipped(), ValidationOptions::default())?;
    ///
    /// assert!(results[0].1.difference.is_some());
    /// # Ok::<(), rewrite::Error>(())
    /// ```
    pub fn validate(
        &self,
        after: &Self,
        semantics: &Semantics,
        options: ValidationOptions,
    ) -> Result<Vec<(String, Validation)>, Error> {
        let [old_file, new_file] = [self, after].map(|mir| &mir.module.source().name);
        if let Some(excess @ 1..) = after.functions.len().checked_sub(self.functions.len()) {
            return Err(
                Diagnostic::error(format!("{new_file} has {excess} more functions than {old_file}")).into()
            );
        }
        let by_name: FxHashMap<_, _> =
            after.functions.iter().map(|function| (function.name(), function)).collect();
        let results = self.functions.par_iter().enumerate().map(|(index, old)| {
            let name = old.name();
            let new = after
                .functions
                .get(index)
                .filter(|new| new.name() == name)
                .or_else(|| by_name.get(name).copied());
            let new = new.ok_or_else(|| Diagnostic::error(format!("{new_file} has no function `{name}`")))?;
            if new.subtarget().wave_size() != old.subtarget().wave_size() {
                return Err(Diagnostic::error(format!("`{name}` has another wave size in {new_file}")).into());
            }
            Ok((name.to_owned(), validate(old, new, semantics, options)))
        });
        results.collect::<Vec<_>>().into_iter().collect()
    }

    /// Adds the ALU instructions of every function to `coverage`.
    pub fn count_coverage(&self, semantics: &Semantics, coverage: &mut Coverage) {
        self.functions.iter().for_each(|function| coverage.add(function, semantics));
    }

    /// Runs kernels of this final MIR, each on its own copy of `arguments`, and returns the arguments afterwards or
    /// what went wrong. `object` is the ELF file of the same code. If `kernels` is empty, all of them run.
    pub fn run_kernels(
        &self,
        object: &[u8],
        kernels: &[String],
        options: &KernelOptions,
        semantics: &Semantics,
    ) -> Result<Vec<KernelRun>, Error> {
        let object = CodeObject::parse(object)
            .map_err(|error| Diagnostic::error(format!("cannot read the object file: {error}")))?;
        let launcher = Launcher::new(&self.functions, &object, semantics, options.max_steps);
        let names: Vec<_> = if kernels.is_empty() {
            launcher.list_kernels().map(str::to_owned).collect()
        } else {
            kernels.to_vec()
        };
        if names.is_empty() {
            return Err(Diagnostic::error(
                "the object file has no kernel descriptor for any function of the MIR",
            )
            .into());
        }
        let run = |name: String| {
            let mut arguments = options.arguments.clone();
            let result = launcher.run(&name, options.dispatch, &mut arguments).map(|()| arguments);
            KernelRun { name, result }
        };
        Ok(names.into_par_iter().map(run).collect())
    }
}

/// How [`Mir::run_kernels`] launches each kernel.
#[derive(Clone, Debug)]
pub struct KernelOptions {
    /// The workgroups.
    pub dispatch: Dispatch,
    /// The explicit arguments, in order.
    pub arguments: Vec<Argument>,
    /// The most instructions that one wave may run.
    pub max_steps: u64,
}

/// The outcome of one kernel.
#[derive(Debug)]
pub struct KernelRun {
    /// The kernel.
    pub name: String,
    /// The arguments with their final buffers, or the violation that stopped the kernel.
    pub result: Result<Vec<Argument>, String>,
}

/// How [`RuleOptions::prove`] proves rules.
#[derive(Clone, Debug, Default)]
pub struct ProofOptions {
    /// The z3 program; by default `z3` on the `PATH`.
    pub solver: Option<PathBuf>,
    /// The only cpu to prove for; by default every cpu.
    pub cpu: Option<Subtarget>,
    /// When to give up.
    pub limits: ProofLimits,
}

/// The verdict on one rule.
#[derive(Debug)]
pub struct Proof {
    /// The name of the rule.
    pub rule: String,
    /// Its file and line.
    pub location: String,
    /// The verdict.
    pub verdict: Verdict,
}

impl RuleOptions {
    /// Proves the selected rules in parallel. `report` gets each verdict as soon as those before it are known.
    pub fn prove(
        &self,
        semantics: &Semantics,
        options: &ProofOptions,
        mut report: impl FnMut(&Proof) + Send,
    ) -> Result<Vec<Proof>, LoadError> {
        let fail = |diagnostic: Diagnostic| LoadError::InvalidRules(diagnostic.into());
        let solver =
            which::which(options.solver.as_deref().unwrap_or("z3".as_ref())).map_err(|_| {
                fail(Diagnostic::error("cannot find the solver z3").help(
                    "install it with `apt install z3` or `pip install z3-solver`, or name it with `--z3`",
                ))
            })?;
        let mut rules =
            self.create_loader().load().map_err(|errors| LoadError::InvalidRules(Error(errors)))?;
        let passes: Vec<_> =
            (0..rules.rules.len() as u32).map(|id| (RuleId(id), rules.add_pass_of(RuleId(id)))).collect();
        let pipeline = self.create_pipeline(rules, &[]).map_err(LoadError::UnknownName)?;
        let prover = Prover::new(semantics, options.cpu.as_ref(), solver, options.limits);
        // What `import shipped` brings in is not the user's to prove.
        let is_selected = |id| {
            pipeline.is_enabled(id) && !(self.names_rules() && pipeline.rules().rule(id).place.is_shipped())
        };
        let (mut proofs, mut waiting) = (Vec::new(), BTreeMap::new());
        let finish = Mutex::new(|index: usize, proof: Proof| {
            waiting.insert(index, proof);
            while let Some(proof) = waiting.remove(&proofs.len()) {
                report(&proof);
                proofs.push(proof);
            }
        });
        passes.into_iter().filter(|&(id, _)| is_selected(id)).enumerate().par_bridge().try_for_each(
            |(index, (id, pass))| {
                let (verdict, rule) = (
                    prover.prove(&pipeline.with_passes(&[pass]).map_err(fail)?, id),
                    pipeline.rules().rule(id),
                );
                finish.lock().unwrap_or_else(PoisonError::into_inner)(
                    index,
                    Proof { rule: rule.name.clone(), location: rule.place.to_string(), verdict },
                );
                Ok::<(), LoadError>(())
            },
        )?;
        Ok(proofs)
    }
}
