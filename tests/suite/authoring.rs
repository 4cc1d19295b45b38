//! The daily loop of a rule's author: `test`, search, `--watch`, `export`, and files however they were saved.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use tempfile::TempDir;

use crate::mir_text::file;
use crate::program::{Ran, rewrite, run};

const RULES: &str = "/// Déjà vu: x * 1 = x.
rule times_one {
  commutative ?d = S_MUL_I32 ?x:reg, 1
  where generation -
    1 > 0
  => ?d = COPY ?x

  example gfx900 {
    $sgpr0 = S_MUL_I32 1, $sgpr1
    =>
    $sgpr0 = COPY $sgpr1
  }
}
";

const RUN_LINE: &str = "# RUN: llc -mcpu=gfx900 %s -o - | FileCheck %s\n";

fn kernel() -> String {
    file("", "$sgpr2 = S_MUL_I32 $sgpr3, 1\nS_ENDPGM 0, implicit $sgpr2")
}

struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::with_prefix("règles d'été ").unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn run(&self, command: &str) -> Ran {
        run(rewrite(&[]).args(shlex::split(command).unwrap()).current_dir(&self.0), "")
    }

    /// The output of a command that must have found something.
    #[track_caller]
    fn finding(&self, command: &str) -> String {
        let ran = self.run(command);
        assert_eq!(ran.status, Some(1), "{}{}", ran.stdout, ran.stderr);
        ran.stdout
    }
}

#[test]
fn rules_give_the_same_results_however_they_were_saved() {
    let results = |text: &str| {
        let folder = Folder::with(&[
            ("été.rules", text),
            ("main.rules", "import \"été.rules\""),
            ("k.mir", &kernel()),
        ]);
        let commands = [
            "check main.rules",
            "test main.rules",
            "fmt été.rules",
            "fmt --check .",
            "--rules main.rules -mcpu gfx900 k.mir",
            "explain --rules main.rules -mcpu gfx900 k.mir",
            "stats --rules main.rules -mcpu gfx900 k.mir",
        ];
        folder.run("fmt main.rules").quiet();
        commands.map(|command| folder.run(command).quiet())
    };
    let expected = results(RULES);
    let variants = [
        RULES.replace('\n', "\r\n"),
        RULES.replace('\n', "\r"),
        format!("\u{feff}{RULES}"),
        RULES.replace(' ', "\u{a0}"),
        RULES.replace('\n', " \t\n"),
        RULES.replace("  ", "\t"),
        RULES.trim_end().to_owned(),
    ];
    for variant in variants {
        assert_eq!(results(&variant), expected, "{variant:?}");
    }
}

#[test]
fn a_failed_example_shows_a_diff_and_update_mends_it() {
    let folder = Folder::with(&[("a.rules", &RULES.replace("COPY $sgpr1", "COPY $sgpr7"))]);
    assert!(folder.finding("test a.rules").contains("-$sgpr0 = COPY $sgpr7\n+$sgpr0 = COPY $sgpr1\n"));
    folder.run("test --update a.rules").quiet();
    assert_eq!(folder.read("a.rules"), RULES);
}

#[test]
fn a_closed_pipe_is_quiet_and_hides_no_failure() {
    let folder = Folder::with(&[(
        "a.rules",
        &RULES.replace("= COPY $sgpr1", "= COPY $sgpr7").replace("=> ?d", "=>?d"),
    )]);
    for command in [&["test", "."][..], &["fmt", "--check", "."]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ended =
            rewrite(command).current_dir(&folder.0).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!((ended.status.code(), &ended.stderr[..]), (Some(1), &b""[..]));
    }
}

#[test]
fn slips_on_the_command_line_get_the_right_spelling() {
    let folder = Folder::with(&[("a.rules", RULES), ("k.mir", &kernel())]);
    folder.run("chek a.rules").fails(2, "did you mean `check`?");
    folder.run("--rules a.rules explain k.mir").fails(2, "`explain` comes before its flags");
    folder.run("a.rules k.mir").fails(2, "write `--rules a.rules`");
}

#[test]
fn update_never_turns_an_example_round() {
    let must_not_fire = RULES.replace("    =>\n    $sgpr0 = COPY $sgpr1\n", "");
    let cannot_fire = RULES.replace("S_MUL_I32 1,", "S_MUL_I32 2,");
    for (text, words) in [(must_not_fire, "fired, and must not"), (cannot_fire, "is `2`")] {
        let folder = Folder::with(&[("a.rules", &text)]);
        let report = folder.finding("test --update a.rules");
        assert!(report.contains(words), "{report}");
        assert_eq!(folder.read("a.rules"), text);
    }
}

