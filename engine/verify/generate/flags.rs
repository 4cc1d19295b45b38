//! Live-in lists and the `dead` and `killed` flags of physical registers, for generated functions.

use std::collections::BTreeSet;

use crate::analysis::access::{self, EXEC};
use crate::mir::{BlockId, Form, Function, Instr, Operand, Reg, RegFlags};
use crate::target::{Bank, Opcode, PhysReg};

type Live = BTreeSet<PhysReg>;

fn words(reg: Reg) -> impl Iterator<Item = PhysReg> {
    let whole = if let Reg::Phys(reg) = reg { reg } else { PhysReg { first: 0, halves: 0 } };
    (0..whole.halves)
        .step_by(2)
        .map(move |half| PhysReg { first: whole.first + u16::from(half), halves: whole.halves.min(2) })
}

/// Sets the live-ins and marks dead results, and with `marks_reads` last reads too.
pub fn add_liveness(function: &mut Function, marks_reads: bool) {
    let mut live_in = vec![Live::new(); function.block_count()];
    let mut is_settled = false;
    loop {
        let before = live_in.clone();
        for block in function.blocks().rev() {
            let live = function
                .block(block)
                .successors
                .iter()
                .flat_map(|next| &live_in[next.index()])
                .copied()
                .collect();
            live_in[block.index()] = walk(function, block, live, is_settled.then_some(marks_reads));
        }
        if std::mem::replace(&mut is_settled, before == live_in || function.block_count() == 1) {
            break;
        }
    }
    for (block, live) in function.blocks().zip(live_in) {
        let listed = live.into_iter().filter(|&reg| !function.info().reserved(reg)).map(|reg| (reg, !0));
        function.block_mut(block).live_ins = listed.collect();
    }
}

/// What is live at the top of a block. With `marking`, sets the flags on the way.
fn walk(function: &mut Function, block: BlockId, mut live: Live, marking: Option<bool>) -> Live {
    // A vector write under another `$exec` leaves some lanes of the earlier value in place.
    let (mut overwritten, mut at) = (Live::new(), function.last(block));
    while let Some(id) = at {
        at = function.prev(id);
        let (mut instr, info) = (function[id].clone(), function.info());
        if access::is_debug(&instr) || instr.bundled {
            continue;
        }
        let mark = |instr: &mut Instr, live: &Live, written: bool, flag: RegFlags| {
            let operands = instr.operands.iter_mut().filter_map(Operand::as_reg_mut);
            for operand in operands
                .filter(|it| it.flags.contains(RegFlags::DEF) == written && instr.opcode != Opcode::BUNDLE)
            {
                if matches!(operand.reg, Reg::Phys(reg) if !info.reserved(reg))
                    && !words(operand.reg).any(|word| live.contains(&word))
                {
                    operand.flags |= flag;
                }
            }
        };
        mark(&mut instr, &live, true, RegFlags::DEAD);
        let ended =
            access::writes(&instr).flat_map(|result| words(result.reg)).filter(|word| live.remove(word));
        overwritten.extend(ended.filter(|word| matches!(word.bank(), Bank::Vgpr | Bank::Agpr)));
        if marking == Some(true) {
            mark(&mut instr, &live, false, RegFlags::KILLED);
        }
        live.extend(access::reads(&instr).flat_map(|source| words(source.reg)));
        if function.form() == Form::Allocated && access::may_write(&instr, EXEC) {
            live.append(&mut overwritten);
        }
        if marking.is_some() {
            function[id] = instr;
        }
    }
    live
}
