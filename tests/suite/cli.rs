//! The main command's flags, exit status and output files.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::{Command, Stdio};

use crate::mir_text::file;
use crate::program::{Ran, rewrite, run};

const RULE: &str = "?d = S_MOV_B32 1 => ?d = S_MOVK_I32 1";

fn one_move() -> String {
    file("", "$sgpr0 = S_MOV_B32 1\nS_ENDPGM 0, implicit $sgpr0")
}

fn copy_to(output: &Path, input: &str) -> Ran {
    run(rewrite(&["-run-pass=none", "-o"]).arg(output), input)
}

#[test]
fn flags_may_be_spelled_as_for_llc() {
    let flags = "-march=amdgcn -mcpu gfx1100 -mattr -wavefrontsize32,+wavefrontsize64 -verify-machineinstrs \
                 -simplify-mir -x mir -run-pass none - -o -";
    let flags: Vec<_> = flags.split_whitespace().collect();
    let target = "# rewrite-target: -mcpu=gfx1100 -mattr=-wavefrontsize32,+wavefrontsize64\n";
    assert_eq!(run(&mut rewrite(&flags), &one_move()).quiet(), format!("{target}{}", one_move()));
}

#[test]
fn bad_usage_is_2_and_bad_input_is_1() {
    run(&mut rewrite(&["-mcpu=gfx9000"]), "").fails(2, "gfx9000");
    run(&mut rewrite(&["-stop-after=greedy"]), "").fails(2, "stop-after");
    run(&mut rewrite(&["no-such-file.mir"]), "").fails(1, "cannot read no-such-file.mir");
    run(&mut rewrite(&[]), &file("", "S_NOP 0 0")).fails(1, "<stdin>:5:13");
}

#[test]
fn an_unknown_opcode_passes_with_a_warning() {
    let text = file("", "S_MOV_B23 1");
    let ran = run(&mut rewrite(&["-run-pass=none"]), &text);
    assert_eq!(ran.stdout, text);
    ran.fails(0, "no such opcode");
}

#[test]
fn a_diff_has_colour_only_where_it_is_wanted() {
    let diff = |variables: &[(&str, &str)]| {
        run(rewrite(&["--diff", "-e", RULE]).envs(variables.iter().copied()), &one_move()).quiet()
    };
    assert!(diff(&[]).contains("\n-    $sgpr0 = S_MOV_B32 1\n+    $sgpr0 = S_MOVK_I32 1\n"));
    assert!(diff(&[("CLICOLOR_FORCE", "1")]).contains("\x1b[31m-"));
    assert_eq!(diff(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]), diff(&[]));
}

#[test]
fn output_and_errors_are_the_same_for_any_number_of_threads() {
    let good: String = (0..200).map(|length| file("", &"S_NOP 0\n".repeat(length % 17))).collect();
    let bad = format!("{good}{}{good}{}", file("", "S_NOP ?"), file("", &"S_NOP 0 0\n".repeat(50)));
    for threads in ["1", "2", "7"] {
        assert_eq!(run(&mut rewrite(&["-run-pass=none", "--threads", threads]), &good).quiet(), good);
        run(&mut rewrite(&["-run-pass=none", "--threads", threads]), &bad).fails(1, "S_NOP ?");
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let folder = tempfile::tempdir().unwrap();
    let input = folder.path().join("in.mir");
    fs::write(&input, one_move()).unwrap();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let ended =
        rewrite(&["-run-pass=none"]).arg(input).stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((ended.status.code(), &ended.stderr[..]), (Some(0), &b""[..]));
}

#[test]
fn the_output_may_be_the_input_and_keeps_its_mode() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("k.mir");
    fs::write(&path, one_move()).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
    run(rewrite(&["-e", RULE, "k.mir", "-o", "k.mir"]).current_dir(&folder), "").quiet();
    assert_eq!(fs::read_to_string(&path).unwrap(), one_move().replace("S_MOV_B32", "S_MOVK_I32"));
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_failed_run_leaves_the_old_file_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.mir");
    fs::write(&path, "old").unwrap();
    copy_to(&path, &file("", "S_NOP ?")).fails(1, "expected an operand");
    // A limit on file size makes the write fail half way, as a full disk does.
    let mut limited = Command::new("sh");
    limited.args(["-c", "trap '' XFSZ; ulimit -f 1; exec \"$@\"", "sh", env!("CARGO_BIN_EXE_rewrite")]);
    run(limited.args(["-run-pass=none", "-o"]).arg(&path), &one_move().repeat(100)).fails(1, "cannot write");
    assert_eq!(fs::read_to_string(&path).unwrap(), "old");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn an_interrupt_during_the_write_leaves_one_whole_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("k.mir");
    let padding = format!("--- |\n{}...\n", format!("  ; {}\n", "x".repeat(1 << 20)).repeat(64));
    let whole = format!("{padding}{}", one_move().replace("S_MOV_B32", "S_MOVK_I32"));
    let file_count = || fs::read_dir(&folder).unwrap().count();
    // On a busy machine the write may be over before the signal comes.
    let was_interrupted = (0..20).any(|_| {
        fs::write(&path, format!("{padding}{}", one_move())).unwrap();
        let mut child = rewrite(&["-e", RULE, "k.mir", "-o", "k.mir"]).current_dir(&folder).spawn().unwrap();
        while file_count() == 1 && child.try_wait().unwrap().is_none() {}
        if child.try_wait().unwrap().is_none() {
            Command::new("sh").args(["-c", "kill -TERM $0", &child.id().to_string()]).status().unwrap();
        }
        let status = child.wait().unwrap();
        assert!(file_count() == 1 && fs::read_to_string(&path).unwrap() == whole);
        status.code().is_none()
    });
    assert!(was_interrupted);
}

#[test]
fn links_and_devices_are_written_through() {
    let folder = tempfile::tempdir().unwrap();
    let link = folder.path().join("link.mir");
    symlink("target.mir", &link).unwrap();
    copy_to(&link, &one_move()).quiet();
    assert!(link.is_symlink());
    assert_eq!(fs::read_to_string(folder.path().join("target.mir")).unwrap(), one_move());
    assert_eq!(copy_to(Path::new("/dev/null"), &one_move()).quiet(), "");
    assert_eq!(copy_to(Path::new("/dev/stdout"), &one_move()).quiet(), one_move());
}

#[test]
fn completions_know_the_flags() {
    assert!(run(&mut rewrite(&["completions", "bash"]), "").quiet().contains("--run-pass"));
}
