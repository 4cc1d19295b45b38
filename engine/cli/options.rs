//! Options that several commands share.

use std::path::Path;

use super::{Failure, Outcome};
use crate::diagnostic::{Diagnostic, Source};
use crate::mir::{Module, TargetOptions};

/// The flags that name a target, as llc has them.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Target")]
pub struct TargetArgs {
    /// The cpu of functions that name none themselves, such as gfx900 or gfx942:xnack-
    #[arg(long, value_name = "CPU", overrides_with = "mcpu")]
    mcpu: Option<String>,
    /// Features to turn on or off, such as +wavefrontsize64,-xnack
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    mattr: Vec<String>,
    /// The target triple, such as amdgcn-amd-amdhsa
    #[arg(long, value_name = "TRIPLE", overrides_with = "mtriple")]
    mtriple: Option<String>,
    /// The architecture, which can only be amdgcn
    #[arg(long, value_name = "ARCH", hide = true, overrides_with = "march")]
    march: Option<String>,
}

impl TargetArgs {
    /// The flags as they are written.
    pub fn to_unchecked_options(&self) -> TargetOptions {
        TargetOptions {
            triple: self.mtriple.clone().or_else(|| self.march.clone()),
            cpu: self.mcpu.clone(),
            features: (!self.mattr.is_empty()).then(|| self.mattr.join(",")),
        }
    }

    /// The flags, once they are known to name a real target.
    pub fn options(&self) -> Outcome<TargetOptions> {
        self.to_unchecked_options()
            .normalize()
            .map_err(|error| Failure::Usage(Diagnostic::error(error.to_string())))
    }

    /// Reads a MIR file, or standard input for `-`.
    pub fn read_module(&self, path: &Path) -> Outcome<Module> {
        let options = self.options()?;
        Ok(Module::split(&Source::read(path)?, &options)?)
    }
}
