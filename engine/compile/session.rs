//! Answering the plugin for one module.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::edits::EditList;
use super::hooks::{Hook, HookKind, HookOptions, check_hooks, encode_hooks, plan_hooks};
use super::protocol::{
    Channel, FunctionRequest, HookPosition, MessageWriter, ModuleRequest, ReplyKind, Request,
};
use super::snapshot::{ModuleContext, format_definition, format_document};
use super::toolchain::LLVM_VERSION;
use crate::Rules;
use crate::diagnostic::{Diagnostic, Source};
use crate::matcher::Settings;
use crate::mir::{Form, Function, InstrId};
use crate::pipeline::{Pipeline, Report};
use crate::target::Property;
use crate::verify::Validator;

/// Rules and the hooks at which they run. One engine serves any number of compilations, on any threads.
pub struct Engine {
    hooks: Vec<Hook>,
    validator: Option<Validator>,
}

/// What happened to one function.
#[derive(Default)]
pub struct FunctionRecord {
    /// A report for each hook at which rules ran.
    pub reports: Vec<Report>,
    /// Whether `optnone` or `-opt-bisect-limit` kept rules from running.
    pub is_skipped: bool,
    /// The stages at which the result differs from LLVM's own.
    pub(super) changed_stages: Vec<Form>,
    /// The names of the functions that it calls directly.
    pub(super) callees: FxHashSet<String>,
}

/// The functions and stages at which no rules are to run.
pub(super) type DisabledStages = FxHashSet<(String, Form)>;

/// Receives each function as the rules of one hook left it.
pub(super) type Observer<'a> = dyn Fn(&Function) + Sync + 'a;

/// What happened to a module.
#[derive(Default)]
pub struct ModuleRecord {
    /// Whether the compiler reached code generation with the plugin.
    pub(super) has_started: bool,
    pub(super) functions: FxHashMap<String, FunctionRecord>,
    /// The errors and warnings that were sent to the compiler.
    pub(super) diagnostics: Vec<Diagnostic>,
    /// The final code as a MIR file, if the hooks include it.
    pub(super) final_mir: String,
}

impl Engine {
    /// With a `validator`, each hook's rewrites are validated, and so is the final code.
    pub fn new(
        rules: &Rules,
        options: &HookOptions,
        validator: Option<Validator>,
    ) -> Result<Self, Diagnostic> {
        let includes_final_code = options.includes_final_code || validator.is_some();
        Ok(Self {
            hooks: plan_hooks(&rules.0, &HookOptions { includes_final_code, ..options.clone() })?,
            validator,
        })
    }

    /// The validator, which accumulates the coverage of all compilations.
    pub fn get_validator(&self) -> Option<&Validator> {
        self.validator.as_ref()
    }

    /// Answers a plugin until it disconnects. The compiler reports `warnings` with its own.
    pub fn serve(&self, channel: Channel, warnings: &[Diagnostic]) -> io::Result<()> {
        self.run_session(channel, warnings, &DisabledStages::default(), &|_| {}).map(drop)
    }

    pub(super) fn run_session(
        &self,
        channel: Channel,
        startup_diagnostics: &[Diagnostic],
        disabled_stages: &DisabledStages,
        observer: &Observer<'_>,
    ) -> io::Result<ModuleRecord> {
        let mut session = Session {
            engine: self,
            channel,
            disabled_stages,
            observer,
            context: ModuleContext::default(),
            record: ModuleRecord { diagnostics: startup_diagnostics.to_vec(), ..ModuleRecord::default() },
            last_allocated: None,
            final_definitions: String::new(),
            final_documents: String::new(),
        };
        let Err(error) = session.answer_requests();
        // The compiler's exit status says whether it disconnected early.
        if !matches!(
            error.kind(),
            ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe | ErrorKind::ConnectionReset
        ) {
            return Err(error);
        }
        let final_mir = session.context.format_file(&session.final_definitions, &session.final_documents);
        Ok(ModuleRecord { final_mir, ..session.record })
    }
}

/// Makes the compiler report `errors`, which kept the engine from starting.
pub fn report_startup_errors(channel: Channel, errors: &[Diagnostic]) -> io::Result<()> {
    Engine { hooks: Vec::new(), validator: None }.serve(channel, errors)
}

