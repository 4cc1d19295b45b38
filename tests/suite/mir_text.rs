//! Reading and printing MIR.

use std::fmt::Write;

use fastrand::Rng;
use rewrite::diagnostic::{Diagnostic, Source};
use rewrite::mir::{Form, Function, Module, TargetOptions};

use crate::program::{llc, run};

const EVERYTHING: &str = include_str!("../data/everything.mir");

fn module(text: &str, cpu: Option<&str>) -> Result<Module, Diagnostic> {
    Module::split(&Source::new("test.mir", text), &cpu.map(TargetOptions::for_cpu).unwrap_or_default())
}

/// The file as it is printed, without the target comment that `cpu` causes.
fn reprint(text: &str, cpu: Option<&str>) -> Result<String, Diagnostic> {
    let printed = edited(&module(text, cpu)?, |_| Ok(()))?;
    Ok(printed.replacen(&format!("# rewrite-target: -mcpu={}\n", cpu.unwrap_or_default()), "", 1))
}

/// The whole file, once `edit` has had each function.
pub fn edited(
    module: &Module,
    edit: impl Fn(&mut Function) -> Result<(), Diagnostic> + Sync,
) -> Result<String, Diagnostic> {
    let printed = module.map(|_, mut function| edit(&mut function).map(|()| module.print(&function)))?;
    Ok(module.assemble(printed).to_string())
}

/// A file with one function: `fields`, then `lines` in its first block.
pub fn file(fields: &str, lines: &str) -> String {
    let lines: String = lines.lines().map(|line| format!("    {line}\n")).collect();
    format!("---\nname: f\n{fields}body:             |\n  bb.0:\n{lines}...\n")
}

fn function(fields: &str, lines: &str) -> Function {
    module(&file(fields, lines), Some("gfx900")).unwrap().function(0).unwrap()
}

#[test]
fn everything_is_printed_as_llc_prints_it() {
    let printed = reprint(EVERYTHING, None).unwrap();
    assert_eq!(reprint(&printed, Some("gfx1030")).unwrap(), printed);
    insta::assert_snapshot!(printed);
}

#[test]
#[ignore = "needs LLVM 22"]
fn llc_reads_the_same_from_our_output_as_from_the_input() {
    let through_llc = |text: &str| {
        let flags = ["-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx1030", "-x=mir", "-run-pass=none"];
        let printed = run(&mut llc(&flags), text).quiet();
        printed[printed.find("\nname:").unwrap()..].to_owned()
    };
    let readable = EVERYTHING.replace("implicit $vcc_lo", "implicit $vcc");
    assert_eq!(through_llc(&reprint(EVERYTHING, None).unwrap()), through_llc(&readable));
}

#[test]
fn files_as_other_systems_save_them_give_the_same_result() {
    let expected = reprint(EVERYTHING, None).unwrap();
    let bodies = |text: &str| text.lines().map(str::trim_end).collect::<Vec<_>>().join("\n");
    let variants = [
        EVERYTHING.replace('\n', "\r\n"),
        format!("\u{feff}{EVERYTHING}"),
        EVERYTHING.replace(" = ", "\u{a0}=\u{a0}").replace("\n    ", "\n\u{a0}\u{a0}\u{a0}\u{a0}"),
        EVERYTHING.trim_end().to_owned(),
        EVERYTHING.trim_end_matches("\n...\n").to_owned(),
        EVERYTHING.replace("...\n---\n", "---\n"),
        EVERYTHING.replace("...\n---\n", "...\n"),
    ];
    for variant in variants {
        assert_eq!(reprint(&variant, None).unwrap(), expected);
    }
    assert_eq!(bodies(&reprint(&EVERYTHING.replace('\n', " \t\n"), None).unwrap()), bodies(&expected));
}

/// A random function in llc's own form, and the same with needless blanks and comments.
fn random_function(rng: &mut Rng) -> (String, String) {
    let blocks = rng.usize(1..5);
    let mut body = String::new();
    for block in 0..blocks {
        body += if block == 0 { "" } else { "  \n" };
        let target = rng.usize(..blocks);
        writeln!(body, "  bb.{block}:\n    successors: %bb.{target}(0x80000000)\n  ").unwrap();
        writeln!(body, "    %0:vreg_64 = IMPLICIT_DEF").unwrap();
        for _ in 0..rng.usize(..12) {
            let mut source = || match rng.u8(..5) {
                0 => (rng.i64(..) >> rng.u8(..64)).to_string(),
                1 => format!("{}%0.sub{}", rng.choice(["", "killed ", "undef "]).unwrap(), rng.u8(..2)),
                2 => format!("killed renamable $vgpr{}", rng.u8(..)),
                3 => format!("$sgpr{}", rng.u8(..100)),
                _ => "$noreg".to_owned(),
            };
            let (a, b) = (source(), source());
            let flags = rng.choice(["", "nsw ", "nnan nsz nofpexcept "]).unwrap();
            let line = match rng.u8(..4) {
                0 => format!("%{}:vgpr_32 = {flags}V_AND_B32_e64 {a}, {b}, implicit $exec", rng.u32(1..)),
                1 => format!("dead %v{}:sreg_32 = S_ADD_U32 {a}, {b}, implicit-def dead $scc", rng.u8(..)),
                2 => format!("{flags}V_NOT_YET_INVENTED {a}, def $vgpr1, debug-location !{}", rng.u8(..)),
                _ => {
                    format!("DS_WRITE_B32_gfx9 {a}, {b}, 4, 0, implicit $exec :: (store (s32), addrspace 3)")
                }
            };
            writeln!(body, "    {line}").unwrap();
        }
        writeln!(body, "    S_BRANCH %bb.{target}").unwrap();
    }
    let mut noisy = String::new();
    for line in body.lines() {
        let (code, memory) = line.split_at(line.find("::").unwrap_or(line.len()));
        noisy += &code.replace(", ", rng.choice([",", " ,\t", ", /* c */ "]).unwrap());
        writeln!(noisy, "{memory}{}", rng.choice(["", " ", " ; S_NOP 0", "\n"]).unwrap()).unwrap();
    }
    [body, noisy].map(|body| format!("---\nname: f\nbody:             |\n{body}...\n")).into()
}

