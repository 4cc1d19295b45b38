//! The analyses, against naive definitions on seeded random functions and on small examples.

use std::fmt::Write;
use std::sync::Arc;

use super::scalar_values::ProgramPoint;
use super::{FunctionAnalyses, has_memory_dependence};
use crate::diagnostic::Source;
use crate::mir::{AliasOracle, BlockId, CompilerFacts, Function, InstrId, Module, Reg, TargetOptions, VReg};
use crate::target::{Bank, ModeSettings, PhysReg};

const SEED_COUNT: u64 = 100;
const VREG_COUNT: usize = 4;

/// A gfx900 function with the YAML `fields`, and `body` as the lines of its body.
pub(crate) fn parse_function(fields: &str, body: &str) -> Function {
    let body: String = body.lines().map(|line| format!("  {}\n", line.trim())).collect();
    let source = Source::new("test.mir", format!("name: f\n{fields}\nbody: |\n{body}"));
    Module::split(&source, &TargetOptions::for_cpu("gfx900")).unwrap().function(0).unwrap()
}

/// The instruction at `index` in layout order, as parsed.
pub(crate) fn instr(index: usize) -> InstrId {
    InstrId::from_index(index)
}

/// A function with random edges, irreducible loops and unreachable blocks included, and random accesses to
/// the halves of `VREG_COUNT` register pairs.
fn generate_function(seed: u64) -> Function {
    let mut random = fastrand::Rng::with_seed(seed);
    let (block_count, mut body) = (random.usize(2..10), String::new());
    for block in 0..block_count {
        let mut successors =
            Vec::from_iter((0..random.usize(1..3)).map(|_| format!("%bb.{}", random.usize(1..block_count))));
        successors.dedup();
        writeln!(body, "bb.{block}:\nsuccessors: {}", successors.join(", ")).unwrap();
        for vreg in (0..VREG_COUNT).filter(|_| block == 0) {
            writeln!(body, "%{vreg}:vreg_64 = V_MOV_B64_PSEUDO 0, implicit $exec").unwrap();
        }
        for _ in 0..random.usize(1..4) {
            let [def, source] =
                [(); 2].map(|()| format!("%{}.sub{}", random.usize(..VREG_COUNT), random.usize(..2)));
            writeln!(body, "{def}:vreg_64 = V_NOT_B32_e32 {source}, implicit $exec").unwrap();
        }
    }
    parse_function("", &body)
}

/// The blocks that a path from one of `starts` reaches without entering `avoided`.
fn find_reachable(function: &Function, starts: &[BlockId], avoided: Option<BlockId>) -> Vec<BlockId> {
    let (mut reached, mut worklist) = (Vec::new(), starts.to_vec());
    while let Some(block) = worklist.pop() {
        if Some(block) != avoided && !reached.contains(&block) {
            reached.push(block);
            worklist.extend(&function.block(block).successors);
        }
    }
    reached
}

#[test]
fn a_dominator_is_on_every_path_from_the_entry() {
    for seed in 0..SEED_COUNT {
        let mut function = generate_function(seed);
        let (analyses, entry) = (FunctionAnalyses::new(&mut function, None), [BlockId::from_index(0)]);
        let reachable = find_reachable(&analyses, &entry, None);
        assert!(
            analyses.blocks().all(|block| analyses.cfg().is_reachable(block) == reachable.contains(&block))
        );
        for &dominator in &reachable {
            let undominated = find_reachable(&analyses, &entry, Some(dominator));
            for &block in &reachable {
                assert_eq!(
                    analyses.dominators().dominates(dominator, block),
                    !undominated.contains(&block),
                    "seed {seed}"
                );
            }
        }
    }
}

#[test]
fn loops_are_the_cycles_and_agree_with_natural_loops() {
    for seed in 0..SEED_COUNT {
        let mut function = generate_function(seed);
        let analyses = FunctionAnalyses::new(&mut function, None);
        let (loop_info, reachable) =
            (analyses.loop_info(), Vec::from_iter(analyses.cfg().reverse_postorder()));
        for edges in loop_info.back_edges().chunk_by(|first, second| first.header == second.header) {
            let header = edges[0].header;
            if !edges.iter().all(|edge| analyses.dominators().dominates(header, edge.latch)) {
                continue;
            }
            for &block in &reachable {
                let reached = find_reachable(&analyses, &[block], Some(header));
                let expected = block == header || edges.iter().any(|edge| reached.contains(&edge.latch));
                assert_eq!(loop_info.contains(header, block), expected, "seed {seed}");
                assert_eq!(loop_info.blocks(header).contains(&block), expected, "seed {seed}");
            }
        }
        for &block in &reachable {
            let is_in_cycle =
                find_reachable(&analyses, &analyses.block(block).successors, None).contains(&block);
            assert_eq!(loop_info.depth(block) > 0, is_in_cycle, "seed {seed}");
            assert_eq!(loop_info.depth(block) as usize, loop_info.enclosing_headers(block).count());
        }
    }
}

