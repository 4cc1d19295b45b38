//! `rewrite stats`.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::compile::XOR_TO_OR;
use crate::mir_text::file;
use crate::program::{Ran, data, rewrite, run};

const RULES: &str = "rule short_move { ?d = S_MOV_B32 1000 => ?d = S_MOVK_I32 1000 }
                     rule idle { ?d = S_MOV_B32 2000 => ?d = S_MOVK_I32 2000 }";

fn corpus() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let lines = "%0:sreg_32 = S_MOV_B32 1000\n%1:sreg_32 = S_MOV_B32 1000\n%2:sreg_32 = COPY %1\n\
                 %3:sreg_32 = S_MUL_I32 %0, %2\nS_ENDPGM 0, implicit %3, implicit %0";
    fs::create_dir(folder.path().join("deeper")).unwrap();
    fs::write(folder.path().join("deeper/two.mir"), file("", lines) + &file("", "S_ENDPGM 0")).unwrap();
    fs::write(folder.path().join("one.mir"), file("", lines)).unwrap();
    fs::write(folder.path().join("notes.txt"), "not MIR").unwrap();
    folder
}

fn stats(folder: &TempDir, flags: &[&str]) -> Ran {
    run(rewrite(&["stats", "-mcpu=gfx900", "-e", RULES, "."]).args(flags).current_dir(folder), "")
}

#[test]
fn the_tables_count_rules_pairs_and_sequences() {
    let folder = corpus();
    let tables = stats(&folder, &[]).quiet();
    assert_eq!(stats(&folder, &["--threads", "1"]).quiet(), tables);
    insta::assert_snapshot!(tables);
}

#[test]
fn a_bad_file_is_reported_and_the_rest_are_counted() {
    let folder = corpus();
    fs::write(folder.path().join("bad.mir"), file("", "S_NOP ?")).unwrap();
    let ran = stats(&folder, &["--json"]);
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    ran.fails(1, "bad.mir:5:11");
    assert_eq!(report["failures"], json!(["./bad.mir: expected an operand"]));
    let expected = json!({
        "name": "short_move", "fired": 4, "functions": 2, "share": 2.0 / 3.0, "instructions_saved": 0, "bytes_saved": 16,
    });
    assert_eq!((&report["files"], &report["rules"][0]), (&json!(2), &expected));
}

#[test]
fn a_rule_that_is_switched_off_does_not_fire() {
    let report: Value =
        serde_json::from_str(&stats(&corpus(), &["--json", "--disable", "short_move"]).quiet()).unwrap();
    assert_eq!(report["all_rules"]["fired"], 0);
}

#[test]
fn skipped_functions_are_counted_by_reason() {
    let directory = corpus();
    fs::write(directory.path().join("late.mir"), file("", "S_WAITCNT 0\nS_ENDPGM 0")).unwrap();
    assert!(stats(&directory, &[]).quiet().contains("Skipped 1 function: wait counts"));
    assert!(!stats(&directory, &["--run-pass", "peepholes"]).quiet().contains("Skipped"));
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_pass_runs_at_the_named_point_of_the_pipeline() {
    let directory = tempfile::tempdir().unwrap();
    let ir = format!("{}\ndefine void @off() noinline optnone {{ ret void }}", crate::compile::CALLS);
    fs::write(directory.path().join("k.ll"), ir).unwrap();
    let get_report = |llvm_pass| -> Value {
        let flags = [
            "stats",
            "-mcpu=gfx900",
            "--json",
            "-e",
            XOR_TO_OR,
            "--run-pass",
            "peepholes",
            "--after",
            llvm_pass,
            ".",
        ];
        serde_json::from_str(&run(rewrite(&flags).current_dir(&directory), "").quiet()).unwrap()
    };
    let (early, late) = (get_report("si-load-store-opt"), get_report("si-insert-waitcnts"));
    assert_eq!([&early["all_rules"]["fired"], &late["all_rules"]["fired"]], [3, 0]);
    assert_eq!(early["skipped"], json!({ "`optnone`": 1 }));
}

#[test]
#[ignore = "needs LLVM 22"]
fn final_code_is_compared_and_regressions_are_named() {
    let longer = XOR_TO_OR.replace("?d = V_OR_B32_e64 ?a, ?b", "?d = V_OR3_B32_e64 ?a, ?b, 1");
    let mut command = rewrite(&["stats", "-mcpu=gfx900", "--json", "-e", &longer]);
    let report: Value = serde_json::from_str(&run(command.arg(data("calls.ll")), "").quiet()).unwrap();
    let bytes = &report["final_code"]["metrics"][1];
    assert_eq!((&bytes["metric"], &bytes["helped"], &bytes["hurt"]), (&json!("bytes"), &json!(0), &json!(3)));
    assert_eq!(bytes["total"]["after"].as_u64().unwrap() - bytes["total"]["before"].as_u64().unwrap(), 12);
    assert_eq!(
        (&bytes["worst"][0]["function"], &report["all_rules"]["functions"]),
        (&json!("leaf"), &json!(3))
    );
}
