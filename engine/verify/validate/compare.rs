//! Comparing what two runs did, and describing the first difference.

use std::fmt;

use crate::mir::{InstrId, Operand, RegFlags};
use crate::target::{Opcode, PhysReg};

use crate::verify::program::Program;
use crate::verify::simulate::{
    DwordAddress, End, EventRecord, Observation, StoredDword, Stores, Trace, Values, get_initial_dword,
    iterate_lanes,
};
use crate::verify::term::Space;

const MOST_INPUTS_SHOWN: usize = 24;

/// A way in which the second version fails to do what the first does.
#[derive(Clone, Debug)]
pub struct Difference {
    /// What differs.
    pub summary: String,
    /// Each version's instruction and value.
    pub sides: [String; 2],
    /// The state on entry, in the lane concerned.
    pub inputs: String,
    /// Whether branch conditions were changed on the way, so that no input need lead there.
    pub steered: bool,
    /// An opcode without exact semantics, if the difference depends on what it computes. It may then not be real.
    pub missing_semantics: Option<Opcode>,
}

impl fmt::Display for Difference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { summary, sides: [before, after], inputs, steered, missing_semantics } = self;
        write!(formatter, "{summary}\n  before: {before}\n  after:  {after}\n  inputs: {inputs}")?;
        if let Some(opcode) = missing_semantics {
            write!(
                formatter,
                "\n  note:   this depends on the missing semantics of {}, and may not be real",
                opcode.name()
            )?;
        }
        if *steered {
            write!(formatter, "\n  note:   some branches were steered, alike in both versions")?;
        }
        Ok(())
    }
}

pub type Run<'a> = (&'a Program<'a>, &'a Trace);

/// What differs, what each side has, and in which lane.
pub struct Mismatch(pub String, pub [String; 2], pub usize);

pub fn first_difference(runs: [Run; 2], values: &Values, trial: usize, steered: bool) -> Option<Difference> {
    Some(describe_mismatch(find_mismatch(runs, values)?, runs[0].0, values, trial, steered))
}

pub fn describe_mismatch(
    Mismatch(summary, sides, lane): Mismatch,
    program: &Program,
    values: &Values,
    trial: usize,
    steered: bool,
) -> Difference {
    let cells = [&program.cells.scalars, &program.cells.vectors].into_iter().zip([0, lane as u32]);
    let mut registers: Vec<_> = cells
        .flat_map(|(cells, lane)| cells.iter().filter_map(move |cell| Some((cell.physical()?, lane))))
        .collect();
    registers.retain(|&(reg, _)| {
        program.is_defined_on_entry(reg) && !PhysReg::EXEC.contains(reg) && reg != PhysReg::MODE
    });
    registers.sort();
    let mut inputs = format!("trial {trial}, $exec = {:#x}", values.exec);
    for &(reg, lane) in registers.iter().take(MOST_INPUTS_SHOWN) {
        inputs += &format!(
            ", ${reg} = {:#x}",
            values.register(reg, lane) & if reg == PhysReg::SCC { 1 } else { !0 }
        );
    }
    if registers.len() > MOST_INPUTS_SHOWN {
        inputs += &format!(" and {} more", registers.len() - MOST_INPUTS_SHOWN);
    }
    Difference { summary, sides, inputs, steered, missing_semantics: None }
}

pub fn locate(program: &Program, id: InstrId) -> String {
    let function = program.function;
    let mut instr = function[id].clone();
    instr.memory = None;
    format!("bb.{}: {}", function.block(function.block_of(id)).number(), function.display(&instr))
}

fn find_mismatch(runs: [Run; 2], values: &Values) -> Option<Mismatch> {
    let [(_, old), (_, new)] = runs;
    for number in 0..old.events.len().max(new.events.len()) {
        match (old.events.get(number), new.events.get(number)) {
            (Some(before), Some(after)) if before.identity == after.identity => {
                let program = runs[0].0;
                let is_scratch_dead = number + 1 == old.events.len()
                    && old.end == End::Finished
                    && program.function.info().is_entry;
                let position = || format!("by {}", locate(program, before.instr));
                let mismatch = compare_events(runs, [before, after], |_| true).or_else(|| {
                    compare_stores([&before.stores, &after.stores], values, number, is_scratch_dead, position)
                });
                if mismatch.is_some() {
                    return mismatch;
                }
            }
            // Nothing is known of what a run would have done after it was stopped.
            (None, _) if old.end != End::Finished => return None,
            (_, None) if new.end == End::Undefined => return None,
            (_, None) if old.end != End::Finished && new.end != End::Finished => return None,
            (before, after) => {
                let side = |(program, trace): Run, event: Option<&EventRecord>| match event {
                    Some(event) => locate(program, event.instr),
                    None if trace.end == End::Finished => "the function has ended".to_owned(),
                    None => "it is still in a loop".to_owned(),
                };
                let lane = before.or(after).map_or(0, |event| event.exec.trailing_zeros() as usize % 64);
                let sides = [side(runs[0], before), side(runs[1], after)];
                return Some(Mismatch(format!("event {} is not the same", number + 1), sides, lane));
            }
        }
    }
    if old.end != End::Finished || new.end == End::Undefined {
        return None;
    }
    if new.end == End::CutShort {
        let sides = ["the function has ended", "it is still in a loop"].map(str::to_owned);
        return Some(Mismatch("it does not end".to_owned(), sides, 0));
    }
    compare_stores([&old.last_stores, &new.last_stores], values, old.events.len(), false, || {
        "by the end".to_owned()
    })
    .or_else(|| compare_faults(runs))
    .or_else(|| compare_callee_saved_registers(runs))
}

