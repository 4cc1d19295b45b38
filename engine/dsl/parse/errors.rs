//! Messages for syntax errors.

use std::sync::Arc;

use pest::error::{Error, ErrorVariant, InputLocation};

use super::{MAX_NESTING, Rule, hints};
use crate::diagnostic::{Diagnostic, Source};

const ITEM_KEYWORDS: [&str; 9] =
    ["rule", "fn", "action", "opcodes", "const", "pass", "pipeline", "group", "import"];

/// The offset of the first bracket, outside strings and comments, that nests deeper than [`MAX_NESTING`].
pub fn find_excess_nesting(text: &str) -> Option<usize> {
    let (bytes, mut depth, mut offset) = (text.as_bytes(), 0_usize, 0);
    let skip_to = |start: usize, end_byte| {
        memchr::memchr2(end_byte, b'\n', &bytes[start + 1..]).map(|length| start + 1 + length)
    };
    loop {
        match bytes.get(offset)? {
            b'"' => offset = skip_to(offset, b'"')?,
            b'/' if bytes.get(offset + 1) == Some(&b'/') => offset = skip_to(offset, b'\n')?,
            b'(' | b'[' | b'{' if depth == MAX_NESTING => return Some(offset),
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        offset += 1;
    }
}

/// Whether text starts with the keyword of an item.
pub fn begins_item(text: &str) -> bool {
    ITEM_KEYWORDS.contains(&get_first_word(text))
}

pub fn get_first_word(text: &str) -> &str {
    &text[..text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len())]
}

/// pest ran out of stack, which is possible because `match` nests without a bracket.
pub fn describe_stack_exhaustion(source: &Arc<Source>, error: &Error<Rule>) -> Diagnostic {
    let (InputLocation::Pos(position) | InputLocation::Span((position, _))) = error.location;
    Diagnostic::error("this expression nests too deep").label(source, position..position, "here")
}

/// The error of the item at `offset`.
pub fn describe_syntax_error(source: &Arc<Source>, offset: usize, error: &Error<Rule>) -> Diagnostic {
    let (InputLocation::Pos(position) | InputLocation::Span((position, _))) = error.location;
    let keyword = get_first_word(&source.text[offset..]);
    let is_item = ITEM_KEYWORDS.contains(&keyword);
    let position = if is_item { offset + position } else { offset };
    let rest = &source.text[position..];
    let length = get_first_word(rest).len().max(rest.chars().next().map_or(0, char::len_utf8));
    let found = match &rest[..length] {
        "" => "the end of the file".to_owned(),
        "\n" => "the end of the line".to_owned(),
        " " | "\t" => "a space".to_owned(),
        token => format!("`{token}`"),
    };
    let mut expected: Vec<&str> = match &error.variant {
        ErrorVariant::ParsingError { positives, .. } if is_item => {
            positives.iter().filter_map(|&rule| describe_rule(rule)).collect()
        }
        _ => Vec::new(),
    };
    expected.sort_unstable();
    expected.dedup();
    let label = match expected.split_last() {
        _ if !is_item => format!("expected one of {}", ITEM_KEYWORDS.join(", ")),
        Some((only, [])) => format!("expected {only}"),
        Some((last, leading)) => format!("expected {} or {last}", leading.join(", ")),
        None => format!("this doesn't continue the `{keyword}`"),
    };
    let diagnostic = Diagnostic::error(format!("syntax error at {found}")).label(
        source,
        position..position + length,
        label,
    );
    let before = source.text[..position].rsplit('\n').next().unwrap_or_default();
    match (hints::find_hint(before, rest), rest.chars().next()) {
        (Some(hint), _) => diagnostic.help(hint),
        (_, Some(other)) if !other.is_ascii() => diagnostic.help(describe_non_ascii(other)),
        _ if is_item => diagnostic,
        (_, Some('?')) => diagnostic.help("a pattern stands in `rule NAME { … }`"),
        _ => diagnostic.suggest(keyword, ITEM_KEYWORDS),
    }
}

fn describe_non_ascii(character: char) -> String {
    format!("U+{:04X} is allowed only in comments and strings", character as u32)
}

fn describe_rule(rule: Rule) -> Option<&'static str> {
    Some(match rule {
        Rule::open_brace => "`{`",
        Rule::close_brace => "`}`",
        Rule::close_paren => "`)`",
        Rule::close_bracket => "`]`",
        Rule::arrow | Rule::case => "`=>`",
        Rule::colon => "`:`",
        Rule::equals => "`=`",
        Rule::keyword_in => "`in`",
        Rule::line_end => "the end of the line",
        Rule::variable | Rule::binders => "a variable",
        Rule::name | Rule::label | Rule::llvm_pass => "a name",
        Rule::number | Rule::tile => "a number",
        Rule::string => "a string",
        Rule::expr => "an expression",
        Rule::operand => "an operand",
        Rule::parameters => "`(`",
        Rule::head => "an opcode",
        Rule::instr | Rule::line => "an instruction",
        _ => return None,
    })
}
