//! `rewrite plugin`: the path of an LLVM plugin that runs the rules, and the engine that the plugin starts.

use std::env;
use std::ffi::OsString;

use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{ArgMatches, Args as _, Command, FromArgMatches, Parser, ValueHint};

use super::rules::RuleArgs;
use super::validate::ValidateArgs;
use super::{Failure, Outcome, output};
use crate::compile::{
    Engine, HookOptions, Toolchain, connect_to_compiler, get_adapter_id, install_plugin,
    report_startup_errors,
};
use crate::diagnostic::Diagnostic;

const EXAMPLES: &str = "\
The printed file carries the flags given here. When it is loaded, REWRITE_FLAGS adds more flags, and
REWRITE_RULES a list of rule paths separated by `:`.

Examples:
  clang-22 -fpass-plugin=\"$(rewrite plugin)\" -x hip --offload-arch=gfx942 -O3 -c kernel.hip
  llc-22 --load-pass-plugin=\"$(rewrite plugin --rules mine.rules)\" -mcpu=gfx1100 kernel.ll";

/// Print the path of a plugin that runs the rules inside llc, clang and ld.lld; build it on first use
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    toolchain: ToolchainArgs,
    /// Print the files that the generated code depends on instead, for a build system or a cache key
    #[arg(long)]
    list_inputs: bool,
    /// Answer the plugin with this adapter id on standard input
    #[arg(long, hide = true, value_name = "ID")]
    serve: Option<String>,
    #[command(flatten)]
    engine: StoredArgs,
}

/// The flag that selects an LLVM installation.
#[derive(clap::Args)]
pub struct ToolchainArgs {
    /// LLVM 22's llc [default: llc-22 or llc on the PATH]
    #[arg(long, value_name = "PROGRAM", env = "REWRITE_LLC")]
    pub llc: Option<PathBuf>,
}

/// The flags that place rule passes in LLVM's pipeline.
#[derive(clap::Args)]
#[command(next_help_heading = "Pipeline")]
pub struct HookArgs {
    /// Run the rule passes with these names in place of LLVM's passes with the same names
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    replace_pass: Vec<String>,
    /// Run these rule passes instead of the default pipelines; inside LLVM, it needs --after
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub run_pass: Vec<String>,
    /// The LLVM machine pass after which --run-pass runs
    #[arg(long, value_name = "LLVM-PASS", requires = "run_pass")]
    after: Option<String>,
}

impl HookArgs {
    pub fn get_options(&self) -> Outcome<HookOptions> {
        if self.after.is_none() && !self.run_pass.is_empty() {
            let error = Diagnostic::error("inside LLVM, `--run-pass` needs a point of the pipeline");
            return Err(Failure::Usage(
                error.help("name an LLVM pass with `--after`, as in `--after si-fold-operands`"),
            ));
        }
        let passes_after = self.after.clone().map(|llvm_pass| (llvm_pass, self.run_pass.clone()));
        Ok(HookOptions { replaced_passes: self.replace_pass.clone(), passes_after, ..HookOptions::default() })
    }
}

/// The flags of the engine that a plugin starts.
#[derive(Parser)]
#[command(name = "REWRITE_FLAGS", about = None, args_override_self = true, disable_help_flag = true)]
struct EngineArgs {
    #[command(flatten)]
    validate: ValidateArgs,
    #[command(flatten)]
    rules: RuleArgs,
    #[command(flatten)]
    hooks: HookArgs,
}

impl EngineArgs {
    /// The engine, and the warnings on its rules.
    fn load_engine(&self) -> Outcome<(Engine, Vec<Diagnostic>)> {
        let rules = self.rules.to_options().load(&[])?;
        let warnings = rules.get_load_warnings().to_vec();
        Ok((Engine::new(&rules, &self.hooks.get_options()?, self.validate.load()?)?, warnings))
    }
}

/// [`EngineArgs`] as arguments again, with absolute paths, since a compiler may run in any directory.
struct StoredArgs(Vec<OsString>);

impl FromArgMatches for StoredArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut arguments = Vec::new();
        for flag in EngineArgs::augment_args(Command::default()).get_arguments() {
            let id = flag.get_id().as_str();
            let (Some(name), Some(ValueSource::CommandLine)) = (flag.get_long(), matches.value_source(id))
            else {
                continue;
            };
            if !flag.get_action().takes_values() {
                arguments.push(format!("--{name}").into());
                continue;
            }
            for value in matches.get_raw(id).into_iter().flatten() {
                let is_path = flag.get_value_hint() == ValueHint::AnyPath;
                let value =
                    if is_path { std::path::absolute(value)?.into_os_string() } else { value.to_owned() };
                arguments.push(OsString::from_iter([format!("--{name}=").into(), value]));
            }
        }
        Ok(Self(arguments))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|updated| *self = updated)
    }
}

