//! The value analysis, with the simulator as its oracle.

use std::fmt::Write;

use fastrand::Rng;

use crate::program::{rewrite, run};

/// Replaces each marker by code that gives the same value exactly if the facts of its source hold.
const ASSERT_FACTS: &str = "
    action flip_if(?d, ?x, ?opcode, ?bound) {
      ?violated:sreg_32_xm0_xexec = ?opcode ?x, ?bound
      ?flipped:vgpr_32 = V_NOT_B32_e32 ?x
      ?d = V_CNDMASK_B32_e64 ?x, ?flipped, ?violated
    }
    rule assert_facts {
      ?d = V_ALIGNBYTE_B32_opsel_e64 ?x, ?x, 0
      =>
      ?masked:vgpr_32 = V_AND_B32_e64 sext(possible_ones(?x), 32), ?x
      ?bits:vgpr_32 = V_OR_B32_e64 sext(known_ones(?x), 32), ?masked
      ?above:vgpr_32 = V_MAX_I32_e64 signed_min(?x), ?bits
      ?in_range:vgpr_32 = V_MIN_I32_e64 signed_max(?x), ?above
      let ?low = new(vgpr_32)
      let ?high = new(vgpr_32)
      flip_if(?low, ?in_range, V_CMP_LT_F32_e64, float_min(?x))
      flip_if(?high, ?low, V_CMP_GT_F32_e64, float_max(?x))
      flip_if(?d, ?high, V_CMP_CLASS_F32_e64, if may_be_signalling_nan(?x) then 0 else if may_be_nan(?x) then 1 else 3)
    }";

/// Each `#` is a source.
const TEMPLATES: &str = "V_AND_B32_e64 #, #; V_AND_B32_e64 #, #; V_OR_B32_e64 #, #; V_XOR_B32_e64 #, #; V_NOT_B32_e32 #
    V_ADD_U32_e64 #, #, 0; V_ADD_U32_e64 #, #, 1; V_SUB_U32_e64 #, #, 0; V_SUBREV_U32_e64 #, #, 0; V_MUL_LO_U32_e64 #, #
    V_MUL_HI_U32_e64 #, #; V_MUL_U32_U24_e64 #, #, 0; V_MUL_I32_I24_e64 #, #, 0; V_MAD_I32_I24_e64 #, #, #, 0
    V_LSHLREV_B32_e64 #, #; V_LSHRREV_B32_e64 #, #; V_ASHRREV_I32_e64 #, #; V_MIN_I32_e64 #, #; V_MAX_U32_e64 #, #
    V_MIN3_U32_e64 #, #, #; V_MAX3_I32_e64 #, #, #; V_MED3_I32_e64 #, #, #; V_MED3_U32_e64 #, #, #; V_OR3_B32_e64 #, #, #
    V_XOR3_B32_e64 #, #, #; V_ADD3_U32_e64 #, #, #; V_AND_OR_B32_e64 #, #, #; V_XAD_U32_e64 #, #, #; V_BFI_B32_e64 #, #, #
    V_LSHL_OR_B32_e64 #, #, #; V_LSHL_ADD_U32_e64 #, #, #; V_ADD_LSHL_U32_e64 #, #, #; V_BFE_U32_e64 #, #, #
    V_BFE_I32_e64 #, #, #; V_PERM_B32_e64 #, #, #; V_BCNT_U32_B32_e64 #, #; V_MBCNT_LO_U32_B32_e64 #, #
    V_CNDMASK_B32_e64 0, #, 0, #, %mask; V_CNDMASK_B32_e64 1, #, 2, #, %mask; V_CVT_F32_I32_e64 #, 0, 0
    V_CVT_F32_U32_e64 #, 0, 0; V_CVT_F32_UBYTE1_e64 #, 0, 0; V_ADD_F32_e64 0, #, 2, #, 0, 0; V_SUB_F32_e64 1, #, 0, #, 0, 0
    V_SUBREV_F32_e64 0, #, 0, #, 1, 0; V_MUL_F32_e64 0, #, 0, #, 0, 0; V_FMA_F32_e64 0, #, 3, #, 0, #, 0, 0
    V_MAX_F32_e64 0, #, 0, #, 0, 0; V_MIN_F32_e64 0, #, 1, #, 0, 0; V_MAX3_F32_e64 0, #, 0, #, 0, #, 0, 0
    V_CVT_F32_I32_sdwa 16, #, 0, 0, 6, 0, 2; V_ADD_U32_sdwa 0, #, 16, #, 0, 6, 0, 5, 0; V_OR_B32_sdwa 0, #, 0, #, 0, 1, 0, 6, 4
    V_FLOOR_F32_e64 0, #, 0, 0";

const CONSTANTS: [i64; 20] = [
    0,
    1,
    3,
    4,
    8,
    15,
    24,
    31,
    -1,
    -16,
    255,
    0xffff,
    0xff_ffff,
    0x0c0d_0501,
    0x7fff_ffff,
    -0x8000_0000,
    0x80_0000,
    0x3f80_0000,
    0x7f80_0000,
    0x7fa0_0000,
];

