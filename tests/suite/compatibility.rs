//! Files of the released format version 1, and MIR from a newer LLVM, still open.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::mir_text::file;
use crate::program::{data, rewrite, run};

#[test]
fn version_1_rules_load_format_and_run() {
    run(rewrite(&["check"]).arg(data("version-1/names.rules")), "").quiet();
    let path = data("version-1/syntax.rules");
    let output = run(rewrite(&["test"]).arg(&path), "").quiet();
    assert!(output.ends_with("1 passed, 0 failed\n"), "{output}");
    let formatted = run(&mut rewrite(&["fmt", "-"]), &fs::read_to_string(path).unwrap()).quiet();
    assert!(formatted.contains("rule v1_example {"));
}

#[test]
fn version_1_semantics_load_and_apply() {
    let input = file("tracksRegLiveness: true\n", "$sgpr0 = S_MOV_B32 1000\nS_ENDPGM 0, implicit $sgpr0");
    let arguments = ["--mcpu=gfx900", "--validate", "-e", "?d = S_MOV_B32 1000 => ?d = S_MOVK_I32 1000"];
    run(&mut rewrite(&arguments), &input).fails(0, "no difference");
    let ran = run(rewrite(&arguments).arg("--semantics").arg(data("version-1/syntax.sem")), &input);
    ran.fails(1, "`inline`");
}

const KERNEL: &str = r#"
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @scale(ptr addrspace(1) %data, float %factor, i32 %limit) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %in_range = icmp ult i32 %id, %limit
  br i1 %in_range, label %body, label %exit
body:
  %address = getelementptr float, ptr addrspace(1) %data, i32 %id
  %value = load float, ptr addrspace(1) %address
  %product = fmul float %value, %factor
  %sum = fadd float %product, 4.0
  store float %sum, ptr addrspace(1) %address
  store volatile i32 %limit, ptr addrspace(1) %address
  br label %exit
exit:
  ret void
}
"#;

#[test]
#[ignore = "needs Python, and the LLVM library of a rustup toolchain"]
fn mir_from_the_rust_toolchains_llvm_is_rewritten() {
    let directory = tempfile::tempdir().unwrap();
    let [ir, mir] = ["kernel.ll", "kernel.mir"].map(|name| directory.path().join(name));
    fs::write(&ir, KERNEL).unwrap();
    for cpu in ["gfx942", "gfx1100"] {
        for pass in ["si-fold-operands", "si-shrink-instructions", "postrapseudos"] {
            let mut compiler =
                Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("tools/llc_from_rustc.py"));
            run(compiler.arg(cpu).args([&ir, &mir]).arg(format!("-stop-before={pass}")), "").quiet();
            let ran =
                run(rewrite(&["--diff", "--validate", "--mcpu", cpu, "--run-pass", pass]).arg(&mir), "");
            assert!(
                ran.stdout.contains("\n+ ") && !ran.stderr.contains("Warning"),
                "{cpu} {pass}: {}",
                ran.stderr
            );
            ran.fails(0, "no difference");
        }
    }
}
