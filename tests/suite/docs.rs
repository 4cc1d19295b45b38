//! The manual is true: its commands and its rules run.

use std::fs;
use std::path::{Path, PathBuf};

use fancy_regex::{Regex, escape};

use crate::program::{llc, rewrite, run};

fn page(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

/// Whether `output` is what a page shows, however it is spaced. There, a line `...` stands for any lines.
fn is_shown(shown: &str, output: &str) -> bool {
    let squeezed = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ") + "\n";
    let lines = |text: &str| Vec::from_iter(text.lines().map(squeezed).filter(|line| line != "\n"));
    let pattern =
        |line: &String| if line == "...\n" { "(.*\n)*".to_owned() } else { escape(line).into_owned() };
    let pattern = format!("^{}$", String::from_iter(lines(shown).iter().map(pattern)));
    Regex::new(&pattern).unwrap().is_match(&lines(output).concat()).unwrap()
}

/// Follows a page in an empty folder. A block with a name after its language is saved under that name, and each
/// command in a `console` block must print what follows it.
fn follow(name: &str) {
    let (text, folder) = (fs::read_to_string(page(name)).unwrap(), tempfile::tempdir().unwrap());
    let mut commands = 0;
    for block in text.split("\n```").skip(1).step_by(2) {
        let (heading, body) = block.split_once('\n').unwrap();
        if let Some((_, file)) = heading.split_once(' ') {
            fs::write(folder.path().join(file), format!("{body}\n")).unwrap();
        }
        for step in format!("\n{body}").split("\n$ ").skip(1).filter(|_| heading == "console") {
            let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
            let words = shlex::split(command).unwrap();
            let mut program = match words[0].as_str() {
                "rewrite" => rewrite(&[]),
                "llc-22" => llc(&[]),
                other => std::process::Command::new(other),
            };
            let ran = run(program.args(&words[1..]).current_dir(&folder), "");
            let output = ran.stderr + &ran.stdout;
            assert!(is_shown(shown, &output), "{name}: `{command}` prints:\n{output}");
            commands += 1;
        }
    }
    assert!(commands > 0);
}

#[test]
#[ignore = "needs LLVM 22 and z3"]
fn the_tutorial_can_be_followed() {
    follow("docs/tutorial.md");
}

#[test]
fn the_command_reference_can_be_followed() {
    follow("docs/commands.md");
}

#[test]
fn every_rules_block_in_the_docs_passes() {
    let ran = run(rewrite(&["test"]).args(["README.md", "docs", "dsl-spec"].map(page)), "");
    assert_eq!(ran.status, Some(0), "{}{}", ran.stdout, ran.stderr);
}

#[test]
fn the_recipes_can_be_followed() {
    follow("docs/recipes.md");
}

#[test]
fn every_command_has_examples_in_its_help_and_a_place_in_the_reference() {
    let reference = fs::read_to_string(page("docs/commands.md")).unwrap();
    let help = run(&mut rewrite(&["--help"]), "").quiet();
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    for command in listed.map_while(|line| line.split_whitespace().next()).filter(|name| *name != "help") {
        assert!(run(&mut rewrite(&[command, "--help"]), "").quiet().contains("\nExample"), "{command}");
        assert!(reference.contains(&format!("`rewrite {command}")), "{command}");
    }
}
