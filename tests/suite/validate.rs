//! `rewrite validate`, `--validate`, and the semantics behind them.

use std::path::Path;

use crate::program::{Ran, data, llc, rewrite, run};

fn function(body: &str) -> String {
    let lines: String = body.lines().map(|line| format!("    {}\n", line.trim())).collect();
    format!(
        "---\nname: f\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    liveins: $sgpr0, $vgpr0, $vgpr1\n{lines}...\n"
    )
}

fn compare(before: &str, after: &str, flags: &[&str]) -> Ran {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, function(before)).unwrap();
    run(rewrite(&["validate", "--mcpu", "gfx1030"]).args(flags).arg(file.path()).arg("-"), &function(after))
}

#[test]
fn a_difference_shows_the_register_the_lane_the_values_and_the_inputs() {
    let code =
        |opcode| format!("$vgpr2 = {opcode} $vgpr0, $vgpr1, implicit $exec\nS_ENDPGM 0, implicit $vgpr2");
    let ran = compare(&code("V_MIN_I32_e32"), &code("V_MIN_U32_e32"), &[]);
    assert_eq!(ran.status, Some(1));
    for words in ["f: $vgpr2 differs in lane", "before: 0x", "after:  0x", "$vgpr0 = 0x", "differing: 1"] {
        assert!(ran.stdout.contains(words), "{}", ran.stdout);
    }
}

/// Each instruction is held against a move of the result that the instruction set's manuals give it.
#[test]
fn instructions_compute_known_answers() {
    let answers = [
        ("V_BFE_I32_e64 128, 4, 4", -8),
        ("V_LSHLREV_B32_e64 33, 1", 2),
        ("V_ALIGNBIT_B32_e64 1, 2, 1", -0x7fff_ffff),
        ("V_MUL_I32_I24_e64 16777215, 2, 0", -2),
        ("V_MUL_HI_U32_e64 -1, -1", -2),
        ("V_SUB_U32_e64 1, 2, 1", 0),
        ("V_FFBH_U32_e64 0", -1),
        ("V_PERM_B32_e64 1, 2, 218890244", -0xff_fdff),
        ("V_MED3_I32_e64 5, -3, 1", 1),
        ("V_PK_ADD_U16 8, -1, 0, 1, 0, 0, 0, 0, 0", 0),
        ("V_ADD_F32_e64 1, 1065353216, 0, 1056964608, 0, 0, implicit $mode", -0x4100_0000),
        ("V_ADD_F32_e64 0, 1065353216, 0, 1065353216, 1, 0, implicit $mode", 0x3f80_0000),
        ("V_MAX_F32_e64 0, 2143289344, 0, 1073741824, 0, 0, implicit $mode", 0x4000_0000),
        ("V_CVT_U32_F32_e64 1, 1065353216, 0, 0, implicit $mode", 0),
        ("V_CVT_F32_F16_e64 0, 15360, 0, 0, implicit $mode", 0x3f80_0000),
        ("V_RNDNE_F32_e64 0, 1075838976, 0, 0, implicit $mode", 0x4000_0000),
        ("V_LDEXP_F32_e64 0, 1065353216, 0, -149, 0, 0, implicit $mode", 1),
    ];
    let code = |instr: &str| format!("$vgpr2 = {instr}, implicit $exec\nS_ENDPGM 0, implicit $vgpr2");
    for (instr, answer) in answers {
        let ran = compare(&code(&format!("V_MOV_B32_e32 {answer}")), &code(instr), &["--trials", "1"]);
        assert_eq!((ran.status, ran.stderr.as_str()), (Some(0), ""), "{}", ran.stdout);
    }
}

#[test]
fn a_rare_branch_is_reached_and_unreachable_code_is_not_called_checked() {
    let code = |rare: i32, dead: i32| {
        format!(
            "S_CMP_EQ_U32 $sgpr0, 987654321, implicit-def $scc\nS_CBRANCH_SCC1 %bb.2, implicit $scc\nbb.1:\nS_ENDPGM 0
             bb.2:\n$sgpr1 = S_MOV_B32 {rare}\nS_ENDPGM 0, implicit $sgpr1
             bb.3:\n$sgpr1 = S_MOV_B32 {dead}\nS_ENDPGM 0, implicit $sgpr1"
        )
    };
    assert_eq!(compare(&code(1, 1), &code(2, 1), &[]).status, Some(1));
    let report = compare(&code(1, 1), &code(1, 2), &[]).quiet();
    assert!(report.contains("not checked: 2 of 2 changed instructions, in bb.3"), "{report}");
}