/// Whether some path from `start` reads `reg` before it writes it.
fn is_live_before(function: &Function, start: InstrId, reg: Reg) -> bool {
    let (mut visited, mut worklist) = (Vec::new(), vec![start]);
    while let Some(id) = worklist.pop() {
        if super::access::may_read(function, &function[id], reg) {
            return true;
        }
        if !visited.contains(&id) && super::access::overwritten(&function[id], reg) == 0 {
            visited.push(id);
            let successors = function.block(function.block_of(id)).successors.iter();
            worklist.extend(function.next(id).map_or_else(
                || successors.filter_map(|&block| function.first(block)).collect(),
                |next| vec![next],
            ));
        }
    }
    false
}

#[test]
fn intervals_are_exact_and_the_block_scan_is_conservative() {
    for seed in 0..SEED_COUNT {
        let mut function = generate_function(seed);
        let analyses = FunctionAnalyses::new(&mut function, None);
        let (mut tracker, limits) = (analyses.pressure().unwrap(), analyses.limits());
        for id in analyses.cfg().reverse_postorder().flat_map(|block| analyses.instrs(block)) {
            let mut live_count = 0;
            for (vreg, dword) in (0..VREG_COUNT).map(VReg::from_index).flat_map(|vreg| [(vreg, 0), (vreg, 1)])
            {
                let reg = Reg::Virt(vreg, crate::target::SubReg { first: 2 * dword, halves: 2 });
                let (index, expected) =
                    (tracker.intervals.indexes.index_of(&analyses, id), is_live_before(&analyses, id, reg));
                let mask = tracker.intervals.get(&analyses, vreg).live_before(&analyses, index);
                assert_eq!(mask >> (2 * dword) & 3 != 0, expected, "seed {seed}");
                assert!(!expected || analyses.live_before(id, reg, &[]) != 0, "seed {seed}");
                live_count += u32::from(expected);
            }
            // An instruction defines at most two dwords.
            let pressure = tracker.get_pressure(&analyses, id).live_count(Bank::Vgpr, limits);
            assert!((live_count..=live_count + 2).contains(&pressure), "seed {seed}");
        }
    }
}

#[test]
fn a_loop_keeps_the_scalar_constants_that_it_does_not_write() {
    let body = "bb.0:
        $sgpr0 = S_MOV_B32 1
        $sgpr1 = S_MOV_B32 2
        bb.1:
        $sgpr2 = S_MOV_B32 $sgpr0
        $sgpr1 = S_MOV_B32 3
        S_CBRANCH_SCC1 %bb.1, implicit undef $scc
        bb.2:
        S_ENDPGM 0";
    let mut function = parse_function("", body);
    let analyses = FunctionAnalyses::new(&mut function, None);
    let get_constants = |point| {
        [0, 1, 2].map(|number| {
            let mut values = analyses.scalar_values();
            let value = values.get_value(&analyses, point, PhysReg::general(Bank::Sgpr, number, 32)?)?;
            values.bdds.as_constant(value[0])
        })
    };
    assert_eq!(get_constants(ProgramPoint::Before(instr(2))), [Some(1), None, None]);
    assert_eq!(get_constants(ProgramPoint::Before(instr(5))), [Some(1), Some(3), Some(1)]);
}

#[test]
fn mode_settings_are_changed_until_their_defaults_are_restored() {
    // The immediates 2305 and 2049 are `hwreg(MODE, 4, 2)` and `hwreg(MODE, 0, 2)`.
    let body = "bb.0:
        S_SETREG_IMM32_B32_mode 3, 2305, implicit-def $mode, implicit $mode
        S_SETREG_IMM32_B32_mode 0, 2305, implicit-def $mode, implicit $mode
        S_SETREG_B32_mode $sgpr0, 2049, implicit-def $mode, implicit $mode
        bb.1:
        S_NOP 0
        S_SETREG_IMM32_B32_mode 1, 2305, implicit-def $mode, implicit $mode
        S_CBRANCH_SCC1 %bb.1, implicit undef $scc";
    let fields =
        "machineFunctionInfo: { mode: { fp32-input-denormals: false, fp32-output-denormals: false } }";
    let mut function = parse_function(fields, body);
    let analyses = FunctionAnalyses::new(&mut function, None);
    let (input, output) = (ModeSettings::FP32_INPUT_DENORMALS, ModeSettings::FP32_OUTPUT_DENORMALS);
    let actual = [0, 1, 2, 3].map(|index| analyses.get_changed_mode_settings(instr(index)));
    assert_eq!(actual, [ModeSettings::empty(), input | output, ModeSettings::empty(), input]);
}

