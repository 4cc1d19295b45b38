//! Any text is refused with a report, or gives rules that terminate and agree with the reference interpreter.

#![no_main]

use rewrite::{Mir, Rules, TargetOptions, format_rules};

const KERNEL: &str = include_str!("../../examples/kernel.mir");

libfuzzer_sys::fuzz_target!(|text: &str| {
    // An import would read whatever path the fuzzer spells.
    if text.contains("import") {
        return;
    }
    if let Ok(formatted) = format_rules("fuzz.rules", text) {
        assert_eq!(format_rules("fuzz.rules", &formatted).ok(), Some(formatted));
    }
    let rules = match Rules::parse("fuzz.rules", text) {
        Ok(rules) => rules,
        Err(error) => {
            return error.into_diagnostics().iter().take(2).for_each(|error| drop(error.render(false)));
        }
    };
    drop(rules.warnings());
    let results = [Rules::run, Rules::run_reference].map(|run| {
        let mut mir = Mir::parse("kernel.mir", KERNEL, &TargetOptions::for_cpu("gfx900"))
            .expect("the example is valid");
        run(&rules, &mut mir).map(|_| mir.to_string())
    });
    if let [Ok(actual), Ok(expected)] = results {
        assert_eq!(actual, expected);
    }
});
