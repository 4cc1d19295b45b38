//! Checking and committing rewrites, without the rule language.

use super::commit::WrittenInstr;
use super::*;
use crate::analysis::tests::{instr, parse_function};
use crate::analysis::{FunctionAnalyses, access};
use crate::mir::{BlockId, Function, Instr, InstrId, Operand, Reg, RegFlags, VReg};
use crate::target::{Bank, ModeSettings, Opcode, PhysReg};

const SSA_BODY: &str = "bb.0:
    %0:sreg_32 = S_MOV_B32 1
    %1:sreg_32 = S_MOV_B32 %0
    %2:sreg_32 = S_MOV_B32 %1
    S_ENDPGM 0, implicit %2";

fn print_instrs(function: &Function) -> Vec<String> {
    function.all_instrs().map(|id| function.display(&function[id]).to_string()).collect()
}

fn make_use(reg: impl Into<Reg>) -> Operand {
    Operand::with_flags(reg.into(), RegFlags::empty())
}

fn make_move(result: impl Into<Reg>, source: Operand) -> Instr {
    Instr::new(
        Opcode::from_name("S_MOV_B32").unwrap(),
        vec![Operand::with_flags(result.into(), RegFlags::DEF), source],
    )
}

fn sgpr(number: u32) -> Reg {
    Reg::Phys(PhysReg::general(Bank::Sgpr, number, 32).unwrap())
}

/// A rewrite that sets the operand at `operand_index` of `id`.
fn edit_operand(function: &Function, id: InstrId, operand_index: usize, operand: Operand) -> Rewrite {
    let (mut rewrite, mut instr) = (Rewrite::new(id), function[id].clone());
    instr.operands[operand_index] = operand;
    rewrite.insert(Insertion { based_on: Some(id), ..Insertion::new(instr, id, InsertPosition::Replace) });
    rewrite
}

/// Checks `rewrite` for a match of its root alone.
fn check_at_root(function: &FunctionAnalyses, rewrite: &mut Rewrite) -> Result<(), Violation> {
    let instrs = [MatchedInstr {
        id: rewrite.root,
        instr: &function[rewrite.root],
        role: MatchRole::Sequence,
        is_kept: false,
        names_implicit_operands: false,
        names_implicit_defs: false,
        has_constant_result: false,
    }];
    check_rewrite(function, &Match { instrs: &instrs, ..Match::default() }, rewrite)
        .map_err(|error| error.violation)
}

#[test]
fn a_commit_reports_what_it_wrote_and_removed() {
    let mut function = parse_function("", SSA_BODY);
    let mut editor = Editor::new(&mut function, None);
    let mut rewrite = edit_operand(&editor, instr(2), 1, Operand::Imm(1));
    rewrite.dead_candidates.extend([instr(0), instr(1)]);
    check_at_root(&editor, &mut rewrite).unwrap();
    let delta = commit(&mut editor, &mut rewrite);
    assert_eq!(delta.written[..], [WrittenInstr { id: instr(2), anchor: Some(instr(2)) }]);
    let removed = Vec::from_iter(delta.removed_instrs(&editor).map(|old| editor.display(old).to_string()));
    assert_eq!(
        removed,
        ["%2:sreg_32 = S_MOV_B32 %1", "%1:sreg_32 = S_MOV_B32 %0", "%0:sreg_32 = S_MOV_B32 1"]
    );
    assert_eq!(print_instrs(&editor), ["%2:sreg_32 = S_MOV_B32 1", "S_ENDPGM 0, implicit %2"]);
}

#[test]
fn a_commit_allocates_only_the_placeholders_that_the_rewrite_names() {
    let mut function = parse_function("", SSA_BODY);
    let mut editor = Editor::new(&mut function, None);
    let (mut rewrite, class) = (Rewrite::new(instr(1)), editor.vreg(VReg::from_index(0)).class.unwrap());
    let [_unused, mut temporary] = [(); 2].map(|()| rewrite.placeholders.new_vreg(&editor, class).unwrap());
    assert_eq!(
        (editor.bits(temporary.into()), access::bank(&editor, temporary.into())),
        (Some(32), Some(Bank::Sgpr))
    );
    for new in [make_move(temporary, Operand::Imm(1)), make_move(VReg::from_index(1), make_use(temporary))] {
        rewrite.insert(Insertion::new(new, instr(1), InsertPosition::Replace));
    }
    check_at_root(&editor, &mut rewrite).unwrap();
    assert_eq!(editor.vreg_count(), 3);
    commit(&mut editor, &mut rewrite).allocated.resolve_vreg(&mut temporary);
    assert_eq!((editor.vreg_count(), temporary), (4, VReg::from_index(3)));
    assert_eq!(print_instrs(&editor)[1..3], ["%3:sreg_32 = S_MOV_B32 1", "%1:sreg_32 = S_MOV_B32 %3"]);
}

