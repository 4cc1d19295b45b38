//! `split-live-ranges`, and `explain --pressure`.

mod programs;

use std::fs;

use fastrand::Rng;
use serde_json::Value;

use crate::program::{data, llc, rewrite, run, shared};

const PASS: &str = "--run-pass=split-live-ranges";
const ONLY_SPLIT_AND_SPILL: &str = "--disable=sink,recompute,narrow";
const CPUS: [&str; 3] = ["gfx908", "gfx90a", "gfx1100"];

fn split(flags: &[&str], mir: &str) -> String {
    run(rewrite(&[PASS, "-"]).args(flags), mir).quiet()
}

/// Like [`split`], once the simulated wave has found no difference.
fn validated(flags: &[&str], mir: &str) -> String {
    let ran = run(rewrite(&[PASS, "--validate", "-"]).args(flags), mir);
    assert!(ran.status == Some(0) && ran.stderr.starts_with("validate: no difference"), "{}", ran.stderr);
    ran.stdout
}

/// The function's MIR after llc has verified it and assigned registers.
fn allocated(mir: &str) -> String {
    let checked =
        ["-mtriple=amdgcn", "-x=mir", "-verify-machineinstrs", "-verify-regalloc", "-run-pass=greedy"];
    run(&mut llc(&checked), mir).quiet()
}

/// The registers that the spills in some MIR save.
fn spilled(mir: &str) -> u32 {
    let widths =
        mir.split("SI_SPILL_").skip(1).filter_map(|rest| rest.split(' ').next()?.strip_suffix("_SAVE"));
    widths.map(|width| width.trim_start_matches(char::is_alphabetic).parse::<u32>().unwrap() / 32).sum()
}

/// The bytes of scratch of each function.
fn scratch(assembly: String) -> Vec<u32> {
    assembly.lines().filter_map(|line| line.strip_prefix("; ScratchSize: ")?.parse().ok()).collect()
}

fn random_modules(count: usize) -> impl Iterator<Item = (String, String)> {
    let mut rng = Rng::with_seed(6);
    CPUS.into_iter().map(move |cpu| (format!("-mcpu={cpu}"), programs::module(&mut rng, cpu, count)))
}

