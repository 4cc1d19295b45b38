//! `rewrite explain`: what fired, and the real obstacle where nothing did.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::mir_text::file;
use crate::program::{rewrite, run};

fn explain(rules: &str, flags: &[&str], lines: &str) -> String {
    let input = file("tracksRegLiveness: true\n", lines);
    run(rewrite(&["explain", "-mcpu=gfx900", "-e", rules, "-"]).args(flags), &input).quiet()
}

const SHIFTS: &str = "pass shifts saturate { double, join }
rule double { ?d = S_MUL_I32 ?x, 2 => ?d = S_LSHL_B32 ?x, 1 }
rule join { ?d = S_LSHL_B32 ?t, ?b:imm; def ?t = S_LSHL_B32 ?x, ?a:imm => ?d = S_LSHL_B32 ?x, ?a + ?b }";

const SHIFTED: &str = "%0:sreg_32 = COPY $sgpr0
%1:sreg_32 = S_LSHL_B32 %0, 3, implicit-def dead $scc
%2:sreg_32 = S_MUL_I32 %1, 2
S_ENDPGM 0, implicit %2";

#[test]
fn saturation_shows_the_chain_and_what_lost() {
    insta::assert_snapshot!(explain(SHIFTS, &[], SHIFTED) + &explain(SHIFTS, &["--dot"], SHIFTED));
}

#[test]
#[ignore = "needs Graphviz"]
fn graphviz_draws_the_e_graph() {
    let drawing = run(Command::new("dot").arg("-Tsvg"), &explain(SHIFTS, &["--dot"], SHIFTED)).quiet();
    assert!(drawing.contains("S_LSHL_B32 %0, 4") && drawing.contains("palegreen"));
}

#[test]
fn a_limit_stops_after_that_many_rewrites() {
    let rewrites = |flags: &[&str]| {
        let text = explain(
            "S_NOP ?n where ?n > 0 => S_NOP ?n - 1",
            &[&["--json", "--run-pass=peepholes"], flags].concat(),
            "S_NOP 3",
        );
        let steps = serde_json::from_str::<Value>(&text).unwrap()["functions"][0]["rewrites"].take();
        Vec::from_iter(
            steps.as_array().unwrap().iter().map(|step| step["after"][0].as_str().unwrap().to_owned()),
        )
    };
    assert_eq!(rewrites(&[]), ["S_NOP 2", "S_NOP 1", "S_NOP 0"]);
    assert_eq!(rewrites(&["--max-rewrites=2"]), ["S_NOP 2", "S_NOP 1"]);
}

#[test]
fn each_kind_of_miss_names_its_obstacle() {
    let reuse =
        "rule r {\n  keep ?a = S_MOV_B32 ?c\n  ...\n  ?b = S_MOV_B32 ?c\n  within 2\n  => ?b = COPY ?a\n}";
    let times_two = "rule r { ?d = V_MUL_F32_e64 2.0, ?x => ?d = V_ADD_F32_e64 ?x, ?x }";
    let nand = "rule r { ?t = S_MUL_I32 ?a, ?b; ?d = S_BREV_B32 ?t => ?d = S_MUL_I32 ?a, ?b }";
    let cases = [
        ("no start", nand, "S_ENDPGM 0"),
        (
            "another encoding",
            times_two,
            "$vgpr0 = V_MUL_F32_e32 1073741824, $vgpr1, implicit $mode, implicit $exec",
        ),
        (
            "a modifier",
            times_two,
            "$vgpr0 = V_MUL_F32_e64 0, 1073741824, 0, $vgpr1, 1, 0, implicit $mode, implicit $exec",
        ),
        (
            "a flag",
            "rule r { nsz V_MUL_F32_e32 => }",
            "$vgpr0 = V_MUL_F32_e32 0, $vgpr1, implicit $mode, implicit $exec",
        ),
        ("a field", "rule r { S_MUL_I32 { src1: 1 } => }", "$sgpr0 = S_MUL_I32 $sgpr1, 2"),
        (
            "a constant in a register",
            "rule r { _ = S_MUL_I32 _, _:imm => }",
            "%0:sreg_32 = S_MOV_B32 2\n%1:sreg_32 = S_MUL_I32 %0, %0",
        ),
        ("another operation", nand, "$sgpr0 = S_MUL_HI_I32 $sgpr1, 2\n$sgpr0 = S_BREV_B32 $sgpr0"),
        ("another register", nand, "$sgpr0 = S_MUL_I32 $sgpr1, 2\n$sgpr0 = S_BREV_B32 $sgpr1"),
        ("no gap", nand, "$sgpr0 = S_MUL_I32 $sgpr1, 2\n$sgpr5 = S_MOV_B32 0\n$sgpr0 = S_BREV_B32 $sgpr0"),
        (
            "one part of a guard",
            "rule r { _ = S_MOV_B32 ?c where ?c > 0 && ?c < 8 => }",
            "$sgpr0 = S_MOV_B32 9",
        ),
        (
            "too far",
            reuse,
            "$sgpr0 = S_MOV_B32 99\n$sgpr5 = IMPLICIT_DEF\n$sgpr6 = IMPLICIT_DEF\n$sgpr1 = S_MOV_B32 99",
        ),
        (
            "a write in the gap",
            reuse,
            "$sgpr0 = S_MOV_B32 99\n$sgpr0_sgpr1 = S_MOV_B64 0\n$sgpr1 = S_MOV_B32 99",
        ),
        (
            "a live result",
            "rule r { ?d = S_ADD_I32 ?x, 0 => ?d = COPY ?x }",
            "$sgpr0 = S_ADD_I32 $sgpr1, 0, implicit-def $scc\nS_ENDPGM 0, implicit $scc",
        ),
        (
            "the cpu",
            "rule r { ?d = S_MUL_I32 ?x, ?y => ?d = S_MUL_F32 ?x, ?y }",
            "$sgpr0 = S_MUL_I32 $sgpr1, 2",
        ),
        (
            "no new register",
            "rule r { ?d = S_MOV_B32 1 => ?t:sreg_32 = S_MOV_B32 1; ?d = COPY ?t }",
            "$sgpr0 = S_MOV_B32 1",
        ),
        (
            "another rule",
            "rule first { ?d = S_MOV_B32 1 => ?d = S_MOVK_I32 1 }\nrule r { ?d = S_MOV_B32 1 => ?d = S_BREV_B32 1 << 31 }",
            "$sgpr0 = S_MOV_B32 1",
        ),
        (
            "no pass",
            "pass p { r }\npipeline ssa { p }\nrule r { _ = S_MOV_B32 1 => }",
            "$sgpr0 = S_MOV_B32 1",
        ),
        (
            "cost",
            "pass p saturate { r }\nrule r { ?d = S_MOV_B32 1 => ?d = S_BREV_B32 1 << 31 }",
            "%0:sreg_32 = S_MOV_B32 1\nS_ENDPGM 0, implicit %0",
        ),
    ];
    let section = |(title, rules, lines)| format!("--- {title}\n{}", explain(rules, &["--why-not=r"], lines));
    insta::assert_snapshot!(cases.map(section).concat());
}

