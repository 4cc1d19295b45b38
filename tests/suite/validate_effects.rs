//! Validation of memory, cross-lane and calling-convention effects, and of the final code.

use rewrite::diagnostic::Source;
use rewrite::mir::Module;
use rewrite::{Difference, Mir, Semantics, TargetOptions, ValidationOptions, Validator};

use crate::program::{llc, run};

/// A function with `fields` and `body`. Vector instructions get their `implicit $exec`.
fn format_function(fields: &str, body: &str) -> String {
    let format_line = |line: &str| {
        let (instr, memory) = line
            .split_once(" ::")
            .map_or((line, String::new()), |(instr, memory)| (instr, format!(" ::{memory}")));
        let is_vector = ["V_", "GLOBAL_", "DS_", "BUFFER_", "SCRATCH_"]
            .iter()
            .any(|prefix| instr.split(' ').any(|word| word.starts_with(prefix)));
        format!("    {instr}{}{memory}\n", if is_vector { ", implicit $exec" } else { "" })
    };
    format!(
        "---\nname: f\n{fields}\nbody: |\n  bb.0:\n{}...\n",
        body.lines().map(str::trim).map(format_line).collect::<String>()
    )
}

fn compare_functions(cpu: &str, before: &str, after: &str) -> Option<Difference> {
    let [before, after] =
        [before, after].map(|text| Mir::parse("f.mir", text, &TargetOptions::for_cpu(cpu)).unwrap());
    let options = ValidationOptions { trials: Some(30), ..ValidationOptions::default() };
    let (_, validation) = before.validate(&after, &Semantics::shipped(), options).unwrap().remove(0);
    validation.difference
}

#[track_caller]
fn assert_outcomes(cpu: &str, before: &str, equivalent: &str, wrong: &str, expected_summary: &str) {
    let compare = |after| compare_functions(cpu, &format_function("", before), &format_function("", after));
    assert_eq!(compare(equivalent).map(|difference| difference.to_string()), None);
    let difference = compare(wrong).expect("the wrong version differs");
    assert!(
        difference.summary.contains(expected_summary) && difference.missing_semantics.is_none(),
        "{difference}"
    );
}

#[test]
fn merged_loads_read_the_same_bytes() {
    let before = "$vgpr2 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 8, 0\n$vgpr3 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 12, 0\nS_ENDPGM 0, implicit $vgpr2_vgpr3";
    let merged = |offset| {
        format!(
            "$vgpr2_vgpr3 = GLOBAL_LOAD_DWORDX2 $vgpr0_vgpr1, {offset}, 0\nS_ENDPGM 0, implicit $vgpr2_vgpr3"
        )
    };
    assert_outcomes("gfx900", before, &merged(8), &merged(12), "$vgpr2_vgpr3 differs");
}

#[test]
fn merged_stores_write_the_same_bytes() {
    let before =
        "DS_WRITE_B32_gfx9 $vgpr0, $vgpr1, 4, 0\nDS_WRITE_B32_gfx9 $vgpr0, $vgpr2, 256, 0\nS_ENDPGM 0";
    let merged = |offset| format!("DS_WRITE2_B32_gfx9 $vgpr0, $vgpr1, $vgpr2, 1, {offset}, 0\nS_ENDPGM 0");
    assert_outcomes("gfx900", before, &merged(64), &merged(65), "lds memory at");
}

#[test]
fn a_load_sees_a_store_until_the_next_barrier() {
    let code = |between: &str, load: &str| {
        format!(
            "GLOBAL_STORE_DWORD $vgpr0_vgpr1, $vgpr2, 0, 0\n{between}\n$vgpr3 = {load}\nS_ENDPGM 0, implicit $vgpr3"
        )
    };
    let (load, forwarded) = ("GLOBAL_LOAD_USHORT $vgpr0_vgpr1, 2, 0", "V_LSHRREV_B32_e32 16, $vgpr2");
    assert_outcomes(
        "gfx900",
        &code("", load),
        &code("", forwarded),
        &code("", "COPY $vgpr2"),
        "$vgpr3 differs",
    );
    let [before, after] = [load, forwarded].map(|load| format_function("", &code("S_BARRIER", load)));
    assert!(compare_functions("gfx900", &before, &after).is_some());
}

