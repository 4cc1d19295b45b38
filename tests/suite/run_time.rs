//! The estimates of run time in `compile` and `stats`, and what the shipped rules save by them.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::compile::compile;
use crate::program::{data, rewrite, run, shared};

const HASH_LOOP: &str = "
define i32 @hash(i32 %seed, i32 inreg %count) {
entry:
  br label %loop
loop:
  %index = phi i32 [ 0, %entry ], [ %next_index, %loop ]
  %value = phi i32 [ %seed, %entry ], [ %next_value, %loop ]
  %shifted = shl i32 %value, 5
  %next_value = xor i32 %shifted, %value
  %next_index = add i32 %index, 1
  %is_done = icmp eq i32 %next_index, %count
  br i1 %is_done, label %exit, label %loop
exit:
  ret i32 %next_value
}";

/// Keeps the number of instructions, at a quarter of the rate.
const SHIFT_TO_PRODUCT: &str = "?d = V_LSHLREV_B32_e64 5, ?x => ?d = V_MUL_LO_U32_e64 32, ?x";

/// The totals of `metric` without the rules and with them.
fn get_totals(report: &Value, metric: &str) -> [u64; 2] {
    let mut metrics = report["final_code"]["metrics"].as_array().unwrap().iter();
    let total = &metrics.find(|row| row["metric"] == metric).unwrap()["total"];
    ["before", "after"].map(|side| total[side].as_u64().unwrap())
}

fn collect_stats(ir: &str, flags: &[&str]) -> Value {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("kernel.ll"), ir).unwrap();
    let mut command = rewrite(&["stats", "--json", "--no-fallback", "."]);
    serde_json::from_str(&run(command.args(flags).current_dir(&directory), "").quiet()).unwrap()
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_guard_withholds_a_rule_that_takes_more_issue_slots() {
    let has_product = |flags: &[&str]| {
        let flags = [&["-mcpu=gfx1030", "-e", SHIFT_TO_PRODUCT], flags].concat();
        compile(&flags, HASH_LOOP).quiet().contains("v_mul_lo_u32")
    };
    assert_eq!([has_product(&[]), has_product(&["--no-fallback"])], [false, true]);
}

#[test]
#[ignore = "needs LLVM 22"]
fn stats_weights_slots_by_rate_and_loop_depth() {
    let report = collect_stats(HASH_LOOP, &["-mcpu=gfx1030", "-e", SHIFT_TO_PRODUCT]);
    let [before, after] = get_totals(&report, "vector_issue_slots");
    assert_eq!(after - before, 3 * 8);
    assert_eq!(report["def_use_pairs"][0]["opcodes"][0], "V_MUL_LO_U32_e64");
}

#[test]
#[ignore = "needs LLVM 22 and clang"]
fn integer_kernels_take_fewer_issue_slots() {
    for cpu in ["-mcpu=gfx942", "-mcpu=gfx1100"] {
        let mut clang = Command::new("clang-22");
        clang.args(["-target", "amdgcn-amd-amdhsa", cpu, "-nogpulib", "-O3", "-emit-llvm", "-S", "-o", "-"]);
        let report = collect_stats(&run(clang.arg(data("bits.cl")), "").quiet(), &[cpu]);
        for metric in ["vector_issue_slots", "issue_slots"] {
            let [before, after] = get_totals(&report, metric);
            assert!(100 * after < 96 * before, "{cpu} {metric}: {before} -> {after}");
        }
    }
}

#[test]
#[ignore = "needs LLVM 22, Python and ../shared"]
fn shared_missed_optimisations_are_found() {
    let mut command = Command::new(shared("tools/check-missed"));
    let result = run(command.args([env!("CARGO_BIN_EXE_rewrite"), "5"]).arg(shared("missed")), "");
    assert_eq!(result.status, Some(0), "{}", result.stdout);
}
