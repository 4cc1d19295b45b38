//! Rules match through the merges and the facts of the e-graph.

use rewrite::{Mir, Rules, TargetOptions};

const RULES: &str = "
pass peepholes saturate { double, add_zero, xor_self, hidden_shift, refine_undefined, redundant_mask }
rule double { ?d = V_MUL_LO_U32_e64 ?x, 2 => ?d = V_LSHLREV_B32_e64 1, ?x }
rule add_zero { ?d = V_ADD_U32_e64 ?x:vgpr, 0 => replace ?d with ?x }
rule xor_self { ?d = V_XOR_B32_e64 ?x, ?x => ?d = V_MOV_B32_e32 0 }
rule hidden_shift { ?d = V_ALIGNBIT_B32_e64 0, ?x, 28 => ?d = V_LSHRREV_B32_e64 28, ?x }
rule refine_undefined { ?d = V_MUL_HI_U32_e64 _:undef, ?x => ?d = V_LSHRREV_B32_e64 28, ?x }
rule redundant_mask {
  ?d = V_AND_B32_e64 ?mask:imm, ?x:vgpr
  where (possible_ones(?x) & ~?mask) == 0
  => replace ?d with ?x
}";

/// The opcodes that remain of `instrs`, which read `%0` and define `%9`. A vector instruction gets its `$exec`.
fn saturate(instrs: &[&str]) -> Vec<String> {
    let format_line = |instr: &&str| match instr.split_once(" = V_") {
        Some((result, rest)) => format!("    {result}:vgpr_32 = V_{rest}, implicit $exec\n"),
        None => format!("    {instr}\n"),
    };
    let body = String::from_iter(instrs.iter().map(format_line));
    let text = format!(
        "name: f\nbody: |\n  bb.0:\n    %0:vgpr_32 = COPY $vgpr0\n{body}    S_ENDPGM 0, implicit %9\n"
    );
    let mut mir = Mir::parse("test.mir", &text, &TargetOptions::for_cpu("gfx900")).unwrap();
    Rules::parse("test.rules", RULES).unwrap().with_passes(&["peepholes"]).unwrap().run(&mut mir).unwrap();
    let function = &mir.functions()[0];
    let opcodes = function.all_instrs().map(|id| function[id].opcode.name().to_owned());
    opcodes.filter(|name| name.starts_with("V_")).collect()
}

const MULTIPLY: &str = "%1 = V_MUL_LO_U32_e64 %0, 2";
const SHIFT: &str = "%2 = V_LSHLREV_B32_e64 1, %0";
const XOR: &str = "%9 = V_XOR_B32_e64 %1, %2";

#[test]
fn a_rule_matches_two_values_that_another_rule_makes_equal() {
    assert_eq!(saturate(&[MULTIPLY, SHIFT, XOR]), ["V_MOV_B32_e32"]);
    assert_eq!(saturate(&[SHIFT, MULTIPLY, XOR]), ["V_MOV_B32_e32"]);
    assert_eq!(saturate(&["%1 = V_ADD_U32_e64 %0, 0, 0", "%9 = V_XOR_B32_e64 %1, %0"]), ["V_MOV_B32_e32"]);
}

#[test]
fn equal_operands_make_equal_results() {
    let users = ["%3 = V_OR_B32_e64 %1, %0", "%4 = V_OR_B32_e64 %2, %0", "%9 = V_XOR_B32_e64 %3, %4"];
    assert_eq!(saturate(&[&[MULTIPLY, SHIFT][..], &users].concat()), ["V_MOV_B32_e32"]);
    assert_eq!(saturate(&[&[SHIFT, MULTIPLY][..], &users].concat()), ["V_MOV_B32_e32"]);
    assert_eq!(saturate(&[SHIFT, users[1], MULTIPLY, users[0], users[2]]), ["V_MOV_B32_e32"]);
}

#[test]
fn values_under_different_exec_masks_stay_distinct() {
    let opcodes = saturate(&[MULTIPLY, "$exec = S_MOV_B64 -1", SHIFT, XOR]);
    assert_eq!((opcodes.len(), opcodes[2].as_str()), (3, "V_XOR_B32_e64"));
}

#[test]
fn a_guard_sees_the_known_bits_of_every_member_of_a_class() {
    let mask = "%9 = V_AND_B32_e64 15, %1";
    assert_eq!(saturate(&["%1 = V_ALIGNBIT_B32_e64 0, %0, 28", mask]).len(), 1);
    assert_eq!(saturate(&["%1 = V_ALIGNBIT_B32_e64 0, %0, 27", mask]).len(), 2);
}

#[test]
fn a_refined_value_lends_no_facts_to_its_users() {
    // If the mask went and the product stayed, the result could exceed 15.
    let opcodes = saturate(&["%1 = V_MUL_HI_U32_e64 undef %5:vgpr_32, %0", "%9 = V_AND_B32_e64 15, %1"]);
    assert_eq!(opcodes.last().unwrap(), "V_AND_B32_e64");
}

#[test]
fn nothing_is_known_of_lanes_that_a_write_of_exec_may_have_enabled() {
    let [shift, mask] = ["%1 = V_LSHRREV_B32_e64 28, %0", "%9 = V_AND_B32_e64 15, %1"];
    assert_eq!(saturate(&[shift, mask]).len(), 1);
    assert_eq!(saturate(&[shift, "$exec = S_MOV_B64 -1", mask]).len(), 2);
}