impl clap::Args for StoredArgs {
    fn augment_args(command: Command) -> Command {
        let about = command.get_about().cloned();
        let command = EngineArgs::augment_args(command).name("plugin").disable_help_flag(false);
        command.about(about.unwrap_or_default())
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

pub fn run(args: Args) -> Outcome {
    let StoredArgs(stored) = args.engine;
    if let Some(adapter_id) = &args.serve {
        return serve(adapter_id, stored);
    }
    // Report a mistake in the flags or the rules now, rather than from every compiler that loads the plugin.
    let engine_args = parse_engine_args(stored.clone())?;
    engine_args.load_engine()?;
    let toolchain = Toolchain::find(args.toolchain.llc.as_deref())?;
    let program =
        env::current_exe().map_err(|error| Failure::error(format!("cannot locate this program: {error}")))?;
    if args.list_inputs {
        let rule_files =
            engine_args.rules.to_options().list_files().into_iter().filter(|path| path.is_file());
        return print_paths([program, toolchain.llc].into_iter().chain(rule_files));
    }
    let subcommand = ["plugin", "--threads=1", "--serve", &get_adapter_id()].map(OsString::from);
    let engine_command = [&[program.into()], &subcommand[..], &stored].concat();
    print_paths([install_plugin(&toolchain, &engine_command)?])
}

fn print_paths(paths: impl IntoIterator<Item = PathBuf>) -> Outcome {
    output::write(Path::new("-"), |out| {
        paths
            .into_iter()
            .try_for_each(|path| out.write_all(&[path.as_os_str().as_encoded_bytes(), b"\n"].concat()))
    })
}

fn serve(adapter_id: &str, stored: Vec<OsString>) -> Outcome {
    if adapter_id != get_adapter_id() {
        let error = Diagnostic::error("this plugin was built by another version of `rewrite`");
        return Err(error.help("run `rewrite plugin` again, and load the file that it prints").into());
    }
    let describe_error = |error| Failure::error(format!("the connection to the plugin failed: {error}"));
    let channel = connect_to_compiler().map_err(describe_error)?;
    let loaded =
        read_environment_flags().and_then(|added| parse_engine_args([stored, added].concat())?.load_engine());
    match loaded {
        // The compiler waits for this process to exit, so the rules are not freed.
        Ok((engine, warnings)) => {
            std::mem::ManuallyDrop::new(engine).serve(channel, &warnings).map_err(describe_error)
        }
        Err(Failure::Finding(errors)) => report_startup_errors(channel, &errors).map_err(describe_error),
        Err(Failure::Usage(error)) => report_startup_errors(channel, &[error]).map_err(describe_error),
        Err(failure) => Err(failure),
    }
}

fn read_environment_flags() -> Outcome<Vec<OsString>> {
    let flags = env::var_os("REWRITE_FLAGS").unwrap_or_default();
    let flags = flags.to_str().and_then(shlex::split);
    let flags =
        flags.ok_or_else(|| Failure::error("REWRITE_FLAGS has an unclosed quote or invalid UTF-8"))?;
    let rule_paths = env::var_os("REWRITE_RULES").unwrap_or_default();
    let rule_paths = env::split_paths(&rule_paths).filter(|path| !path.as_os_str().is_empty());
    let rule_flags = rule_paths.map(|path| OsString::from_iter(["--rules=".as_ref(), path.as_os_str()]));
    Ok(flags.into_iter().map(OsString::from).chain(rule_flags).collect())
}

fn parse_engine_args(mut arguments: Vec<OsString>) -> Outcome<EngineArgs> {
    arguments.insert(0, "REWRITE_FLAGS".into());

    EngineArgs::try_parse_from(arguments).map_err(|error| {
        let message = error.to_string();
        let first_line = message.lines().next().unwrap_or_default().trim_start_matches("error: ");
        Failure::Usage(Diagnostic::error(format!("REWRITE_FLAGS: {first_line}")))
    })
}

/// Says on standard error how much of the changed code was validated, if any was to be.
pub fn show_coverage(engine: &Engine) {
    if let Some(validator) = engine.get_validator() {
        validator.show_reach();
    }
}
