//! A YAML document: the source's own text, with the edits that the new body calls for.

use std::cell::LazyCell;
use std::ops::Range;

use memchr::memmem;
use rustc_hash::FxHashMap;

use super::{Output, Put, comments};
use crate::mir::function::Layout;
use crate::mir::ir::IrModule;
use crate::mir::{Function, Reg, VRegInfo, yaml};

/// A stretch of the source, and what replaces it.
type Edit = (Range<usize>, String);

pub fn ir_module<'a>(text: &'a str, ir: &IrModule) -> Output<'a> {
    let mut output = Output::default();
    output.push_str("--- |\n");
    let edits: Vec<Edit> = ir.dropped.iter().map(|line| (line.clone(), String::new())).collect();
    copy(text, ir.range.clone(), &edits, &mut output);
    output.push_str("...\n");
    output
}

/// With `keep_comments`, the result replaces the document in its source, and so has no `---` and `...`.
pub fn document<'a>(text: &'a str, function: &Function, simplify: bool, keep_comments: bool) -> Output<'a> {
    let layout = &function.layout;
    let mut edits: Vec<Edit> = [&layout.head, &layout.tail]
        .into_iter()
        .filter(|_| !keep_comments)
        .flat_map(|range| yaml::comments(text.as_bytes(), range.clone()))
        .map(|comment| (comment, String::new()))
        .collect();
    register_edits(text, function, &mut edits);
    let new_stack_ids = stack_edits(text, function, &mut edits);
    spill_flag_edits(text, function, &mut edits);
    if keep_comments {
        edits.iter_mut().for_each(|edit| keep_replaced_comments(text, edit));
    }
    edits.sort_by_key(|(range, _)| (range.start, range.end));

    let mut output = Output::default();
    let (start_marker, end_marker) = if keep_comments { ("", "") } else { ("---\n", "...\n") };
    output.push_str(start_marker);
    let (in_head, in_tail) =
        edits.split_at(edits.partition_point(|(range, _)| range.start <= layout.head.end));
    copy(text, layout.head.clone(), in_head, &mut output);
    if layout.has_body {
        // Printing may add classes and successors, but seldom much.
        let mut body = Vec::with_capacity((layout.tail.start - layout.head.end) * 9 / 8 + 64);
        body.resize(layout.indent, b' ');
        body.put("body:             |\n");
        function.print_blocks(Some(text.as_bytes()), &mut body, layout.indent + 2, simplify);
        output.push(if keep_comments { comments::restore_body_comments(text, function, body) } else { body });
    }
    copy(text, layout.tail.clone(), in_tail, &mut output);
    output.push_str(end_marker);
    match new_stack_ids {
        Some(ids) => renumber_stack(&output.to_vec(), &ids),
        None => output,
    }
}

/// Puts the comments that `edit` overwrites, as after an empty list, before its new text.
fn keep_replaced_comments(text: &str, (range, new_text): &mut Edit) {
    for comment in Vec::from_iter(yaml::comments(text.as_bytes(), range.clone())).into_iter().rev() {
        new_text.insert_str(0, &format!(" {}", text[comment].trim()));
    }
}

/// Copies the lines `range` with `edits`, which lie in it and are in order.
fn copy<'a>(text: &'a str, range: Range<usize>, edits: &[Edit], output: &mut Output<'a>) {
    let mut from = range.start;
    for (replaced, new) in edits {
        output.push_str(&text[from..replaced.start.max(from)]);
        output.push(new.clone().into_bytes());
        from = from.max(replaced.end);
    }
    output.push_str(&text[from..range.end]);
    output.end_line();
}

