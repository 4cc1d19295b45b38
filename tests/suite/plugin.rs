//! `rewrite plugin`, loaded into llc, clang and ld.lld.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::compile::{CALLS, XOR_TO_OR, write_script};
use crate::program::{Ran, data, llc, rewrite, run};

/// Inserts a marker and removes it again, which leaves only the effect of passing through the engine.
const IDLE_PASSES: &str = "pass mark at_entry once { add_mark }
                           pass unmark { drop_mark }
                           rule add_mark { keep ?i => before ?i { S_SETPRIO 12345 } }
                           rule drop_mark { S_SETPRIO 12345 => }";

fn get_plugin(flags: &[&str]) -> String {
    run(rewrite(&["plugin"]).args(flags), "").quiet().trim_end().to_owned()
}

fn create_llc(plugin: &str) -> Command {
    llc(&["-mcpu=gfx1100", "-verify-machineinstrs", &format!("--load-pass-plugin={plugin}")])
}

fn run_llc(plugin_flags: &[&str], ir: &str) -> Ran {
    run(&mut create_llc(&get_plugin(plugin_flags)), ir)
}

fn count_rewritten(assembly: &str) -> usize {
    assembly.matches("v_or_b32").count()
}

/// The machine passes of llc's pipeline, each once, less those that hold pending register assignments.
fn list_machine_passes(flags: &[&str]) -> Vec<String> {
    let listing = run(llc(&["-mcpu=gfx1100", "-debug-pass=Arguments"]).args(flags), CALLS).stderr;
    let names = listing.lines().next().unwrap().split(" -").skip_while(|name| *name != "finalize-isel");
    let is_pending =
        ["greedy", "amdgpu-nsa-reassign", "si-lower-wwm-copies", "amdgpu-rewrite-agpr-copy-mfma"];
    let mut names: Vec<_> = names.filter(|name| !is_pending.contains(name)).map(String::from).collect();
    names.sort();
    names.dedup();
    names
}