#[test]
fn a_user_can_give_an_opcode_its_meaning() {
    let code = |instr| format!("$vgpr2 = {instr}, implicit $exec\nS_ENDPGM 0, implicit $vgpr2");
    let (before, after) = (code("V_LERP_U8_e64 $vgpr0, $vgpr0, 0"), code("V_MOV_B32_e32 $vgpr0"));
    let ran = compare(&before, &after, &[]);
    assert!(
        ran.status == Some(1) && ran.stdout.contains("missing semantics of V_LERP_U8_e64"),
        "{}",
        ran.stdout
    );
    let file = tempfile::NamedTempFile::new().unwrap();
    let with = |text| {
        std::fs::write(&file, text).unwrap();
        compare(&before, &after, &["--semantics", file.path().to_str().unwrap()])
    };
    // `load` and `distance` are also names in the shipped semantics, which must not change.
    with(
        "fn load(p, q, r) = (p & q) + (((p ^ q) >> 1) & 0x7f7f7f7f) + ((p ^ q) & r & 0x01010101)
      fn distance = load(a(32), b(32), c(32))
      op V_LERP_U8 { vdst = distance }
      op V_MOV_B32_dpp { vdst = src0 }",
    )
    .quiet();
    with("op V_LERP_U8 { vdst = a(16) }").fails(1, "expected 32 bits, but this has 16");
}

#[test]
fn a_run_names_the_rule_at_fault() {
    let input = function(
        "$sgpr1 = S_OR_B32 $sgpr0, 0, implicit-def dead $scc
         $sgpr2 = S_AND_B32 $sgpr1, 0, implicit-def dead $scc
         $sgpr3 = S_OR_B32 $sgpr2, 0, implicit-def dead $scc
         S_ENDPGM 0, implicit $sgpr3",
    );
    let right = ["--mcpu=gfx900", "--validate", "-e", "rule right { ?d = S_OR_B32 ?x, 0 => ?d = COPY ?x }"];
    let ran = run(&mut rewrite(&right), &input);
    assert_eq!(
        (ran.status, ran.stderr.trim()),
        (Some(0), "validate: no difference; reached 4 of 4 changed instructions (100.0%)")
    );
    run(rewrite(&right).args(["-e", "rule wrong { ?d = S_AND_B32 ?x, 0 => ?d = COPY ?x }"]), &input)
        .fails(1, "the rule `wrong` changes what `f` does");
}

/// The second rewrite is never reached, so more trials are made once it is there.
#[test]
fn a_fault_that_few_trials_show_is_not_pinned_on_a_later_rule() {
    let input = function(
        "$sgpr1 = S_OR_B32 $sgpr0, 1, implicit-def dead $scc
         S_ENDPGM 0, implicit $sgpr1
         bb.1:
         $sgpr1 = S_MOV_B32 0
         S_ENDPGM 0, implicit $sgpr1",
    );
    let rules = "rule wrong { ?d = S_OR_B32 ?x, 1 => ?d = COPY ?x }
                 rule right { ?d = S_MOV_B32 0 => ?d = S_MOVK_I32 0 }";
    for seed in 0..8 {
        let flags = ["--mcpu=gfx900", "--validate", "--trials=1", &format!("--seed={seed}"), "-e", rules];
        run(&mut rewrite(&flags), &input).fails(1, "the rule `wrong` changes");
    }
}

#[test]
#[ignore = "needs llc 22"]
fn a_compile_names_the_rule_at_fault() {
    let compile = |flags: &[&str]| {
        run(rewrite(&["compile", "--mcpu=gfx900", "--validate"]).args(flags).arg(data("calls.ll")), "")
    };
    let ran = compile(&[]);
    assert!(ran.status == Some(0) && ran.stderr.contains("validate: no difference"), "{}", ran.stderr);
    compile(&["-e", "rule wrong { ?d:virtual = COPY _:(physical & vgpr_32) => ?d = V_MOV_B32_e32 0 }"])
        .fails(1, "the rule `wrong` changes");
}

#[test]
#[ignore = "needs llc 22"]
fn it_catches_the_wrong_results_of_llc() {
    for name in [
        "or-with-all-ones",
        "swap-across-exec-change",
        "clamp-with-one-negated-source",
        "value-leaves-divergent-loop",
    ] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/cases/hazards/{name}.mir"));
        let text = std::fs::read_to_string(&path).unwrap();
        let command = text.lines().find(|line| line.starts_with("# RUN:")).unwrap();
        let flags = command.split(' ').filter(|word| word.starts_with("-m") || word.starts_with("-run-pass"));
        let theirs = run(llc(&["-o", "-"]).args(flags).arg(&path), "").quiet();
        let ran = run(rewrite(&["validate"]).arg(&path).arg("-"), &theirs);
        assert!(ran.status == Some(1) && ran.stdout.contains("differing: 1"), "{name}: {}", ran.stdout);
    }
}

#[test]
fn generated_functions_depend_only_on_the_seed() {
    let generate =
        |flags: &[&str]| run(rewrite(&["generate", "--mcpu=gfx1100", "--count=20"]).args(flags), "").quiet();
    assert_eq!(generate(&["-j1"]), generate(&["-j2"]));
    assert_ne!(generate(&[]), generate(&["--seed=1"]));
    run(&mut rewrite(&["generate"]), "").fails(2, "--mcpu");
}

#[test]
#[ignore = "needs llc 22"]
fn every_pipeline_keeps_the_meaning_of_random_functions() {
    let mut command =
        std::process::Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("tools/differential-test"));
    let ran = run(command.args([env!("CARGO_BIN_EXE_rewrite"), "20", "20"]), "");
    assert_eq!(ran.status, Some(0), "{}{}", ran.stdout, ran.stderr);
}
