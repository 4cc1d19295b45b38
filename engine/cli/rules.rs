//! The options that say which rules to use.

use std::path::{Path, PathBuf};

use super::{Outcome, failure, output};
use crate::{RuleOptions, Rules};

/// The flags that load rules and switch them on and off.
#[derive(clap::Args, Clone, Default, PartialEq)]
#[command(next_help_heading = "Rules")]
pub struct RuleArgs {
    /// A rule file or a folder of them, in place of the shipped rules; may be repeated
    #[arg(long, value_name = "PATH")]
    pub rules: Vec<PathBuf>,
    /// A rule given here, as in '?d = S_OR_B32 ?x, 0 => ?d = COPY ?x'; without `=>` it searches
    #[arg(long, short = 'e', value_name = "RULE")]
    rule: Vec<String>,
    /// Use only these rules, groups or passes
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    only: Vec<String>,
    /// Switch off these rules, groups or passes
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    disable: Vec<String>,
    /// Switch these back on, in spite of --only and --disable
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    enable: Vec<String>,
    /// The VGPR budget of every function, in place of the one that LLVM derives
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1024))]
    max_vgprs: Option<u32>,
}

impl RuleArgs {
    /// The flags as the library takes them.
    pub fn to_options(&self) -> RuleOptions {
        RuleOptions {
            paths: self.rules.clone(),
            inline_rules: self.rule.clone(),
            only: self.only.clone(),
            disabled: self.disable.clone(),
            enabled: self.enable.clone(),
            max_vgprs: self.max_vgprs,
            use_cache: true,
        }
    }

    /// Loads the rules to run as `passes`, and shows their warnings.
    pub fn load_rules(&self, passes: &[String]) -> Outcome<Rules> {
        let rules = self.to_options().load(passes)?;
        rules.get_load_warnings().iter().for_each(failure::show);
        Ok(rules)
    }

    /// Like [`Self::load_rules`], but shows the warnings even if a flag names an unknown rule or pass.
    pub fn load_rules_with_early_warnings(&self, passes: &[String]) -> Outcome<Rules> {
        Ok(self.to_options().load_with_callback(passes, failure::show)?)
    }

    /// Fails if `output` is one of the rule files, or a file that they import.
    pub fn refuse_overwrite(&self, output: &Path) -> Outcome {
        // Listing the files reads them, which a new output file doesn't need.
        if output.is_file() {
            output::refuse_overwrite(output, self.to_options().list_files())
        } else {
            Ok(())
        }
    }
}