/// Brings the `registers:` list up to date.
fn register_edits(text: &str, function: &Function, edits: &mut Vec<Edit>) {
    let layout = &function.layout;
    let is_listed = |info: &VRegInfo| info.declared_at != 0;
    let mut is_named = Vec::new();
    if !function.vregs.iter().all(is_listed) {
        is_named.resize(function.vregs.len(), false);
        for operand in function.all_instrs().flat_map(|id| function[id].regs()) {
            if let Reg::Virt(vreg, _) = operand.reg {
                is_named[vreg.index()] = true;
            }
        }
    }
    let hint = |info: &VRegInfo| match info.hint {
        Some(Reg::Virt(vreg, _))
            if function
                .vregs
                .get(vreg.index())
                .is_some_and(|other| is_listed(other) || is_named[vreg.index()]) =>
        {
            let other = function.vreg(vreg);
            other
                .name
                .map_or_else(|| format!("%{}", other.number), |name| format!("%{}", function.text(name)))
        }
        Some(Reg::Phys(reg)) => format!("${reg}"),
        _ => String::new(),
    };
    let has_virtual_live_ins = LazyCell::new(|| text[layout.head.clone()].contains("virtual-reg"));
    let mut items = Vec::new();
    for (index, info) in function.vregs.iter().enumerate() {
        if is_listed(info) {
            edits.extend(
                info.class_changed.then(|| (word_at(text, info.declared_at), info.class_name().to_owned())),
            );
            edits.extend(info.hint_changed.then(|| hint_edit(text, info, &hint(info))));
            continue;
        }
        // The body states the class of the others, and passes make many registers only on trial.
        let needs_item = match (is_named[index], index < function.vregs_read) {
            (true, was_read) => info.hint_changed || !was_read && layout.registers.is_some(),
            (false, was_read) => was_read && *has_virtual_live_ins,
        };
        if needs_item && info.name.is_none() {
            let (id, class, hint) = (info.number, info.class_name(), hint(info));
            items.push(format!("{{ id: {id}, class: {class}, preferred-register: '{hint}' }}"));
        }
    }
    edits.extend(add_items(text, layout, "registers", layout.registers.clone(), &items));
}

/// The name of a class or a register that starts at `start`.
fn word_at(text: &str, start: u32) -> Range<usize> {
    let start = start as usize;
    start
        ..start
            + text[start..]
                .bytes()
                .take_while(|byte| byte.is_ascii_alphanumeric() || b"_$%".contains(byte))
                .count()
}

fn hint_edit(text: &str, info: &VRegInfo, hint: &str) -> Edit {
    let with_quotes = |word: Range<usize>| {
        let quote = usize::from(text[..word.start].ends_with(['\'', '"']));
        word.start - quote..word.end + quote
    };
    if info.hint_at != 0 {
        return (with_quotes(word_at(text, info.hint_at)), format!("'{hint}'"));
    }
    // A new field goes after the class: on its line in a flow mapping, else below it.
    let class = with_quotes(word_at(text, info.declared_at));
    let before = text[..class.start].rsplit('\n').next().unwrap_or_default();
    let in_flow = before.contains(['{', ',']) || text[class.end..].trim_start().starts_with([',', '}']);
    let separator =
        if in_flow { ", ".to_owned() } else { format!("\n{:1$}", "", before.find("class").unwrap_or(0)) };
    (class.end..class.end, format!("{separator}preferred-register: '{hint}'"))
}

/// Declares the new spill slots. Returns new ids for all stack objects, if they need them.
///
/// llc prints `scavengeFI` as an id but reads it as a position in the list, so the ids must have no gaps.
fn stack_edits(text: &str, function: &Function, edits: &mut Vec<Edit>) -> Option<FxHashMap<i32, usize>> {
    let layout = &function.layout;
    let ids = layout.stack_ids.iter().map(|&(id, _)| id).chain(function.new_slots.iter().map(|slot| slot.id));
    let renumber = function.info.field("scavengeFI").is_some_and(|slot| slot.starts_with("%stack."))
        && !ids.clone().zip(0..).all(|(id, position)| id == position);
    if renumber {
        let positions = layout.stack_ids.iter().enumerate();
        edits.extend(positions.map(|(position, (_, at))| (at.clone(), position.to_string())));
    }
    let slots = function.new_slots.iter().zip(layout.stack_ids.len() as i32..).map(|(slot, position)| {
        let id = if renumber { position } else { slot.id };
        let place = if slot.is_scalar { ", stack-id: sgpr-spill" } else { "" };
        format!("{{ id: {id}, type: spill-slot, size: {}, alignment: 4{place} }}", slot.bytes)
    });
    edits.extend(add_items(text, layout, "stack", layout.stack.clone(), &slots.collect::<Vec<_>>()));
    renumber.then(|| ids.zip(0..).collect())
}

