//! GlobalISel: constants, predicates and types through the reader, the rules and the type checks.

use crate::mir_text::file;
use crate::program::{rewrite, run};

const INPUTS: &str = "%0:_(s32) = COPY $vgpr0\n%1:_(s64) = COPY $vgpr2_vgpr3\n%2:_(p1) = COPY $vgpr4_vgpr5\n";

fn apply_rule(rule: &str, body: &str) -> String {
    run(&mut rewrite(&["-mcpu=gfx900", "--run-pass=peepholes", "-e", rule, "-"]), &file("", body)).quiet()
}

fn explain_rule(rule: &str, body: &str) -> String {
    let rule = format!("rule tested {{ {rule} }}");
    let arguments = ["explain", "-mcpu=gfx900", "--run-pass=peepholes", "--why-not=tested", "-e", &rule, "-"];
    let result = run(&mut rewrite(&arguments), &file("", body));
    result.stdout + &result.stderr
}

#[test]
fn constants_and_predicates_are_printed_as_read() {
    let constants = [
        "(s1) = G_CONSTANT i1 true",
        "(s16) = G_CONSTANT i16 -32768",
        "(p1) = G_CONSTANT i64 0",
        "(s128) = G_CONSTANT i128 18446744073709551616",
        "(s16) = G_FCONSTANT half 0xH3C01",
        "(s16) = G_FCONSTANT bfloat 0xR3F80",
        "(s32) = G_FCONSTANT float -0.000000e+00",
        "(s32) = G_FCONSTANT float 0x3FB99999A0000000",
        "(s32) = G_FCONSTANT float 0x7FF0000000000000",
        "(s32) = G_FCONSTANT float 0x7FF4000000000000",
        "(s64) = G_FCONSTANT double 1.000000e-300",
        "(s1) = G_ICMP intpred(sge), %0(s32), %0",
        "(s1) = G_FCMP floatpred(uno), %0(s32), %0",
    ];
    for constant in constants {
        let output = apply_rule("S_NOP 1 => S_NOP 2", &format!("{INPUTS}%3:_{constant}\nS_NOP 1"));
        assert!(output.contains(&format!("%3:_{constant}\n")), "{output}");
    }
}

#[test]
fn float_constants_match_at_every_width() {
    let body = "%0:_(s16) = G_FCONSTANT half 0xH3800\n%1:_(s32) = G_FCONSTANT float 5.000000e-01";
    let output = apply_rule("?d = G_FCONSTANT 0.5 => ?d = G_FCONSTANT 2.0", body);
    assert!(output.contains("half 0xH4000") && output.contains("float 2.000000e+00"), "{output}");
}

#[test]
fn ill_typed_results_are_refused_with_the_reason() {
    let cases = [
        ("?d = G_ADD ?x, ?wide", "operands 0 and 2 must have the same type"),
        ("?d = G_ZEXT ?wide", "must be a wider"),
        ("?d = G_TRUNC ?x", "must be a narrower"),
        ("?d = G_BITCAST ?wide", "have one width"),
        ("?d = G_ADD ?x, bits(?x)", "a number needs a `G_CONSTANT`"),
        ("?d = G_SEXT_INREG ?x, 32", "operand 2 must be an immediate that is in range"),
        ("?d = G_FCONSTANT 0.1", "operand 1 must be an immediate that is in range"),
        ("?d = G_ICMP FCMP_OEQ, ?x, ?x", "operand 1 must be an immediate that is in range"),
        ("?d = G_MERGE_VALUES ?x, ?x", "add up to the result"),
        ("?d = G_PTR_ADD ?x, ?x", "must be a pointer"),
        ("?d = G_PTRTOINT ?wide", "does not apply"),
        ("?t:v2s16 = G_CONSTANT 0; ?d = G_BITCAST ?t", "must not be a vector"),
        ("replace ?d with ?wide", "differs in type or bank"),
    ];
    for (replacement, expected) in cases {
        let rule = format!("?d = G_SHL ?x, ?wide where ?x != ?wide => {replacement}");
        let output =
            explain_rule(&rule, &format!("{INPUTS}%3:_(s32) = G_SHL %0, %1\nS_ENDPGM 0, implicit %3"));
        assert!(output.contains(expected), "{replacement}: {output}");
    }
}

#[test]
fn banks_are_matched_inferred_and_checked() {
    let body = "%0:vgpr(s32) = COPY $vgpr0\n%1:sgpr(s32) = COPY $sgpr0\n%2:vgpr(s32) = G_UMIN %0, %0\n\
        %3:sgpr(s32) = G_UMAX %1, %1\nS_ENDPGM 0, implicit %2, implicit %3";
    let output = apply_rule(
        "?d:vgpr = G_{UMIN,UMAX} ?a, ?b => ?c:s1 = G_ICMP ICMP_ULT, ?a, ?b; ?d = G_SELECT ?c, ?a, ?b",
        body,
    );
    assert!(output.contains("%4:vcc(s1) = G_ICMP intpred(ult)") && output.contains("G_UMAX"), "{output}");
    let rule = "?d = G_UMAX ?a, _ => let ?t = new_in_bank(s32, vgpr); ?t = COPY ?a; ?d = G_AND ?a, ?t";
    assert!(explain_rule(rule, body).contains("an `sgpr` result needs `sgpr` sources"));
}

#[test]
fn check_points_at_numbers_and_misspelt_names() {
    let check = |rule| run(&mut rewrite(&["check", "-e", rule]), "").stderr;
    assert!(check("?d = G_ADD ?x, 0 => replace ?d with ?x").contains("`?k = G_CONSTANT 0`"));
    assert!(check("?i { src0_sel: WORD1 } => ?i").contains("`WORD_1`"));
}

#[test]
fn an_edit_drops_poison_flags() {
    let body = format!("{INPUTS}%3:_(s32) = nuw nsw G_ADD %0, %0\nS_ENDPGM 0, implicit %3");
    assert!(apply_rule("?i:G_ADD => ?i as G_MUL", &body).contains("%3:_(s32) = G_MUL %0, %0"));
}

#[test]
fn only_removals_run_after_the_legalizer() {
    let body = format!(
        "{INPUTS}%3:_(s32) = G_CONSTANT i32 8\n%4:_(s32) = G_MUL %0, %3\n%5:_(s32) = G_OR %4, %4\nS_ENDPGM 0, implicit %5"
    );
    let combine = |fields| {
        run(&mut rewrite(&["-mcpu=gfx900", "--run-pass=gisel-combiner", "-"]), &file(fields, &body)).quiet()
    };
    let (before, after) = (combine(""), combine("legalized: true\n"));
    assert!(before.contains("G_SHL") && !before.contains("G_OR"), "{before}");
    assert!(after.contains("G_MUL") && !after.contains("G_OR"), "{after}");
}
