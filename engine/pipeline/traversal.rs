//! The orders in which a pass visits instructions.

use super::committer::Cursor;
use super::driver::RewriteDriver;
use super::pressure_walk::walk_by_pressure;
use crate::analysis::Cfg;
use crate::diagnostic::Diagnostic;
use crate::dsl::Strategy;

/// Visits each instruction once.
pub fn traverse(driver: &mut RewriteDriver, strategy: Strategy) -> Result<(), Diagnostic> {
    let (function, is_backward) = (driver.get_function(), strategy == Strategy::Backward);
    let blocks = match strategy {
        Strategy::DepthFirst => Cfg::compute_preorder(function),
        Strategy::ReversePostorder => function.cfg().reverse_postorder().collect(),
        Strategy::ByPressure => return walk_by_pressure(driver),
        Strategy::Entry => {
            let first =
                function.blocks().next().and_then(|entry| function.instrs_from(function.first(entry)).next());
            return first.map_or(Ok(()), |id| driver.visit(id));
        }
        Strategy::Backward => function.blocks().rev().collect(),
        Strategy::Forward | Strategy::Saturate => function.blocks().collect(),
    };
    for block in blocks {
        let function = driver.get_function();
        driver.committer.cursor = Cursor {
            next: if is_backward { function.last(block) } else { function.first(block) },
            is_backward,
        };
        while let Some(id) = driver.committer.cursor.next {
            let function = driver.get_function();
            driver.committer.cursor.next = if is_backward { function.prev(id) } else { function.next(id) };
            driver.visit(id)?;
        }
    }
    Ok(())
}
