//! LLVM IR or bitcode, and the target that it names.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use super::process::run_command;
use super::toolchain::{LLVM_VERSION, Toolchain};
use crate::diagnostic::{Diagnostic, Source};
use crate::mir::TargetOptions;

const BITCODE_MAGICS: [&[u8]; 2] = [b"BC\xc0\xde", b"\xde\xc0\x17\x0b"];
const UTF16_BYTE_ORDER_MARKS: [&[u8]; 2] = [b"\xff\xfe", b"\xfe\xff"];

/// The triple of IR that names none, since the host is never meant.
const DEFAULT_TRIPLE: &str = "amdgcn-amd-amdhsa";

/// LLVM IR or bitcode.
pub struct Input {
    /// The name shown in messages.
    pub name: String,
    pub(super) bytes: Vec<u8>,
}

impl Input {
    /// Reads a file, or standard input if `path` is `-`.
    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        let (name, bytes) = Source::read_bytes(path)?;
        Self::new(name, bytes)
    }

    /// Normalizes UTF-8 text as any [`Source`]. Other bytes stay as they are, since a symbol may hold any.
    pub fn new(name: String, bytes: Vec<u8>) -> Result<Self, Diagnostic> {
        let is_utf16 = UTF16_BYTE_ORDER_MARKS.iter().any(|mark| bytes.starts_with(mark));
        if !is_utf16 && str::from_utf8(&bytes).is_err() {
            return Ok(Self { name, bytes });
        }
        Ok(Self { bytes: Source::decode(name.clone(), bytes)?.text.clone().into_bytes(), name })
    }

    /// Completes `flags` with what llc would not take from the IR: the default triple, and the functions' cpu.
    pub(super) fn infer_target(
        &self,
        toolchain: &Toolchain,
        flags: &TargetOptions,
    ) -> Result<TargetOptions, Diagnostic> {
        let mut target = flags.clone();
        // A bare architecture must not replace the operating system of the module's triple.
        target.triple.take_if(|triple| triple == "amdgcn");
        let is_bitcode = BITCODE_MAGICS.iter().any(|magic| self.bytes.starts_with(magic));
        if is_bitcode && target.triple.is_some() {
            return Ok(target);
        }
        let disassembly = is_bitcode.then(|| self.disassemble(toolchain)).transpose()?;
        let text = String::from_utf8_lossy(disassembly.as_deref().unwrap_or(&self.bytes));
        match find_triple(&text) {
            Some(triple) if !triple.starts_with("amdgcn") => return Err(self.describe_foreign_triple(triple)),
            Some(_) => {}
            None => _ = target.triple.get_or_insert_with(|| DEFAULT_TRIPLE.to_owned()),
        }
        // With `-mtriple` the target is named as for llc, and the output is llc's for the same flags.
        if flags.cpu.is_none() && flags.triple.is_none() {
            target.cpu = find_common_cpu(&text).map(String::from);
        }
        Ok(target)
    }

    fn disassemble(&self, toolchain: &Toolchain) -> Result<Vec<u8>, Diagnostic> {
        let output = run_command(Command::new(toolchain.find_tool("llvm-dis")?), &self.bytes);
        Ok(output
            .map_err(|error| Diagnostic::error(format!("cannot read {}: {}", self.name, error.message)))?
            .stdout)
    }

    fn describe_foreign_triple(&self, triple: &str) -> Diagnostic {
        let name = &self.name;
        if triple.starts_with("amdgpu") {
            return Diagnostic::error(format!(
                "LLVM {LLVM_VERSION} cannot read the triple `{triple}` of {name}"
            ))
            .help("it is from LLVM 24 or later, as in Triton 3.9; Triton 3.6 and 3.7 are supported");
        }
        Diagnostic::error(format!("{name} is not for an AMD GPU: its triple is `{triple}`, not `amdgcn`"))
    }
}

fn find_triple(text: &str) -> Option<&str> {
    let line = text.lines().find(|line| line.trim_start().starts_with("target triple"))?;
    line.split('"').nth(1).filter(|triple| !triple.is_empty())
}

/// The value of `target-cpu`, if all the attributes that have one agree.
fn find_common_cpu(text: &str) -> Option<&str> {
    let lines = text.lines().map(str::trim_start);
    let attribute_lists = lines.filter(|line| line.starts_with("attributes ") || line.starts_with("define "));
    let values = attribute_lists.filter_map(|line| line.split_once("\"target-cpu\"")?.1.split('"').nth(1));
    let mut cpus: BTreeSet<&str> = values.filter(|cpu| !cpu.is_empty()).collect();
    if cpus.len() == 1 { cpus.pop_first() } else { None }
}
