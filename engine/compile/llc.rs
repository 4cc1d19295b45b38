//! Running llc on one input, with the plugin or without.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Output};

use super::input::Input;
use super::process::{attach_channel, run_command, run_command_with};
use super::protocol::Channel;
use super::toolchain::Toolchain;
use crate::diagnostic::Diagnostic;
use crate::mir::TargetOptions;

/// The prefixes of llc's flags that report on the emitted code. The baseline goes without them, so that two
/// concurrent runs do not write one file.
const REPORT_FLAGS: [&str; 3] = ["pass-remarks", "split-dwarf-output", "stack-usage"];

/// llc with the target and the user's flags.
pub struct Llc<'a> {
    pub toolchain: &'a Toolchain,
    pub input: &'a Input,
    pub target: TargetOptions,
    pub user_flags: &'a [String],
}

/// What a successful run printed.
pub struct LlcOutput {
    pub code: Vec<u8>,
    pub messages: String,
}

/// Whether `flag`, without its dashes, starts with any of `prefixes`.
pub fn matches_flag(flag: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| flag.trim_start_matches('-').starts_with(prefix))
}

impl Llc<'_> {
    /// Runs plain llc, with `flags` after the user's.
    pub fn run_plain(&self, flags: &[&str]) -> Result<LlcOutput, Diagnostic> {
        self.name_input(run_command(self.create_command(&[], flags), &self.input.bytes))
    }

    /// Like [`Self::run_plain`], for output that is only compared with.
    pub fn run_baseline(&self, flags: &[&str]) -> Result<LlcOutput, Diagnostic> {
        self.name_input(run_command(self.create_command(&REPORT_FLAGS, flags), &self.input.bytes))
    }

    /// Runs llc with the plugin `adapter`, which `serve` answers.
    pub fn run_with_plugin(
        &self,
        adapter: &Path,
        flags: &[&str],
        serve: impl FnOnce(Channel),
    ) -> Result<LlcOutput, Diagnostic> {
        let mut command = self.create_command(&[], flags);
        command.arg(OsString::from_iter(["--load-pass-plugin=".as_ref(), adapter.as_os_str()]));
        let channel = attach_channel(&mut command)
            .map_err(|error| Diagnostic::error(format!("cannot create a socket for the plugin: {error}")))?;
        self.name_input(run_command_with(command, &self.input.bytes, || serve(channel)))
    }

    fn create_command(&self, omitted_prefixes: &[&str], flags: &[&str]) -> Command {
        let TargetOptions { triple, cpu, features } = &self.target;
        let target = [("mtriple", triple), ("mcpu", cpu), ("mattr", features)];
        let mut command = Command::new(&self.toolchain.llc);
        command
            .args(target.iter().filter_map(|(flag, value)| Some(format!("-{flag}={}", value.as_ref()?))))
            .args(self.user_flags.iter().filter(|flag| !matches_flag(flag, omitted_prefixes)))
            .args(flags)
            .args(["-o", "-"])
            .env("LLVM_DISABLE_SYMBOLIZATION", "1");
        command
    }

    /// Puts the input's name where llc's messages say `<stdin>`.
    fn name_input(&self, result: Result<Output, Diagnostic>) -> Result<LlcOutput, Diagnostic> {
        let rename = |text: &str| text.replace("<stdin>", &self.input.name);
        let output = result.map_err(|error| Diagnostic { message: rename(&error.message), ..error })?;
        Ok(LlcOutput { code: output.stdout, messages: rename(&String::from_utf8_lossy(&output.stderr)) })
    }
}
