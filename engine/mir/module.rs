//! A MIR file as a list of functions that are read on demand.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::ir::{Definition, IrModule};
use super::target_options::find_target_comment;
use super::yaml::{line_end, next_line, next_unindented_line, skip_blanks, skip_empty_lines};
use super::{Function, Output, TargetOptions, print, read};
use crate::diagnostic::{Diagnostic, Source};
use crate::target::{Subtarget, TargetError, get_triple_cpu};

/// A MIR file, split into its YAML documents.
#[derive(Debug)]
pub struct Module {
    pub(super) source: Arc<Source>,
    pub(super) options: TargetOptions,
    pub(super) ir: Option<IrModule>,
    /// Each function's lines, without the `---` and `...` around them.
    documents: Vec<Range<usize>>,
    simplify: bool,
    keep_comments: bool,
    /// Whether a function that was read takes a part of its target from `options`.
    depends_on_options: AtomicBool,
}

impl Module {
    /// Finds the documents of `source`. Its target comment or its first RUN line completes `options`.
    pub fn split(source: &Arc<Source>, options: &TargetOptions) -> Result<Self, Diagnostic> {
        let (text, bytes) = (source.text.as_str(), source.text.as_bytes());
        let options = options.complete_from(text);
        let mut module = Self {
            source: Arc::clone(source),
            options,
            ir: None,
            documents: Vec::new(),
            simplify: false,
            keep_comments: false,
            depends_on_options: AtomicBool::new(false),
        };
        let (mut start, mut is_ir) = (0, false);
        for marker in markers(bytes).into_iter().chain([bytes.len()]) {
            let content = skip_empty_lines(&bytes[..marker], start);
            if is_ir {
                module.ir = Some(IrModule::index(text, start..marker));
            } else if content < marker {
                module.documents.push(content..marker);
            }
            let after = skip_blanks(bytes, (marker + "---".len()).min(bytes.len()));
            is_ir = bytes.get(after) == Some(&b'|');
            let in_place = bytes.get(marker) == Some(&b'-') && module.ir.is_none() && module.is_empty();
            if !(matches!(bytes.get(after), None | Some(b'\n' | b'#')) || is_ir && in_place) {
                let message = if is_ir {
                    "the IR module must be the first document"
                } else {
                    "expected the end of the line"
                };
                return Err(Diagnostic::error(message).label(source, after..line_end(bytes, after), ""));
            }
            start = next_line(bytes, after);
        }
        Ok(module)
    }

    /// Prints as llc's `-simplify-mir` does, leaving out the successors that can be inferred.
    #[must_use]
    pub fn simplified(self, simplify: bool) -> Self {
        Self { simplify, ..self }
    }

    /// Prints the source's comments too, for output that replaces the source.
    #[must_use]
    pub fn with_comments(self, keep_comments: bool) -> Self {
        Self { keep_comments, ..self }
    }

    /// The subtarget of the function with that IR definition, and whether nothing names its target.
    pub(super) fn resolve_subtarget(
        &self,
        definition: &Definition,
    ) -> Result<(Subtarget, bool), TargetError> {
        let options = &self.options;
        let get_attribute = |key| definition.attributes.iter().rev().find_map(|group| group.get(key));
        let ir_triple = self.ir.as_ref().and_then(|ir| ir.triple.as_deref());
        // `-march` names no operating system, so the module's triple says more.
        let triple = options.triple.as_deref().filter(|triple| *triple != "amdgcn").or(ir_triple);
        let ir_cpu = get_attribute("target-cpu").filter(|cpu| !cpu.is_empty());
        if !options.is_empty() && (ir_cpu.is_none() || triple != ir_triple || options.features.is_some()) {
            self.depends_on_options.store(true, Relaxed);
        }
        // A flag's `amdgcn-…` triple doesn't hide the cpu in the module's triple.
        let ir_triple_cpu = ir_triple.and_then(|triple| get_triple_cpu(triple).ok().flatten());
        let triple = triple.unwrap_or("amdgcn");
        let triple_cpu = get_triple_cpu(triple)?.or(ir_triple_cpu);
        let cpu = ir_cpu.or(options.cpu.as_deref()).or(triple_cpu.as_deref());
        // As in llc, `-mattr` adds to the function's features.
        let features =
            Vec::from_iter(get_attribute("target-features").into_iter().chain(options.features.as_deref()));
        let subtarget = Subtarget::new(triple, cpu.unwrap_or_default(), &features.join(","))?;
        Ok((subtarget, cpu.is_none() && options.is_empty()))
    }

    /// The file. An instruction's `origin` is an offset in it.
    pub fn source(&self) -> &Arc<Source> {
        &self.source
    }

