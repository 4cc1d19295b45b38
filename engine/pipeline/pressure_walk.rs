//! Visiting a function where its register pressure rises.

use super::driver::RewriteDriver;
use crate::analysis::{BANKS, FunctionAnalyses};
use crate::diagnostic::Diagnostic;
use crate::matcher::can_start_match;
use crate::mir::{Form, InstrId};

/// The most consecutive rewrites at one instruction that may fail to lower its pressure.
const MAX_STALLED_REWRITES: u32 = 64;

/// The allocated registers at `id` of each bank that is over budget, and 0 for the other banks.
fn get_excess_pressure(function: &FunctionAnalyses, id: InstrId) -> [u32; 3] {
    let Some(mut tracker) = function.pressure() else { return [0; 3] };
    let pressure = tracker.get_pressure(function, id);
    let is_over_budget = |bank| tracker.banks_over_budget.contains(&bank);
    BANKS.map(|bank| if is_over_budget(bank) { pressure.allocated_count(bank, tracker.limits) } else { 0 })
}

/// Walks the function in reverse postorder. An instruction is visited if a rule names its opcode. If it
/// raises the pressure on a bank that is over budget, it is visited until no rule fires.
pub fn walk_by_pressure(driver: &mut RewriteDriver) -> Result<(), Diagnostic> {
    let Some(is_over_budget) =
        driver.get_function().pressure().map(|tracker| !tracker.banks_over_budget.is_empty())
    else {
        return Ok(());
    };
    for block in driver.get_function().cfg().reverse_postorder().collect::<Vec<_>>() {
        let (mut next, mut pressure) = (driver.get_function().first(block), [0; 3]);
        while let Some(id) = next {
            if driver.get_dispatch(id).names_opcode {
                driver.visit(id)?;
            }
            if is_over_budget && can_start_match(driver.get_function(), id) {
                pressure = reduce_pressure_at(driver, id, pressure)?;
            }
            next = driver.get_function().next(id);
        }
    }
    Ok(())
}

/// A warning if the pass that has just run could not process the whole function.
pub fn explain_incomplete_pass(function: &FunctionAnalyses, pass: &str) -> Option<Diagnostic> {
    if function.form() == Form::Allocated || function.pressure().is_some() {
        return None;
    }
    let name = function.name();
    Some(match function.form() {
        Form::Ssa => Diagnostic::warning(format!("`{pass}` leaves `{name}` as it is: it is in SSA form"))
            .help("stop llc later, with `-stop-before=greedy`"),
        _ => Diagnostic::warning(format!("`{pass}` stopped early in `{name}`"))
            .help("it has a PHI, or too many long live ranges; the code is right, and LLVM does the rest"),
    })
}

/// Returns the pressure that remains at `id`. `previous` is that of the previous instruction.
fn reduce_pressure_at(
    driver: &mut RewriteDriver,
    id: InstrId,
    previous: [u32; 3],
) -> Result<[u32; 3], Diagnostic> {
    let mut pressure = get_excess_pressure(driver.get_function(), id);
    if pressure.iter().zip(previous).all(|(&current, previous)| current <= previous) {
        return Ok(pressure);
    }
    let (mut lowest, mut stalled_count) = (pressure.iter().sum(), 0);
    while stalled_count < MAX_STALLED_REWRITES {
        let rewrite_count = driver.committer.statistics.rewrite_count;
        driver.visit(id)?;
        if driver.committer.statistics.rewrite_count == rewrite_count
            || !can_start_match(driver.get_function(), id)
        {
            break;
        }
        pressure = get_excess_pressure(driver.get_function(), id);
        let total: u32 = pressure.iter().sum();
        (lowest, stalled_count) = if total < lowest { (total, 0) } else { (lowest, stalled_count + 1) };
    }
    Ok(pressure)
}
