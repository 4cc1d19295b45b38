//! The engine's shortcuts change nothing, its limits hold, and size is no obstacle.

use std::fmt::Write;

use rewrite::diagnostic::Source;
use rewrite::{Mir, Rules, TargetOptions};

use crate::program::{Ran, rewrite, run};

fn function(lines: &str) -> String {
    format!("name: f\nbody: |\n  bb.0:\n    {}\n", lines.replace('\n', "\n    "))
}

fn with_rules(rules: &str, input: &str) -> Ran {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, rules).unwrap();
    run(rewrite(&["--mcpu=gfx900", "--rules"]).arg(file.path()), input)
}

/// The text of seeded random functions in each form, for cpus of several kinds.
fn generate_files() -> impl Iterator<Item = (&'static str, String)> {
    let kinds = [("gfx900", "ssa"), ("gfx1100", "ssa"), ("gfx90a", "virtual"), ("gfx1030", "allocated")];
    kinds.into_iter().map(|(cpu, form)| {
        (
            cpu,
            run(&mut rewrite(&["generate", "--count=100", "--seed=8", "--mcpu", cpu, "--form", form]), "")
                .quiet(),
        )
    })
}

fn parse_mir(cpu: &str, text: &str) -> Mir {
    Mir::parse("random.mir", text, &TargetOptions::for_cpu(cpu)).unwrap()
}

#[test]
fn the_matcher_agrees_with_the_reference_interpreter() {
    let default = Rules::shipped().unwrap();
    let in_order = default.with_passes(&["si-fold-operands", "si-shrink-instructions"]).unwrap();
    for (cpu, text) in generate_files() {
        for rules in [&default, &in_order] {
            let [actual, expected] = [Rules::run, Rules::run_reference].map(|run_rules| {
                let mut mir = parse_mir(cpu, &text);
                run_rules(rules, &mut mir).unwrap();
                mir.to_string()
            });
            assert!(actual == expected && actual != parse_mir(cpu, &text).to_string(), "{cpu}");
        }
    }
}

/// Plans are shared between functions, but only between those for which they are right.
#[test]
fn what_is_settled_for_one_function_is_not_taken_for_the_next() {
    let rule = r#"fn n() = (if mode("ieee") then 10 else 20) + (if form(allocated) then 1 else 2) + info("occupancy") * 100
                  rule a { $sgpr0 = S_MOV_B32 0 => $sgpr0 = S_MOV_B32 n() }"#;
    let fields = [
        "{ occupancy: 1 }",
        "{ occupancy: 2 }",
        "{ occupancy: 1, mode: { ieee: false } }",
        "{ occupancy: 1 }\nnoVRegs: false",
    ];
    let input = fields
        .map(|fields| format!("---\nmachineFunctionInfo: {fields}\n{}", function("$sgpr0 = S_MOV_B32 0")));
    let output = with_rules(rule, &input.concat()).quiet();
    let values = output.lines().filter_map(|line| Some(line.split_once("S_MOV_B32 ")?.1));
    assert_eq!(Vec::from_iter(values), ["111", "211", "121", "112"]);
}

/// Borrowing an instruction or a block to edit it makes the printer spell it afresh.
#[test]
fn copied_lines_are_what_the_printer_would_write() {
    let rules = Rules::shipped().unwrap();
    for (cpu, text) in generate_files() {
        let mut mir = parse_mir(cpu, &text);
        rules.run(&mut mir).unwrap();
        let copied = mir.to_string();
        for function in mir.functions_mut() {
            for block in function.blocks() {
                function.block_mut(block);
                Vec::from_iter(function.instrs(block)).into_iter().for_each(|id| _ = &mut function[id]);
            }
        }
        assert!(copied == mir.to_string(), "{cpu}");
    }
}

#[test]
fn among_many_rules_on_one_opcode_the_right_ones_fire() {
    let mut rules = String::new();
    for n in 100..150 {
        _ = writeln!(rules, "rule spelled_{n} {{ ?d = S_MUL_I32 _, -{n} => ?d = S_MOV_B32 1{n} }}");
        _ = writeln!(
            rules,
            "rule guarded_{n} {{ ?d = S_MUL_I32 _, ?c; where ?c == {n} => ?d = S_MOV_B32 2{n} }}"
        );
        _ = writeln!(
            rules,
            "rule computed_{n} {{ ?d = S_MUL_I32 _, ?c; let ?half = ?c / 2; where ?half - 400 == {n} => ?d = S_MOV_B32 4{n} }}"
        );
        _ = writeln!(
            rules,
            "rule fed_{n} {{ ?d = S_MUL_I32 ?k, _; def ?k = S_BREV_B32 {n} => ?d = S_MOV_B32 3{n} }}"
        );
    }
    let input = function(
        "%0:sreg_32 = S_BREV_B32 149\n%1:sreg_32 = S_MUL_I32 $sgpr0, 4294967176\n%2:sreg_32 = S_MUL_I32 $sgpr0, 130\n\
         %3:sreg_32 = S_MUL_I32 %0, $sgpr0\n%4:sreg_32 = S_MUL_I32 %0, 100\n%5:sreg_32 = S_MUL_I32 $sgpr0, 99\n\
         %6:sreg_32 = S_MUL_I32 $sgpr0, 1021\n%7:sreg_32 = S_MUL_I32 %0, 1000\n%8:sreg_32 = S_MUL_I32 %0, 1099",
    );
    let output = with_rules(&rules, &input).quiet();
    let values = output.lines().filter_map(|line| line.split_once(" = ")).map(|(_, value)| value);
    let expected = [
        "S_BREV_B32 149",
        "S_MOV_B32 1120",
        "S_MOV_B32 2130",
        "S_MOV_B32 3149",
        "S_MOV_B32 2100",
        "S_MUL_I32 $sgpr0, 99",
        "S_MOV_B32 4110",
        "S_MOV_B32 4100",
        "S_MOV_B32 4149",
    ];
    assert_eq!(Vec::from_iter(values), expected);
}

