//! The messages between the plugin and the engine. `plugin/Session.cpp` is the other side.
//!
//! A message is its size, then a sequence of 64-bit integers in host byte order and length-prefixed strings.
//! The engine first sends its hooks. It then answers one [`ModuleRequest`] and any number of
//! [`FunctionRequest`]s, and may send alias queries before it answers a function.

use std::fmt;
use std::io::{self, ErrorKind, Read, Write};
use std::string::FromUtf8Error;
use std::sync::{Arc, Mutex};

use crate::diagnostic::Diagnostic;

/// Where a hook is, relative to its LLVM pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookPosition {
    Before,
    After,
    Replace,
}

/// Whether the plugin found a hook's LLVM pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookStatus {
    Placed,
    NotInPipeline,
    NotMachinePass,
    UnknownPass,
    InsideAllocator,
}

/// The first field of what the engine sends after a [`FunctionRequest`].
pub enum ReplyKind {
    Result,
    AliasQuery,
}

/// A message from the plugin.
pub enum Request {
    Module(ModuleRequest),
    Function(FunctionRequest),
}

/// The pipeline and the module, before any function is compiled.
#[derive(Default)]
pub struct ModuleRequest {
    pub triple: String,
    pub hook_statuses: Vec<HookStatus>,
    /// LLVM's machine passes, in order.
    pub pass_names: Vec<String>,
    /// The registers that [`FunctionRequest::reserved_flags`] describes.
    pub register_names: Vec<String>,
    /// Whether any definition lacks `optnone`.
    pub has_optimizable_function: bool,
    /// The `llvm.*` functions that are used, and that this LLVM does not know.
    pub unknown_intrinsics: Vec<String>,
}

/// One function at one hook.
pub struct FunctionRequest {
    pub hook_index: usize,
    /// The number of [`ModuleRequest::pass_names`] that have run.
    pub preceding_pass_count: usize,
    /// Whether `optnone` or `-opt-bisect-limit` excludes the function from optimization.
    pub is_skipped: bool,
    pub needs_remarks: bool,
    pub name: String,
    /// LLVM's `CallingConv::ID`.
    pub calling_convention: i64,
    /// The function attributes, in IR syntax.
    pub attributes: String,
    pub cpu: String,
    pub features: String,
    /// One byte for each of [`ModuleRequest::register_names`], non-zero if it is reserved.
    pub reserved_flags: Vec<u8>,
    pub block_frequencies: Vec<f64>,
    /// The MIR document, without its `name`.
    pub text: String,
}

impl Request {
    pub fn decode(bytes: &[u8]) -> io::Result<Self> {
        use HookStatus::*;
        let mut reader = MessageReader(bytes);
        if reader.read_int()? == 0 {
            let read_status = |reader: &mut MessageReader| {
                let statuses = [Placed, NotInPipeline, NotMachinePass, UnknownPass, InsideAllocator];
                statuses.get(reader.read_index()?).copied().ok_or(ErrorKind::InvalidData.into())
            };
            return Ok(Self::Module(ModuleRequest {
                triple: reader.read_string()?,
                hook_statuses: reader.read_list(read_status)?,
                pass_names: reader.read_list(MessageReader::read_string)?,
                register_names: reader.read_list(MessageReader::read_string)?,
                has_optimizable_function: reader.read_int()? != 0,
                unknown_intrinsics: reader.read_list(MessageReader::read_string)?,
            }));
        }
        Ok(Self::Function(FunctionRequest {
            hook_index: reader.read_index()?,
            preceding_pass_count: reader.read_index()?,
            is_skipped: reader.read_int()? != 0,
            needs_remarks: reader.read_int()? != 0,
            name: reader.read_string()?,
            calling_convention: reader.read_int()?,
            attributes: reader.read_string()?,
            cpu: reader.read_string()?,
            features: reader.read_string()?,
            reserved_flags: reader.read_bytes()?.to_vec(),
            block_frequencies: reader.read_list(|reader| Ok(f64::from_bits(reader.read_int()? as u64)))?,
            text: reader.read_string()?,
        }))
    }
}

/// The unread part of a message.
pub struct MessageReader<'a>(pub &'a [u8]);

impl<'a> MessageReader<'a> {
    pub fn read_int(&mut self) -> io::Result<i64> {
        let mut bytes = [0; 8];
        self.0.read_exact(&mut bytes)?;
        Ok(i64::from_ne_bytes(bytes))
    }

    fn read_index(&mut self) -> io::Result<usize> {
        self.read_int()?.try_into().map_err(io::Error::other)
    }

    fn read_bytes(&mut self) -> io::Result<&'a [u8]> {
        let length = self.read_index()?;
        self.0.split_off(..length).ok_or(ErrorKind::UnexpectedEof.into())
    }

    fn read_string(&mut self) -> io::Result<String> {
        // Strict validation is several times faster than the lossy conversion.
        Ok(String::from_utf8(self.read_bytes()?.to_vec()).unwrap_or_else(FromUtf8Error::into_utf8_lossy))
    }

    fn read_list<T>(&mut self, read_item: impl Fn(&mut Self) -> io::Result<T>) -> io::Result<Vec<T>> {
        (0..self.read_index()?).map(|_| read_item(self)).collect()
    }
}

/// A message under construction.
#[derive(Default)]
pub struct MessageWriter(Vec<u8>);

impl MessageWriter {
    pub fn write_int(&mut self, value: impl Into<i64>) {
        self.0.extend(value.into().to_ne_bytes());
    }

    pub fn write_index(&mut self, index: usize) {
        self.write_int(index as i64);
    }

    pub fn write_string(&mut self, text: &str) {
        self.write_index(text.len());
        self.0.extend_from_slice(text.as_bytes());
    }

    /// Writes the number of `items`, then each item.
    pub fn write_list<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut write_item: impl FnMut(&mut Self, T),
    ) {
        let count_offset = self.0.len();
        self.write_int(0);
        let count = items.into_iter().map(|item| write_item(self, item)).count();
        self.0[count_offset..][..8].copy_from_slice(&(count as i64).to_ne_bytes());
    }

    pub fn write_diagnostics<'a>(&mut self, diagnostics: impl IntoIterator<Item = &'a Diagnostic>) {
        self.write_list(diagnostics, |writer, diagnostic| {
            writer.write_int(diagnostic.is_error());
            // LLVM prints the severity itself.
            let report = diagnostic.to_string();
            writer.write_string(report.split_once(": ").map_or(&*report, |(_, rest)| rest).trim_end());
        });
    }
}

trait Stream: Read + Write + Send {}

impl<T: Read + Write + Send> Stream for T {}

/// The connection to the plugin. Clones share it, so that an alias oracle can send queries.
#[derive(Clone)]
pub struct Channel(Arc<Mutex<dyn Stream>>);

impl Channel {
    pub(super) fn new(stream: impl Read + Write + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(stream)))
    }

    pub(super) fn send(&self, message: &MessageWriter) -> io::Result<()> {
        let frame = [&(message.0.len() as u64).to_ne_bytes(), &message.0[..]].concat();
        self.0.lock().expect("no thread panics with the lock").write_all(&frame)
    }

    pub(super) fn receive(&self) -> io::Result<Vec<u8>> {
        let mut stream = self.0.lock().expect("no thread panics with the lock");
        let mut size = [0; 8];
        stream.read_exact(&mut size)?;
        let mut bytes = vec![0; MessageReader(&size).read_index()?];
        stream.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}

impl fmt::Debug for Channel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Channel")
    }
}
