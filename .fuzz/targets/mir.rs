//! Any text is refused with a report, or printed the same whether or not its lines are copied.

#![no_main]

use rewrite::diagnostic::{Diagnostic, Source};
use rewrite::mir::{Module, TargetOptions};

/// Borrowing an instruction or a block to edit it makes the printer spell it `afresh`.
fn reprint(text: &str, afresh: bool) -> Result<String, Diagnostic> {
    let cpu = if text.len().is_multiple_of(2) { "gfx90a" } else { "gfx1100" };
    let module = Module::split(&Source::new("fuzz.mir", text), &TargetOptions::for_cpu(cpu))?;
    let print = |index| {
        let mut function = module.function(index)?;
        for block in function.blocks().filter(|_| afresh) {
            function.block_mut(block);
            Vec::from_iter(function.instrs(block)).into_iter().for_each(|id| _ = &mut function[id]);
        }
        Ok(module.print(&function))
    };
    Ok(module.assemble((0..module.len()).map(print).collect::<Result<Vec<_>, Diagnostic>>()?).to_string())
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    match reprint(text, false) {
        Ok(printed) => {
            assert_eq!(reprint(text, true).ok().as_ref(), Some(&printed));
            drop(reprint(&printed, false));
        }
        Err(error) => drop(error.render(false)),
    }
});
