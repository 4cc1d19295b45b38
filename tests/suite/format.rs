//! `rewrite fmt`.

use std::fs;

use rewrite::format_rules;

use crate::program::{rewrite, run};

pub const UNTIDY: &str = include_str!("../data/untidy.rules.txt");

#[test]
fn the_layout() {
    let formatted = format_rules("<text>", UNTIDY).unwrap();
    assert_eq!(format_rules("<text>", &formatted).unwrap(), formatted);
    insta::assert_snapshot!(formatted);
}

#[test]
fn files_are_checked_or_rewritten_and_broken_ones_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let files = [("a.rules", "const A=1"), ("b.rules", "const B="), ("c.txt", "const C=1")];
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    let fmt = |arguments: &[&str]| run(rewrite(&["fmt"]).args(arguments).current_dir(&folder), "const D=1");
    let contents = || files.map(|(name, _)| fs::read_to_string(folder.path().join(name)).unwrap());

    let checked = fmt(&["--check", "a.rules"]);
    assert!(checked.status == Some(1) && checked.stdout.contains("-const A=1\n+const A = 1\n"));
    assert_eq!(contents(), files.map(|(_, text)| text));
    fmt(&["."]).fails(1, "b.rules:1:9");
    assert_eq!(contents(), ["const A = 1\n", "const B=", "const C=1"]);
    assert_eq!(fmt(&["--check", "a.rules"]).quiet(), "");
    assert_eq!(fmt(&["-"]).quiet(), "const D = 1\n");
}
