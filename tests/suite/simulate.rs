//! `rewrite simulate`, and the differential test against the host.

use std::path::Path;
use std::process::Command;

use crate::program::{Ran, llc, rewrite, run};

/// Each work item stores the sum of its neighbour's square, by way of a call, the stack and LDS, and counts itself.
const MODULE: &str = r#"
target triple = "amdgcn-amd-amdhsa"
@tile = internal addrspace(3) global [128 x i32] poison
@table = internal addrspace(4) constant [2 x i32] [i32 100, i32 200]

define internal i32 @square(i32 %x) noinline norecurse {
  %slot = alloca i32, addrspace(5)
  store volatile i32 %x, ptr addrspace(5) %slot
  %y = load volatile i32, ptr addrspace(5) %slot
  %product = mul i32 %x, %y
  ret i32 %product
}

define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %bias) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %square = call i32 @square(i32 %id)
  %own = getelementptr i32, ptr addrspace(3) @tile, i32 %id
  store i32 %square, ptr addrspace(3) %own
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %mirrored = sub i32 127, %id
  %other = getelementptr i32, ptr addrspace(3) @tile, i32 %mirrored
  %value = load i32, ptr addrspace(3) %other
  %entry = getelementptr i32, ptr addrspace(4) @table, i32 %group
  %constant = load i32, ptr addrspace(4) %entry
  %partial = add i32 %value, %constant
  %sum = add i32 %partial, %bias
  %first = shl i32 %group, 7
  %index = add i32 %first, %id
  %target = getelementptr i32, ptr addrspace(1) %out, i32 %index
  store i32 %sum, ptr addrspace(1) %target
  %counter = getelementptr i32, ptr addrspace(1) %out, i32 256
  %old = atomicrmw add ptr addrspace(1) %counter, i32 %id monotonic, !amdgpu.no.fine.grained.memory !0
  ret void
}
!0 = !{}
"#;

/// Compiles [`MODULE`], lets `edit` change its final MIR, and runs it on a buffer of `dword_count` zeros.
fn simulate(cpu: &str, dword_count: usize, edit: impl Fn(String) -> String) -> (Ran, Vec<u32>) {
    let directory = tempfile::tempdir().unwrap();
    let path = |name: &str| directory.path().join(name);
    let compile = |flags: &[&str]| {
        run(llc(&[&format!("-mcpu={cpu}"), "-amdgpu-atomic-optimizer-strategy=None"]).args(flags), MODULE)
            .quiet()
    };
    compile(&["-filetype=obj", "-o", path("k.o").to_str().unwrap()]);
    std::fs::write(path("k.mir"), edit(compile(&["-stop-after=livedebugvalues", "-o", "-"]))).unwrap();
    std::fs::write(path("out"), vec![0; 4 * dword_count]).unwrap();
    let flags = [
        "simulate",
        "k.mir",
        "k.o",
        "--mcpu",
        cpu,
        "--groups=2",
        "--group-size=128",
        "--arg=buffer:out",
        "--arg=i32:-7",
        "-o",
        ".",
    ];
    let ran = run(rewrite(&flags).current_dir(directory.path()), "");
    let bytes = std::fs::read(path("k.0.bin")).unwrap_or_default();
    (ran, bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect())
}

#[test]
#[ignore = "needs llc 22"]
fn a_kernel_runs_with_calls_barriers_and_atomics() {
    let sums = (0..256).map(|index: u32| (127 - index % 128).pow(2) + 100 * (1 + index / 128) - 7);
    let expected: Vec<_> = sums.chain([127 * 128]).collect();
    for cpu in ["gfx900", "gfx942", "gfx1030", "gfx1201"] {
        let (ran, actual) = simulate(cpu, 257, |mir| mir);
        assert_eq!((ran.quiet().as_str(), &actual), ("kernels: 1, failed: 0\n", &expected), "{cpu}");
    }
}

#[test]
#[ignore = "needs llc 22"]
fn a_kernel_stays_within_its_buffers_and_its_descriptor() {
    simulate("gfx1100", 256, |mir| mir).0.fails(1, "accesses global memory");
    let before_end = |instr: &'static str| {
        move |mir: String| {
            mir.replace("    S_ENDPGM 0", &format!("    {instr}, implicit $exec\n    S_ENDPGM 0"))
        }
    };
    simulate("gfx1100", 257, before_end("$vgpr200 = V_MOV_B32_e32 0")).0.fails(1, "$vgpr200 is outside the");
    let store = "SCRATCH_STORE_DWORD_ST $vgpr0, 2000, 0, implicit $flat_scr";
    simulate("gfx1100", 257, before_end(store)).0.fails(1, "accesses scratch memory at 0x7d0");
    simulate("gfx1100", 257, before_end("$vgpr0 = V_LERP_U8_e64 1, 2, 3")).0.fails(1, "has no semantics");
}

#[test]
fn malformed_arguments_are_usage_errors() {
    let simulate = |flag: &str| run(&mut rewrite(&["simulate", "k.mir", "k.o", flag]), "");
    simulate("--arg=u8:256").fails(2, "too large");
    simulate("--arg=word:1").fails(2, "there is no type `word`");
    simulate("--groups=1,2,3,4").fails(2, "at most 3 dimensions");
}

fn compare_with_host(flags: &[&str]) -> Ran {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tools/compare_with_host.py");
    run(
        Command::new(script).arg(env!("CARGO_BIN_EXE_rewrite")).args(["--inputs=1", "--jobs=1"]).args(flags),
        "",
    )
}

#[test]
#[ignore = "needs clang 22 and the plugin"]
fn random_kernels_give_the_results_of_the_host() {
    let ran = compare_with_host(&["--count=24", "--batch-size=2"]);
    assert!(
        ran.status == Some(0) && ran.stdout.ends_with("kernels: 24, correct: 24\n"),
        "{}{}",
        ran.stdout,
        ran.stderr
    );
}

#[test]
#[ignore = "needs clang 22 and the plugin"]
fn the_comparison_with_the_host_finds_a_wrong_rule() {
    let rules = tempfile::NamedTempFile::with_suffix(".rules").unwrap();
    std::fs::write(&rules, "rule wrong { ?i:V_XOR_B32_e64 => ?i as V_OR_B32_e64 }").unwrap();
    let ran = compare_with_host(&["--count=4", "--rules", rules.path().to_str().unwrap()]);
    assert!(ran.status == Some(1) && ran.stdout.contains("wrong: k"), "{}{}", ran.stdout, ran.stderr);
}