/// Compares the bytes stored before event number `epoch`. The second version may not store any other byte, since
/// another thread may own it.
fn compare_stores(
    [old, new]: [&Stores; 2],
    values: &Values,
    epoch: usize,
    is_scratch_dead: bool,
    position: impl Fn() -> String,
) -> Option<Mismatch> {
    let get_both =
        |dword: &DwordAddress| [old, new].map(|stores| stores.get(dword).copied().unwrap_or_default());
    let differs = |dword: &&DwordAddress| {
        let [before, after] = get_both(dword);
        let final_value = after.value | get_initial_dword(values, epoch, 0, **dword) & !after.written;
        let wrong_bits = (before.value ^ final_value) & before.written & !before.undefined & !after.undefined;
        let wrong_policies = (before.policies ^ after.policies) & after.written;
        wrong_bits | wrong_policies | after.written & !before.written != 0
    };
    let live = old.keys().chain(new.keys()).filter(|dword| !is_scratch_dead || dword.space != Space::Scratch);
    let dword = live.filter(differs).min()?;
    let describe = |stored: StoredDword| {
        if stored.written == 0 {
            return format!("nothing stored {}", position());
        }
        let byte = |index: u32| {
            if stored.written >> (8 * index) & 1 == 1 {
                format!("{:02x}", stored.value >> (8 * index) & 0xff)
            } else {
                "--".to_owned()
            }
        };
        let policy = stored.policies.to_le_bytes().into_iter().max().unwrap_or(0);
        format!("bytes {} with cache policy {policy} stored {}", [0, 1, 2, 3].map(byte).join(" "), position())
    };
    let DwordAddress { space, lane, address } = *dword;
    let summary = format!("{} memory at {address:#x} differs in lane {lane}", space.name());
    Some(Mismatch(summary, get_both(dword).map(describe), lane.into()))
}

fn compare_faults([(_, old), (program, new)]: [Run; 2]) -> Option<Mismatch> {
    let allowed = old.get_faulted_lanes();
    let &(id, lanes) = new.faults.iter().find(|(_, lanes)| lanes & !allowed != 0)?;
    let lane = iterate_lanes(lanes & !allowed).next()?;
    let summary = format!("an access violates its alignment, size or address range in lane {lane}");
    Some(Mismatch(summary, ["every access is valid".to_owned(), locate(program, id)], lane))
}

pub fn compare_callee_saved_registers(
    [(old_program, old), (new_program, new)]: [Run; 2],
) -> Option<Mismatch> {
    let ((old_return, expected), (new_return, actual)) =
        old.unrestored.as_ref().zip(new.unrestored.as_ref())?;
    let reg = actual.iter().find(|reg| !expected.contains(reg))?;
    let sides = [
        format!("restored at {}", locate(old_program, *old_return)),
        format!("modified at {}", locate(new_program, *new_return)),
    ];
    Some(Mismatch(format!("the caller's ${reg} is not preserved"), sides, 0))
}

/// Compares the items of two events that pass `is_compared`.
pub fn compare_events(
    runs: [Run; 2],
    events: [&EventRecord; 2],
    is_compared: impl Fn(&Observation) -> bool,
) -> Option<Mismatch> {
    let ([(program, old), (_, new)], [before, after]) = (runs, events);
    for observed in before.observed.iter().filter(|observed| is_compared(observed)) {
        let other =
            after.observed.iter().find(|other| (other.item, other.word) == (observed.item, observed.word));
        let varying = observed.varying || other.is_some_and(|other| other.varying);
        let lanes = if varying { before.exec } else { 1 };
        let differs = |&lane: &usize| {
            let (value, undefined) = old.word(observed, lane);
            other.map_or(undefined != !0, |other| {
                let (actual, tainted) = new.word(other, lane);
                (value ^ actual) & !undefined & !tainted != 0
            })
        };
        let Some(lane) = iterate_lanes(lanes).find(differs) else { continue };
        let side = |(program, trace): Run, event: &EventRecord, observed: Option<&Observation>| {
            let value = observed
                .map_or("nothing".to_owned(), |observed| format!("{:#010x}", trace.word(observed, lane).0));
            format!("{value} at {}", locate(program, event.instr))
        };
        let function = program.function;
        let mut what = match observed.operand.map(|index| function[before.instr].operands[index]) {
            Some(Operand::Reg(operand)) => {
                function.display_operand(&Operand::with_flags(operand.reg, RegFlags::empty())).to_string()
            }
            _ => observed.item.to_string(),
        };
        if before.observed.iter().any(|other| other.item == observed.item && other.word > 0) {
            what = format!("word {} of {what}", observed.word);
        }
        let summary =
            if varying { format!("{what} differs in lane {lane}") } else { format!("{what} differs") };
        let lane = if varying { lane } else { before.exec.trailing_zeros() as usize % 64 };
        return Some(Mismatch(
            summary,
            [side(runs[0], before, Some(observed)), side(runs[1], after, other)],
            lane,
        ));
    }
    None
}