#[test]
fn a_pointer_named_invariant_is_not_invariant() {
    let load =
        "$vgpr2 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 0, 0 :: (load (s32) from %ir.invariant.gep, addrspace 1)";
    let store = |offset| format!("GLOBAL_STORE_DWORD $vgpr0_vgpr1, $vgpr3, {offset}, 0");
    let compare = |offset| {
        let [before, after] = [[load, &store(offset)], [&store(offset), load]].map(|[first, second]| {
            format_function("", &format!("{first}\n{second}\nS_ENDPGM 0, implicit $vgpr2"))
        });
        compare_functions("gfx900", &before, &after)
    };
    assert!(compare(0).is_some() && compare(4).is_none());
}

#[test]
fn a_memory_operand_must_cover_its_access() {
    let code = |instr: &str| format!("{instr}\nS_ENDPGM 0, implicit $vgpr2");
    let widened = |bits| {
        code(&format!(
            "$vgpr2_vgpr3 = GLOBAL_LOAD_DWORDX2 $vgpr0_vgpr1, 0, 0 :: (load (s{bits}), align 4, addrspace 1)"
        ))
    };
    let before = code("$vgpr2 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 0, 0 :: (load (s32), addrspace 1)");
    assert_outcomes(
        "gfx900",
        &before,
        &widened(64),
        &widened(32),
        "violates its alignment, size or address range",
    );
}

#[test]
fn a_dual_instruction_reads_before_it_writes() {
    let end = "implicit $mode\nS_ENDPGM 0, implicit $vgpr0, implicit $vgpr1";
    let before = format!(
        "$vgpr1 = V_MUL_F32_e32 $vgpr0, $vgpr6, implicit $mode\n$vgpr0 = V_ADD_F32_e32 $vgpr2, $vgpr3, {end}"
    );
    let dual = format!(
        "$vgpr0, $vgpr1 = V_DUAL_ADD_F32_e32_X_MUL_F32_e32_gfx11 $vgpr2, $vgpr3, $vgpr0, $vgpr6, {end}"
    );
    let reordered = format!(
        "$vgpr0 = V_ADD_F32_e32 $vgpr2, $vgpr3, implicit $mode\n$vgpr1 = V_MUL_F32_e32 $vgpr0, $vgpr6, {end}"
    );
    assert_outcomes("gfx1100", &before, &dual, &reordered, "$vgpr1 differs");
}

/// The swizzle and DPP are defined apart, so they check each other.
#[test]
fn dpp_and_swizzle_agree_on_the_lanes() {
    let code = |instr: String| format!("$vgpr1 = {instr}\nS_ENDPGM 0, implicit $vgpr1");
    let dpp = |control| code(format!("V_MOV_B32_dpp undef $vgpr1, $vgpr0, {control}, 15, 15, 1"));
    for (control, pattern) in
        [(0x1b, 0x801b), (0x140, 0x3c1f), (0x141, 0x1c1f), (0x165, 0x141f), (0x153, 0x70)]
    {
        assert_outcomes(
            "gfx1030",
            &code(format!("DS_SWIZZLE_B32 $vgpr0, {pattern}, 0")),
            &dpp(control),
            &dpp(0x121),
            "$vgpr1 differs",
        );
    }
}

#[test]
fn conversions_compute_known_answers() {
    let answers = [
        ("gfx950", "V_CVT_PK_BF16_F32_e64 0, 1065385984, 0, 1065451520, 0, 0", 0x3f82_3f80),
        ("gfx950", "V_CVT_F32_FP8_e32 126, implicit $mode", 448_f32.to_bits()),
        ("gfx942", "V_CVT_F32_FP8_e32 127, implicit $mode", 240_f32.to_bits()),
        ("gfx942", "V_CVT_F32_BF8_e32 1, implicit $mode", 2_f32.powi(-17).to_bits()),
        ("gfx950", "V_CVT_PK_FP8_F32_e64 0, 1138753536, 0, 989855744, $vgpr9, 0, implicit $mode", 0x017e),
        ("gfx900", "V_CVT_PKRTZ_F16_F32_e64 0, 1065361407, 0, 1233125376, 0, 0, implicit $mode", 0x7bff_3c00),
        ("gfx900", "V_CVT_PK_I16_I32_e64 -40000, 5", 0x0005_8000),
        ("gfx906", "V_DOT4_I32_I8 8, 511, 8, 770, 8, 10, 0, 0, 0", 11),
    ];
    let code = |instr: &str| {
        format_function(
            "",
            &format!("$vgpr9 = V_MOV_B32_e32 0\n$vgpr2 = {instr}\nS_ENDPGM 0, implicit $vgpr2"),
        )
    };
    for (cpu, instr, answer) in answers {
        let difference = compare_functions(cpu, &code(&format!("V_MOV_B32_e32 {answer}")), &code(instr));
        assert_eq!(difference.map(|difference| difference.to_string()), None);
    }
}

