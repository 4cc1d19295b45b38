//! Spellings from MIR and from other languages, each with the one that works here.

/// What to write in place of a syntax error. `before` and `rest` are its line, split at the error.
pub fn find_hint(before: &str, rest: &str) -> Option<&'static str> {
    let code = before.trim();
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let word = &rest[..rest.find(|c| !is_word(c)).unwrap_or(rest.len())];
    let last_word = &code[code.trim_end_matches(is_word).len()..];
    let in_guard = code.contains("where ") || code.contains("when ");
    let in_braces = before.rsplit_once('{').is_some_and(|(head, inside)| {
        !inside.contains('}') && (head.contains('{') || !head.contains("rule "))
    });
    let starts = |texts: &[&str]| texts.iter().any(|text| rest.starts_with(text));
    let after_opcode =
        before.trim_end_matches(is_word).len() < before.len() && last_word.starts_with(char::is_uppercase);
    Some(match word {
        _ if starts(&["#", "/*", "--"]) || starts(&[";"]) && code.is_empty() => "comments start with `//`",
        _ if starts(&["\u{201c}", "\u{201d}", "'"]) => "a string stands in straight double quotes",
        _ if starts(&["\u{2026}"]) || starts(&[".."]) && code.is_empty() => "a gap is three dots, `...`",
        _ if code.starts_with("fn ") && !code.contains(['=', '{']) => {
            "a function is `fn name(?a, ?b) = …`, without types"
        }
        _ if starts(&["->", "\u{2192}", "\u{21d2}"]) || code.ends_with('-') && starts(&[">"]) => {
            "`=>` starts the replacement"
        }
        _ if starts(&["%"]) => "variables start with `?`: write `?x` where MIR has `%0`",
        _ if starts(&["::"]) => "leave memory operands out; the engine carries them over",
        _ if code.starts_with("opcodes ") => "a set is `opcodes NAME = A | B`",
        _ if code == "rule" => "a rule has a name, as in `rule my_rule {`",
        "rule" | "fn" if code.is_empty() => "the item above lacks its closing `}`",
        "and" | "or" => "`&&` is and, and `||` is or",
        _ if last_word == "not" => "`!` is not",
        _ if last_word == "return" => "a function's last line is its result, without `return`",
        "if" if !in_guard => "a guard is `where CONDITION`",
        _ if matches!(last_word, "let" | "for") && !word.is_empty() => "variables start with `?`",
        _ if code.contains("within ") => "`within N` is a clause of its own; start another `where` after it",
        _ if code.ends_with('.') && starts(&["."]) => "write `?x >= 0 && ?x < 8`, or `?x in range(0, 8)`",
        _ if in_guard && starts(&["="]) => "`==` compares, and `let ?x = …` binds",
        _ if in_guard && starts(&[","]) => "join conditions with `&&`",
        _ if starts(&["? "]) => "a choice is `if CONDITION then A else B`",
        _ if starts(&["("]) && before.trim_end_matches(is_word).ends_with('.') => {
            "there are no methods; write `name(?x)`"
        }
        _ if starts(&["{"]) && code.ends_with("=>") => {
            "a replacement has no braces; an empty one removes the matched lines"
        }
        _ if starts(&["{"]) && after_opcode => {
            "choices in a name have commas and no spaces, as in `S_{AND,OR}_B32`"
        }
        _ if before.ends_with(':') && starts(&[" "]) => {
            "a constraint follows its colon with no space, as in `?c:imm`"
        }
        _ if starts(&["{"]) && code.contains('?') || in_braces && starts(&[":", " =", "="]) => {
            "operands by name look like `?i { clamp: 1 }`, with those spaces"
        }
        _ if code.contains('(') && last_word.starts_with(char::is_uppercase) => {
            "instructions don't nest: write `?t` here, and add a line `def ?t = …`"
        }
        _ if starts(&["?", "$"]) && before.ends_with(' ') && code.contains('=') && !in_guard => {
            "operands are separated by commas"
        }
        _ => return None,
    })
}