#[test]
fn an_empty_rule_file_rewrites_nothing() {
    let input = include_str!("../../examples/kernel.mir");
    let untouched = run(&mut rewrite(&["--run-pass=none"]), input).quiet();
    assert_eq!(with_rules("", input).quiet(), untouched);
    assert_ne!(run(&mut rewrite(&[]), input).quiet(), untouched);
}

#[test]
fn runaway_rules_are_stopped_and_named() {
    let deep = format!("fn f(?n) = f(?n){}", " + ?n".repeat(250));
    let cases = [
        (
            "rule there { ?d = S_MOV_B32 1 => ?d = S_MOV_B32 2 }\nrule back { ?d = S_MOV_B32 2 => ?d = S_MOV_B32 1 }",
            "the rules loop: `there`, `back`",
        ),
        ("rule grow { ?d = S_MOV_B32 ?c => ?d = S_MOV_B32 ?c; ?d = S_MOV_B32 ?c }", "the rules loop: `grow`"),
        (
            "fn f(?n) = f(?n + 1)\nrule a { _ = S_MOV_B32 ?c; where f(?c) => }",
            "`a` nests calls more than 100 deep",
        ),
        (&format!("{deep}\nrule a {{ _ = S_MOV_B32 ?c; where f(?c) => }}"), "`a` nests calls more than"),
        ("rule a { _ = S_MOV_B32 _; where len(range(0, 1 << 40)) => }", "`a` takes more than 5000000 steps"),
        (
            "rule a { _ = S_MOV_B32 _ => for ?n in range(0, 5000) { S_NOP ?n } }",
            "`a` changes more than 4096 instructions",
        ),
    ];
    for (rules, message) in cases {
        with_rules(rules, &function("$sgpr0 = S_MOV_B32 1")).fails(1, message);
    }
}

#[test]
fn a_repeating_pass_cannot_double_a_long_function_for_ever() {
    let rules =
        "pass p repeat once { a }\nrule a { keep ?i:S_SLEEP => before ?i { ?i } }\npipeline allocated { p }";
    with_rules(rules, &function(&"S_SLEEP 0\n".repeat(20_000))).fails(1, "the rules loop: `a`");
}

#[test]
fn nesting_without_brackets_overflows_no_stack() {
    with_rules(&format!("const A = {}1", "match ".repeat(200_000)), "").fails(1, "nests too deep");
}

#[test]
fn a_loop_ends_the_run_at_the_first_function_that_has_one() {
    let functions = (0..20_000)
        .map(|at| function("$sgpr0 = S_MOV_B32 1").replace("name: f", &format!("---\nname: f{at}")));
    let rule = "rule count { ?d = S_MOV_B32 ?c => ?d = S_MOV_B32 ?c + 1 }";
    with_rules(rule, &String::from_iter(functions)).fails(1, "in `f0`");
}

#[test]
fn a_size_limit_leaves_no_file_behind() {
    let folder = tempfile::tempdir().unwrap();
    let mut limited = std::process::Command::new("sh");
    limited
        .args(["-c", "ulimit -f 0; exec \"$0\" -o out.mir", env!("CARGO_BIN_EXE_rewrite")])
        .current_dir(&folder);
    run(&mut limited, &function("S_ENDPGM 0")).fails(1, "cannot write out.mir");
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn long_chains_and_huge_register_numbers_are_folded() {
    const FIRST: u32 = 4_000_000_000;
    let mut lines = format!("%0:sreg_32 = S_MOV_B32 7\n%{FIRST}:vgpr_32 = COPY $vgpr0\n");
    for at in FIRST..FIRST + 10_000 {
        _ = writeln!(lines, "%{}:vgpr_32 = V_SUB_U32_e64 %0, %{at}, 0, implicit $exec", at + 1);
    }
    _ = write!(lines, "S_ENDPGM 0, implicit %{}", FIRST + 10_000);
    for passes in [&["--run-pass=si-fold-operands"][..], &[]] {
        let output = run(rewrite(&["--mcpu=gfx900"]).args(passes), &function(&lines)).quiet();
        assert!(output.matches(" 7, %4").count() == 10_000 && !output.contains("S_MOV_B32"), "{passes:?}");
    }
}

#[test]
fn a_file_past_the_size_limit_is_refused_unread() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(Source::LIMIT as u64 + 1).unwrap();
    run(rewrite(&[]).arg(file.path()), "").fails(1, "larger than the limit of 512 MiB");
}

#[test]
fn the_guarantees_hold_for_rules_that_omit_their_guards() {
    let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/guarantees");
    let output = run(&mut rewrite(&["test", directory]), "").quiet();
    assert!(output.ends_with(" passed, 0 failed\n"), "{output}");
}