#[test]
fn random_functions_survive_a_round_trip() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..300 {
        let (clean, noisy) = random_function(&mut rng);
        assert_eq!(reprint(&clean, Some("gfx900")).unwrap(), clean);
        assert_eq!(reprint(&noisy, Some("gfx900")).unwrap(), clean);
    }
}

#[test]
fn damaged_text_gives_a_placed_error_or_something_that_reads_back() {
    let mut rng = Rng::with_seed(2);
    let mut refused = 0;
    for _ in 0..3000 {
        let mut text = EVERYTHING.to_owned();
        let start = rng.usize(..text.len());
        let end = if rng.u8(..8) == 0 { text.len() } else { text.len().min(start + rng.usize(..4)) };
        let junk = [
            "",
            "é",
            "\"",
            "'",
            "(",
            ")",
            "{",
            "}",
            "[",
            "\n",
            "%",
            "$",
            ":",
            ",",
            "-",
            "#",
            "/*",
            "99999999999",
        ];
        text.replace_range(start..end, rng.choice(junk).unwrap());
        match reprint(&text, Some("gfx1030")) {
            Ok(printed) => assert!(reprint(&printed, Some("gfx1030")).is_ok(), "{text}"),
            Err(error) => {
                assert!(error.to_string().contains("test.mir:"), "{error}");
                refused += 1;
            }
        }
    }
    assert!(refused > 500);
}

/// Each line is one step from what we print, so it must be printed afresh and not copied.
#[test]
fn a_line_that_is_nearly_tidy_is_put_right() {
    let lines = [
        ("S_NOP 00", "S_NOP 0"),
        ("S_NOP -0", "S_NOP 0"),
        ("S_NOP 18446744073709551615", "S_NOP -1"),
        ("S_NOP 0,", "S_NOP 0"),
        ("S_NOP 0 ; why", "S_NOP 0"),
        ("S_NOP 0 ::  (load (s32))", "S_NOP 0 :: (load (s32))"),
        ("S_NOP 0 :: (load (s32)) ", "S_NOP 0 :: (load (s32))"),
        ("S_NOP 0, debug-location !1  :: (load (s32))", "S_NOP 0, debug-location !1 :: (load (s32))"),
        ("nsz nnan S_NOP 0", "nnan nsz S_NOP 0"),
        ("S_NOP 0, implicit renamable killed $vgpr0", "S_NOP 0, implicit killed renamable $vgpr0"),
        ("renamable %00:sreg_32 = S_MOV_B32 1", "%0:sreg_32 = S_MOV_B32 1"),
        (
            "%0:sreg_32 = S_MOV_B32 1\nS_NOP 0, implicit %0:sreg_32",
            "%0:sreg_32 = S_MOV_B32 1\nS_NOP 0, implicit %0",
        ),
        (
            "S_NOP 0, implicit %0\nS_NOP 0, implicit %0:sreg_32",
            "S_NOP 0, implicit %0:sreg_32\nS_NOP 0, implicit %0:sreg_32",
        ),
        (
            "$sgpr0_sgpr1 = S_LOAD_DWORDX2_IMM_ec $sgpr2_sgpr3, 0, 0",
            "early-clobber $sgpr0_sgpr1 = S_LOAD_DWORDX2_IMM_ec $sgpr2_sgpr3, 0, 0",
        ),
        ("liveins: $vgpr0:0x000000000000000c", "liveins: $vgpr0:0x000000000000000C"),
        ("liveins: $vgpr0:0xFFFFFFFFFFFFFFFF", "liveins: $vgpr0"),
        ("liveins: $vgpr0\nliveins: $vgpr1", "liveins: $vgpr0, $vgpr1"),
    ];
    for (written, printed) in lines {
        assert_eq!(reprint(&file("", written), Some("gfx900")).unwrap(), file("", printed));
    }
}