struct Session<'a> {
    engine: &'a Engine,
    channel: Channel,
    disabled_stages: &'a DisabledStages,
    observer: &'a Observer<'a>,
    context: ModuleContext,
    record: ModuleRecord,
    /// When validating, the current function as the last hook from the allocated stage on left it.
    last_allocated: Option<Function>,
    final_definitions: String,
    final_documents: String,
}

impl Session<'_> {
    /// Returns when the channel fails, as it does once the compiler has finished.
    fn answer_requests(&mut self) -> io::Result<std::convert::Infallible> {
        self.channel.send(&encode_hooks(&self.engine.hooks))?;
        loop {
            let reply = match Request::decode(&self.channel.receive()?)? {
                Request::Module(request) => self.answer_module(request),
                Request::Function(request) => self.answer_function(&request).unwrap_or_else(|error| {
                    let reply = begin_result(Some(&error));
                    self.record.diagnostics.push(error);
                    reply
                }),
            };
            self.channel.send(&reply)?;
        }
    }

    fn answer_module(&mut self, request: ModuleRequest) -> MessageWriter {
        self.record.has_started = true;
        self.record.diagnostics.extend(check_hooks(&self.engine.hooks, &request));
        self.record.diagnostics.extend(request.unknown_intrinsics.iter().map(|name| {
            Diagnostic::error(format!(
                "LLVM {LLVM_VERSION} has no intrinsic `{name}`, and would compile it as a call"
            ))
            .help("the IR is probably from a newer LLVM, such as that of Triton 3.8 or later")
        }));
        self.context = ModuleContext::new(request);
        let mut reply = MessageWriter::default();
        reply.write_diagnostics(&self.record.diagnostics);
        reply
    }

    fn answer_function(&mut self, request: &FunctionRequest) -> Result<MessageWriter, Diagnostic> {
        let hook = &self.engine.hooks[request.hook_index];
        let (source, mut function) = self.context.read_function(request, &self.channel)?;

        // Validates what LLVM's late passes have made of the function since the last hook.
        if let (Some(validator), Some(earlier)) = (&self.engine.validator, &self.last_allocated) {
            validator.check_final_code(earlier, &function)?;
        }
        let reply = self.run_hook(hook, request, &source, &mut function)?;
        if matches!(hook.kind, HookKind::FinalCode) {
            self.final_definitions += &format_definition(request);
            self.final_documents += &format_document(request);
            self.last_allocated = None;
            return Ok(reply);
        }
        (self.observer)(&function);
        let is_compared =
            self.last_allocated.is_some() || matches!(hook.kind, HookKind::Stage(Form::Allocated));
        if self.engine.validator.is_some() && is_compared {
            self.last_allocated = Some(function);
        }
        Ok(reply)
    }

    fn run_hook(
        &mut self,
        hook: &Hook,
        request: &FunctionRequest,
        source: &Arc<Source>,
        function: &mut Function,
    ) -> Result<MessageWriter, Diagnostic> {
        let (stage, is_replacement) = (function.form(), hook.position == HookPosition::Replace);
        let record = self.record.functions.entry(request.name.clone()).or_default();
        record.is_skipped |= request.is_skipped && hook.has_rules;
        record.callees.extend(find_callees(function));
        let is_enabled =
            !request.is_skipped && !self.disabled_stages.contains(&(request.name.clone(), stage));
        let runs_rules = hook.has_rules && is_enabled;
        let is_changed = !record.changed_stages.is_empty();
        let needs_repair = is_changed && matches!(hook.kind, HookKind::Stage(Form::Allocated));
        let mut reply = begin_result(None);
        if !runs_rules && !needs_repair {
            // No remarks. Where the rules are withheld, the replaced pass runs after all.
            reply.write_int(0);
            reply.write_int(is_replacement && !is_enabled);
            EditList::write_empty(&mut reply);
            return Ok(reply);
        }

        let (pipeline, original) = (&hook.pipeline, function.clone());
        let settings = Settings { trace: request.needs_remarks, ..pipeline.settings.clone() };
        let report = match &self.engine.validator {
            _ if !runs_rules => {
                pipeline.repair(function);
                Report::default()
            }
            Some(validator) => validator.run(pipeline, &settings, source, function)?,
            None => pipeline.run_with(&settings, source, function)?,
        };
        check_applicable(&original, function, &report, self.context.has_run("branch-relaxation", request))?;
        let remarks = if request.needs_remarks { collect_remarks(pipeline, &report) } else { Vec::new() };
        write_remarks(&mut reply, &original, remarks);
        // Repairs are not counted as rewrites, and a function that no rule has changed needs none.
        let has_rewrites = report.statistics.rewrite_count > 0;
        let edits = (has_rewrites || is_changed).then(|| EditList::new(&original, function));
        let changes_code = edits.as_ref().is_some_and(EditList::changes_code);
        reply.write_int(changes_code && !is_replacement);
        match &edits {
            Some(edits) => edits.write(&mut reply),
            None => EditList::write_empty(&mut reply),
        }
        if has_rewrites || is_replacement {
            record.changed_stages.push(stage);
        }
        if runs_rules {
            record.reports.push(report);
        }
        Ok(reply)
    }
}

