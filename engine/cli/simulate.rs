//! `rewrite simulate`: run compiled kernels on buffers.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::options::TargetArgs;
use super::validate::SemanticsArgs;
use super::{Failure, Outcome, output};
use crate::diagnostic::Diagnostic;
use crate::{Argument, Dispatch, KernelOptions, KernelRun, Mir};

const EXAMPLES: &str = "\
Examples:
  rewrite compile --mcpu gfx1100 -filetype=obj --final-mir k.mir k.ll -o k.o
  rewrite simulate k.mir k.o --groups 4 --group-size 64 --arg buffer:data.bin --arg u32:256 -o results/";

/// Run compiled kernels on a simulated GPU, and check that they stay within their descriptors
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The final MIR of the module
    #[arg(value_name = "MIR")]
    mir: PathBuf,
    /// The object file of the same code
    #[arg(value_name = "OBJECT")]
    object: PathBuf,
    /// Run this kernel; may be repeated [default: each one, on its own copy of the buffers]
    #[arg(long = "kernel", value_name = "NAME")]
    kernels: Vec<String>,
    /// The number of workgroups
    #[arg(long, value_name = "X[,Y[,Z]]", default_value = "1", value_parser = parse_extents)]
    groups: [u32; 3],
    /// The work items of a workgroup
    #[arg(long, value_name = "X[,Y[,Z]]", default_value = "64", value_parser = parse_extents)]
    group_size: [u32; 3],
    /// The next argument: buffer:FILE, buffer+OFFSET:FILE, or one of u8, u16, u32, u64, i8 to i64, f32, f64 and :VALUE
    #[arg(long = "arg", value_name = "TYPE:VALUE", value_parser = parse_argument)]
    arguments: Vec<Argument>,
    /// Write each buffer afterwards to DIR/KERNEL.N.bin, where N counts the arguments from 0
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Stop a wave after this many instructions
    #[arg(long, value_name = "N", default_value_t = 100_000_000)]
    max_steps: u64,
    #[command(flatten)]
    semantics: SemanticsArgs,
    #[command(flatten)]
    target: TargetArgs,
}

fn parse_extents(text: &str) -> Result<[u32; 3], String> {
    let mut extents = [1; 3];
    for (axis, number) in text.split(',').enumerate() {
        let extent = number.trim().parse::<std::num::NonZeroU32>().map_err(|error| error.to_string())?;
        *extents.get_mut(axis).ok_or("there are at most 3 dimensions")? = extent.get();
    }
    Ok(extents)
}

fn parse_argument(text: &str) -> Result<Argument, Box<dyn std::error::Error + Send + Sync>> {
    let (ty, value) = text.split_once(':').ok_or("expected TYPE:VALUE")?;
    let bytes = match ty {
        "u8" => value.parse::<u8>()?.to_le_bytes().into(),
        "i8" => value.parse::<i8>()?.to_le_bytes().into(),
        "u16" => value.parse::<u16>()?.to_le_bytes().into(),
        "i16" => value.parse::<i16>()?.to_le_bytes().into(),
        "u32" => value.parse::<u32>()?.to_le_bytes().into(),
        "i32" => value.parse::<i32>()?.to_le_bytes().into(),
        "u64" => value.parse::<u64>()?.to_le_bytes().into(),
        "i64" => value.parse::<i64>()?.to_le_bytes().into(),
        "f32" => value.parse::<f32>()?.to_le_bytes().into(),
        "f64" => value.parse::<f64>()?.to_le_bytes().into(),
        _ => {
            let offset = if ty == "buffer" {
                "0"
            } else {
                ty.strip_prefix("buffer+").ok_or(format!("there is no type `{ty}`"))?
            };
            let (offset, bytes) = (offset.parse()?, std::fs::read(value)?);
            if offset > bytes.len() {
                return Err(format!("offset {offset} is past the {} bytes of {value}", bytes.len()).into());
            }
            return Ok(Argument::Buffer { bytes, offset });
        }
    };
    Ok(Argument::Value(bytes))
}

fn write_buffers(directory: &Path, kernel: &str, arguments: &[Argument]) -> Outcome {
    std::fs::create_dir_all(directory)
        .map_err(|error| Failure::error(format!("cannot create {}: {error}", directory.display())))?;
    // A kernel's name may hold any character.
    let stem = kernel.replace(['/', '\\'], "_");
    for (index, argument) in arguments.iter().enumerate() {
        if let Argument::Buffer { bytes, .. } = argument {
            output::write(&directory.join(format!("{stem}.{index}.bin")), |out| out.write_all(bytes))?;
        }
    }
    Ok(())
}

pub fn run(args: Args) -> Outcome {
    let mir = Mir::try_from(args.target.read_module(&args.mir)?)?;
    let object = std::fs::read(&args.object)
        .map_err(|error| Failure::error(format!("cannot read {}: {error}", args.object.display())))?;
    let dispatch = Dispatch { group_count: args.groups, group_size: args.group_size };
    let options = KernelOptions { dispatch, arguments: args.arguments, max_steps: args.max_steps };
    let (runs, mut errors) =
        (mir.run_kernels(&object, &args.kernels, &options, &args.semantics.load()?)?, Vec::new());
    for KernelRun { name, result } in &runs {
        match (result, &args.output) {
            (Err(message), _) => errors.push(Diagnostic::error(format!("kernel `{name}`: {message}"))),
            (Ok(arguments), Some(directory)) => write_buffers(directory, name, arguments)?,
            (Ok(_), None) => {}
        }
    }
    writeln!(io::stdout(), "kernels: {}, failed: {}", runs.len(), errors.len())?;
    if errors.is_empty() { Ok(()) } else { Err(Failure::Finding(errors)) }
}