#[test]
fn errors_point_at_their_cause() {
    let lines = [
        "%0:vgpr_33 = COPY $vgpr0",
        "$vgpr0 = COPY $exce",
        "$vgpr0 = COPY vgpr1",
        "$vgpr0 = COPY %1",
        "$vgpr0 = COPY kiled $vgpr1",
        "%0:vreg_64 = IMPLICIT_DEF\n$vgpr0 = COPY %0.sbu1",
        "%0:vgpr_32 = IMPLICIT_DEF\n%0:sreg_32 = IMPLICIT_DEF",
        "$sgpr0 S_MOV_B32 1",
        "$sgpr0 = s_mov_b32 1",
        "$sgpr0 = S_MOV_B32 0x10",
        "$sgpr0 = S_MOV_B32 18446744073709551616",
        "$sgpr0 = S_MOV_B32 %stack.3",
        "S_NOP 0 1",
        "S_BRANCH %bb.1",
        "S_NOP 0\nbb.0:",
        "S_NOP 0\nliveins: $vgpr0",
        "BUNDLE {\nS_NOP 0",
        "S_NOP 0 :: (load (s32)",
    ];
    let files = [
        file("registers:\n  - { id: 0, class: vgpr_32\n", ""),
        file("registers:\n  - { class: vgpr_32 }\n", ""),
        file("name: g\n", ""),
        "---\nbody: |\n  bb.0:\n".to_owned(),
        "---\nname: f\nbody: |\n  S_NOP 0\n".to_owned(),
        "define void @f() {\n".to_owned(),
    ];
    let texts = lines.iter().map(|lines| file("", lines)).chain(files);
    let mut reports: Vec<_> =
        texts.map(|text| reprint(&text, Some("gfx900")).unwrap_err().to_string()).collect();
    let needs_gfx9 = file("", "$vgpr0 = V_ADD_U32_e32 1, $vgpr0, implicit $exec");
    reports.push(reprint(&needs_gfx9, None).unwrap_err().to_string());
    insta::assert_snapshot!(reports.join("\n"));
}

#[test]
fn what_the_description_lacks_is_opaque() {
    let lines =
        "V_NOT_YET_INVENTED 1\nS_NOP 0, 1\nS_NOP\n$vgpr0 = V_MOV_B32_e32 0\nS_MOV_B32 $sgpr0, 1\nS_NOP 0";
    let function = function("", lines);
    let opaque: Vec<_> = function.all_instrs().map(|id| function[id].opaque.is_some()).collect();
    assert_eq!(opaque, [true, true, true, true, true, false]);
    assert_eq!(reprint(&file("", lines), Some("gfx900")).unwrap(), file("", lines));
}

#[test]
fn the_form_is_inferred_unless_it_is_stated() {
    let once = "%0:vgpr_32 = IMPLICIT_DEF";
    let cases = [
        ("", once, Form::Ssa),
        ("isSSA: false\n", once, Form::Virtual),
        ("", "%0:vgpr_32 = IMPLICIT_DEF\n%0 = IMPLICIT_DEF", Form::Virtual),
        ("", "undef %0.sub0:vreg_64 = IMPLICIT_DEF", Form::Virtual),
        ("", "S_NOP 0", Form::Allocated),
        ("noVRegs: false\n", "S_NOP 0", Form::Ssa),
    ];
    for (fields, lines, form) in cases {
        assert_eq!(function(fields, lines).form(), form, "{fields}{lines}");
    }
}

#[test]
fn the_cpu_comes_from_the_function_then_the_flag_then_the_run_line() {
    let cpus =
        |flag| module(EVERYTHING, flag).unwrap().map(|_, function| Ok(function.subtarget().cpu())).unwrap();
    assert_eq!(cpus(None), ["gfx900", "gfx1030", "gfx1030"]);
    assert_eq!(cpus(Some("gfx1100")), ["gfx900", "gfx1100", "gfx1100"]);
}

#[test]
fn simplified_output_keeps_only_successors_that_cannot_be_inferred() {
    let module = module(EVERYTHING, None).unwrap().simplified(true);
    let printed = edited(&module, |_| Ok(())).unwrap();
    let lines: Vec<_> =
        printed.lines().map(str::trim).filter(|line| line.starts_with("successors")).collect();
    assert_eq!(lines, ["successors: %bb.3(0x60000000), %bb.2(0x20000000)", "successors:"]);
}

#[test]
fn stack_ids_lose_their_gaps_only_for_a_scavenger_slot() {
    let text = |ids: [u32; 2], info: &str| {
        let stack =
            format!("stack:\n  - {{ id: {}, size: 4 }}\n  - {{ id: {}, size: 4 }}\n{info}", ids[0], ids[1]);
        file(&stack, &format!("S_NOP %stack.{0} :: (load (s32) from %stack.{0})", ids[0]))
    };
    let scavenger = |id| format!("machineFunctionInfo:\n  scavengeFI: '%stack.{id}'\n");
    assert_eq!(reprint(&text([1, 4], &scavenger(4)), Some("gfx900")).unwrap(), text([0, 1], &scavenger(1)));
    assert_eq!(reprint(&text([1, 4], ""), Some("gfx900")).unwrap(), text([1, 4], ""));
}
