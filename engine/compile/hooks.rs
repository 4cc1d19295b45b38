//! The points of LLVM's pipeline at which rules run.

use super::protocol::{HookPosition, HookStatus, MessageWriter, ModuleRequest};
use crate::diagnostic::{Diagnostic, Label};
use crate::dsl::{SHIPPED_PREFIX, Strategy};
use crate::mir::Form;
use crate::pipeline::Pipeline;

/// LLVM's pass that picks short encodings.
const SHRINK_PASS: &str = "si-shrink-instructions";

/// These expand the pseudo instructions that a rule creates, and update the clobbers that callers rely on.
const CLEANUP_PASSES: [&str; 2] = ["postrapseudos", "RegUsageInfoCollector"];

/// Far enough below 100 to cover the physical registers, which the plugin's bound leaves out.
const MIN_PRESSURE_PERCENT: u8 = 75;

/// The hooks to add to, or to use instead of, those that the rules declare.
#[derive(Clone, Debug, Default)]
pub struct HookOptions {
    /// The LLVM passes that the rule passes of the same names replace.
    pub replaced_passes: Vec<String>,
    /// An LLVM pass, and the rule passes to run after it instead of the declared pipelines.
    pub passes_after: Option<(String, Vec<String>)>,
    /// Whether to receive functions at the stages that have no enabled rule.
    pub includes_idle_stages: bool,
    /// Whether to receive each function after LLVM's last change to it.
    pub includes_final_code: bool,
}

/// Why a hook exists.
#[derive(Debug)]
pub enum HookKind {
    /// `pipeline ssa`, `pipeline virtual` or `pipeline allocated`.
    Stage(Form),
    /// `pipeline after`, with the location of the pass's name, or a hook that an option names.
    Named(Option<Label>),
    FinalCode,
}

pub struct Hook {
    pub kind: HookKind,
    pub position: HookPosition,
    pub llvm_pass: String,
    /// The LLVM passes to repeat on a function that the rules changed, if they precede the hook.
    pub cleanup_passes: Vec<&'static str>,
    pub pipeline: Pipeline,
    /// Whether `pipeline` has an enabled rule. Otherwise it is not run.
    pub has_rules: bool,
    /// The plugin skips a function whose register pressure stays below this share of its limits.
    pub min_pressure_percent: u8,
}

/// The hooks that `pipeline` and `options` call for. Those at one point run in this order.
pub fn plan_hooks(pipeline: &Pipeline, options: &HookOptions) -> Result<Vec<Hook>, Diagnostic> {
    let rules = pipeline.rules();
    let create_hook = |kind, position, llvm_pass: &str, pass_names: &[String]| {
        let mut selected = pipeline.with_passes(pass_names)?;
        // The regression guard needs the bytes that the rules count as saved.
        selected.settings.measure = true;
        let cleanup_passes =
            if position == HookPosition::Replace { Vec::new() } else { CLEANUP_PASSES.to_vec() };
        let has_rules = !pass_names.is_empty() && selected.has_rules_for(Form::Ssa);
        let llvm_pass = llvm_pass.to_owned();
        Ok::<_, Diagnostic>(Hook {
            kind,
            position,
            llvm_pass,
            cleanup_passes,
            pipeline: selected,
            has_rules,
            min_pressure_percent: 0,
        })
    };
    let get_declared_names = |passes: &[usize]| match options.passes_after {
        Some(_) => Vec::new(),
        None => passes.iter().map(|&pass| rules.passes[pass].name.clone()).collect(),
    };

    let mut hooks = Vec::new();
    for (index, name) in options.replaced_passes.iter().enumerate() {
        if !options.replaced_passes[..index].contains(name) {
            hooks.push(create_hook(
                HookKind::Named(None),
                HookPosition::Replace,
                name,
                std::slice::from_ref(name),
            )?);
        }
    }
    if let Some((llvm_pass, pass_names)) = &options.passes_after {
        hooks.push(create_hook(HookKind::Named(None), HookPosition::After, llvm_pass, pass_names)?);
    }
    for declared in &rules.pipelines_after {
        let (source, range) = (declared.place.source.clone(), declared.place.span.range());
        let kind = HookKind::Named(Some(Label { source, range, text: "named here".to_owned() }));
        let pass_names = get_declared_names(&declared.passes);
        let hook = create_hook(kind, HookPosition::After, &declared.llvm_pass, &pass_names)?;
        if hook.has_rules {
            hooks.push(hook);
        }
    }
    for (form, position, llvm_pass) in [
        (Form::Ssa, HookPosition::Before, SHRINK_PASS),
        // The last pass before the allocator, whichever allocator that is.
        (Form::Virtual, HookPosition::After, "amdgpu-pre-ra-long-branch-reg"),
        (Form::Allocated, HookPosition::Before, "si-post-ra-bundler"),
    ] {
        let pass_names = get_declared_names(rules.pipeline(form));
        let mut hook = create_hook(HookKind::Stage(form), position, llvm_pass, &pass_names)?;
        // LLVM shrinks just before this stage. Shrinking again means that rules need not pick encodings.
        if form == Form::Allocated && !options.replaced_passes.iter().any(|name| name == SHRINK_PASS) {
            hook.cleanup_passes.push(SHRINK_PASS);
        }
        // LLVM does not know of `max_vgprs`, so with that the engine sees every function.
        let is_for_pressure =
            rules.pipeline(form).iter().any(|&pass| rules.passes[pass].strategy == Strategy::ByPressure);
        if form == Form::Virtual && is_for_pressure && pipeline.max_vgprs().is_none() {
            hook.min_pressure_percent = MIN_PRESSURE_PERCENT;
        }
        // Any earlier rewrite may call for repairs after allocation, and validation starts from there.
        let is_needed = form == Form::Allocated && (!hooks.is_empty() || options.includes_final_code);
        if hook.has_rules || is_needed || options.includes_idle_stages {
            hooks.push(hook);
        }
    }
    if options.includes_final_code {
        hooks.push(create_hook(HookKind::FinalCode, HookPosition::After, "branch-relaxation", &[])?);
    }
    Ok(hooks)
}