#[test]
fn two_reads_of_an_undefined_register_agree() {
    let code = |instr: &str| format!("$sgpr1 = {instr}, implicit-def dead $scc\nS_ENDPGM 0, implicit $sgpr1");
    let (doubled, incremented) =
        (code("S_ADD_U32 undef $sgpr0, undef $sgpr0"), code("S_ADD_U32 undef $sgpr0, 1"));
    assert_outcomes("gfx900", &code("S_LSHL_B32 undef $sgpr0, 1"), &doubled, &incremented, "$sgpr1 differs");
}

/// Before and after the rewrite, the `S_AND_B64` gives 0.
#[test]
fn a_constant_mask_is_not_steered() {
    let code = |result: &str| {
        format!(
            "%0:sreg_64 = S_MOV_B64 0\n%1:sreg_64 = S_AND_B64 $exec, %0, implicit-def dead $scc\n%2:sreg_64 = {result}\nS_ENDPGM 0, implicit %2"
        )
    };
    assert_outcomes("gfx900", &code("COPY %1"), &code("S_MOV_B64 0"), &code("COPY $exec"), "%2 differs");
}

#[test]
fn a_branch_on_an_undefined_condition_may_go_either_way() {
    let code = |compare: &str| {
        let body = format!(
            "{compare}\nS_CBRANCH_SCC1 %bb.2, implicit undef $scc\nbb.1:\nS_ENDPGM 0, implicit $sgpr0\nbb.2:\nS_ENDPGM 0, implicit $sgpr1"
        );
        format_function("", &body)
    };
    assert!(
        compare_functions("gfx900", &code("S_CMP_EQ_U32 $sgpr2, $sgpr2, implicit-def dead $scc"), &code(""))
            .is_none()
    );
}

#[test]
fn a_return_restores_the_stack_pointer() {
    let code = |save: &str| {
        let body = format!(
            "{save}\n$sgpr32 = S_ADDK_I32 $sgpr32, 64, implicit-def dead $scc\n$sgpr32 = S_MOV_B32 $sgpr34\nS_SETPC_B64_return undef $sgpr30_sgpr31"
        );
        format_function(
            "tracksRegLiveness: true\nmachineFunctionInfo: { stackPtrOffsetReg: '$sgpr32' }",
            &body,
        )
    };
    let difference = compare_functions("gfx900", &code("$sgpr34 = S_MOV_B32 $sgpr32"), &code("")).unwrap();
    assert_eq!(difference.summary, "the caller's $sgpr32 is not preserved");
}

#[test]
fn a_computation_stays_on_its_side_of_a_scheduling_barrier() {
    let code = |first: &str, second: &str| {
        format!("{first}\nSCHED_BARRIER 0\n$vgpr3 = {second}\nS_ENDPGM 0, implicit $vgpr3")
    };
    let (sum, fused) = ("V_ADD_U32_e64 $vgpr2, $vgpr1, 0", "V_LSHL_ADD_U32_e64 $vgpr0, 2, $vgpr1");
    let (before, equivalent) =
        (code("$vgpr2 = V_LSHLREV_B32_e64 2, $vgpr0", sum), code("$vgpr2 = V_MUL_LO_U32_e64 4, $vgpr0", sum));
    assert_outcomes("gfx942", &before, &equivalent, &code("", fused), "crosses a scheduling barrier");
}

#[test]
fn stack_objects_go_by_their_positions() {
    let code = |ids: [u32; 2], used: usize| {
        let stack = format!("stack:\n  - {{ id: {}, size: 4 }}\n  - {{ id: {}, size: 4 }}", ids[0], ids[1]);
        format_function(
            &stack,
            &format!("$vgpr0 = V_MOV_B32_e32 %stack.{}\nS_ENDPGM 0, implicit $vgpr0", ids[used]),
        )
    };
    assert!(compare_functions("gfx900", &code([1, 4], 1), &code([0, 1], 1)).is_none());
    assert!(compare_functions("gfx900", &code([1, 4], 0), &code([0, 1], 1)).is_some());
}

fn check_final_code(cpu: &str, rewritten: &str, final_code: &str) -> Result<(), String> {
    let read = |text: &str| {
        Module::split(&Source::new("f.mir", text), &TargetOptions::for_cpu(cpu)).unwrap().function(0).unwrap()
    };
    let validator = Validator::new(Semantics::shipped(), ValidationOptions::default());
    validator.check_final_code(&read(rewritten), &read(final_code)).map_err(|error| error.to_string())
}

