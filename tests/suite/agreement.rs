//! The passes that carry LLVM's names, against llc on LLVM's own tests. `../shared` has those.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use crate::program::{llc, rewrite, run, shared};

/// Runs `tool` on the program and a directory of shared tests, and returns the summary of a run that succeeded.
#[track_caller]
fn run_tool(tool: &Path, tests: &str, options: &[&str]) -> String {
    let ran = run(Command::new(tool).arg(env!("CARGO_BIN_EXE_rewrite")).arg(shared(tests)).args(options), "");
    assert_eq!(ran.status, Some(0), "{}{}", ran.stdout, ran.stderr);
    ran.stdout.lines().last().unwrap_or_default().to_owned()
}

/// Every function must agree, and their number must be the one that the docs publish.
#[track_caller]
fn assert_agreement(pass: &str) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = fs::read_to_string(root.join("docs/passes/agreement.md")).unwrap();
    let row = page.lines().find_map(|line| line.strip_prefix(&format!("| `{pass}` | "))).unwrap();
    let count = row.split(' ').next().unwrap().replace(',', "");
    let summary =
        run_tool(&root.join("tools/compare_with_llc.py"), "llvm-tests", &["--pass", pass, "--show"]);
    assert_eq!(summary, format!("{pass}: 100.0% of {count} functions; {count} same"));
}

#[test]
#[ignore = "needs LLVM and ../shared"]
fn shared_folding_agrees_with_llc() {
    assert_agreement("si-fold-operands");
}

#[test]
#[ignore = "needs LLVM and ../shared"]
fn shared_shrinking_agrees_with_llc() {
    assert_agreement("si-shrink-instructions");
}

#[test]
#[ignore = "needs LLVM and ../shared"]
fn shared_expansion_agrees_with_llc() {
    assert_agreement("postrapseudos");
}

#[test]
#[ignore = "needs LLVM and ../shared"]
fn shared_no_pass_changes_nothing() {
    assert_agreement("none");
}

#[test]
#[ignore = "needs LLVM and ../shared"]
fn shared_reference_files_pass() {
    assert_eq!(run_tool(&shared("tools/run-checks"), "reference/exact", &[]), "6 of 6 RUN lines pass");
}

#[test]
#[ignore = "needs LLVM and ../shared"]
fn shared_hazards_pass() {
    assert_eq!(run_tool(&shared("tools/run-checks"), "hazards", &[]), "22 of 22 RUN lines pass");
}

/// The lines in each function's body, in MIR that llc has printed.
fn lengths(mir: &str) -> BTreeMap<&str, usize> {
    let functions = mir.split("\nname:").skip(1).filter_map(|function| {
        let (name, body) = (function.lines().next()?, function.split_once("\nbody:")?.1);
        Some((name.trim(), body.lines().take_while(|line| *line != "...").count()))
    });
    functions.collect()
}

/// On each test that runs `pass`, the output passes llc's verifier and no function is longer than llc's.
fn is_as_strong_as_llc(pass: &str) {
    let mut compared = 0;
    for entry in fs::read_dir(shared("llvm-tests/AMDGPU")).unwrap() {
        let path = entry.unwrap().path();
        let Ok(input) = fs::read_to_string(&path) else { continue };
        let Some(line) = input.lines().find(|line| line.contains("RUN:") && line.contains(pass)) else {
            continue;
        };
        let is_target =
            |word: &&str| ["-mtriple=", "-mcpu=", "-mattr="].iter().any(|key| word.starts_with(key));
        let target: Vec<_> = line.split_whitespace().filter(is_target).collect();
        let llc = |pass: &str, mir: &str| {
            run(llc(&target).args(["-x=mir", "-verify-machineinstrs", "-o", "-", "-run-pass", pass]), mir)
        };
        let theirs = llc(pass, &input);
        if theirs.status != Some(0) {
            continue;
        }
        let ours = run(rewrite(&target).args(["--run-pass", pass]), &input);
        assert_eq!(ours.status, Some(0), "{}", ours.stderr);
        let ours = llc("none", &ours.stdout).quiet();
        let ours = lengths(&ours);
        for (name, length) in lengths(&theirs.stdout) {
            assert!(ours[name] <= length, "{}: {name} is longer than llc's", path.display());
            compared += 1;
        }
    }
    println!("{pass}: {compared} functions");
    assert!(compared > 0);
}

#[test]
#[ignore = "needs LLVM and ../shared"]
fn shared_copy_propagation_is_as_strong_as_llc() {
    is_as_strong_as_llc("machine-cp");
}

#[test]
#[ignore = "needs LLVM and ../shared"]
fn shared_dead_code_removal_is_as_strong_as_llc() {
    is_as_strong_as_llc("dead-mi-elimination");
}

#[test]
#[ignore = "needs LLVM and ../shared"]
fn shared_peephole_passes_are_as_strong_as_llc() {
    let tool = Path::new(env!("CARGO_MANIFEST_DIR")).join("tools/compare_strength.py");
    // LLVM tests `gcn-create-vopd` only after its scheduler, which the tool does not run.
    for pass in [
        "si-peephole-sdwa",
        "gcn-dpp-combine",
        "si-load-store-opt",
        "si-optimize-exec-masking",
        "si-pre-emit-peephole",
    ] {
        let summary = run_tool(&tool, "llvm-tests", &["--pass", pass, "--at-least=95", "--show"]);
        assert!(summary.ends_with("; 0 failed or invalid"), "{summary}");
    }
}

#[test]
fn the_three_peephole_passes_take_under_2000_lines() {
    let rules = Path::new(env!("CARGO_MANIFEST_DIR")).join("rules");
    let files =
        ["fold", "shrink", "postra"].into_iter().flat_map(|pass| fs::read_dir(rules.join(pass)).unwrap());
    let lines: usize =
        files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap().lines().count()).sum();
    assert!(lines < 2000, "{lines} lines");
}
