//! `rewrite compile`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::program::{Ran, data, llc, rewrite, run};

pub const CALLS: &str = include_str!("../data/calls.ll");
/// Changes one instruction of each function in SSA form, and nothing about its registers.
pub const XOR_TO_OR: &str = "?d = V_XOR_B32_e64 ?a, ?b => ?d = V_OR_B32_e64 ?a, ?b";

pub fn compile(flags: &[&str], ir: &str) -> Ran {
    run(rewrite(&["compile", "-"]).args(flags), ir)
}

/// The lines that reach the assembler.
fn get_statements(assembly: &str) -> Vec<&str> {
    let lines = assembly.lines().filter_map(|line| line.split(';').next());
    lines.map(str::trim).filter(|line| !line.is_empty()).collect()
}

pub fn write_script(path: &Path, body: &str) {
    fs::write(path, format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn an_unusable_toolchain_is_reported_with_what_to_install() {
    let directory = tempfile::tempdir().unwrap();
    let run_isolated = |arguments: &[&str]| {
        let mut command = rewrite(arguments);
        command.env("PATH", directory.path()).env("REWRITE_CACHE_DIR", directory.path());
        run(command.env_remove("REWRITE_LLC").env_remove("CXX"), CALLS)
    };
    let expect_error = |message| {
        run_isolated(&["compile", "-"]).fails(1, message);
        run_isolated(&["plugin"]).fails(1, "apt install");
    };
    expect_error("neither llc-22 nor llc is on the PATH");
    compile(&["--llc", "no/such/llc"], CALLS).fails(1, "cannot run no/such/llc");
    compile(&["-stop-after=greedy"], CALLS).fails(2, "cannot be passed on");

    for (banner, message) in [
        ("19.1.7 amdgcn", "is from LLVM 19.1.7"),
        ("22.1.0 x86", "without the AMDGPU target"),
        ("22.1.0 amdgcn", "llvm-config is neither beside"),
    ] {
        write_script(&directory.path().join("llc"), &format!("echo LLVM version {banner}"));
        expect_error(message);
    }
    let llvm_config = directory.path().join("llvm-config");
    write_script(&llvm_config, "echo 21.1.8");
    expect_error("is from LLVM 21.1.8, but llc from 22.1.0");
    write_script(&llvm_config, r#"[ "$1" = --version ] && echo 22.1.0 || echo "$PATH""#);
    expect_error("needs LLVM's headers");
    fs::create_dir_all(directory.path().join("llvm/CodeGen")).unwrap();
    fs::write(directory.path().join("llvm/CodeGen/MachineFunction.h"), "").unwrap();
    expect_error("needs a C++ compiler");
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_plugin_changes_nothing_but_what_the_rules_do() {
    for cpu in ["-mcpu=gfx900", "-mcpu=gfx942", "-mcpu=gfx1100", "-mcpu=gfx1200"] {
        let baseline = run(&mut llc(&[cpu]), CALLS).quiet();
        assert!(baseline.contains("v_xor_b32") && baseline.contains("hidden_dynamic_lds_size"));
        let actual = compile(&[cpu, "-e", XOR_TO_OR], CALLS).quiet();
        assert_eq!(
            get_statements(&actual),
            get_statements(&baseline.replace("v_xor_b32", "v_or_b32")),
            "{cpu}"
        );
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn an_object_differs_from_plain_only_in_the_rewritten_opcodes() {
    let flags = ["-mcpu=gfx1100", "-filetype=obj", "-O3", "-o", "-"];
    let baseline = llc(&flags).arg(data("calls.ll")).output().unwrap().stdout;
    let actual =
        rewrite(&["compile", "-e", XOR_TO_OR]).args(flags).arg(data("calls.ll")).output().unwrap().stdout;
    assert_eq!(actual.len(), baseline.len());
    assert_eq!(actual.iter().zip(&baseline).filter(|(actual, baseline)| actual != baseline).count(), 3);
}

/// A rule that makes the xors hold `count` values in registers at once.
fn create_pressure_rule(count: usize) -> String {
    let made = (0..count).map(|index| format!("?t{index}:vgpr_32 = V_ADD_U32_e64 ?b, {index}, 0\n"));
    let sums =
        (0..count).map(|index| format!("?s{}:vgpr_32 = V_SUB_U32_e64 ?s{index}, ?t{index}, 0\n", index + 1));
    let lines: String = made.chain(sums).collect();
    format!("?d = V_XOR_B32_e64 ?s0, ?b =>\n{lines}?d = V_OR_B32_e64 ?s{count}, ?b")
}

/// The VGPRs that the function `name` writes.
fn find_written_vgprs<'a>(assembly: &'a str, name: &str) -> Vec<&'a str> {
    let body = assembly.split(&format!("\n{name}:")).nth(1).unwrap().split(".Lfunc_end").next().unwrap();
    let vector = get_statements(body)
        .into_iter()
        .filter(|line| line.starts_with("v_") || line.starts_with("global_load"));
    vector.filter_map(|line| line.split([' ', ',']).nth(1)).collect()
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_caller_makes_room_for_a_callee_that_now_changes_more_registers() {
    let loaded = |assembly: &str| {
        format!("v{}", assembly.split("global_load_dword v").nth(1).unwrap().split(',').next().unwrap())
    };
    let flags = ["-mcpu=gfx900", "-enable-misched=0"];
    let baseline = run(&mut llc(&flags), CALLS).quiet();
    let actual =
        compile(&[&flags[..], &["--no-fallback", "-e", &create_pressure_rule(12)]].concat(), CALLS).quiet();
    assert!(find_written_vgprs(&actual, "leaf").contains(&loaded(&baseline).as_str()));
    assert!(!find_written_vgprs(&actual, "leaf").contains(&loaded(&actual).as_str()));
}

#[test]
#[ignore = "needs LLVM 22"]
fn only_the_kernels_that_would_lose_occupancy_go_without_the_rules() {
    let ir = format!("{CALLS}\ndefine i32 @helped(i32 %x, i32 %y) {{\n%z = and i32 %x, %y\nret i32 %z\n}}\n");
    let occupancies = |assembly: &str| -> Vec<String> {
        assembly.lines().filter(|line| line.starts_with("; Occupancy")).map(String::from).collect()
    };
    let flags = ["-mcpu=gfx900", "-enable-misched=0"];
    let (baseline, rule) = (run(&mut llc(&flags), &ir).quiet(), create_pressure_rule(38));
    let flags = [
        &flags[..],
        &["-e", "rule and_to_or { ?d = V_AND_B32_e64 ?a:vgpr, ?b:vgpr => ?d = V_OR_B32_e64 ?a, ?b }"],
    ]
    .concat();
    let unguarded = compile(&[&flags[..], &["--no-fallback", "-e", &rule]].concat(), &ir).quiet();
    let actual = compile(&[&flags[..], &["-e", &rule]].concat(), &ir).quiet();
    assert_ne!(occupancies(&unguarded), occupancies(&baseline));
    assert_eq!(occupancies(&actual), occupancies(&baseline));
    assert_eq!((actual.matches("v_xor_b32").count(), actual.matches("v_or_b32").count()), (3, 1));
}

#[test]
#[ignore = "needs LLVM 22"]
fn bad_ir_is_reported_in_the_words_of_llc() {
    compile(&["-mcpu=gfx900"], "\u{feff}\r\ndefine void @f() {\r\n  nonsense\r\n}").fails(1, "<stdin>:3:3");
    compile(&[], "target triple = \"x86_64-linux\"").fails(1, "not for an AMD GPU");
}

#[test]
#[ignore = "needs LLVM 22"]
fn deny_fallback_makes_each_kind_of_fallback_an_error() {
    let rule = create_pressure_rule(38);
    let flags = ["-mcpu=gfx900", "-enable-misched=0", "--deny-fallback", "-e"];
    compile(&[&flags[..], &[&rule]].concat(), CALLS).fails(1, "would lose occupancy");
    compile(&[&flags[..], &[XOR_TO_OR, "-O0"]].concat(), CALLS).fails(1, "-O0");
    compile(&[&flags[..], &[XOR_TO_OR]].concat(), CALLS).quiet();
    compile(&["-mcpu=gfx900", "-O0"], CALLS).fails(0, "-O0");
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_target_comes_from_text_and_from_bitcode_without_a_triple() {
    let ir =
        "define amdgpu_kernel void @k() #0 { ret void }\nattributes #0 = { \"target-cpu\"=\"gfx1100\" }\n";
    let directory = tempfile::tempdir().unwrap();
    let bitcode = directory.path().join("k.bc");
    run(Command::new("llvm-as-22").arg("-o").arg(&bitcode), ir).quiet();
    for assembly in [compile(&[], ir), run(rewrite(&["compile"]).arg(&bitcode), "")] {
        assert!(assembly.quiet().contains(".amdgcn_target \"amdgcn-amd-amdhsa--gfx1100\""));
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn symbols_that_are_not_utf8_are_kept() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("k.ll");
    let [before, after] = CALLS
        .replace("@middle", "@\"m'\\22\\FE\"")
        .split_once("@leaf")
        .map(|parts| <[_; 2]>::from(parts).map(String::from))
        .unwrap();
    fs::write(
        &path,
        [before.as_bytes(), b"@\"\xff\"", after.replace("@leaf", "@\"\\FF\"").as_bytes()].concat(),
    )
    .unwrap();
    let expected = llc(&["-mcpu=gfx900", "-o", "-"]).arg(&path).output().unwrap().stdout;
    let actual = rewrite(&["compile", "-mcpu=gfx900", "--deny-fallback", "-e", XOR_TO_OR])
        .arg(&path)
        .output()
        .unwrap();
    let count_invalid = |bytes: &[u8]| bytes.iter().filter(|byte| **byte >= 0xfe).count();
    assert!(count_invalid(&expected) > 0);
    assert_eq!(count_invalid(&actual.stdout), count_invalid(&expected));
    assert_eq!(String::from_utf8_lossy(&actual.stdout).matches("v_or_b32").count(), 3);
}

#[test]
#[ignore = "needs LLVM 22"]
fn ir_from_a_newer_llvm_is_refused() {
    let ir = "declare void @llvm.amdgcn.future()\ndefine void @f() {\ncall void @llvm.amdgcn.future()\nret void\n}";
    compile(&["-mcpu=gfx900"], ir).fails(1, "no intrinsic `llvm.amdgcn.future`");
    compile(&[], "target triple = \"amdgpu9.42-amd-amdhsa\"").fails(1, "Triton 3.9");
}

#[test]
#[ignore = "needs LLVM 22"]
fn resource_remarks_and_final_mir_describe_the_emitted_code() {
    let directory = tempfile::tempdir().unwrap();
    let (mir, rule) = (directory.path().join("final.mir"), create_pressure_rule(38));
    let flags = [
        "-mcpu=gfx900",
        "-enable-misched=0",
        "--no-fallback",
        "-pass-remarks-analysis=kernel-resource-usage",
    ];
    let ran = compile(&[&flags[..], &["-e", &rule, "--final-mir", mir.to_str().unwrap()]].concat(), CALLS);
    let vgpr_count: u32 =
        ran.stdout.rsplit(".vgpr_count:").next().unwrap().split_whitespace().next().unwrap().parse().unwrap();
    assert!(vgpr_count > 38 && ran.stderr.contains(&format!(" VGPRs: {vgpr_count}\n")), "{}", ran.stderr);
    let matches = run(rewrite(&["-e", "?d = V_OR_B32_e32 ?a, ?b"]).arg(&mir), "");
    assert_eq!(matches.stdout.matches("V_OR_B32_e32").count(), 3, "{}", matches.stderr);
}

#[test]
#[ignore = "needs LLVM 22"]
fn killing_the_program_kills_its_llc_processes() {
    let directory = tempfile::tempdir().unwrap();
    let pipe = directory.path().join("remarks");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    compile(&["-mcpu=gfx900"], CALLS).quiet();
    // llc blocks in opening the pipe, which has no reader.
    let mut command =
        rewrite(&["compile", "-mcpu=gfx900", &format!("-pass-remarks-output={}", pipe.display())]);
    let mut child = command.arg(data("calls.ll")).spawn().unwrap();
    let is_llc_running = || {
        let processes = fs::read_dir("/proc").unwrap().flatten();
        let mut commands =
            processes.filter_map(|process| fs::read_to_string(process.path().join("cmdline")).ok());
        commands
            .any(|command| command.contains(pipe.to_str().unwrap()) && command.contains("--load-pass-plugin"))
    };
    let wait_until = |expected: bool| {
        (0..600).any(|_| {
            std::thread::sleep(Duration::from_millis(100));
            is_llc_running() == expected
        })
    };
    let has_started = wait_until(true);
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(has_started && wait_until(false));
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_library_compiles_as_the_program_does() {
    let rules = rewrite::Rules::parse("a.rules", &format!("rule a {{ {XOR_TO_OR} }}")).unwrap();
    let options =
        rewrite::CompileOptions { target: rewrite::TargetOptions::for_cpu("gfx900"), ..Default::default() };
    let output = rules.compile("calls.ll", CALLS.as_bytes(), &options).unwrap();
    assert_eq!(output.code, compile(&["-mcpu=gfx900", "-e", XOR_TO_OR], CALLS).quiet().as_bytes());
}
