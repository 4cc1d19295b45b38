//! No command destroys its input, and output carries its target.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use tempfile::TempDir;

use crate::mir_text::file;
use crate::program::{Ran, rewrite, run};

const SEARCH: &str = "?d = S_MUL_I32 ?x, 1";
const MULTIPLY: &str = "$sgpr0 = S_MUL_I32 $sgpr1, 1\nS_ENDPGM 0, implicit $sgpr0";

fn create_directory(files: &[(&str, &str)]) -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(directory.path().join(name), text).unwrap());
    directory
}

fn run_in(directory: &TempDir, arguments: &[&str]) -> Ran {
    run(rewrite(arguments).current_dir(directory), "")
}

fn read_file(directory: &TempDir, name: &str) -> String {
    fs::read_to_string(directory.path().join(name)).unwrap()
}

#[test]
fn matches_and_diffs_never_replace_an_input() {
    let input = file("", MULTIPLY);
    let directory = create_directory(&[("k.mir", &input)]);
    symlink("k.mir", directory.path().join("link")).unwrap();
    for arguments in [
        &["-e", SEARCH, "k.mir", "-o", "k.mir"][..],
        &["-e", SEARCH, "--json", "k.mir", "-o", "link"],
        &["--diff", "k.mir", "-o", "./k.mir"],
        &["--diff", ".", "-o", "k.mir"],
    ] {
        run_in(&directory, arguments).fails(2, "would overwrite the input");
    }
    let path = directory.path().join("k.mir");
    let redirected = rewrite(&["--diff", "-o"]).arg(&path).stdin(fs::File::open(&path).unwrap()).output();
    assert_eq!(redirected.unwrap().status.code(), Some(2));
    assert_eq!(read_file(&directory, "k.mir"), input);
}

#[test]
fn output_never_replaces_a_rule_file() {
    let files =
        [("k.mir", &*file("", MULTIPLY)), ("a.rules", "import \"b.rules\""), ("b.rules", "const A = 1")];
    let directory = create_directory(&files);
    for (name, text) in &files[1..] {
        run_in(&directory, &["--rules", "a.rules", "k.mir", "-o", name]).fails(2, "would overwrite");
        assert_eq!(read_file(&directory, name), *text);
    }
}

const COMMENTED: &str = "\
# RUN: llc -mcpu=gfx900 %s -o - | FileCheck %s
# A header.

--- |
  ; CHECK: in the IR
  define void @f() { ret void }
...
# Between documents.
--- # On the marker.
name: f # On a field.
# Between fields.
tracksRegLiveness: true
body: | # On the key.
  ; Above the block.
  bb.0: ; On the label.
    liveins: $sgpr1 ; On the live-ins.

    ; Above a replaced instruction.
    $sgpr0 = S_MUL_I32 $sgpr1, 1 ; On it.
    ; Above a removed instruction.
    S_NOP /* inline */ 7 ; On that.
    S_NOP /* kept inline */ 1
    S_ENDPGM 0, implicit $sgpr0
    ; At the end.
# After the body.
...
# A footer.
";

#[test]
fn rewriting_in_place_keeps_every_comment() {
    let directory = create_directory(&[("k.mir", COMMENTED)]);
    let rules = ["-e", "?d = S_MUL_I32 ?x, 1 => ?d = COPY ?x", "-e", "S_NOP 7 =>", "-run-pass=peepholes"];
    run_in(&directory, &[&rules[..], &["k.mir", "-o", "k.mir"]].concat()).quiet();
    let expected = COMMENTED
        .replace("body: |", "body:             |")
        .replace("S_MUL_I32 $sgpr1, 1", "COPY $sgpr1")
        .replace("S_NOP /* inline */ 7", "; /* inline */");
    assert_eq!(read_file(&directory, "k.mir"), expected);

    // A second run changes nothing, and a new target is recorded once.
    for _ in 0..2 {
        run_in(&directory, &["-run-pass=none", "--mcpu=gfx1030", "k.mir", "-o", "k.mir"]).quiet();
    }
    let expected = expected.replace("# A header.\n", "# A header.\n# rewrite-target: -mcpu=gfx1030\n");
    assert_eq!(read_file(&directory, "k.mir"), expected);
}

#[test]
fn updating_an_example_keeps_its_comments() {
    let format_rule = |expectation: &str| {
        format!(
            "rule r {{\n  ?d = S_MUL_I32 ?x, 1 => ?d = COPY ?x\n  example gfx900 {{\n    \
             $sgpr0 = S_MUL_I32 $sgpr1, 1 // Input.\n    S_ENDPGM 0, implicit $sgpr0\n    => // Arrow.\n    \
             // Above.\n    {expectation} ; Beside.\n    S_ENDPGM 0, implicit $sgpr0\n    // Below.\n  }}\n}}\n"
        )
    };
    let directory = create_directory(&[("r.rules", &format_rule("$sgpr0 = COPY $sgpr2"))]);
    run_in(&directory, &["test", "--update", "r.rules"]).quiet();
    assert_eq!(read_file(&directory, "r.rules"), format_rule("$sgpr0 = COPY $sgpr1"));
}

#[test]
fn updating_a_case_keeps_the_code_before_a_check() {
    let case =
        format!("# RUN: rewrite -run-pass=none %s | FileCheck %s\n{}", file("", "S_NOP 3 ; CHECK: S_NOP 4"));
    let directory = create_directory(&[("k.mir", &case)]);
    run_in(&directory, &["test", "--update", "k.mir"]).quiet();
    assert!(read_file(&directory, "k.mir").contains("\n    S_NOP 3\n"));
    run_in(&directory, &["test", "k.mir"]).quiet();
}