/// A loop of random instructions, with two values carried round it and a marker on each result.
fn generate_loop(random: &mut Rng) -> String {
    let templates: Vec<_> = TEMPLATES.split([';', '\n']).map(str::trim).collect();
    let mut entry =
        String::from("%0:vgpr_32 = COPY $vgpr0\n%1:vgpr_32 = V_BFE_I32_e64 %0, 3, 9, implicit $exec\n");
    for index in 2..8 {
        writeln!(
            entry,
            "%{index}:vgpr_32 = V_MOV_B32_e32 {}, implicit $exec",
            random.choice(CONSTANTS).unwrap()
        )
        .unwrap();
    }
    let mut body = String::new();
    for index in 8..10 {
        writeln!(
            body,
            "%{index}:vgpr_32 = PHI %{}, %bb.0, %{}, %bb.1",
            random.usize(..8),
            random.usize(8..24)
        )
        .unwrap();
    }
    for index in 10..24 {
        let mut text = random.choice(&templates).unwrap().to_string();
        while text.contains('#') {
            text = text.replacen('#', &format!("%{}", random.usize(..index)), 1);
        }
        let mode = if text.contains("_F32") { "implicit $mode, " } else { "" };
        writeln!(body, "%{index}:vgpr_32 = {text}, {mode}implicit $exec").unwrap();
    }
    for index in 8..24 {
        let marker =
            format!("V_ALIGNBYTE_B32_opsel_e64 0, %{index}, 0, %{index}, 0, 0, 0, 0, implicit $exec");
        writeln!(body, "%m{index}:vgpr_32 = {marker}\nDS_WRITE_B32_gfx9 %0, %m{index}, 0, 0, implicit $exec")
            .unwrap();
    }
    format!(
        "bb.0:\n{entry}%mask:sreg_32_xm0_xexec = COPY $sgpr0\n%zero:sreg_32 = S_MOV_B32 0\nbb.1:
        %count:sreg_32 = PHI %zero, %bb.0, %next, %bb.1\n{body}%next:sreg_32 = S_ADD_I32 %count, 1, implicit-def dead $scc
        S_CMP_LT_I32 %next, 6, implicit-def $scc\nS_CBRANCH_SCC1 %bb.1, implicit $scc\nbb.2:\nS_ENDPGM 0"
    )
}

fn format_function(name: &str, body: &str) -> String {
    let body: String = body.lines().map(|line| format!("  {}\n", line.trim())).collect();
    format!("---\nname: {name}\nbody: |\n{body}...\n")
}

#[test]
fn facts_hold_on_random_loops() {
    let mut random = Rng::with_seed(1);
    let module: String =
        (0..40).map(|index| format_function(&format!("f{index}"), &generate_loop(&mut random))).collect();
    let output = run(&mut rewrite(&["-mcpu=gfx1030", "--validate", "-e", ASSERT_FACTS, "-"]), &module);
    assert_eq!(output.status, Some(0), "{}", output.stderr);
    assert!(!output.stdout.contains("V_ALIGNBYTE"), "a marker was not replaced");
}

/// The value of `query` for the source of the `V_BFREV_B32` that defines `%result`.
fn evaluate_query(query: &str, body: &str) -> i64 {
    let rule = format!("rule query {{ ?d = V_BFREV_B32_e32 ?x => ?d = V_MOV_B32_e32 sext({query}, 32) }}");
    let output = run(&mut rewrite(&["-mcpu=gfx1030", "-e", &rule, "-"]), &format_function("f", body)).quiet();
    let (_, rest) = output.split_once("%result:vgpr_32 = V_MOV_B32_e32 ").expect("the query has a value");
    rest.split(',').next().unwrap().parse().unwrap()
}

#[test]
fn an_induction_variable_keeps_its_alignment_and_a_clamped_one_its_range() {
    let format_loop = |step: &str| {
        format!(
            "bb.0:\n%0:vgpr_32 = V_MOV_B32_e32 3, implicit $exec\nbb.1:\n%1:vgpr_32 = PHI %0, %bb.0, %2, %bb.1
            %2:vgpr_32 = {step}, implicit $exec\nS_CBRANCH_SCC1 %bb.1, implicit undef $scc\nbb.2:
            %result:vgpr_32 = V_BFREV_B32_e32 %2, implicit $exec\nS_ENDPGM 0, implicit %result"
        )
    };
    let counter = format_loop("V_ADD_U32_e64 64, %1, 0");
    assert_eq!(evaluate_query("possible_ones(?x)", &counter), !60);
    assert_eq!(evaluate_query("known_ones(?x)", &counter), 3);
    assert_eq!(evaluate_query("signed_max(?x)", &format_loop("V_MIN_I32_e64 50, %1")), 3);
}

#[test]
fn a_phi_of_an_undefined_value_has_no_facts() {
    let body = "bb.0:\n%0:vgpr_32 = V_MOV_B32_e32 3, implicit $exec\nbb.1:
        %1:vgpr_32 = PHI undef %0, %bb.0, %2, %bb.1\n%3:vgpr_32 = PHI %0, %bb.0, %1, %bb.1\n%2:vgpr_32 = COPY %1
        S_CBRANCH_SCC1 %bb.1, implicit undef $scc\nbb.2:
        %result:vgpr_32 = V_BFREV_B32_e32 %3, implicit $exec\nS_ENDPGM 0, implicit %result";
    assert_eq!(evaluate_query("possible_ones(?x)", body), -1);
}
