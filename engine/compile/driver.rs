//! Compiling with the plugin and without, and falling back where the rules cause a regression.

use std::path::PathBuf;
use std::sync::OnceLock;

use rustc_hash::FxHashSet;

use super::assembly::{FunctionMetrics, parse_metrics};
use super::guard::{Verdict, check_regressions};
use super::input::Input;
use super::llc::{Llc, LlcOutput, matches_flag};
use super::plugin::build_adapter;
use super::session::{DisabledStages, Engine, FunctionRecord, ModuleRecord, Observer};
use super::toolchain::Toolchain;
use crate::diagnostic::{Diagnostic, Severity};
use crate::mir::TargetOptions;

/// Enough for a kernel and its callees to lose all three stages one after the other.
const MAX_ATTEMPTS: usize = 8;
/// The flags of a run whose output is measured.
const MEASURED_FLAGS: [&str; 1] = ["-asm-verbose"];
/// The prefixes of llc's flags that keep it from running its whole pipeline with the plugin.
const UNSUPPORTED_FLAGS: [&str; 6] = ["stop-", "start-", "run-pass", "x=", "passes", "enable-new-pm"];

/// The kind of output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum FileType {
    /// Assembly
    #[default]
    #[value(name = "asm")]
    Assembly,
    /// A relocatable ELF object
    #[value(name = "obj")]
    Object,
}

/// What to do when the rules make a function worse than plain llc's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FallbackPolicy {
    /// Compile it again with fewer rules.
    #[default]
    Allow,
    /// Keep every rewrite.
    Disable,
    /// Fail.
    Deny,
}

/// How to run llc.
#[derive(Clone, Debug, Default)]
pub struct CompileOptions {
    /// The target. What it leaves open comes from the IR.
    pub target: TargetOptions,
    /// The kind of output.
    pub file_type: FileType,
    /// What to do when the rules make a function worse.
    pub fallback: FallbackPolicy,
    /// LLVM 22's llc; by default `llc-22` or `llc` on the PATH.
    pub llc: Option<PathBuf>,
    /// More flags for llc, such as `-O3`.
    pub llc_flags: Vec<String>,
}

impl CompileOptions {
    /// Checks that llc, given `llc_flags`, still runs its whole pipeline.
    pub fn check_llc_flags(&self) -> Result<(), Diagnostic> {
        let Some(flag) = self.llc_flags.iter().find(|flag| matches_flag(flag, &UNSUPPORTED_FLAGS)) else {
            return Ok(());
        };
        Err(Diagnostic::error(format!(
            "`{flag}` cannot be passed on: llc must run its default pipeline to the end"
        ))
        .help("to see MIR, run llc yourself with `--load-pass-plugin=\"$(rewrite plugin)\"`"))
    }
}

/// The result of compiling one input.
pub struct Compilation {
    /// The assembly or the object file.
    pub code: Vec<u8>,
    /// llc's warnings and remarks on `code`.
    pub messages: String,
    /// Why `code` is plain llc's though there are rules.
    pub fallback_warning: Option<Diagnostic>,
    /// Each function in `code`.
    pub metrics: Vec<FunctionMetrics>,
    /// Each function as plain llc compiles it, in the same order.
    pub baseline_metrics: Vec<FunctionMetrics>,
    /// The number of functions from which the guard withheld rules.
    pub fallback_count: usize,
    /// What the rules did to each function.
    pub(crate) records: Vec<FunctionRecord>,
    /// The final code as MIR, if the engine's hooks include it.
    pub final_mir: String,
}

/// llc with an engine.
pub struct Compiler<'a> {
    engine: &'a Engine,
    options: CompileOptions,
    toolchain: Toolchain,
    adapter: PathBuf,
}

/// One run of llc with the plugin.
struct Attempt {
    output: LlcOutput,
    record: ModuleRecord,
}

/// The attempt that the guard accepted.
struct AcceptedAttempt {
    attempt: Attempt,
    metrics: Vec<FunctionMetrics>,
    disabled_stages: DisabledStages,
}

enum CompileError {
    /// The rules or the input are at fault, or the policy denies a fallback.
    Fatal(Diagnostic),
    /// Plain llc's output can stand in.
    Recoverable(Diagnostic),
}

impl CompileError {
    fn into_diagnostic(self) -> Diagnostic {
        let (Self::Fatal(diagnostic) | Self::Recoverable(diagnostic)) = self;
        diagnostic
    }
}

impl<'a> Compiler<'a> {
    /// Finds llc, and builds the plugin for it on first use.
    pub fn new(engine: &'a Engine, options: CompileOptions) -> Result<Self, Diagnostic> {
        options.check_llc_flags()?;
        let toolchain = Toolchain::find(options.llc.as_deref())?;
        Ok(Self { engine, adapter: build_adapter(&toolchain)?, toolchain, options })
    }

    /// Compiles `input`. `observer` sees each function after each hook, in every attempt.
    pub fn compile(&self, input: &Input, observer: &Observer<'_>) -> Result<Compilation, Diagnostic> {
        let target = input.infer_target(&self.toolchain, &self.options.target)?;
        let llc = Llc { toolchain: &self.toolchain, input, target, user_flags: &self.options.llc_flags };
        let baseline = OnceLock::new();
        let get_baseline = || {
            let run = || llc.run_baseline(&MEASURED_FLAGS).map(|output| parse_metrics(&output.code));
            baseline.get_or_init(run).as_deref().map_err(Diagnostic::clone)
        };
        let result = std::thread::scope(|scope| {
            scope.spawn(get_baseline);
            self.compile_until_accepted(&llc, observer, get_baseline)
        });
        match result {
            Ok(accepted) => self.emit_accepted(&llc, accepted, get_baseline()?.to_vec()),
            Err(CompileError::Fatal(error)) => Err(error),
            Err(CompileError::Recoverable(error)) => {
                self.emit_fallback(&llc, error, get_baseline()?.to_vec())
            }
        }
    }

