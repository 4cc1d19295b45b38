//! `rewrite target`.

use super::options::TargetArgs;
use super::{Outcome, output};
use crate::TargetDescription;

/// Show what is known of an opcode, a register class, a register or a cpu
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rewrite target V_FMA_F32_e64
  rewrite target V_CMP_LT_F32_e64 --mcpu gfx1100
  rewrite target 'V_SWAP*'
  rewrite target sreg_32_xm0
  rewrite target gfx1100 --mattr +wavefrontsize64 --json")]
pub struct Args {
    /// The name, or the start of some opcodes followed by `*` [default: list the cpus]
    name: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: Args) -> Outcome {
    let description = TargetDescription::look_up(args.name.as_deref(), &args.target.options()?)?;
    output::print(&if args.json { description.to_json() } else { description.to_string() })
}
