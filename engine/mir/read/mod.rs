//! Reading one function: its YAML fields, then its body.

mod blocks;
mod cursor;
mod describe;
mod fields;
mod instruction;
mod operand;
mod tidy;
mod vregs;

use std::ops::Range;

use self::cursor::Cursor;
use self::fields::Fields;
use self::vregs::VRegs;
use super::{Form, Function, Module, Operand};
use crate::diagnostic::Diagnostic;
use crate::target::PhysReg;

/// The error is boxed to keep the results of the hot paths small.
type Result<T> = std::result::Result<T, Box<Diagnostic>>;

/// The state of reading one body.
struct Reader<'a> {
    cursor: Cursor<'a>,
    function: Function,
    vregs: VRegs,
    /// The ids of the declared stack objects as frame indexes, sorted.
    frame_indexes: Vec<i32>,
    /// The operands of the instruction being read.
    operands: Vec<Operand>,
    /// The live-ins of the line being read.
    live_ins: Vec<(PhysReg, u64)>,
    /// Each mention of a block, by its written number, to be checked once all labels are known.
    block_mentions: Vec<(u32, Range<usize>)>,
    /// Whether the cpu is llc's generic one because nothing names another.
    cpu_is_assumed: bool,
}

/// Reads the function whose YAML document is `document`.
pub(super) fn function(module: &Module, document: Range<usize>) -> Result<Function> {
    let cursor = Cursor::new(&module.source, document);
    let (fields, vregs) = Fields::read(cursor)?;
    let definition = module.ir.as_ref().and_then(|ir| ir.definition(&module.source.text, &fields.name));
    let definition = definition.unwrap_or_default();
    let (subtarget, cpu_is_assumed) = module.resolve_subtarget(&definition).map_err(|message| {
        Diagnostic::error(message.to_string()).label(
            &module.source,
            fields.name_at.clone(),
            "needed for this function",
        )
    })?;

    let mut function = Function::empty(fields.name, subtarget);
    function.attributes = definition.attributes;
    function.calling_convention = definition.calling_convention;
    function.tracks_liveness = fields.tracks_liveness;
    function.info = fields.info;
    function.layout = fields.layout;
    let mut frame_indexes = fields.fixed_stack;
    for (id, name) in fields.stack {
        frame_indexes.push(id);
        function.next_stack_id = function.next_stack_id.max(id + 1);
        if !name.is_empty() && name.bytes().all(cursor::is_word_byte) {
            let name = function.intern(name);
            function.stack_names.push((id, name));
        }
    }
    frame_indexes.sort_unstable();
    function.stack_names.sort_unstable();

    let mut reader = Reader {
        cursor: Cursor::new(&module.source, fields.body),
        function,
        vregs,
        frame_indexes,
        operands: Vec::new(),
        live_ins: Vec::new(),
        block_mentions: Vec::new(),
        cpu_is_assumed,
    };
    reader.body()?;
    let Reader { cursor, mut function, vregs, .. } = reader;
    function.is_ssa = vregs.is_ssa() && fields.is_ssa != Some(false);
    function.declares_ssa = fields.is_ssa == Some(true);
    vregs.finish(&cursor, &mut function)?;
    if cpu_is_assumed {
        describe::restrict_to_fitting_cpus(&mut function);
    }
    function.is_legalized = fields.is_legalized;
    function.parse_generic_immediates();
    function.form = if function.vregs.is_empty() && fields.no_vregs != Some(false) {
        Form::Allocated
    } else if function.is_ssa {
        Form::Ssa
    } else {
        Form::Virtual
    };
    function.derive_reserved_registers(fields.max_alignment);
    Ok(function)
}
