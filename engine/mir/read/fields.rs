//! The YAML fields of a function.

use std::ops::Range;

use super::Result;
use super::cursor::Cursor;
use super::vregs::VRegs;
use crate::mir::FunctionInfo;
use crate::mir::function::Layout;
use crate::mir::yaml::{self, Scalar, Scalars, Unmatched};

/// Far above any real frame, and low enough to leave room for new ids.
const MAX_STACK_ID: i32 = 1 << 30;

/// What the fields say, and where they are.
#[derive(Default)]
pub struct Fields<'a> {
    pub name: String,
    pub name_at: Range<usize>,
    pub tracks_liveness: bool,
    pub is_legalized: bool,
    pub is_ssa: Option<bool>,
    pub no_vregs: Option<bool>,
    pub info: FunctionInfo,
    /// The id and name of each stack object.
    pub stack: Vec<(i32, &'a str)>,
    /// The frame index of each fixed stack object.
    pub fixed_stack: Vec<i32>,
    /// The greatest alignment of the frame or a stack object, in bytes.
    pub max_alignment: u64,
    /// The lines of the body.
    pub body: Range<usize>,
    pub layout: Layout,
}

impl<'a> Fields<'a> {
    pub fn read(mut cursor: Cursor<'a>) -> Result<(Self, VRegs)> {
        let (bytes, start, end) = (cursor.bytes(), cursor.at, cursor.text.len());
        let indent = yaml::skip_blanks(bytes, start) - start;
        let mut fields = Self { body: end..end, ..Self::default() };
        fields.layout = Layout { head: start..end, tail: end..end, indent, ..Layout::default() };
        let mut vregs = VRegs::new(end - start);
        let mut seen = Vec::new();
        while !cursor.is_done() {
            let line = cursor.at;
            cursor.at = yaml::skip_blanks(bytes, line);
            let key_at = cursor.at;
            let key = cursor.word();
            if key.is_empty() || !cursor.eat_token(":") {
                cursor.at = key_at;
                let help =
                    "a function is a YAML document with `name:` and, indented under `body: |`, its blocks";
                return Err(cursor.expected("a field of a machine function").help(help).into());
            }
            if matches!(key, "name" | "body" | "registers" | "stack") {
                if seen.contains(&key) {
                    let error = cursor.error(key_at..key_at + key.len(), format!("`{key}` is given twice"));
                    return Err(error.help("functions are separated by a line of `---`").into());
                }
                seen.push(key);
            }
            let value_start = cursor.at;
            if key == "registers" {
                vregs.declare_as_llc_prints(&mut cursor)?;
            }
            let next_line = yaml::next_line(bytes, cursor.at);
            let value = cursor.at..yaml::value_end(bytes, next_line, indent);
            match key {
                "body" => {
                    let plain = matches!(cursor.skip(), b'|' | b'\n') || cursor.looks_at("''");
                    if !plain {
                        return Err(cursor.expected("`|`, with the blocks on the lines below"));
                    }
                    fields.body = next_line..value.end;
                    (fields.layout.head.end, fields.layout.tail.start) =
                        (line, yaml::skip_empty_lines(bytes, value.end));
                    fields.layout.has_body = true;
                }
                "registers" => {
                    fields.layout.registers = Some(value_start..value.end);
                    vregs.declare_items(&cursor, value.clone())?;
                }
                _ => fields.field(&cursor, key, value.clone())?,
            }
            cursor.at = yaml::skip_empty_lines(bytes, value.end);
        }
        if !seen.contains(&"name") {
            return Err(cursor.error(start..yaml::line_end(bytes, start), "this function has no `name:`"));
        }
        Ok((fields, vregs))
    }

    fn field(&mut self, cursor: &Cursor<'a>, key: &str, value: Range<usize>) -> Result<()> {
        let first = || scalars(cursor, value.clone()).next().transpose();
        let flag = || Result::Ok(first()?.map(|scalar| yaml::is_true(scalar.value)));
        match key {
            "name" => {
                let name = first()?.ok_or_else(|| cursor.expected("the function's name"))?;
                (self.name, self.name_at) = (name.unescaped().into_owned(), name.range());
            }
            "tracksRegLiveness" => self.tracks_liveness = flag()? == Some(true),
            "legalized" => self.is_legalized = flag()? == Some(true),
            "isSSA" => self.is_ssa = flag()?,
            "noVRegs" => self.no_vregs = flag()?,
            "machineFunctionInfo" => {
                self.layout.info = Some(value.clone());
                for scalar in scalars(cursor, value) {
                    let scalar = scalar?;
                    self.info.record(scalar.key, scalar.value);
                }
            }
            "frameInfo" => {
                for scalar in scalars(cursor, value) {
                    self.require_alignment(Some(scalar?).filter(|scalar| scalar.key == "maxAlignment"));
                }
            }
            "stack" => {
                self.layout.stack = Some(value.clone());
                for_each_item(cursor, value, ["name", "alignment"], |id, [name, alignment]| {
                    self.require_alignment(alignment);
                    let number = stack_id(cursor, &id)?;
                    self.layout.stack_ids.push((number, id.range()));
                    self.stack.push((number, name.map_or("", |name| name.value)));
                    Ok(())
                })?;
            }
            "fixedStack" => for_each_item(cursor, value, [], |id, []| {
                self.fixed_stack.push(-1 - stack_id(cursor, &id)?);
                Ok(())
            })?,
            _ => {}
        }
        Ok(())
    }

    fn require_alignment(&mut self, alignment: Option<Scalar<'_>>) {
        let bytes = alignment.and_then(|scalar| scalar.value.parse().ok());
        self.max_alignment = self.max_alignment.max(bytes.unwrap_or(1));
    }
}

fn stack_id(cursor: &Cursor<'_>, id: &Scalar<'_>) -> Result<i32> {
    let number = id.value.parse().ok().filter(|number| (0..=MAX_STACK_ID).contains(number));
    number.ok_or_else(|| cursor.error(id.range(), format!("expected a stack id from 0 to {MAX_STACK_ID}")))
}

fn scalars<'a>(cursor: &Cursor<'a>, value: Range<usize>) -> impl Iterator<Item = Result<Scalar<'a>>> {
    Scalars::new(cursor.text, value).map(|scalar| {
        scalar.map_err(|Unmatched(at)| cursor.error(at..at + 1, "this bracket or quote has no partner"))
    })
}

/// Calls `visit` with the `id` of each item of a list, and with those of the fields `keys` that it has.
pub fn for_each_item<'a, const N: usize>(
    cursor: &Cursor<'a>,
    value: Range<usize>,
    keys: [&str; N],
    mut visit: impl FnMut(Scalar<'a>, [Option<Scalar<'a>>; N]) -> Result<()>,
) -> Result<()> {
    let mut scalars = scalars(cursor, value).peekable();
    while let Some(first) = scalars.next() {
        let first = first?;
        let (item, place) = (first.item, first.range());
        let (mut id, mut others, mut next) = (None, [const { None }; N], Some(first));
        while let Some(scalar) = next {
            if scalar.key == "id" {
                id = Some(scalar);
            } else if let Some(index) = keys.iter().position(|&key| key == scalar.key) {
                others[index] = Some(scalar);
            }
            next =
                scalars.next_if(|next| next.as_ref().map_or(true, |next| next.item == item)).transpose()?;
        }
        visit(id.ok_or_else(|| cursor.error(place, "this item has no `id`"))?, others)?;
    }
    Ok(())
}