    /// The target of the functions that name none themselves.
    pub fn options(&self) -> &TargetOptions {
        &self.options
    }

    /// The number of functions.
    pub fn len(&self) -> usize {
        self.documents.len()
    }

    /// Whether there is no function.
    pub fn is_empty(&self) -> bool {
        self.documents.is_empty()
    }

    /// Reads one function.
    pub fn function(&self, index: usize) -> Result<Function, Diagnostic> {
        read::function(self, self.documents[index].clone()).map_err(|error| *error)
    }

    /// The order of work, in which no thread is left alone with a large function at the end.
    fn largest_first(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.len()).collect();
        order.sort_by_key(|&index| Reverse(self.documents[index].len()));
        order
    }

    /// Reads all functions, in parallel.
    pub fn functions(&self) -> Result<Vec<Function>, Diagnostic> {
        self.map(|_, function| Ok(function))
    }

    /// Reads each function and hands it to `work` with its index, in parallel. The results are in
    /// order, and the error is that of the first function that has one.
    pub fn map<T: Send>(
        &self,
        work: impl Fn(usize, Function) -> Result<T, Diagnostic> + Sync,
    ) -> Result<Vec<T>, Diagnostic> {
        self.each(|index| work(index, self.function(index)?))
    }

    /// Like [`Self::map`], for work that reads the function itself.
    pub fn each<T: Send>(
        &self,
        work: impl Fn(usize) -> Result<T, Diagnostic> + Sync,
    ) -> Result<Vec<T>, Diagnostic> {
        let has_failed = AtomicBool::new(false);
        let run = |index| (index, work(index).inspect_err(|_| has_failed.store(true, Relaxed)));
        let order = self.largest_first().into_iter().take_while(|_| !has_failed.load(Relaxed));
        let mut done: Vec<_> = match self.len() {
            0 | 1 => order.map(run).collect(),
            _ => order.par_bridge().map(run).collect(),
        };
        done.sort_unstable_by_key(|(index, _)| *index);
        // After a failure, the functions that were left out run in order, up to the first error.
        let mut done = done.into_iter().peekable();
        let result =
            |index| done.next_if(|(its, _)| *its == index).map_or_else(|| work(index), |(_, result)| result);
        (0..self.len()).map(result).collect()
    }

    /// The YAML document of a function that was read from this module.
    pub fn print(&self, function: &Function) -> Output<'_> {
        print::document(&self.source.text, function, self.simplify, self.keep_comments)
    }

    /// A whole file: the target comment, the IR module, then `functions` as [`Module::print`] gave them.
    pub fn assemble<'a>(&'a self, functions: impl IntoIterator<Item = Output<'a>>) -> Output<'a> {
        // A lazy iterator may still read functions, which decides whether there is a target comment.
        let functions = Vec::from_iter(functions);
        if self.keep_comments {
            return self.replace_documents(functions);
        }
        let mut output = Output::default();
        if self.depends_on_options.load(Relaxed) {
            output.push(self.options.format_comment().into_bytes());
        }
        output.append(self.ir.as_ref().map(|ir| print::ir_module(&self.source.text, ir)).unwrap_or_default());
        functions.into_iter().for_each(|function| output.append(function));
        output
    }

    /// The source with `functions` in place of its own. It gets a target comment only if it doesn't name its target.
    fn replace_documents<'a>(&'a self, functions: Vec<Output<'a>>) -> Output<'a> {
        let text = self.source.text.as_str();
        let (mut output, mut offset) = (Output::default(), 0);
        let source_options = TargetOptions::default().complete_from(text);
        if self.depends_on_options.load(Relaxed) && !self.options.is_implied_by(&source_options) {
            let header_end =
                text.split_inclusive('\n').take_while(|line| line.starts_with('#')).map(str::len).sum();
            let old_comment = find_target_comment(text).unwrap_or(header_end..header_end);
            output.push_str(&text[..old_comment.start]);
            output.push(self.options.format_comment().into_bytes());
            offset = old_comment.end;
        }
        for (document, function) in self.documents.iter().zip(functions) {
            output.push_str(&text[offset..document.start]);
            output.append(function);
            offset = document.end;
        }
        output.push_str(&text[offset..]);
        output
    }
}

/// The offsets of the lines that start with `---` or `...`, in order.
fn markers(bytes: &[u8]) -> Vec<usize> {
    let is_marker = |&at: &usize| {
        (bytes[at..].starts_with(b"---") || bytes[at..].starts_with(b"..."))
            && bytes.get(at + 3).is_none_or(u8::is_ascii_whitespace)
    };
    std::iter::successors(Some(0), |&line| next_unindented_line(bytes, line)).filter(is_marker).collect()
}