#[test]
#[ignore = "needs ../shared"]
fn every_declined_swap_of_the_shared_reference_has_its_obstacle_named() {
    // The function, words of the reason, and words of the line that is blamed.
    let expected = [
        ("swap_phys_overlap_x", "reads `$vgpr0`", "V_ADD_F64"),
        ("swap_phys_clobber_y", "writes `$vgpr1`", "V_MOV_B32_e32 0"),
        ("swap_virt_read_x", "reads `%0`", "%3 ="),
        ("swap_virt_clobber_y", "writes `%1`", "IMPLICIT_DEF"),
        ("swap_virt_clobber_x1", "writes `%0`", "IMPLICIT_DEF"),
        ("swap_virt_clobber_x2", "writes `%0`", "IMPLICIT_DEF"),
        ("swap_virt_clobber_t", "writes `%2`", "IMPLICIT_DEF"),
        ("swap_virt_copy_subreg_overlap_x_full", "reads `%0.sub0`", "%3 ="),
        ("swap_virt_copy_subreg_overlap_x_part", "reads `%0.sub0`", "%3 ="),
        ("swap_virt_copy_subreg_wide_y", "`?y` is `%1.sub0`", "%1 = COPY"),
        ("swap_virt_s_to_s", "doesn't match `?x:vgpr`", "%2 ="),
        ("swap_virt_copy_subreg_impuse_x", "reads `%0.sub0`", "implicit %0"),
        ("swap_too_far", "more than 16", "%1 = COPY"),
        ("swap_killed_t_early", "`undef`", "undef"),
        ("swap_killed_t_late", "`undef`", "undef"),
        ("swap_killed_x", "reads `$vgpr0`", "implicit killed"),
        ("indirect_mov_t", "doesn't take", "indirect_read"),
        ("indirect_mov_x", "doesn't take", "indirect_read"),
        ("indirect_mov_y", "doesn't take", "indirect_read"),
        ("implict_ops_mov_x_swap_b64", "?rest = [$vgpr0]", "implicit $vgpr0"),
    ];
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/reference/exact/v_swap_b32.mir");
    let text = std::fs::read_to_string(&path).unwrap();
    let json = run(
        rewrite(&["explain", "--json", "--why-not=swap", "--run-pass=si-shrink-instructions"]).arg(&path),
        "",
    )
    .quiet();
    let json: Value = serde_json::from_str(&json).unwrap();
    let declined: Vec<_> =
        json["functions"].as_array().unwrap().iter().filter(|function| function["fired"] == 0).collect();
    assert_eq!(declined.len(), expected.len());
    for (function, (name, reason, blamed)) in declined.into_iter().zip(expected) {
        let miss = &function["misses"][0];
        let line = text.lines().nth(miss["obstacle_line"].as_u64().unwrap() as usize - 1).unwrap();
        assert!(
            function["name"] == name
                && miss["reason"].as_str().unwrap().contains(reason)
                && line.contains(blamed),
            "{function}"
        );
    }
}