#[test]
#[ignore = "needs LLVM 22"]
fn idle_rules_after_every_machine_pass_leave_the_output_identical() {
    let pipelines =
        list_machine_passes(&[]).into_iter().map(|name| format!("pipeline after {name} {{ look }}\n"));
    let rules =
        format!("{}pass look {{ find }}\nrule find {{ S_SETPRIO 1 => }}", String::from_iter(pipelines));
    let stages =
        ["ssa", "virtual", "allocated"].map(|stage| format!("pipeline {stage} {{ mark, unmark }}\n"));
    for ir in [CALLS, &fs::read_to_string(data("pressure.ll")).unwrap()] {
        let expected = run(&mut llc(&["-mcpu=gfx1100"]), ir).quiet();
        let ran = run_llc(&["-e", &rules], ir);
        assert_eq!((ran.status, &ran.stdout), (Some(0), &expected), "{}", ran.stderr);
        assert_eq!(run_llc(&["-e", &(stages.concat() + IDLE_PASSES)], ir).quiet(), expected);
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn edits_keep_llvms_analyses_valid_at_every_kind_of_point() {
    let rules = "pass flip once { long, short }
                 rule long { ?d = V_XOR_B32_e64 ?a, ?b => ?d = V_OR_B32_e64 ?a, ?b }
                 rule short { ?d = V_XOR_B32_e32 ?a, ?b => ?d = V_OR_B32_e32 ?a, ?b }";
    for llvm_pass in [
        "finalize-isel",
        "livevars",
        "phi-node-elimination",
        "twoaddressinstruction",
        "register-coalescer",
        "machine-scheduler",
        "virtregrewriter",
        "prologepilog",
        "gcn-create-vopd",
    ] {
        let assembly = run_llc(&["-e", rules, "--run-pass", "flip", "--after", llvm_pass], CALLS).quiet();
        assert_eq!(count_rewritten(&assembly), 3, "{llvm_pass}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_point_where_rules_cannot_run_is_reported() {
    for (llvm_pass, status, message) in [
        ("si-fold-operand", 1, "did you mean `si-fold-operands`"),
        ("codegenprepare", 1, "does not work on Machine IR"),
        ("greedy", 1, "assignments are pending"),
        ("legalizer", 0, "does not run `legalizer`"),
    ] {
        let rules = format!("pipeline after {llvm_pass} {{ p }}\npass p {{ r }}\nrule r {{ {XOR_TO_OR} }}");
        run_llc(&["-e", &rules], CALLS).fails(status, message);
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn rule_passes_run_in_place_of_llvms() {
    let ir = fs::read_to_string(data("pressure.ll")).unwrap();
    let expected = run(&mut llc(&["-mcpu=gfx1100"]), &ir).quiet();
    let passes = "si-fold-operands,si-shrink-instructions,postrapseudos";
    let no_stages = "import shipped\npipeline ssa {}\npipeline virtual {}\npipeline allocated {}";
    let run_replaced = |flags: &[&str]| {
        run_llc(&[&["-e", no_stages, "--replace-pass", passes], flags].concat(), &ir).quiet()
    };
    assert_eq!(run_replaced(&[]), expected);
    let unshrunk = run_replaced(&["--disable", "si-shrink-instructions"]);
    assert!(unshrunk.matches("_e64").count() > expected.matches("_e64").count());
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_pseudo_that_a_rule_creates_after_allocation_is_expanded() {
    let rules = "pipeline allocated { p }\npass p { r }\nrule r { ?d = V_XOR_B32_e32 ?a, _ => ?d = COPY ?a }";
    assert!(!run_llc(&["-e", rules], CALLS).quiet().contains("v_xor_b32"));
}

#[test]
#[ignore = "needs LLVM 22"]
fn editing_a_rule_changes_the_next_compile() {
    let directory = tempfile::tempdir().unwrap();
    let rules = directory.path().join("my rules.rules");
    fs::write(&rules, format!("rule r {{ {XOR_TO_OR} }}")).unwrap();
    let plugin = run(rewrite(&["plugin", "--rules", "my rules.rules"]).current_dir(&directory), "").quiet();
    let compile = || run(&mut create_llc(plugin.trim_end()), CALLS);
    assert_eq!(count_rewritten(&compile().quiet()), 3);
    fs::write(&rules, format!("rule r {{ {} }}", XOR_TO_OR.replace("V_OR", "V_AND"))).unwrap();
    assert_eq!(count_rewritten(&compile().quiet()), 0);
    fs::write(&rules, "rule r { ?d = V_XOR_B33_e64 ?a, ?b => }").unwrap();
    compile().fails(1, "my rules.rules:1:15");
}

#[test]
#[ignore = "needs LLVM 22"]
fn environment_variables_add_rules_and_flags() {
    let directory = tempfile::tempdir().unwrap();
    let rules = directory.path().join("a.rules");
    fs::write(&rules, format!("rule wrong {{ {XOR_TO_OR} }}")).unwrap();
    let plugin = get_plugin(&[]);
    let compile =
        |flags| run(create_llc(&plugin).env("REWRITE_RULES", &rules).env("REWRITE_FLAGS", flags), CALLS);
    assert_eq!(count_rewritten(&compile("").quiet()), 3);
    assert_eq!(count_rewritten(&compile("--disable 'wrong'").quiet()), 0);
    compile("--validate").fails(1, "the rule `wrong` changes");
    compile("--no-such-flag").fails(1, "REWRITE_FLAGS");
}

#[test]
#[ignore = "needs LLVM 22"]
fn rewrites_are_optimization_remarks() {
    let ran = run(create_llc(&get_plugin(&["-e", XOR_TO_OR])).arg("-pass-remarks=rewrite"), CALLS);
    let remarks =
        ran.stderr.lines().filter(|line| line.starts_with("remark:") && line.contains("V_OR_B32_e64"));
    assert_eq!(remarks.count(), 3, "{}", ran.stderr);
}

#[test]
#[ignore = "needs LLVM 22"]
fn an_engine_that_is_missing_or_dies_is_a_compiler_error() {
    let directory = tempfile::tempdir().unwrap();
    let program = directory.path().join("rewrite");
    // `cp` writes the copy, so that no child that another test forks holds it open for writing.
    assert!(Command::new("cp").arg(env!("CARGO_BIN_EXE_rewrite")).arg(&program).status().unwrap().success());
    let plugin = run(Command::new(&program).arg("plugin").current_dir(&directory), "").quiet();
    let compile = || run(&mut create_llc(plugin.trim_end()), CALLS);
    compile().quiet();
    fs::remove_file(&program).unwrap();
    compile().fails(1, "cannot run the rewrite engine");
    write_script(&program, "kill -9 $$");
    compile().fails(1, "terminated by signal 9");
}

#[test]
#[ignore = "needs LLVM 22, clang and lld"]
fn clang_and_lld_run_the_rules_on_gpu_code_only() {
    let directory = tempfile::tempdir().unwrap();
    let plugin = get_plugin(&["-e", XOR_TO_OR]);
    let source = "unsigned mix(unsigned a, unsigned b) { return a ^ b; }";
    let run_clang = |flags: &[&str]| {
        let mut command = Command::new("clang-22");
        command.args(["-O2", &format!("-fpass-plugin={plugin}")]).args(flags).arg("-");
        run(command.current_dir(&directory), source)
    };
    let gpu = ["-x", "cl", "-target", "amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-nogpulib"];
    let ran = run_clang(&[&gpu[..], &["-g", "-Rpass=rewrite", "-S", "-o", "-"]].concat());
    assert_eq!(count_rewritten(&ran.stdout), 1);
    ran.fails(0, "<stdin>:1:49: remark: inline:");
    assert!(run_clang(&["-x", "c", "-S", "-o", "-"]).quiet().contains("mix"));

    run_clang(&[&gpu[..], &["-fvisibility=default", "-emit-llvm", "-c", "-o", "k.bc"]].concat()).quiet();
    let mut lld = Command::new("ld.lld-22");
    lld.args([
        "-shared",
        &format!("--load-pass-plugin={plugin}"),
        "-plugin-opt=mcpu=gfx1100",
        "k.bc",
        "-o",
        "k.so",
    ]);
    run(lld.current_dir(&directory), "").quiet();
    let listing = run(Command::new("llvm-objdump-22").args(["-d", "k.so"]).current_dir(&directory), "");
    assert_eq!(count_rewritten(&listing.quiet()), 1);
}

#[test]
#[ignore = "needs LLVM 22, clang, lld and CMake"]
fn the_cmake_example_rebuilds_when_a_rule_changes() {
    let directory = tempfile::tempdir().unwrap();
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/cmake");
    for entry in fs::read_dir(example).unwrap().flatten() {
        fs::copy(entry.path(), directory.path().join(entry.file_name())).unwrap();
    }
    let run_cmake = |arguments: &[&str]| {
        let ran = run(Command::new("cmake").args(arguments).current_dir(&directory), "");
        assert_eq!(ran.status, Some(0), "{}{}", ran.stdout, ran.stderr);
        ran.stdout + &ran.stderr
    };
    let program = format!("-DREWRITE_PROGRAM={}", env!("CARGO_BIN_EXE_rewrite"));
    run_cmake(&[
        "-B",
        "build",
        "-DCMAKE_CXX_COMPILER=clang++-22",
        "-DCMAKE_CXX_FLAGS=-Rpass=rewrite",
        &program,
    ]);
    assert!(run_cmake(&["--build", "build"]).contains("remark: pack_low_halves:"));
    let rules = directory.path().join("kernels.rules");
    fs::write(&rules, fs::read_to_string(&rules).unwrap().replace("pack_low_halves", "renamed")).unwrap();
    assert!(run_cmake(&["--build", "build"]).contains("remark: renamed:"));
}
