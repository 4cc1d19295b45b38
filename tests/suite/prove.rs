//! `rewrite prove`.

use crate::program::{Ran, data, llc, rewrite, run};

fn prove(rules: &str, flags: &[&str]) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("mine.rules");
    std::fs::write(&file, rules).unwrap();
    run(rewrite(&["prove"]).arg(file).args(flags), "")
}

/// The line of the verdict on a rule.
#[track_caller]
fn verdict<'a>(ran: &'a Ran, name: &str) -> &'a str {
    let is_it = |line: &&str| line.get(16..).is_some_and(|rest| rest.split([' ', ':']).next() == Some(name));
    ran.stdout
        .lines()
        .find(is_it)
        .unwrap_or_else(|| panic!("no verdict on {name}:\n{}{}", ran.stdout, ran.stderr))
}

/// The names of the rules with a fault, and their text: the right version for side 0, the wrong one for 1.
fn broken_rules(side: usize) -> (Vec<String>, String) {
    let table = std::fs::read_to_string(data("broken-rules.txt")).unwrap();
    let rule = |line: &str| {
        let (name, text) = line.split_once(": ").filter(|_| !line.starts_with('#'))?;
        let choose = |piece: &str| match piece.split_once("]]") {
            Some((marked, rest)) => format!("{}{rest}", marked.split("~>").nth(side).unwrap().trim()),
            None => piece.to_owned(),
        };
        Some((
            name.to_owned(),
            format!("rule {name} {{ {} }}\n", text.split("[[").map(choose).collect::<String>()),
        ))
    };
    table.lines().filter_map(rule).unzip()
}

#[test]
#[ignore = "needs z3 and llc 22"]
fn every_broken_rule_is_refuted_with_mir_that_llc_accepts() {
    let ((names, rules), folder) = (broken_rules(1), tempfile::tempdir().unwrap());
    assert!(names.len() >= 50);
    let ran = prove(&rules, &["--counterexamples", folder.path().to_str().unwrap()]);
    assert_eq!(ran.status, Some(1));
    for name in names {
        assert!(verdict(&ran, &name).starts_with("refuted"), "{}", verdict(&ran, &name));
        let text = std::fs::read_to_string(folder.path().join(format!("{name}.mir"))).unwrap();
        let flags = text.lines().next().unwrap().split(' ').filter(|word| word.starts_with("-m"));
        run(llc(&["-x", "mir", "-run-pass=none", "-verify-machineinstrs", "-o", "-"]).args(flags), &text)
            .quiet();
    }
}

#[test]
#[ignore = "needs z3"]
fn the_same_rules_are_proved_without_their_faults() {
    let (names, rules) = broken_rules(0);
    let ran = prove(&rules, &[]);
    // An old z3 may run out of time on floats.
    let unproved =
        Vec::from_iter(names.iter().map(|name| verdict(&ran, name)).filter(|it| !it.starts_with("proved")));
    assert!(unproved.len() <= 3 && unproved.iter().all(|it| it.contains("--query-work")), "{unproved:?}");
    assert_eq!(ran.status, Some(0));
}

#[test]
#[ignore = "needs z3"]
fn what_is_not_proved_says_why_and_is_counted_apart() {
    let rules = "
        rule impossible { ?d = S_ADD_I32 ?x, ?c:imm; where ?c > 5 && ?c < 3 => ?d = COPY ?x }
        rule dead_case { ?d = S_OR_B32 ?x:reg, 0; when bits(?x) == 64 => ?d = S_MOV_B32 1
                         => ?d = COPY ?x }
        rule unknown { ?d = V_LERP_U8_e64 ?a, ?a, 0 => ?d = COPY ?a }
        rule search { _ = S_MOV_B32 0 }";
    let ran = prove(rules, &["--mcpu", "gfx900"]);
    assert!(verdict(&ran, "impossible").starts_with("never fires     impossible: at `?c < 3`"));
    assert!(verdict(&ran, "dead_case").contains("the case in line 3 never fired"));
    assert!(verdict(&ran, "unknown").contains("what V_LERP_U8_e64 computes"));
    assert!(
        ran.stdout.ends_with(
            "rules: 4, proved: 0, refuted: 0, not proved: 2, never fires: 1, changes nothing: 1\n"
        )
    );
    assert_eq!(ran.status, Some(0));
}

#[test]
#[ignore = "needs z3"]
fn inactive_lanes_and_aliases_count() {
    let rules = "
        rule lanes { ?d:physical = V_MOV_B32_e32 ?x:vgpr => ?d = WWM_COPY ?x }
        rule alias {
          ?d:physical = V_ADD3_U32_e64 ?a:vgpr, ?b:vgpr, ?c:vgpr
          => ?d = V_ADD_U32_e32 ?a, ?b; ?d = V_ADD_U32_e32 ?d, register(vgpr, offset(?c) / 32, 32)
        }";
    let ran = prove(rules, &["--mcpu", "gfx900"]);
    assert!(
        ["lanes", "alias"].iter().all(|name| verdict(&ran, name).starts_with("refuted")),
        "{}",
        ran.stdout
    );
}