#[test]
fn the_final_code_may_reorder_accesses_and_add_waits() {
    let (load, store) =
        ("$vgpr4 = GLOBAL_LOAD_DWORD $vgpr2_vgpr3, 0, 0", "GLOBAL_STORE_DWORD $vgpr0_vgpr1, $vgpr5, 0, 0");
    let code =
        |lines: &[&str]| format_function("", &format!("{}\nS_ENDPGM 0, implicit $vgpr4", lines.join("\n")));
    let rewritten = code(&[store, load]);
    assert_eq!(
        check_final_code(
            "gfx1030",
            &rewritten,
            &code(&[load, "S_WAITCNT 0", store, "S_WAITCNT_VSCNT undef $sgpr_null, 0"])
        ),
        Ok(())
    );
    assert!(
        check_final_code("gfx900", &rewritten, &code(&[load])).unwrap_err().contains("a store is missing")
    );
    assert!(
        check_final_code("gfx900", &rewritten, &code(&[store, store, load]))
            .unwrap_err()
            .contains("additional")
    );
}

#[test]
fn the_final_code_may_set_wait_fields() {
    let code = |wait: u32| {
        let instr = format!(
            "V_INTERP_P10_F32_inreg 0, $vgpr1, 0, $vgpr2, 0, $vgpr3, 0, {wait}, implicit $m0, implicit $mode"
        );
        format_function("", &format!("$vgpr0 = {instr}\nS_ENDPGM 0, implicit $vgpr0"))
    };
    assert_eq!(check_final_code("gfx1100", &code(7), &code(0)), Ok(()));
}

#[test]
fn a_double_is_scaled_into_the_denormals() {
    let code = |instr: &str| format!("$vgpr0_vgpr1 = {instr}\nS_ENDPGM 0, implicit $vgpr0_vgpr1");
    let scaled = |exponent: i32| {
        code(&format!("V_LDEXP_F64_e64 0, {}, 0, {exponent}, 0, 0, implicit $mode", 1_f64.to_bits()))
    };
    assert_outcomes("gfx1030", &code("V_MOV_B64_PSEUDO 16"), &scaled(-1070), &scaled(-1071), "differs");
}

/// llc deletes `vcc &= exec` though its `$scc` is live, and a 64-bit move though one half is live.
#[test]
#[ignore = "needs llc 22"]
fn the_faults_of_the_last_peephole_pass_are_reported() {
    let live_scc = "liveins: $vgpr0, $sgpr4, $sgpr5\nS_CMP_EQ_U32 $sgpr4, $sgpr5, implicit-def dead $scc
        V_CMP_EQ_U32_e32 0, $vgpr0, implicit-def $vcc\n$vcc = S_AND_B64 $exec, $vcc, implicit-def $scc\n$sgpr2 = S_CSELECT_B32 1, 2, implicit $scc";
    let live_half =
        "$sgpr2_sgpr3 = S_MOV_B64 0\n$vcc_lo = S_ANDN2_B32 $exec_lo, killed $sgpr3, implicit-def dead $scc";
    for (cpu, start) in [("gfx942", live_scc), ("gfx1100", live_half)] {
        let body = format!(
            "{start}\nS_CBRANCH_VCCZ %bb.2, implicit $vcc\nbb.1:\nliveins: $sgpr2\nS_ENDPGM 0, implicit $sgpr2\nbb.2:\nS_ENDPGM 0"
        );
        let rewritten = format_function("tracksRegLiveness: true", &body);
        let flags = [
            "-mtriple=amdgcn",
            &format!("-mcpu={cpu}"),
            "-x=mir",
            "-run-pass=si-pre-emit-peephole",
            "-o",
            "-",
        ];
        let error =
            check_final_code(cpu, &rewritten, &run(&mut llc(&flags), &rewritten).quiet()).unwrap_err();
        assert!(error.contains("$sgpr2 differs"), "{error}");
    }
}

#[test]
fn the_final_code_may_fall_through_in_place_of_a_return_to_the_epilog() {
    let code = |end: &str| format_function("", &format!("$vgpr0 = V_MOV_B32_e32 1\n{end}"));
    assert_eq!(check_final_code("gfx900", &code("SI_RETURN_TO_EPILOG $vgpr0"), &code("S_NOP 0")), Ok(()));
}