    fn compile_until_accepted<'b>(
        &self,
        llc: &Llc<'_>,
        observer: &Observer<'_>,
        get_baseline: impl Fn() -> Result<&'b [FunctionMetrics], Diagnostic>,
    ) -> Result<AcceptedAttempt, CompileError> {
        let give_up = |reason: String| CompileError::Recoverable(Diagnostic::error(reason));
        let mut disabled_stages = DisabledStages::default();
        for _ in 0..MAX_ATTEMPTS {
            let attempt = self.run_attempt(llc, &MEASURED_FLAGS, &disabled_stages, observer)?;
            let metrics = parse_metrics(&attempt.output.code);
            let baseline = get_baseline().map_err(CompileError::Fatal)?;
            let verdict = match self.options.fallback {
                FallbackPolicy::Disable => Verdict::Accept,
                _ => check_regressions(&metrics, baseline, &attempt.record.functions),
            };
            match verdict {
                Verdict::Accept => return Ok(AcceptedAttempt { attempt, metrics, disabled_stages }),
                Verdict::Disable { stages, .. } if self.options.fallback == FallbackPolicy::Allow => {
                    disabled_stages.extend(stages);
                }
                Verdict::Disable { reason, .. } | Verdict::Reject { reason } => return Err(give_up(reason)),
            }
        }
        Err(give_up(format!("regressions remain after {MAX_ATTEMPTS} attempts")))
    }

    fn run_attempt(
        &self,
        llc: &Llc<'_>,
        flags: &[&str],
        disabled_stages: &DisabledStages,
        observer: &Observer<'_>,
    ) -> Result<Attempt, CompileError> {
        let mut session = Ok(ModuleRecord::default());
        let output = llc.run_with_plugin(&self.adapter, flags, |channel| {
            session = self.engine.run_session(channel, &[], disabled_stages, observer);
        });
        let record = session.map_err(|error| {
            CompileError::Fatal(Diagnostic::error(format!("the connection to the plugin failed: {error}")))
        })?;
        // A warning from the engine says that some rules did not run.
        let is_fatal =
            |diagnostic: &&Diagnostic| diagnostic.is_error() || self.options.fallback == FallbackPolicy::Deny;
        if let Some(error) = record.diagnostics.iter().find(is_fatal) {
            return Err(CompileError::Fatal(Diagnostic { severity: Severity::Error, ..error.clone() }));
        }
        match output {
            Ok(output) if record.has_started => Ok(Attempt { output, record }),
            Ok(_) => Err(CompileError::Fatal(Diagnostic::error("llc did not run the plugin"))),
            Err(error) if record.has_started => Err(CompileError::Recoverable(error)),
            Err(error) => Err(CompileError::Fatal(error)),
        }
    }

    /// The flags of the run whose output is returned, if the measured run's will not do.
    fn get_output_flags(&self) -> Option<&'static [&'static str]> {
        let has_own_verbosity =
            self.options.llc_flags.iter().any(|flag| matches_flag(flag, &["asm-verbose"]));
        match self.options.file_type {
            FileType::Object => Some(&["-filetype=obj"]),
            FileType::Assembly => has_own_verbosity.then_some(&[]),
        }
    }

    fn emit_accepted(
        &self,
        llc: &Llc<'_>,
        accepted: AcceptedAttempt,
        baseline_metrics: Vec<FunctionMetrics>,
    ) -> Result<Compilation, Diagnostic> {
        let AcceptedAttempt { mut attempt, metrics, disabled_stages } = accepted;
        if let Some(flags) = self.get_output_flags() {
            attempt = self
                .run_attempt(llc, flags, &disabled_stages, &|_| {})
                .map_err(CompileError::into_diagnostic)?;
        }
        Ok(Compilation {
            code: attempt.output.code,
            messages: attempt.output.messages,
            fallback_warning: None,
            metrics,
            baseline_metrics,
            fallback_count: disabled_stages.iter().map(|(name, _)| name).collect::<FxHashSet<_>>().len(),
            records: attempt.record.functions.into_values().collect(),
            final_mir: attempt.record.final_mir,
        })
    }

    fn emit_fallback(
        &self,
        llc: &Llc<'_>,
        cause: Diagnostic,
        baseline_metrics: Vec<FunctionMetrics>,
    ) -> Result<Compilation, Diagnostic> {
        let (name, reason) = (&llc.input.name, &cause.message);
        if self.options.fallback != FallbackPolicy::Allow {
            return Err(Diagnostic::error(format!("{name} cannot be compiled with all the rules: {reason}")));
        }
        let output = llc.run_plain(self.get_output_flags().unwrap_or_default())?;
        Ok(Compilation {
            code: output.code,
            messages: output.messages,
            fallback_warning: Some(Diagnostic::warning(format!(
                "{name} is compiled without the rules: {reason}"
            ))),
            metrics: baseline_metrics.clone(),
            fallback_count: baseline_metrics.len(),
            baseline_metrics,
            records: Vec::new(),
            final_mir: String::new(),
        })
    }
}