#[test]
#[ignore = "needs z3"]
fn the_constants_of_an_example_become_symbols() {
    let rules = "
        rule across_blocks {
          ?d = PHI ?a, _, ?b, _
          where definition(?a)[1] & 0xff == definition(?b)[1] & 0xff
          => ?d = S_MOV_B32 definition(?a)[1]
          example gfx900 {
            bb.0:
              liveins: $scc
              %0:sreg_32 = S_MOV_B32 7
              %1:sreg_32 = S_MOV_B32 7
              S_CBRANCH_SCC1 %bb.2, implicit $scc
            bb.1:
            bb.2:
              %2:sreg_32 = PHI %0, %bb.0, %1, %bb.1
              S_ENDPGM 0, implicit %2
          }
        }";
    assert!(verdict(&prove(rules, &[]), "across_blocks").starts_with("refuted"));
    assert!(verdict(&prove(&rules.replace(" & 0xff", ""), &[]), "across_blocks").starts_with("proved"));
}

#[test]
#[cfg(unix)]
fn a_rule_that_runs_out_of_time_is_not_proved() {
    use std::os::unix::fs::PermissionsExt;
    let folder = tempfile::tempdir().unwrap();
    let silent = folder.path().join("z3");
    std::fs::write(&silent, "#!/bin/sh\nwhile read -r line; do :; done\n").unwrap();
    std::fs::set_permissions(&silent, std::fs::Permissions::from_mode(0o755)).unwrap();
    let rule = "rule slow { ?d = V_MUL_LO_U32_e64 ?x:vgpr, 3 => ?d = V_LSHL_ADD_U32_e64 ?x, 1, ?x }";
    let ran = prove(rule, &["--z3", silent.to_str().unwrap(), "--rule-timeout", "1"]);
    assert!(verdict(&ran, "slow").starts_with("not proved      slow: the proof exceeded --rule-timeout 1"));
    assert_eq!(ran.status, Some(0));
}

#[test]
fn without_z3_it_says_how_to_get_it() {
    run(&mut rewrite(&["prove", "--z3", "no-such-solver"]), "").fails(1, "apt install z3");
}

#[test]
#[ignore = "needs z3"]
fn no_wrong_rule_over_memory_lanes_modes_or_branches_is_proved() {
    let ran = prove(&std::fs::read_to_string(data("wrong-rules.txt")).unwrap(), &[]);
    let is_verdict =
        |line: &&str| ["proved ", "not proved ", "never fires "].iter().any(|word| line.starts_with(word));
    let unrefuted: Vec<_> = ran.stdout.lines().filter(is_verdict).collect();
    assert!(
        matches!(unrefuted[..], [only] if only.starts_with("not proved      image_ignores_channels")),
        "{unrefuted:#?}"
    );
    assert!(ran.stdout.lines().filter(|line| line.starts_with("refuted ")).count() >= 60);
}

#[test]
#[ignore = "needs z3"]
fn the_work_limit_decides_the_verdict() {
    let rule = "rule triple { ?d = V_MUL_LO_U32_e64 ?x:vgpr, 3 => ?d = V_LSHL_ADD_U32_e64 ?x, 1, ?x }";
    let limited = prove(rule, &["--mcpu=gfx900", "--query-work=10"]);
    assert_eq!(
        verdict(&limited, "triple"),
        "not proved      triple: a solver query exceeded --query-work 10"
    );
    assert!(verdict(&prove(rule, &["--mcpu=gfx900"]), "triple").starts_with("proved"));
}

#[test]
#[ignore = "needs z3"]
fn a_verdict_weaker_than_the_recorded_one_fails() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "other: not proved\r\n").unwrap();
    let check = |flags: &[&str]| {
        let rule = "rule or_zero { ?d = S_OR_B32 ?x:reg, ?c:imm; where ?c + 1 == 1 => ?d = COPY ?x }";
        prove(rule, &[&["--mcpu=gfx900", "--verdicts", file.path().to_str().unwrap()], flags].concat())
    };
    check(&["--rule-work=1"]).fails(1, "`or_zero` has no recorded verdict, and is now `not proved`");
    check(&["--update-verdicts"]).quiet();
    assert!(std::fs::read_to_string(&file).unwrap().ends_with("\nor_zero: proved\nother: not proved\n"));
    check(&["--rule-work=1"]).fails(1, "`or_zero` was `proved`, and is now `not proved`");
    std::fs::write(&file, "or_zero: fine\n").unwrap();
    check(&[]).fails(1, "expected `RULE: VERDICT`");
}
