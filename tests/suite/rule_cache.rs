//! The cache of checked rules never changes what a run does.

use std::fs;
use std::path::Path;

use crate::mir_text::file;
use crate::program::{Ran, rewrite, run};

fn run_with_cache(directory: &Path, cache_home: &str) -> Ran {
    let mut command = rewrite(&["--mcpu=gfx900", "--rules=main.rules", "-run-pass=peepholes"]);
    command
        .current_dir(directory)
        .env("XDG_CACHE_HOME", directory.join(cache_home))
        .env_remove("REWRITE_NO_CACHE");
    run(&mut command, &file("", "S_NOP 0"))
}

#[test]
fn an_edit_to_an_imported_file_invalidates_the_cache() {
    let directory = tempfile::tempdir().unwrap();
    let (directory, imported) = (directory.path(), directory.path().join("imported.rules"));
    fs::write(directory.join("main.rules"), "import shipped\nimport \"imported.rules\"").unwrap();
    // Neither the size nor the modification time changes.
    let write_rule = |replacement: &str| {
        fs::write(&imported, format!("rule r {{ S_NOP 0 => S_NOP {replacement} }}\nfn f(?unused) = 0"))
            .unwrap();
        fs::File::options().write(true).open(&imported).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    };
    for replacement in ["1", "2"] {
        write_rule(replacement);
        let [miss, hit] = [(); 2].map(|()| run_with_cache(directory, "cache"));
        assert!(miss.stdout.contains(&format!("S_NOP {replacement}")) && miss.stderr.contains("never used"));
        assert_eq!((hit.stdout, hit.stderr), (miss.stdout, miss.stderr));
        assert!(fs::read_dir(directory.join("cache/rewrite/rules")).unwrap().count() > 0);
    }
    // A cache directory that cannot be created is no error.
    run_with_cache(directory, "main.rules").fails(0, "never used");
    write_rule("x");
    for _ in 0..2 {
        run_with_cache(directory, "cache").fails(1, "unknown name `x`");
    }
}
