//! Every message about rule files, as a snapshot. The cases are in `tests/data/diagnostics`.

use rewrite::Rules;

use crate::program::{data, rewrite, run};

/// What `rewrite check` says of a text.
fn findings(text: &str) -> String {
    Rules::parse("case.rules", text).map_or_else(|error| error.to_string(), |rules| rules.warnings().concat())
}

/// The title and the text of each case in a file.
fn cases(file: &str) -> Vec<(String, String)> {
    let text = format!("\n{}", std::fs::read_to_string(data(&format!("diagnostics/{file}.txt"))).unwrap());
    let cases = text.split("\n--- ").skip(1).map(|case| case.split_once('\n').unwrap());
    cases.map(|(title, text)| (title.to_owned(), text.to_owned())).collect()
}

fn report(cases: &[(String, String)]) -> String {
    let section = |(title, text): &(String, String)| {
        let findings = findings(text);
        assert!(!findings.is_empty(), "nothing is found in: {title}");
        format!("--- {title}\n{findings}")
    };
    cases.iter().map(section).collect()
}

#[test]
fn syntax_errors() {
    insta::assert_snapshot!(report(&cases("syntax")));
}

#[test]
fn checker_errors_and_warnings() {
    insta::assert_snapshot!(report(&cases("checker")));
}

#[test]
fn lints() {
    insta::assert_snapshot!(report(&cases("lints")));
}

#[test]
fn limits() {
    let variables = Vec::from_iter((0..129).map(|number| format!("?v{number}"))).join(",\n");
    let cases = [
        ("brackets", format!("const A = {}", "(".repeat(49))),
        ("operators", format!("const A = 1{}", "+1".repeat(300))),
        ("clauses", format!("rule a {{\n{}}}", "S_NOP\n".repeat(65))),
        ("variables", format!("fn a({variables}) = 0")),
    ];
    insta::assert_snapshot!(report(&cases.map(|(title, text)| (title.to_owned(), text))));
}

#[test]
fn sound_rules_draw_no_warning() {
    for (title, text) in cases("quiet") {
        assert_eq!(findings(&text), "", "{title}");
    }
    assert_eq!(Rules::shipped().unwrap().warnings().concat(), "");
}

#[test]
fn a_warning_fails_the_check_unless_allowed() {
    let check = |flags: &[&str]| {
        run(rewrite(&["check", "-e", "?d = S_MUL_I32 ?x, 0 => ?d = S_MOV_B32 0"]).args(flags), "")
    };
    check(&[]).fails(1, "`?x` is never used");
    check(&["--allow-warnings"]).fails(0, "`?x` is never used");
    let findings: serde_json::Value = serde_json::from_str(&check(&["--json"]).stdout).unwrap();
    assert_eq!(
        (&findings[0]["severity"], &findings[0]["labels"][0]["column"]),
        (&"warning".into(), &30.into())
    );
}
