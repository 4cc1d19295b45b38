//! Formatting is idempotent, and keeps the comments and the meaning.

use crate::diagnostic::Source;
use crate::dsl::{Loader, shipped_files};
use crate::format_rules;
use fancy_regex::Regex;
use fastrand::Rng;

const UNTIDY: &str = include_str!("../../../tests/data/untidy.rules.txt");

fn list_comments(text: &str) -> Vec<&str> {
    text.lines().filter_map(|line| Some(line[line.find("//")?..].trim_end())).collect()
}

/// The checked rules without their locations, or `None` if they have an error.
fn dump_checked_rules(texts: &[String]) -> Option<String> {
    let mut loader = Loader::default();
    texts.iter().for_each(|text| _ = loader.source(Source::new("<text>", text)));
    let mut rules = loader.load().ok()?;
    rules.warnings.clear();
    let dump = format!("{rules:?}");
    Some(dump.split("Span {").map(|piece| piece.split_once('}').map_or(piece, |(_, rest)| rest)).collect())
}

/// Formats a text, and checks what can be told from it alone.
#[track_caller]
fn format_and_verify(text: &str) -> String {
    let once = format_rules("<text>", text).unwrap();
    assert_eq!(format_rules("<text>", &once).unwrap(), once, "from:\n{text}");
    assert_eq!(list_comments(&once), list_comments(text));
    once
}

/// The same rules with other margins, wider gaps, and more blank lines and comments.
fn scramble_layout(text: &str, rng: &mut Rng) -> String {
    let mut scrambled = String::new();
    for (number, line) in text.lines().enumerate() {
        let mut blanks = || ["", "", " ", "   ", "\t", "      "][rng.usize(..6)];
        scrambled += blanks();
        for character in line.trim().chars() {
            scrambled.push(character);
            scrambled.extend((character == ' ' && !line.contains(['"', '/'])).then(&mut blanks));
        }
        scrambled += &match rng.u8(..12) {
            0 => format!(" // note {number}\n"),
            1 => format!("\n  // note {number}\n"),
            2 => "  \n\n\n".to_owned(),
            _ => "\n".to_owned(),
        };
    }
    scrambled
}

#[test]
fn a_word_is_a_role_only_before_a_space() {
    let expected = "rule a {\n  ?a = A\n  def; ?b = B\n}\n";
    assert_eq!(format_and_verify("rule a {\n        ?a = A\n  def;  ?b = B\n}\n"), expected);
}

#[test]
fn the_shipped_rules_keep_their_meaning_under_any_layout() {
    let texts: Vec<_> = shipped_files().into_iter().map(|(_, text)| text.to_owned()).collect();
    let expected = dump_checked_rules(&texts).unwrap();
    for seed in 0..2 {
        let mut rng = Rng::with_seed(seed);
        let formatted: Vec<_> =
            texts.iter().map(|text| format_and_verify(&scramble_layout(text, &mut rng))).collect();
        assert!(dump_checked_rules(&formatted).unwrap() == expected, "seed {seed}");
    }
}

/// Spaces have meaning in the language, so most of these edits break the file; the rest must format.
#[test]
fn any_text_that_parses_is_formatted_and_keeps_its_meaning() {
    let tokens = Regex::new(r"\w+|\s+|[^\w\s]").unwrap();
    let tokens: Vec<_> = tokens.find_iter(UNTIDY).map(|token| token.unwrap().as_str()).collect();
    let mut parsed_count = 0;
    for seed in 0..750 {
        let (mut rng, mut tokens) = (Rng::with_seed(seed), tokens.clone());
        for _ in 0..rng.usize(1..4) {
            let index = rng.usize(..tokens.len());
            match rng.u8(..8) {
                0 => _ = tokens.remove(index),
                1 => tokens.insert(index, tokens[rng.usize(..tokens.len())]),
                _ => tokens.insert(index, [" ", "  ", "\n", "\n\n     ", " // c\n", ";"][rng.usize(..6)]),
            }
        }
        let text = tokens.concat();
        if format_rules("<text>", &text)
            .is_err_and(|error| !error.to_string().contains("changing its meaning"))
        {
            continue;
        }
        parsed_count += 1;
        assert!(
            dump_checked_rules(&[format_and_verify(&text)]) == dump_checked_rules(&[text]),
            "seed {seed}"
        );
    }
    assert!(parsed_count > 150, "only {parsed_count} texts parsed");
}
