//! Locating the user's LLVM.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::process::run_command;
use crate::diagnostic::Diagnostic;

/// The major version of LLVM that the target description and the plugin are written for.
pub const LLVM_VERSION: u32 = 22;

/// An LLVM installation, identified by its llc.
pub struct Toolchain {
    /// The path of llc.
    pub llc: PathBuf,
}

impl Toolchain {
    /// Takes `llc`, or else the first of `llc-22` and `llc` on the PATH.
    pub fn find(llc: Option<&Path>) -> Result<Self, Diagnostic> {
        let found = match llc {
            Some(llc) => which::which(llc).map_err(|error| format!("cannot run {}: {error}", llc.display())),
            None => find_on_path("llc").ok_or(format!("neither llc-{LLVM_VERSION} nor llc is on the PATH")),
        };
        Ok(Self { llc: found.map_err(|message| Diagnostic::error(message).help(format_install_help()))? })
    }

    /// Checks llc's version and targets, and returns the full version.
    pub(super) fn check_version(&self) -> Result<String, Diagnostic> {
        let banner = query_tool(&self.llc, "--version").map_err(|error| error.help(format_install_help()))?;
        let version = banner.split_once("LLVM version ").and_then(|(_, rest)| rest.split_whitespace().next());
        let problem = match version {
            None => "does not report an LLVM version".to_owned(),
            Some(version) if !version.starts_with(&format!("{LLVM_VERSION}.")) => {
                format!("is from LLVM {version}, but only LLVM {LLVM_VERSION} is supported")
            }
            Some(_) if !banner.contains("amdgcn") => "was built without the AMDGPU target".to_owned(),
            Some(version) => return Ok(version.to_owned()),
        };
        Err(Diagnostic::error(format!("{} {problem}", self.llc.display())).help(format_install_help()))
    }

    /// The program `name` in llc's real directory or, as llc may be a wrapper script, on the PATH.
    pub(super) fn find_tool(&self, name: &str) -> Result<PathBuf, Diagnostic> {
        let sibling =
            self.llc.canonicalize().ok().and_then(|llc| which::which(llc.with_file_name(name)).ok());
        sibling.or_else(|| find_on_path(name)).ok_or_else(|| {
            Diagnostic::error(format!("{name} is neither beside {} nor on the PATH", self.llc.display()))
                .help(format_install_help())
        })
    }
}

fn find_on_path(name: &str) -> Option<PathBuf> {
    which::which(format!("{name}-{LLVM_VERSION}")).or_else(|_| which::which(name)).ok()
}

/// The standard output of `program flag`, trimmed.
pub fn query_tool(program: &Path, flag: &str) -> Result<String, Diagnostic> {
    let mut command = Command::new(program);
    command.arg(flag);
    Ok(String::from_utf8_lossy(&run_command(command, b"")?.stdout).trim().to_owned())
}

pub fn format_install_help() -> String {
    format!(
        "install LLVM {LLVM_VERSION} with its headers (`apt install llvm-{LLVM_VERSION}-dev`), \
         or name its llc with `--llc` or `REWRITE_LLC`"
    )
}