#[test]
fn update_writes_check_lines_that_catch_a_change() {
    let folder = Folder::with(&[("a.rules", RULES), ("k.mir", &format!("{RUN_LINE}{}", kernel()))]);
    assert!(folder.finding("test .").contains("there is no `CHECK:` line"));
    folder.run("test --update .").quiet();
    assert_eq!(folder.run("test .").quiet(), "2 passed, 0 failed\n");
    folder.write("a.rules", &RULES.replace("COPY", "S_MOV_B32"));
    assert!(folder.finding("test .").contains("1 passed, 1 failed"));
}

#[test]
fn check_lines_mean_what_they_do_in_filecheck() {
    let cases = [
        ("CHECK: [[R:\\$sgpr[0-9]+]] = COPY\nCHECK-NEXT: implicit [[R]]", true),
        ("CHECK: [[R:\\$sgpr[0-9]+]] = COPY\nCHECK-SAME: [[R]]", false),
        ("CHECK: bb.0\nCHECK-NEXT: S_ENDPGM", false),
        ("CHECK-DAG: S_ENDPGM\nCHECK-DAG: COPY", true),
        ("CHECK: S_ENDPGM\nCHECK: COPY", false),
        ("CHECK-LABEL: name: f\nCHECK-NOT: S_MUL_I32\nCHECK: S_ENDPGM", true),
        ("CHECK-NOT: COPY\nCHECK: S_ENDPGM", false),
        ("CHECK-COUNT-2: sgpr2", true),
        ("CHECK-COUNT-3: {{sgpr2}}", false),
    ];
    for (checks, holds) in cases {
        let case = format!("{RUN_LINE}# {}\n{}", checks.replace('\n', "\n# "), kernel());
        let ran = Folder::with(&[("a.rules", RULES), ("k.mir", &case)]).run("test .");
        assert_eq!(ran.status, Some(i32::from(!holds)), "{checks}\n{}", ran.stdout);
    }
}

#[test]
fn rules_that_never_fired_are_listed() {
    let folder = Folder::with(&[("a.rules", &format!("{RULES}rule idle {{ S_NOP 0 => }}"))]);
    assert!(folder.run("test a.rules").quiet().contains("1 rule never fired:\n  idle (a.rules:14)"));
    let json: serde_json::Value =
        serde_json::from_str(&folder.finding("test --json --deny-unfired a.rules")).unwrap();
    assert_eq!(json["unfired"][0], "idle");
}

#[test]
fn a_pattern_alone_searches_a_folder() {
    let folder = Folder::with(&[("a.mir", &kernel()), ("b.mir", &kernel().replace(", 1", ", 2"))]);
    let found = folder.run("-mcpu gfx900 -e '?d = S_MUL_I32 ?x, ?c where ?c > 1' .").quiet();
    assert_eq!(found, "./b.mir:5: inline in f\n    $sgpr2 = S_MUL_I32 $sgpr3, 2\n");
}

#[test]
fn a_new_pass_joins_the_shipped_pipelines() {
    let rules =
        "import shipped\npass mine { mark }\nrule mark { S_ENDPGM 0, ..?rest => S_ENDPGM 1, ..?rest }";
    let folder = Folder::with(&[("a.rules", rules), ("k.mir", &kernel())]);
    assert!(folder.run("--rules a.rules -mcpu gfx900 k.mir").quiet().contains("S_ENDPGM 1"));
}

#[test]
fn watch_runs_again_when_a_rule_is_saved() {
    let folder = Folder::with(&[("a.rules", RULES), ("k.mir", &kernel())]);
    let mut command = rewrite(&["--watch", "--rules", "a.rules", "-mcpu=gfx900", "k.mir", "-o", "out.mir"]);
    let mut child = command.current_dir(&folder.0).stderr(Stdio::piped()).spawn().unwrap();
    let (sender, runs) = std::sync::mpsc::channel();
    let messages = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
    std::thread::spawn(move || {
        messages.filter(|line| line.starts_with("Waiting")).try_for_each(|line| sender.send(line))
    });
    let next_output =
        || runs.recv_timeout(std::time::Duration::from_secs(30)).map(|_| folder.read("out.mir"));
    let first = next_output();
    folder.write("a.rules", &RULES.replace("COPY", "S_MOV_B32"));
    let second = next_output();
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(first.unwrap().contains("= COPY") && second.unwrap().contains("= S_MOV_B32"));
}

#[test]
fn exported_rules_are_the_shipped_ones_and_edits_are_kept() {
    let folder = Folder::with(&[]);
    folder.run("export mine").quiet();
    assert_eq!(folder.run("check mine").quiet(), folder.run("check").quiet());
    folder.write("mine/pipelines.rules", "// edited");
    folder.run("export mine").fails(1, "pipelines.rules differs");
    assert_eq!(folder.read("mine/pipelines.rules"), "// edited");
    folder.run("export --force mine").quiet();
    assert_ne!(folder.read("mine/pipelines.rules"), "// edited");
}
