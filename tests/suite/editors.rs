//! The language server, by its protocol and through Neovim, and the grammars for highlighting.

use std::fs;
use std::process::Command;

use fancy_regex::Regex;
use serde_json::{Value, json};

use crate::format::UNTIDY;
use crate::program::{data, rewrite, run};

const DOCUMENT: &str = "import shipped
/// Whether it is a small number, à la carte.
fn is_small(?c)=?c<8

rule product in si-shrink-instructions {
?i:V_MUL_LO_U32_e64 { src0: ?c:imm, vdst: ?d }
      where is_small(?c) && popcount(?c) == 0 && has(dl_insts) && ?i.src1:reg
  => ?d = COPY ?i.src1
}
rule other { ?d = S_MOVK_I32 ?value => ?d = S_MVO_B32 ?value }
";

#[test]
#[ignore = "needs Neovim"]
fn neovim_gets_every_feature_through_the_plugin() {
    let folder = tempfile::TempDir::with_prefix("règles d'été ").unwrap();
    fs::write(folder.path().join("mine.rules"), DOCUMENT).unwrap();
    let setup = "lua vim.opt.runtimepath:append(vim.env.PLUGIN); vim.g.rewrite_command = vim.env.REWRITE";
    let mut neovim = Command::new("nvim");
    neovim.args([
        "--headless",
        "--clean",
        "-n",
        "--cmd",
        setup,
        "mine.rules",
        "-c",
        "lua dofile(vim.env.SCRIPT)",
    ]);
    neovim.env("PLUGIN", data("../../editors/neovim")).env("SCRIPT", data("neovim.lua"));
    neovim
        .env("REWRITE", env!("CARGO_BIN_EXE_rewrite"))
        .env("XDG_CACHE_HOME", folder.path())
        .env("XDG_STATE_HOME", folder.path());
    assert_eq!(run(neovim.current_dir(&folder), "").status, Some(0));
    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    insta::assert_snapshot!(read("seen.txt") + &read("mine.rules"));
}

fn frame_message(message: Value) -> String {
    format!("Content-Length: {}\r\n\r\n{message}", message.to_string().len())
}

/// The server's messages in a session that opens `text`, and then makes the requests.
fn session(text: &str, requests: impl Iterator<Item = (&'static str, Value)>) -> Vec<Value> {
    let document = json!({"uri": "untitled:a", "languageId": "rules", "version": 1, "text": text});
    let start = [
        json!({"id": "start", "method": "initialize", "params": {"capabilities": {}}}),
        json!({"method": "initialized", "params": {}}),
        json!({"method": "textDocument/didOpen", "params": {"textDocument": document}}),
    ];
    let requests = requests
        .enumerate()
        .map(|(id, (method, params))| json!({"id": id, "method": method, "params": params}));
    let end = [json!({"id": "end", "method": "shutdown"}), json!({"method": "exit"})];
    let input: String = start.into_iter().chain(requests).chain(end).map(frame_message).collect();
    let output = run(&mut rewrite(&["lsp"]), &input).quiet();
    let bodies =
        output.split("Content-Length: ").skip(1).map(|message| message.split_once("\r\n\r\n").unwrap().1);
    bodies.map(|body| serde_json::from_str(body).unwrap()).collect()
}

#[test]
fn every_place_in_a_half_written_file_gets_an_answer() {
    let text = "\u{feff}// é𝄞\r\nrule a\u{a0}{ ?𝄞 = S_MO ?? ?x: { ?i.\r\nfn (?\nimport \"\npass p { a, }\n?";
    let places =
        (0..8).flat_map(|line| (0..36).map(move |character| json!({"line": line, "character": character})));
    let methods = ["textDocument/hover", "textDocument/completion", "textDocument/definition"];
    let at = |position| json!({"textDocument": {"uri": "untitled:a"}, "position": position});
    let messages =
        session(text, places.flat_map(|position| methods.map(|method| (method, at(position.clone())))));
    assert_eq!(
        messages.iter().filter(|message| message["id"].is_u64() && message["error"].is_null()).count(),
        8 * 36 * 3
    );
}

#[test]
fn a_bad_request_gets_an_error_and_the_server_goes_on() {
    let symbols = ("textDocument/documentSymbol", json!({"textDocument": {"uri": "untitled:a"}}));
    let messages =
        session(UNTIDY, [("textDocument/hover", json!({})), ("no/such", json!({})), symbols].into_iter());
    let answer = |id: u64| messages.iter().find(|message| message["id"] == id).unwrap();
    assert_eq!([&answer(0)["error"]["code"], &answer(1)["error"]["code"]], [-32602, -32601]);
    assert_eq!(answer(2)["result"][0]["name"], "MOVES");
}

#[test]
fn a_message_over_the_limit_is_an_error() {
    run(&mut rewrite(&["lsp"]), "Content-Length: 99999999999999\r\n\r\n").fails(1, "limit of 64 MiB");
    run(&mut rewrite(&["lsp"]), &"X".repeat(10_000)).fails(1, "header exceeds the limit");
}

#[test]
fn an_exit_without_shutdown_is_an_error() {
    let initialize = json!({"id": 0, "method": "initialize", "params": {"capabilities": {}}});
    let start = frame_message(initialize) + &frame_message(json!({"method": "initialized", "params": {}}));
    for end in [frame_message(json!({"method": "exit"})), String::new()] {
        run(&mut rewrite(&["lsp"]), &format!("{start}{end}")).fails(1, "without a `shutdown` request");
    }
}

#[test]
fn both_highlighters_know_every_keyword_of_the_grammar() {
    let textmate: Value =
        serde_json::from_str(include_str!("../../editors/vscode/rules.tmLanguage.json")).unwrap();
    let patterns = textmate["patterns"].as_array().unwrap().iter();
    let patterns: Vec<_> =
        patterns.map(|pattern| Regex::new(pattern["match"].as_str().unwrap()).unwrap()).collect();
    let vim = include_str!("../../editors/neovim/syntax/rewrite-rules.vim");
    let words = Regex::new(r#""([a-z][a-z_-]+)""#).unwrap();
    let keywords = words.captures_iter(include_str!("../../engine/dsl/grammar.pest"));
    // `lanes` is a function wherever it stands.
    for keyword in keywords.map(|found| found.unwrap()[1].to_owned()).filter(|word| word != "lanes") {
        let line = format!("{keyword} x");
        let covers = |pattern: &Regex| {
            pattern.find(&line).unwrap().is_some_and(|found| found.as_str().starts_with(&keyword))
        };
        assert!(patterns.iter().any(covers), "TextMate lacks `{keyword}`");
        assert!(vim.split([' ', '\n', '\\', '|', '(']).any(|word| word == keyword), "Vim lacks `{keyword}`");
    }
}
