//! Editing a function, and what of that reaches the YAML.

use fastrand::Rng;
use rewrite::diagnostic::Source;
use rewrite::mir::{BlockId, Function, Instr, Module, Operand, Reg, RegFlags, TargetOptions, VReg};
use rewrite::target::{Opcode, PhysReg, RegClass, SubReg};

use crate::mir_text::{edited, file};
use crate::program::{llc, run};

fn entry() -> BlockId {
    BlockId::from_index(0)
}

fn module(text: &str) -> Module {
    Module::split(&Source::new("test.mir", text), &TargetOptions::for_cpu("gfx900")).unwrap()
}

fn define(function: &mut Function, vreg: VReg) {
    let result = Operand::with_flags(Reg::Virt(vreg, SubReg::NONE), RegFlags::DEF);
    function.push(entry(), Instr::new(Opcode::IMPLICIT_DEF, vec![result]));
}

/// The same edits, to functions whose lists are written in each of YAML's styles.
fn edited_files() -> Vec<String> {
    let fields = [
        "",
        "registers: []\nstack: []\n",
        "registers:\n  - { id: 0, class: sreg_32, preferred-register: '', flags: [  ] }\nstack:\n  - { id: 2, size: 8 }\n",
        "registers:\n- id: 0\n  class: 'sreg_32' # narrow\nstack:\n- id: 2\n  size: 8\n",
        "registers: [ { id: 0, class: sreg_32 } ] # [one]\nstack: [ { id: 2, size: 8 } ]\n",
    ];
    let class = |name| RegClass::from_name(name).unwrap();
    let edit = |function: &mut Function| {
        let first = VReg::from_index(0);
        function.set_class(first, class("sreg_32_xm0"));
        function.set_hint(first, Reg::Phys(PhysReg::VCC_LO));
        function.new_vreg(class("vreg_64"));
        let new = function.new_vreg(class("vgpr_32"));
        define(function, new);
        function.new_spill_slot(16, false);
        Ok(())
    };
    let texts = fields.iter().map(|fields| file(fields, "%0:sreg_32 = IMPLICIT_DEF"));
    texts.map(|text| edited(&module(&text), edit).unwrap()).collect()
}

#[test]
fn edits_reach_lists_of_every_style() {
    let files = edited_files();
    for text in &files {
        let function = module(text).function(0).unwrap();
        assert_eq!(function.hint(VReg::from_index(0)), Some(Reg::Phys(PhysReg::VCC_LO)), "{text}");
    }
    insta::assert_snapshot!(files.concat());
}

#[test]
#[ignore = "needs LLVM 22"]
fn llc_reads_edited_lists() {
    for text in edited_files() {
        let printed =
            run(&mut llc(&["-mtriple=amdgcn", "-mcpu=gfx900", "-x=mir", "-run-pass=none"]), &text).quiet();
        for expected in ["class: sreg_32_xm0, preferred-register: '$vcc_lo'", "class: vgpr_32", "size: 16"] {
            assert!(printed.contains(expected), "{expected} in {printed}");
        }
    }
}

#[test]
fn a_live_in_keeps_its_class_when_its_last_mention_goes() {
    let text = file("liveins:\n  - { reg: '$vgpr0', virtual-reg: '%3' }\n", "%3:vgpr_32 = COPY $vgpr0");
    let module = module(&text);
    let mut function = module.function(0).unwrap();
    function.remove(function.first(entry()).unwrap());
    assert!(module.print(&function).to_string().contains("{ id: 3, class: vgpr_32"));
}

#[test]
fn new_registers_get_free_numbers_even_beside_the_highest() {
    let lines = "%4294967295:vgpr_32 = IMPLICIT_DEF\n%0:vgpr_32 = IMPLICIT_DEF\n%1:vgpr_32 = IMPLICIT_DEF";
    let mut function = module(&file("", lines)).function(0).unwrap();
    let new = function.new_vreg(RegClass::from_name("vgpr_32").unwrap());
    assert_eq!((function.vreg_count(), function.vreg(new).number), (4, 2));
}

#[test]
fn the_list_and_its_order_keys_follow_any_edits() {
    let mut rng = Rng::with_seed(3);
    let mut function = module(&file("", "S_NOP 0\nS_NOP 1")).function(0).unwrap();
    let mut expected: Vec<_> = function.instrs(entry()).collect();
    for _ in 0..5000 {
        // Most edits crowd one place, to use up the room between keys.
        let at = if rng.u8(..4) == 0 { rng.usize(..expected.len()) } else { 1 };
        let instr = Instr::new(Opcode::KILL, Vec::new());
        match rng.u8(..5) {
            0 if expected.len() > 2 => function.remove(expected.remove(at)),
            1 => expected.insert(at + 1, function.insert_after(expected[at], instr)),
            _ => expected.insert(at, function.insert_before(expected[at], instr)),
        }
        assert!(expected.is_sorted_by(|&a, &b| function.precedes(a, b)));
    }
    assert!(function.instrs(entry()).eq(expected.iter().copied()));
    assert!(function.instrs(entry()).rev().eq(expected.into_iter().rev()));
}