#[test]
fn illegal_rewrites_name_their_violation() {
    let mut function = parse_function("", SSA_BODY);
    let editor = Editor::new(&mut function, None);
    let check_source = |operand| check_at_root(&editor, &mut edit_operand(&editor, instr(1), 1, operand));
    assert!(matches!(check_source(make_use(VReg::from_index(0))), Err(Violation::Unchanged)));
    assert!(matches!(check_source(make_use(VReg::from_index(2))), Err(Violation::UndefinedSource(_))));
    let vgpr = Reg::Phys(PhysReg::general(Bank::Vgpr, 0, 32).unwrap());
    assert!(matches!(check_source(make_use(vgpr)), Err(Violation::NotEncodable(..))));
    let mut removal = Rewrite::new(instr(1));
    removal.remove(instr(1));
    assert!(matches!(check_at_root(&editor, &mut removal), Err(Violation::LiveResult(_))));
}

#[test]
fn a_rule_that_assumes_a_changed_mode_setting_is_rejected() {
    let body = "bb.0:
        S_SETREG_IMM32_B32_mode 0, 2305, implicit-def $mode, implicit $mode
        $sgpr0 = S_MOV_B32 1";
    let mut function = parse_function("", body);
    let editor = Editor::new(&mut function, None);
    let check_assuming = |assumed_mode| {
        let matched = Match { assumed_mode, ..Match::default() };
        check_rewrite(&editor, &matched, &mut edit_operand(&editor, instr(1), 1, Operand::Imm(2)))
            .map_err(|error| error.violation)
    };
    assert!(matches!(check_assuming(ModeSettings::FP32_OUTPUT_DENORMALS), Err(Violation::ModeChanged)));
    assert!(check_assuming(ModeSettings::IEEE).is_ok());
}

#[test]
fn a_new_use_clears_kill_flags_and_adds_live_ins() {
    let body = "bb.0:
        liveins: $sgpr0, $sgpr1
        $sgpr2 = S_MOV_B32 killed $sgpr0
        S_NOP 0, implicit $sgpr0_sgpr1
        bb.1:
        $sgpr3 = S_MOV_B32 0";
    let mut function = parse_function("tracksRegLiveness: true", body);
    let mut editor = Editor::new(&mut function, None);
    let mut rewrite = edit_operand(&editor, instr(2), 1, make_use(sgpr(0)));
    commit(&mut editor, &mut rewrite);
    assert_eq!(print_instrs(&editor)[0], "$sgpr2 = S_MOV_B32 $sgpr0");
    let block = BlockId::from_index(1);
    assert_eq!(editor.live_in(block, sgpr(0)), 0b11);
    let mut rewrite = edit_operand(&editor, instr(2), 1, Operand::Imm(0));
    commit(&mut editor, &mut rewrite);
    prune_live_ins(&mut editor);
    assert_eq!(editor.live_in(block, sgpr(0)), 0);
}

#[test]
fn only_redirect_needs_live_in_lists() {
    let body = "bb.0:
        S_BRANCH %bb.1
        bb.1:
        S_CBRANCH_SCC1 %bb.3, implicit undef $scc
        bb.2:
        S_NOP 0
        bb.3:
        S_ENDPGM 0";
    let mut function = parse_function("", body);
    let mut editor = Editor::new(&mut function, None);
    let [entry, root_block, fallthrough, exit] = [0, 1, 2, 3].map(BlockId::from_index);
    let mut redirect = Rewrite::new(instr(1));
    redirect.edge_edits.push(EdgeEdit::Redirect { from: entry, to: exit });
    assert!(matches!(check_at_root(&editor, &mut redirect), Err(Violation::UntrackedLiveness)));
    let mut unlink = Rewrite::new(instr(1));
    unlink.remove(instr(1));
    unlink.edge_edits.push(EdgeEdit::Unlink(exit));
    check_at_root(&editor, &mut unlink).unwrap();
    commit(&mut editor, &mut unlink);
    assert_eq!(editor.block(root_block).successors, [fallthrough]);
    assert_eq!(editor.cfg().predecessors(exit), [fallthrough]);
}

