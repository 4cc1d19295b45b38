//! Compiling LLVM IR with the rules.

use super::{Error, Rules};
use crate::compile::{CompileOptions, Compiler, Engine, HookOptions, Input};

/// What [`Rules::compile`] returns.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CompileOutput {
    /// The assembly or the object file.
    pub code: Vec<u8>,
    /// llc's warnings and remarks, and the reason if `code` is plain llc's.
    pub messages: String,
    /// The number of functions that were compiled with fewer rules to avoid a regression.
    pub fallback_count: usize,
}

impl Rules {
    /// Compiles LLVM IR or bitcode as `rewrite compile` does. Messages call it `name`.
    ///
    /// It needs LLVM 22 with its headers and a C++ compiler, and builds the plugin on first use.
    ///
    /// ```no_run
    /// use rewrite::{CompileOptions, Rules, TargetOptions};
    ///
    /// let options = CompileOptions { target: TargetOptions::for_cpu("gfx1100"), ..Default::default() };
    /// let ir = "define amdgpu_kernel void @k() { ret void }";
    /// let output = Rules::shipped()?.compile("k.ll", ir.as_bytes(), &options)?;
    /// assert!(String::from_utf8_lossy(&output.code).contains("s_endpgm"));
    /// # Ok::<(), rewrite::Error>(())
    /// ```
    pub fn compile(&self, name: &str, ir: &[u8], options: &CompileOptions) -> Result<CompileOutput, Error> {
        let engine = Engine::new(self, &HookOptions::default(), None)?;
        let input = Input::new(name.to_owned(), ir.to_vec())?;
        let compilation = Compiler::new(&engine, options.clone())?.compile(&input, &|_| {})?;
        let mut messages = compilation.messages;
        messages.extend(compilation.fallback_warning.as_ref().map(ToString::to_string));
        Ok(CompileOutput { code: compilation.code, messages, fallback_count: compilation.fallback_count })
    }
}