pub fn encode_hooks(hooks: &[Hook]) -> MessageWriter {
    let mut message = MessageWriter::default();
    message.write_list(hooks, |message, hook| {
        message.write_int(hook.position as i64);
        message.write_string(&hook.llvm_pass);
        // Whether only the first occurrence of the pass gets the hook.
        message.write_int(matches!(hook.kind, HookKind::Stage(_)));
        message.write_string(&hook.cleanup_passes.join(","));
        message.write_int(hook.min_pressure_percent);
    });
    message
}

/// An error for each hook that can never run, and a warning for each that does not run in this compilation.
pub fn check_hooks(hooks: &[Hook], module: &ModuleRequest) -> Vec<Diagnostic> {
    let statuses = || hooks.iter().zip(module.hook_statuses.iter().copied());
    let mut diagnostics: Vec<_> =
        statuses().filter_map(|(hook, status)| check_named_hook(hook, status, module)).collect();
    let is_missing_stage = |(hook, status): (&Hook, _)| {
        matches!(hook.kind, HookKind::Stage(_)) && hook.has_rules && status != HookStatus::Placed
    };
    if module.has_optimizable_function && statuses().any(is_missing_stage) {
        let message = "the rules' pipelines do not run: LLVM omits its machine optimizations, as at -O0";
        diagnostics.push(Diagnostic::warning(message));
    }
    diagnostics
}

fn check_named_hook(hook: &Hook, status: HookStatus, module: &ModuleRequest) -> Option<Diagnostic> {
    let HookKind::Named(label) = &hook.kind else { return None };
    let name = &hook.llvm_pass;
    // The shipped rules have pipelines for passes that only some compilations run, such as GlobalISel's.
    let is_shipped = label.as_ref().is_some_and(|label| label.source.name.starts_with(SHIPPED_PREFIX));
    let diagnostic = match status {
        HookStatus::Placed => return None,
        HookStatus::NotInPipeline if is_shipped || !module.has_optimizable_function => return None,
        HookStatus::NotInPipeline => Diagnostic::warning(format!(
            "LLVM does not run `{name}` in this compilation, so no rules run there"
        )),
        HookStatus::NotMachinePass => {
            Diagnostic::error(format!("LLVM's pass `{name}` does not work on Machine IR"))
        }
        HookStatus::UnknownPass => Diagnostic::error(format!("LLVM has no pass `{name}`"))
            .help("`llc -debug-pass=Arguments` lists the passes")
            .suggest(name, &module.pass_names),
        HookStatus::InsideAllocator => Diagnostic::error(format!(
            "rules cannot run after `{name}`: its register assignments are pending"
        ))
        .help("run them after `virtregrewriter`, which writes the assignments into the code"),
    };
    Some(Diagnostic { labels: label.iter().cloned().collect(), ..diagnostic })
}