/// A store through `$vgpr0_vgpr1`, `middle`, and a load through `load_address`, with those memory operands.
fn parse_accesses(store_memory: &str, middle: &str, load_address: &str, load_memory: &str) -> Function {
    let body = format!(
        "bb.0:
        FLAT_STORE_DWORD $vgpr0_vgpr1, $vgpr4, 0, 0, implicit $exec, implicit $flat_scr :: ({store_memory})
        {middle}
        $vgpr5 = FLAT_LOAD_DWORD {load_address}, 0, implicit $exec, implicit $flat_scr :: ({load_memory})"
    );
    parse_function("", &body)
}

fn are_dependent(mut function: Function) -> bool {
    let analyses = FunctionAnalyses::new(&mut function, None);
    let is_dependent = has_memory_dependence(&analyses, &analyses[instr(0)], instr(0), instr(2));
    assert_eq!(has_memory_dependence(&analyses, &analyses[instr(2)], instr(2), instr(0)), is_dependent);
    is_dependent
}

#[test]
fn memory_operands_disambiguate_accesses() {
    for (store, load, expected) in [
        ("store (s32)", "load (s32)", true),
        ("store (s32), addrspace 3", "load (s32), addrspace 1", false),
        ("store (s32), addrspace 3", "load (s32)", true),
        ("store (s32), addrspace 1", "load (s32), addrspace 4", true),
        ("store (s32), addrspace 1", "load (s32), addrspace 7", true),
        ("store (s32)", "invariant load (s32)", false),
        ("volatile store (s32), addrspace 3", "load (s32), addrspace 1", true),
        ("store release (s32), addrspace 3", "load (s32), addrspace 1", true),
        ("store (s32) into %ir.p", "load (s32) from %ir.p + 4", false),
        ("store (s64) into %ir.p", "load (s32) from %ir.p + 4", true),
        ("store unknown-size into %ir.p", "load (s32) from %ir.p + 4", true),
        ("store (s32) into %ir.p", "load (s32) from %ir.q + 4", true),
        ("store (s32) into `ptr poison`", "load (s32) from `ptr poison` + 4", true),
        ("store (s32) into %ir.r, addrspace 8", "load (s32) from %ir.r + 4, addrspace 8", true),
        ("store (s32) into %stack.0", "load (s32) from %stack.1", false),
        ("store (s32) into %stack.0", "load (s32) from %stack.0", true),
        ("store (s32) into %fixed-stack.0", "load (s32) from %fixed-stack.1", true),
    ] {
        assert_eq!(
            are_dependent(parse_accesses(store, "S_NOP 0", "$vgpr2_vgpr3, 0", load)),
            expected,
            "{store}; {load}"
        );
    }
}

#[test]
fn offsets_disambiguate_accesses_while_the_address_is_unchanged() {
    for (middle, address, expected) in [
        ("S_NOP 0", "$vgpr0_vgpr1, 4", false),
        ("S_NOP 0", "$vgpr0_vgpr1, 3", true),
        ("S_NOP 0", "$vgpr2_vgpr3, 4", true),
        ("$vgpr1 = V_MOV_B32_e32 0, implicit $exec", "$vgpr0_vgpr1, 4", true),
    ] {
        assert_eq!(
            are_dependent(parse_accesses("store (s32)", middle, address, "load (s32)")),
            expected,
            "{middle}; {address}"
        );
    }
}

#[derive(Debug)]
struct NoAliasOracle;

impl AliasOracle for NoAliasOracle {
    fn may_alias(&self, _: InstrId, _: InstrId) -> bool {
        false
    }
}

#[test]
fn the_alias_oracle_applies_only_to_the_original_memory_operands() {
    let mut function =
        parse_accesses("store (s32) into %ir.p", "S_NOP 0", "$vgpr2_vgpr3, 0", "load (s32) from %ir.q");
    function.set_compiler_facts(CompilerFacts {
        alias_oracle: Some(Arc::new(NoAliasOracle)),
        ..CompilerFacts::default()
    });
    assert!(!are_dependent(function.clone()));
    function[instr(2)].memory = Some(function.intern("(load (s64) from %ir.q)"));
    assert!(are_dependent(function));
}