/// Whether `condition` is true for the function in `input`.
fn evaluate_condition(condition: &str, flags: &[&str], input: &str) -> bool {
    let rule = format!("S_ENDPGM _; where {condition}");
    !run(rewrite(flags).args(["-e", &rule]), input).quiet().is_empty()
}

#[test]
fn output_carries_its_target() {
    let input = format!("# RUN: llc -mcpu=gfx1030 -mattr=+wavefrontsize64 %s\n{}", file("", MULTIPLY));
    let output = run(&mut rewrite(&["-run-pass=none"]), &input).quiet();
    assert_eq!(run(&mut rewrite(&["-run-pass=none"]), &output).quiet(), output);
    for flags in [&[][..], &["--mcpu=gfx1030"], &["--mtriple=amdgcn-amd-amdhsa"]] {
        assert!(evaluate_condition("cpu(gfx1030) && wave_size == 64", flags, &output), "{flags:?}");
    }
    assert!(evaluate_condition("cpu(gfx1100) && wave_size == 32", &["--mcpu=gfx1100"], &output));
}

#[test]
fn without_a_target_only_portable_instructions_are_emitted() {
    let rule = "?d = V_LSHLREV_B32_e32 ?n, ?x:vgpr; where ?n:vgpr => ?d = V_LSHL_B32_e32 ?x, ?n";
    let shift = "$vgpr0 = V_LSHLREV_B32_e32 $vgpr1, $vgpr2, implicit $exec\n";
    let is_rewritten = |flags: &[&str], other_instruction: &str| {
        let input = file("", &format!("{shift}{other_instruction}S_ENDPGM 0, implicit $vgpr0"));
        run(rewrite(flags).args(["-e", rule]), &input).quiet().contains("V_LSHL_B32")
    };
    assert!(!is_rewritten(&[], ""));
    assert!(is_rewritten(&["--mcpu=gfx600"], ""));
    // Only gfx6 and gfx7 have this opcode.
    assert!(is_rewritten(&[], "$vgpr3 = V_LSHR_B32_e32 $vgpr1, $vgpr2, implicit $exec\n"));
}

#[test]
fn without_a_target_new_tuples_are_aligned() {
    let rule = "?d = V_MOV_B32_e32 1 => $vgpr1_vgpr2 = V_CVT_F64_I32_e32 1; ?d = V_MOV_B32_e32 2";
    let is_rewritten = |first: &str| {
        let input = file(
            "",
            &format!("{first}$vgpr0 = V_MOV_B32_e32 1, implicit $exec\nS_ENDPGM 0, implicit $vgpr0"),
        );
        run(&mut rewrite(&["-e", rule]), &input).quiet().contains("V_MOV_B32_e32 2")
    };
    assert!(!is_rewritten(""));
    assert!(is_rewritten("$vgpr5_vgpr6 = V_CVT_F64_I32_e32 1, implicit $mode, implicit $exec\n"));
}

#[test]
fn newer_triples_and_target_ids_name_the_cpu() {
    let ir = "--- |\n  target triple = \"amdgpu9.42-amd-amdhsa\"\n  define void @f() { ret void }\n...\n";
    let input = file("", MULTIPLY);
    assert!(evaluate_condition("cpu(gfx942)", &[], &format!("{ir}{input}")));
    assert!(evaluate_condition("cpu(gfx1030)", &["--mtriple=amdgpu10.30-amd-amdhsa"], &input));
    assert!(evaluate_condition("cpu(gfx942) && !has(xnack)", &["--mcpu=gfx942:xnack-"], &input));
    run(&mut rewrite(&["--mcpu=gfx942:xnak-"]), &input).fails(2, "invalid setting `xnak-`");
}

#[test]
fn a_cpu_test_accepts_aliases() {
    let input = file("", MULTIPLY);
    assert!(evaluate_condition("cpu(gfx803) && cpu(fiji) && !cpu(gfx802)", &["--mcpu=fiji"], &input));
}

#[test]
fn a_property_shadows_the_related_form_of_the_same_name() {
    let input = file("", "$sgpr0 = S_MOVK_I32 1\nS_CMP_LG_U32 $sgpr0, 1, implicit-def $scc");
    let search = |rule| run(&mut rewrite(&["--mcpu=gfx900", "-e", rule]), &input).quiet();
    let (by_property, by_relation) = (search("?i:sopk"), search("?i; where sopk(?i)"));
    assert!(by_property.contains("S_MOVK_I32") && !by_property.contains("S_CMP"), "{by_property}");
    assert!(by_relation.contains("S_CMP") && !by_relation.contains("S_MOVK_I32"), "{by_relation}");
}

#[test]
fn only_a_dangling_link_to_rules_is_an_error() {
    let directory = create_directory(&[("x.rules", "const A = 1")]);
    let add_dangling_link = |name| symlink("user@host.123", directory.path().join(Path::new(name))).unwrap();
    [".#x.rules", "notes"].into_iter().for_each(add_dangling_link);
    run_in(&directory, &["check", "."]).quiet();
    add_dangling_link("y.rules");
    run_in(&directory, &["check", "."]).fails(1, "cannot read ./y.rules");
}

#[test]
fn an_empty_directory_is_reported() {
    let directory = create_directory(&[]);
    run_in(&directory, &["test", "."]).fails(1, "there are no tests in .");
    run_in(&directory, &["check", "."]).fails(1, "has no .rules files");
    run_in(&directory, &["fmt", "--check", "."]).fails(0, "has no .rules files");
    run_in(&directory, &["--diff", "."]).fails(0, "has no .mir files");
}
