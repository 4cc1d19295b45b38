//! Equality saturation, and the default pipelines.

use std::fmt::Write;
use std::process::Command;

use fastrand::Rng;

use crate::program::{Ran, data, rewrite, run};

fn function(name: &str, lines: &str) -> String {
    let body: String = lines.lines().map(|line| format!("    {}\n", line.trim())).collect();
    format!("---\nname: {name}\nbody: |\n  bb.0:\n{body}...\n")
}

/// Runs `rules` as a saturating pass on one block.
fn saturate(rules: &str, lines: &str) -> Ran {
    let rules = format!("pass test saturate {{ all }}\ngroup all\n{rules}");
    run(&mut rewrite(&["-mcpu=gfx1030", "-e", &rules, "-"]), &function("f", lines))
}

const SWAP_AND_FUSE: &str = "
    rule swap { ?d = V_XOR_B32_e64 ?a, ?b => ?d = V_XOR_B32_e64 ?b, ?a }
    rule fuse { ?d = V_XOR_B32_e64 ?x, ?c; def ?x = V_XOR_B32_e64 ?a, ?b => ?d = V_XOR3_B32_e64 ?a, ?b, ?c }";
const TWO_XORS: &str = "%0:vgpr_32 = COPY $vgpr0
    %1:vgpr_32 = COPY $vgpr1
    %2:vgpr_32 = V_XOR_B32_e64 %0, %1, implicit $exec
    %3:vgpr_32 = V_XOR_B32_e64 7, %2, implicit $exec";

#[test]
fn a_rule_that_undoes_itself_opens_the_way_for_another() {
    let output = saturate(SWAP_AND_FUSE, &format!("{TWO_XORS}\nS_ENDPGM 0, implicit %3")).quiet();
    assert!(output.contains("V_XOR3_B32_e64 %0, %1, 7") && !output.contains("V_XOR_B32"), "{output}");
}

#[test]
fn a_value_that_stays_anyway_is_not_computed_twice() {
    let output =
        saturate(SWAP_AND_FUSE, &format!("{TWO_XORS}\nS_ENDPGM 0, implicit %2, implicit %3")).quiet();
    assert!(output.contains("V_XOR_B32_e64 7, %2") && !output.contains("V_XOR3"), "{output}");
}

#[test]
fn readers_let_go_of_a_value_together() {
    let rule = "rule fold { ?d = S_AND_B32 ?x, ?k; def ?k = S_MOV_B32 ?c => ?d = S_AND_B32 ?x, ?c }";
    let moves_left = |readers: usize| {
        let mut lines = "%0:sreg_32 = S_MOV_B32 74565\n%1:sreg_32 = COPY $sgpr0\n".to_owned();
        for n in 1..=readers {
            writeln!(lines, "%{}:sreg_32 = S_AND_B32 %{n}, %0, implicit-def dead $scc", n + 1).unwrap();
        }
        saturate(rule, &lines).quiet().matches("S_MOV_B32").count()
    };
    // The move costs 12, and each literal 4.
    assert_eq!([1, 2, 4].map(moves_left), [0, 0, 1]);
}

#[test]
fn equal_values_merge_unless_exec_changes_between_them() {
    let xors_left = |between: &str| {
        let lines = format!(
            "%0:vgpr_32 = COPY $vgpr0
             %1:vgpr_32 = V_XOR_B32_e64 %0, 7, implicit $exec
             {between}
             %2:vgpr_32 = V_XOR_B32_e64 7, %0, implicit $exec
             S_ENDPGM 0, implicit %1, implicit %2"
        );
        saturate(SWAP_AND_FUSE, &lines).quiet().matches("V_XOR_B32").count()
    };
    assert_eq!(["", "$exec_lo = S_MOV_B32 -1"].map(xors_left), [1, 2]);
}

#[test]
fn a_budget_that_runs_out_says_so_and_leaves_the_code_right() {
    let endless = "rule count { ?d = S_BFE_U32 ?x, ?c:imm => ?d = S_BFE_U32 ?x, ?c + 64 }";
    let line = "%1:sreg_32 = S_BFE_U32 %0, 65536, implicit-def dead $scc";
    let ran = saturate(endless, &format!("%0:sreg_32 = COPY $sgpr0\n{line}\nS_ENDPGM 0, implicit %1"));
    assert!(ran.stdout.contains(line), "{}", ran.stdout);
    ran.fails(0, "saturation of `f` ran out of budget");
}