/// Fails on the changes that LLVM's remaining passes cannot accommodate.
fn check_applicable(
    original: &Function,
    rewritten: &Function,
    report: &Report,
    is_after_branch_relaxation: bool,
) -> Result<(), Diagnostic> {
    let name = rewritten.name();
    if rewritten.block_count() != original.block_count() {
        return Err(Diagnostic::error(format!(
            "the plugin cannot add or remove blocks, as the rules did in `{name}`"
        )));
    }
    if is_after_branch_relaxation && report.statistics.counts.values().any(|count| count.bytes < 0) {
        return Err(Diagnostic::error(format!(
            "a rule makes `{name}` larger after `branch-relaxation`, which may put a branch out of range"
        ))
        .help("run it after an earlier pass"));
    }
    Ok(())
}

fn begin_result(error: Option<&Diagnostic>) -> MessageWriter {
    let mut reply = MessageWriter::default();
    reply.write_int(ReplyKind::Result as i64);
    reply.write_diagnostics(error);
    reply
}

fn find_callees(function: &Function) -> impl Iterator<Item = String> {
    let calls =
        function.all_instrs().map(|id| &function[id]).filter(|instr| instr.opcode.has(Property::Call));
    calls
        .flat_map(|call| &call.operands)
        .filter_map(|operand| Some(function.global_name(operand)?.into_owned()))
}

/// An LLVM optimization remark.
struct Remark<'a> {
    /// The offset in the function's text of the instruction that it is about.
    origin: u32,
    is_missed: bool,
    name: &'a str,
    text: String,
}

/// A remark for each rewrite and each match of a search. A warning says only that the code could be better,
/// so it becomes a missed-optimization remark.
fn collect_remarks<'a>(pipeline: &'a Pipeline, report: &Report) -> Vec<Remark<'a>> {
    let rewrites =
        report.statistics.traces.iter().map(|trace| (trace, format!(" => {}", trace.after.join("; "))));
    let matches = report.statistics.matches.iter().map(|trace| (trace, String::new()));
    let passed = rewrites.chain(matches).map(|(trace, replacement)| {
        let name = &pipeline.rules().rule(trace.rule).name;
        let text = format!("{name}: {}{}", trace.before.join("; "), replacement.trim_end());
        Remark { origin: trace.origin, is_missed: false, name, text }
    });
    let missed = report.warnings.iter().map(|warning| {
        let origin = warning.labels.first().map_or(0, |label| label.range.start as u32);
        Remark { origin, is_missed: true, name: "Incomplete", text: warning.message.clone() }
    });
    passed.chain(missed).collect()
}

fn write_remarks(reply: &mut MessageWriter, original: &Function, mut remarks: Vec<Remark<'_>>) {
    let ids: Vec<InstrId> = if remarks.is_empty() { Vec::new() } else { original.all_instrs().collect() };
    if ids.is_empty() {
        remarks.clear();
    }
    reply.write_list(remarks, |reply, remark| {
        reply.write_index(ids.partition_point(|&id| original[id].origin <= remark.origin).saturating_sub(1));
        reply.write_int(remark.is_missed);
        reply.write_string(remark.name);
        reply.write_string(&remark.text);
    });
}
