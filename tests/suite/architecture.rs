//! The import graph between the files of the engine's core.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use fancy_regex::Regex;

/// The directories whose files must form no cycle. Each may import only itself and earlier ones among these.
const LAYERS: [&str; 5] = ["analysis", "transform", "matcher", "saturate", "pipeline"];
/// The directories that no layer may import.
const HIGHER_DIRECTORIES: [&str; 4] = ["lint", "verify", "compile", "cli"];

/// The components of a module or item path, relative to the crate root.
type ItemPath = Vec<String>;
type ImportGraph = BTreeMap<ItemPath, BTreeSet<ItemPath>>;

/// The source of each module under `engine/`, without comments and tests.
fn read_modules() -> BTreeMap<ItemPath, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("engine");
    let mut modules = BTreeMap::new();
    for entry in walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap) {
        let relative = entry.path().strip_prefix(&root).unwrap().with_extension("");
        if entry.path().extension().is_some_and(|extension| extension == "rs") && !relative.ends_with("tests")
        {
            let components = relative.iter().map(|name| name.to_str().unwrap().to_owned());
            let text = std::fs::read_to_string(entry.path()).unwrap();
            let lines = text
                .lines()
                .take_while(|line| *line != "mod tests {")
                .filter(|line| !line.trim().starts_with("//"));
            modules
                .insert(components.filter(|name| name != "mod").collect(), Vec::from_iter(lines).join("\n"));
        }
    }
    modules
}

/// The absolute paths in the `use` declarations of `module`, and those in its code that start with `super` or `crate`.
fn find_paths(module: &ItemPath, source: &str) -> Vec<ItemPath> {
    let pattern =
        Regex::new(r"(?m)^\s*(?:pub\S* )?use ([^;]+);|(?<!\(in )\b((?:super|crate)(?:::\w+)+)").unwrap();
    let mut paths = Vec::new();
    for captures in pattern.captures_iter(source).map(Result::unwrap) {
        let tree = captures.get(1).or(captures.get(2)).unwrap().as_str();
        let (mut current, mut prefixes) = (module.clone(), vec![module.clone()]);
        for piece in format!("{tree},").split_inclusive(['{', '}', ',']) {
            let (names, delimiter) = piece.split_at(piece.len() - 1);
            for name in names.split("::").filter_map(|name| name.split_whitespace().next()) {
                match name {
                    "crate" => current.clear(),
                    "super" => drop(current.pop()),
                    "self" => {}
                    _ => current.push(name.to_owned()),
                }
            }
            if delimiter == "{" {
                prefixes.push(current.clone());
                continue;
            }
            if !names.trim().is_empty() {
                paths.push(current);
            }
            if delimiter == "}" {
                prefixes.pop();
            }
            current = prefixes.last().unwrap().clone();
        }
    }
    paths
}

/// The module that defines the item at `path`, following the re-exports of `LAYERS`.
fn resolve_module(paths: &BTreeMap<ItemPath, Vec<ItemPath>>, path: &[String]) -> ItemPath {
    let length = (0..=path.len()).rfind(|&length| paths.contains_key(&path[..length])).unwrap_or(0);
    let (module, name) = (&path[..length], path.get(length));
    let mut imports = paths.get(module).into_iter().flatten();
    match imports.find(|import| import.last() == name && import[..] != path[..=length]) {
        Some(reexport) if LAYERS.contains(&path[0].as_str()) => resolve_module(paths, reexport),
        _ => module.to_vec(),
    }
}

/// For each module in `LAYERS`, the other modules that it imports.
fn build_import_graph() -> ImportGraph {
    let modules = read_modules().into_iter();
    let paths: BTreeMap<_, _> =
        modules.map(|(module, source)| (module.clone(), find_paths(&module, &source))).collect();
    let in_layers = paths.iter().filter(|(module, _)| LAYERS.contains(&module[0].as_str()));
    let resolve_imports = |(module, imports): (&ItemPath, &Vec<ItemPath>)| {
        let resolved = imports.iter().map(|path| resolve_module(&paths, path));
        (module.clone(), resolved.filter(|other| other != module && !other.is_empty()).collect())
    };
    in_layers.map(resolve_imports).collect()
}

/// The modules that are in a cycle or import one: what remains after a topological sort.
fn find_cyclic_modules(mut graph: ImportGraph) -> Vec<String> {
    while let Some(leaf) =
        graph.iter().find(|(_, imports)| imports.iter().all(|other| !graph.contains_key(other)))
    {
        graph.remove(&leaf.0.clone());
    }
    graph.into_keys().map(|module| module.join("::")).collect()
}

#[test]
fn no_files_of_the_core_import_each_other() {
    let mut graph = build_import_graph();
    assert_eq!(find_cyclic_modules(graph.clone()), [""; 0]);
    // The editor imports the manager only through a re-export, so this also checks that those are followed.
    let [editor, manager] =
        [["transform", "editor"], ["analysis", "manager"]].map(|path| path.map(str::to_owned).to_vec());
    graph.get_mut(&manager).unwrap().insert(editor);
    assert!(find_cyclic_modules(graph).contains(&"analysis::manager".to_owned()));
}

#[test]
fn layers_import_no_higher_directory() {
    for (module, imports) in build_import_graph() {
        // The first two layers know nothing of the rule language.
        let level = LAYERS.iter().position(|&layer| layer == module[0]).unwrap();
        for directory in imports.iter().map(|import| import[0].as_str()) {
            let is_higher = LAYERS[level + 1..].contains(&directory)
                || HIGHER_DIRECTORIES.contains(&directory)
                || directory == "dsl" && level < 2;
            assert!(!is_higher, "{} imports {directory}", module.join("::"));
        }
    }
}

#[test]
fn only_the_editor_borrows_an_analysed_function_mutably() {
    let modules = read_modules().into_iter();
    let callers = modules.filter(|(_, source)| source.contains(".split_for_edit("));
    assert_eq!(Vec::from_iter(callers.map(|(module, _)| module.join("::"))), ["transform::editor"]);
}

#[test]
fn the_command_line_names_no_private_module() {
    let modules = read_modules();
    let crate_root = &modules[&["lib".to_owned()][..]];
    let private_modules = BTreeSet::from_iter(
        crate_root.lines().filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';')),
    );
    assert!(private_modules.contains("matcher"), "no private module declarations found in lib.rs");
    for (module, source) in modules.iter().filter(|(module, _)| module[0] == "cli") {
        for path in find_paths(module, source) {
            let is_private = path.first().is_some_and(|name| private_modules.contains(name.as_str()));
            assert!(!is_private, "{} names the private path {}", module.join("::"), path.join("::"));
        }
    }
}