/// Tells llc of the new spills. Only then does it move SGPRs to VGPR lanes, and VGPRs to spare AGPRs.
fn spill_flag_edits(text: &str, function: &Function, edits: &mut Vec<Edit>) {
    let Layout { info, head, indent, .. } = &function.layout;
    let scalars = || info.clone().into_iter().flat_map(|range| yaml::Scalars::new(text, range).flatten());
    let mut missing = Vec::new();
    for (key, is_scalar) in [("hasSpilledSGPRs", true), ("hasSpilledVGPRs", false)] {
        if function.new_slots.iter().any(|slot| slot.is_scalar == is_scalar) {
            match scalars().find(|scalar| scalar.key == key) {
                Some(flag) => edits.push((flag.range(), "true".to_owned())),
                None => missing.push(format!("{key}: true")),
            }
        }
    }
    if missing.is_empty() {
        return;
    }
    let lines =
        |column: usize| missing.iter().map(|flag| format!("{:column$}{flag}\n", "")).collect::<String>();
    edits.push(match info {
        None => (head.end..head.end, format!("{:indent$}machineFunctionInfo:\n{}", "", lines(indent + 2))),
        Some(value) if scalars().next().is_none() => (value.clone(), format!("\n{}", lines(indent + 2))),
        Some(value) => {
            let line = yaml::skip_empty_lines(text.as_bytes(), value.start);
            match yaml::skip_blanks(text.as_bytes(), line) {
                first if text[first..].starts_with('{') => {
                    (first + 1..first + 1, format!(" {},", missing.join(", ")))
                }
                first => (line..line, lines(first - line)),
            }
        }
    });
}

/// Each item on a new line.
fn block_items(items: &[String], column: usize) -> String {
    items.iter().map(|item| format!("\n{:column$}- {item}", "")).collect()
}

/// The edit that adds `items` to the list `key`, in the style of its `value` if it has one.
fn add_items(
    text: &str,
    layout: &Layout,
    key: &str,
    value: Option<Range<usize>>,
    items: &[String],
) -> Option<Edit> {
    if items.is_empty() {
        return None;
    }
    let indent = layout.indent;
    let Some(value) = value else {
        let list = format!("{:indent$}{key}:{}\n", "", block_items(items, indent + 2));
        return Some((layout.head.end..layout.head.end, list));
    };
    let bytes = &text.as_bytes()[..value.end];
    let end = value.end - usize::from(bytes.ends_with(b"\n"));
    let line = yaml::skip_empty_lines(bytes, value.start);
    let first = yaml::skip_blanks(bytes, line);
    if yaml::Scalars::new(text, value.clone()).next().is_none() {
        return Some((value.start..end, block_items(items, indent + 2)));
    }
    if bytes[first] == b'-' {
        return Some((end..end, block_items(items, first - line)));
    }
    let last_comment = yaml::comments(bytes, value.clone()).last().filter(|comment| comment.end >= end);
    let close = text[..last_comment.map_or(end, |comment| comment.start)].rfind(']')?;
    let comma = if text[..close].trim_end().ends_with(',') { "" } else { "," };
    Some((close..close, format!("{comma} {} ", items.join(", "))))
}

/// Gives each `%stack.N` its new number. Memory operands are only text, so this works on text.
fn renumber_stack(document: &[u8], ids: &FxHashMap<i32, usize>) -> Output<'static> {
    const PREFIX: &str = "%stack.";
    let (mut renumbered, mut from) = (Vec::with_capacity(document.len()), 0);
    for start in memmem::find_iter(document, PREFIX).map(|found| found + PREFIX.len()) {
        let end = start + document[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        let old = str::from_utf8(&document[start..end]).ok().and_then(|digits| digits.parse().ok());
        if let Some(&new) = old.and_then(|old| ids.get(&old)) {
            renumbered.extend_from_slice(&document[from..start]);
            renumbered.put_number(new as i64);
            from = end;
        }
    }
    renumbered.extend_from_slice(&document[from..]);
    let mut output = Output::default();
    output.push(renumbered);
    output
}
