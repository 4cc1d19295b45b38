//! Reading the function that the plugin sent, with what LLVM knows of it.

use std::io;
use std::sync::Arc;

use super::protocol::{Channel, FunctionRequest, MessageReader, MessageWriter, ModuleRequest, ReplyKind};
use crate::diagnostic::{Diagnostic, Source};
use crate::mir::{AliasOracle, CompilerFacts, Function, InstrId, Module, RegisterLimits, TargetOptions};
use crate::target::{Bank, PhysReg};

/// What all the functions of a module share.
#[derive(Default)]
pub struct ModuleContext {
    triple: String,
    pass_names: Vec<String>,
    /// The register of each reserved flag, if it is an SGPR, a VGPR or an AGPR.
    registers: Vec<Option<PhysReg>>,
}

impl ModuleContext {
    pub fn new(request: ModuleRequest) -> Self {
        let find_register =
            |name: &String| PhysReg::from_name(name.to_ascii_lowercase()).filter(|reg| reg.is_general());
        let registers = request.register_names.iter().map(find_register).collect();
        Self { triple: request.triple, pass_names: request.pass_names, registers }
    }

    /// A MIR file with these [definitions](format_definition) and [documents](format_document).
    pub fn format_file(&self, definitions: &str, documents: &str) -> String {
        format!("--- |\n  target triple = \"{}\"\n{definitions}...\n{documents}", self.triple)
    }

    /// Whether LLVM's pass `pass_name` precedes the hook of `request`.
    pub fn has_run(&self, pass_name: &str, request: &FunctionRequest) -> bool {
        self.pass_names.iter().take(request.preceding_pass_count).any(|name| name == pass_name)
    }

    /// Parses the function of `request`. Its alias queries go through `channel`.
    pub fn read_function(
        &self,
        request: &FunctionRequest,
        channel: &Channel,
    ) -> Result<(Arc<Source>, Function), Diagnostic> {
        let preceding_passes = &self.pass_names[..request.preceding_pass_count.min(self.pass_names.len())];
        let source_name = format!(
            "<{} after {}>",
            get_mir_name(request),
            preceding_passes.last().map_or("", String::as_str)
        );
        let text = self.format_file(&format_definition(request), &format_document(request));
        let source = Source::new(source_name, text);
        let target = TargetOptions { triple: Some(self.triple.clone()), ..TargetOptions::default() };
        let mut function = Module::split(&source, &target)?.function(0)?;

        let (reserved, register_limits) = self.decode_reserved_flags(&request.reserved_flags);
        let oracle = LlvmAliasOracle { channel: channel.clone(), instr_count: function.instr_capacity() };
        function.set_compiler_facts(CompilerFacts {
            reserved,
            register_limits: Some(register_limits),
            block_frequencies: request.block_frequencies.clone(),
            has_wait_counts: self.has_run("si-insert-waitcnts", request),
            has_hazard_padding: self.has_run("post-RA-hazard-rec", request),
            alias_oracle: Some(Arc::new(oracle)),
        });
        Ok((source, function))
    }

    /// LLVM enforces a register limit by reserving every register from there on.
    fn decode_reserved_flags(&self, flags: &[u8]) -> (Vec<PhysReg>, RegisterLimits) {
        let select_registers = |is_reserved: bool| {
            let pairs = self.registers.iter().zip(flags);
            pairs.filter(move |&(_, &flag)| (flag != 0) == is_reserved).filter_map(|(reg, _)| *reg)
        };
        let [sgprs, vgprs, agprs] = [Bank::Sgpr, Bank::Vgpr, Bank::Agpr].map(|bank| {
            select_registers(false)
                .filter(|reg| reg.bank() == bank)
                .map(|reg| reg.number() + 1)
                .max()
                .unwrap_or(0)
        });
        let limits = RegisterLimits { sgprs, vgprs, agprs };
        let is_below_limit = |reg: &PhysReg| limits.get(reg.bank()).is_some_and(|limit| reg.number() < limit);
        (select_registers(true).filter(is_below_limit).collect(), limits)
    }
}

/// The function's name, without the characters that its two quoted spellings would have to escape.
fn get_mir_name(request: &FunctionRequest) -> String {
    if request.name.is_empty() {
        return "<unnamed>".to_owned();
    }
    request.name.replace(|character: char| character.is_control() || "\"'\\\u{a0}".contains(character), "?")
}

/// An IR definition with the function's calling convention and attributes.
pub fn format_definition(request: &FunctionRequest) -> String {
    let FunctionRequest { attributes, cpu, features, .. } = request;
    let (convention, name) = (get_calling_convention_name(request.calling_convention), get_mir_name(request));
    let subtarget = format!("\"target-cpu\"=\"{cpu}\" \"target-features\"=\"{features}\"");
    format!("  define {convention} void @\"{name}\"() {attributes} {subtarget} {{\n    unreachable\n  }}\n")
}

pub fn format_document(request: &FunctionRequest) -> String {
    format!("---\nname: '{}'\n{}...\n", get_mir_name(request), request.text)
}

/// The IR spelling of a `CallingConv::ID`, which is stable across LLVM versions.
fn get_calling_convention_name(id: i64) -> &'static str {
    match id {
        8 => "fastcc",
        9 => "coldcc",
        87 => "amdgpu_vs",
        88 => "amdgpu_gs",
        89 => "amdgpu_ps",
        90 => "amdgpu_cs",
        // The back end treats `spir_kernel`, 76, as a kernel too.
        76 | 91 => "amdgpu_kernel",
        93 => "amdgpu_hs",
        95 => "amdgpu_ls",
        96 => "amdgpu_es",
        100 => "amdgpu_gfx",
        104 => "amdgpu_cs_chain",
        105 => "amdgpu_cs_chain_preserve",
        124 => "amdgpu_gfx_whole_wave",
        _ => "",
    }
}

/// Asks the plugin, which waits for the function's edits meanwhile.
#[derive(Debug)]
struct LlvmAliasOracle {
    channel: Channel,
    /// The number of instructions that LLVM has; a higher id was created by a rule.
    instr_count: usize,
}

impl LlvmAliasOracle {
    fn send_query(&self, first: InstrId, second: InstrId) -> io::Result<bool> {
        let mut query = MessageWriter::default();
        query.write_int(ReplyKind::AliasQuery as i64);
        query.write_index(first.index());
        query.write_index(second.index());
        self.channel.send(&query)?;
        Ok(MessageReader(&self.channel.receive()?).read_int()? != 0)
    }
}

impl AliasOracle for LlvmAliasOracle {
    fn may_alias(&self, first: InstrId, second: InstrId) -> bool {
        // If the compiler has exited, sending the function's result fails too and ends the session.
        first.index().max(second.index()) >= self.instr_count
            || self.send_query(first, second).unwrap_or(true)
    }
}