/// Integer code in which each instruction reads recent values, and constants that rules care about.
fn random_code(random: &mut Rng, length: usize) -> String {
    const NUMBERS: [i32; 16] = [0, -1, 1, 4, 8, 15, 16, 17, 24, 31, 255, 0xff00, 0xffff, 1020, -256, -48];
    const SHAPES: [&str; 20] = [
        "AND_B32_e64 v, v",
        "AND_B32_e64 c, v",
        "AND_B32_e64 v, k",
        "OR_B32_e64 v, v",
        "XOR_B32_e64 v, v",
        "XOR_B32_e64 c, v",
        "NOT_B32_e64 v",
        "BFI_B32_e64 v, v, v",
        "AND_OR_B32_e64 v, k, v",
        "LSHL_OR_B32_e64 v, n, v",
        "XAD_U32_e64 v, v, v",
        "LSHLREV_B32_e64 n, v",
        "LSHRREV_B32_e64 n, v",
        "ASHRREV_I32_e64 n, v",
        "BFE_U32_e64 v, n, n",
        "BFE_I32_e64 v, n, n",
        "ADD_U32_e64 v, v, 0",
        "ADD_U32_e64 c, v, 0",
        "MUL_LO_U32_e64 v, c",
        "MIN_U32_e64 v, v",
    ];
    let mut lines: String = (0..4).map(|n| format!("%{n}:vgpr_32 = COPY $vgpr{n}\n")).collect();
    for n in 4..length {
        let mut text = String::new();
        let (opcode, operands) = SHAPES[random.usize(..SHAPES.len())].split_once(' ').unwrap();
        for letter in operands.chars() {
            match letter {
                'v' if random.u8(..3) == 0 => write!(text, "%{}", random.usize(..4)),
                'v' => write!(text, "%{}", n - random.usize(1..=3)),
                'n' => write!(text, "{}", NUMBERS[random.usize(2..10)]),
                'c' => write!(text, "{}", NUMBERS[random.usize(..10)]),
                'k' => writeln!(lines, "%k{n}:sreg_32 = S_MOV_B32 {}", NUMBERS[random.usize(..16)])
                    .and(write!(text, "%k{n}")),
                other => write!(text, "{other}"),
            }
            .unwrap();
        }
        writeln!(lines, "%{n}:vgpr_32 = V_{opcode} {text}, implicit $exec").unwrap();
        if n % 5 == 0 || n + 1 == length {
            writeln!(lines, "S_NOP 0, implicit %{n}").unwrap();
        }
    }
    lines + "S_ENDPGM 0"
}

fn random_module(seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    (0..40).map(|number| function(&format!("f{number}"), &random_code(&mut random, 24))).collect()
}

#[test]
fn random_integer_code_gets_shorter_and_behaves_the_same() {
    for (seed, cpu) in (0..).zip(["-mcpu=gfx900", "-mcpu=gfx950", "-mcpu=gfx1201"]) {
        let input = random_module(seed);
        let ran = run(&mut rewrite(&[cpu, "--validate", "-"]), &input);
        assert!(ran.status == Some(0) && !ran.stderr.contains("budget"), "{cpu}: {}", ran.stderr);
        assert!(ran.stdout.matches(" = V_").count() < input.matches(" = V_").count() * 97 / 100, "{cpu}");
    }
}

#[test]
fn the_output_does_not_depend_on_the_threads() {
    let output =
        |threads| run(&mut rewrite(&["-mcpu=gfx1100", "-j", threads, "-"]), &random_module(7)).quiet();
    assert_eq!(output("1"), output("3"));
}

#[test]
#[ignore = "needs LLVM 22 and clang"]
fn integer_kernels_get_smaller_on_each_family() {
    for cpu in ["-mcpu=gfx900", "-mcpu=gfx942", "-mcpu=gfx1201"] {
        let folder = tempfile::tempdir().unwrap();
        let ir = folder.path().join("bits.ll");
        let mut clang = Command::new("clang-22");
        clang.args(["-w", "-target", "amdgcn-amd-amdhsa", "-nogpulib", cpu, "-O3", "-emit-llvm", "-S", "-o"]);
        run(clang.arg(&ir).arg(data("bits.cl")), "").quiet();
        let compiled = run(rewrite(&["compile", cpu, "--validate", "-verify-machineinstrs"]).arg(&ir), "");
        assert!(compiled.status == Some(0) && !compiled.stderr.contains("Warning"), "{}", compiled.stderr);
        let plain = run(crate::program::llc(&[cpu, "-o", "-"]).arg(&ir), "").quiet();
        let bytes = |assembly: &str| -> u32 {
            let sizes = assembly.lines().filter_map(|line| line.strip_prefix("; codeLenInByte = "));
            sizes.map(|size| size.parse::<u32>().unwrap()).sum()
        };
        assert!(bytes(&compiled.stdout) * 100 < bytes(&plain) * 97, "{cpu}");
    }
}

#[test]
fn long_chains_stay_within_the_budget() {
    for (step, most) in [("COPY %", 0), ("V_ADD_U32_e64 3, %, 0, implicit $exec", 30)] {
        let steps =
            (0..400).map(|n| format!("%{}:vgpr_32 = {}\n", n + 1, step.replace('%', &format!("%{n}"))));
        let lines = format!(
            "%0:vgpr_32 = COPY $vgpr0\n{}%401:vgpr_32 = V_NOT_B32_e64 %400, implicit $exec",
            String::from_iter(steps)
        );
        let output = run(&mut rewrite(&["-mcpu=gfx1030", "-"]), &function("f", &lines)).quiet();
        assert!(output.matches(":vgpr_32 = ").count() <= most + 2, "{output}");
    }
}