#[test]
fn only_an_outer_bundle_member_can_be_removed_and_only_with_a_clobber() {
    let body = "bb.0:\nBUNDLE {\nS_NOP 0\nS_NOP 1\nS_NOP 2\n}\nS_NOP 3";
    let mut function = parse_function("", body);
    let editor = Editor::new(&mut function, None);
    let can_remove = |index, clobbered: &[Reg]| {
        let mut rewrite = Rewrite::new(instr(4));
        rewrite.remove(instr(index));
        rewrite.clobbered.extend(clobbered);
        check_at_root(&editor, &mut rewrite).is_ok()
    };
    assert_eq!([0, 1, 2, 3].map(|index| can_remove(index, &[sgpr(0)])), [false, true, false, true]);
    assert!(!can_remove(3, &[]));
}

/// Applies seeded random edits to a loop, and calls `after_edit` after each.
fn edit_randomly(body: &str, regs: &[Reg], after_edit: impl Fn(&Editor)) {
    for seed in 0..20 {
        let (mut function, mut random) = (parse_function("", body), fastrand::Rng::with_seed(seed));
        let mut editor = Editor::new(&mut function, None);
        for _ in 0..40 {
            let ids = Vec::from_iter(editor.all_instrs());
            let id = ids[random.usize(..ids.len())];
            let source = if random.bool() {
                make_use(regs[random.usize(..regs.len())])
            } else {
                Operand::Imm(random.i64(0..3))
            };
            let new = make_move(regs[random.usize(..regs.len())], source);
            match random.u8(..3) {
                0 if editor[id].opcode == new.opcode => editor.remove(id),
                1 if editor[id].opcode == new.opcode => drop(editor.replace(id, new)),
                _ => drop(editor.insert_before(id, new)),
            }
            after_edit(&editor);
            editor.verify();
        }
    }
}

const LOOP_BODY: &str = "S_NOP 0
    bb.1:
    S_CBRANCH_SCC1 %bb.3, implicit undef $scc
    bb.2:
    S_BRANCH %bb.1
    bb.3:
    S_ENDPGM 0";

#[test]
fn incremental_pressure_equals_recomputed_pressure() {
    let defs = [0, 1, 2, 0].map(|number| format!("%{number}:sreg_32 = S_MOV_B32 0\n")).concat();
    edit_randomly(
        &format!("bb.0:\n{defs}{LOOP_BODY}"),
        &[0, 1, 2].map(|index| VReg::from_index(index).into()),
        |editor| {
            let (mut actual, mut expected) = (Vec::new(), Vec::new());
            editor
                .pressure()
                .unwrap()
                .for_each_pressure(editor, |_, pressure| actual.push(pressure))
                .unwrap();
            editor
                .compute_pressure()
                .unwrap()
                .for_each_pressure(editor, |_, pressure| expected.push(pressure))
                .unwrap();
            assert_eq!(actual, expected);
        },
    );
}

#[test]
fn incremental_scalar_values_equal_recomputed_ones() {
    edit_randomly(&format!("bb.0:\n{LOOP_BODY}"), &[0, 1, 2].map(sgpr), |editor| {
        let end = crate::analysis::scalar_values::ProgramPoint::BlockEnd(BlockId::from_index(3));
        assert!(editor.scalar_values().get_value(editor, end, PhysReg::EXEC).is_some());
    });
}

#[test]
#[should_panic(expected = "stale def-use chain")]
fn verification_detects_an_edit_that_bypasses_the_editor() {
    let mut function = parse_function("", SSA_BODY);
    let mut editor = Editor::new(&mut function, None);
    editor.unindexed_mut()[instr(1)].operands[1] = Operand::Imm(0);
    editor.verify();
}