#[test]
fn random_functions_compute_what_they_did() {
    let mut all = String::new();
    for (cpu, mir) in random_modules(2) {
        all += &validated(&[&cpu], &mir);
    }
    for sign in ["SI_SPILL_V32_SAVE", "SI_SPILL_S32_RESTORE", "sgpr-spill", "internal %", "ENTER_STRICT_WWM"]
    {
        assert!(all.contains(sign), "{sign}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn random_functions_stay_valid_for_llc() {
    for (cpu, mir) in random_modules(4) {
        for policy in ["--enable=spill", ONLY_SPLIT_AND_SPILL] {
            let ours = split(&[&cpu, policy], &mir);
            let verify = ["-mtriple=amdgcn", &cpu, "-x=mir", "-run-pass=liveintervals,machineverifier"];
            assert!(spilled(&run(&mut llc(&verify), &ours).quiet()) > 0);
        }
    }
}

#[test]
fn debug_instructions_change_no_decision() {
    let (cpu, mir) = random_modules(2).next().unwrap();
    let described = mir.replace("\n    GLOBAL_STORE", "\n    DBG_VALUE %x, $noreg\n    GLOBAL_STORE");
    let code =
        |mir: String| mir.lines().filter(|line| !line.contains("DBG_VALUE")).collect::<Vec<_>>().join("\n");
    assert_eq!(code(split(&[&cpu], &described)), code(split(&[&cpu], &mir)));
}

/// One block that loads `count` values, and stores each `distance` loads later.
fn conveyor(count: usize, distance: usize) -> String {
    let mut mir =
        "---\nname: conveyor\nisSSA: false\nbody: |\n  bb.0:\n    %0:vreg_64 = IMPLICIT_DEF\n".to_owned();
    for step in 1..=count + distance {
        if step <= count {
            mir += &format!("    %{step}:vgpr_32 = GLOBAL_LOAD_DWORD %0, 0, 0, implicit $exec\n");
        }
        if step > distance {
            mir += &format!("    GLOBAL_STORE_DWORD %0, %{}, 0, 0, implicit $exec\n", step - distance);
        }
    }
    mir + "    S_ENDPGM 0\n...\n"
}

#[test]
fn a_function_that_just_fits_is_left_alone() {
    let mir = conveyor(20, 5);
    let untouched = run(&mut rewrite(&["-mcpu=gfx900", "--run-pass=none", "-"]), &mir).quiet();
    assert_eq!(split(&["-mcpu=gfx900", "--max-vgprs=8"], &mir), untouched);
    assert_ne!(split(&["-mcpu=gfx900", "--max-vgprs=7"], &mir), untouched);
}

#[test]
fn a_long_function_is_relieved_to_its_end_and_reuses_its_slots() {
    let flags = ["explain", "--pressure", "--json", "-mcpu=gfx900", "--max-vgprs=7", "-"];
    let mir = conveyor(1100, 7);
    let report: Value = serde_json::from_str(&run(&mut rewrite(&flags), &mir).quiet()).unwrap();
    let points = report["functions"][0]["pressure"].as_array().unwrap();
    let peak = |side: &str| points.iter().filter_map(|point| point[side]["vgpr"].as_u64()).max();
    assert_eq!((peak("before"), peak("after")), (Some(10), Some(7)));
    assert!(split(&flags[3..5], &mir).matches("spill-slot").count() <= 7);
}

#[test]
fn the_pressure_is_drawn_against_the_budget() {
    let mut explain = rewrite(&["explain", "--pressure", "-mcpu=gfx900", "--max-vgprs=5", "-"]);
    insta::assert_snapshot!(run(&mut explain, &conveyor(6, 5)).quiet());
}

#[test]
fn what_the_pass_does_not_do_is_said() {
    let mir = conveyor(1, 1);
    run(&mut rewrite(&["-run-pass=greedy", "-mcpu=gfx900", "-"]), &mir).fails(2, "split-live-ranges");
    run(&mut rewrite(&[PASS, "-mcpu=gfx900", "-"]), &mir.replace("false", "true")).fails(0, "SSA form");
}

#[test]
#[ignore = "needs LLVM 22 and ../shared"]
fn shared_reference_kernel_spills_at_most_its_live_lanes() {
    let mir = fs::read_to_string(shared("reference/pressure/splitkit-copy-live-lanes.mir")).unwrap();
    assert_eq!(spilled(&allocated(&mir)), 48);
    assert_eq!(spilled(&allocated(&validated(&[], &mir))), 0);

    let ours = validated(&[ONLY_SPLIT_AND_SPILL], &mir);
    assert!(spilled(&ours) > 0 && spilled(&allocated(&ours)) <= 24);
    assert!(ours.lines().any(|line| line.contains("internal %") && line.contains(".sub2:vreg_128 = COPY")));
    let is_moved =
        |line: &&str| line.contains("SI_SPILL") || line.contains("internal") || line.ends_with('{');
    assert!(!ours.lines().filter(is_moved).any(|line| line.contains("sub1") || line.contains("sub3")));
}

#[test]
#[ignore = "needs LLVM 22"]
fn compile_needs_less_scratch_and_never_more() {
    let ir = fs::read_to_string(data("pressure.ll")).unwrap();
    for cpu in ["-mcpu=gfx900", "-mcpu=gfx1100"] {
        let plain = scratch(run(&mut llc(&[cpu]), &ir).quiet());
        let ours = scratch(run(&mut rewrite(&["compile", cpu, "-verify-machineinstrs", "-"]), &ir).quiet());
        assert!(ours.iter().zip(&plain).all(|(ours, plain)| ours <= plain), "{ours:?} {plain:?}");
        assert!(ours.iter().sum::<u32>() < plain.iter().sum(), "{ours:?} {plain:?}");
        let stopped = run(&mut llc(&[cpu, "-stop-before=greedy"]), &ir).quiet();
        assert!(spilled(&validated(&[cpu], &stopped)) > 0);
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn compile_spills_to_a_given_budget_only_without_its_fallback() {
    let ir = fs::read_to_string(data("pressure.ll")).unwrap().replace("amdgpu-num-vgpr", "unknown");
    let first_scratch = |flags: &[&str]| {
        let mut compile = rewrite(&["compile", "-mcpu=gfx900", "--max-vgprs=24", "-"]);
        scratch(run(compile.args(flags), &ir).quiet())[0]
    };
    assert_eq!(first_scratch(&[]), 0);
    assert!(first_scratch(&["--no-fallback"]) > 0);
}
