//! The target description against LLVM's own tools.

use std::fmt::Write as _;
use std::io::Write as _;
use std::process::Command;

use fastrand::Rng;
use rewrite::target::{Arg, Bank, Budget, Opcode, OperandName, OperandType, PhysReg, Property, Subtarget};

const CPUS: [(&str, &str); 12] = [
    ("tahiti", ""),
    ("hawaii", ""),
    ("fiji", ""),
    ("gfx900", ""),
    ("gfx908", ""),
    ("gfx90a", ""),
    ("gfx950", ""),
    ("gfx1010", "+wavefrontsize64"),
    ("gfx1030", ""),
    ("gfx1100", ""),
    ("gfx1200", "+wavefrontsize64"),
    ("gfx1250", "+real-true16"),
];

/// Runs an LLVM tool on `input`, and returns its output and its messages.
fn run(tool: &str, (cpu, features): (&str, &str), arguments: &[&str], input: &str) -> (String, String) {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(input.as_bytes()).unwrap();
    let output = Command::new(format!("{tool}-22"))
        .args([format!("-mcpu={cpu}"), format!("-mattr={features}")])
        .args(arguments)
        .args(["-o", "-"])
        .arg(file.path())
        .output()
        .unwrap();
    (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

/// Operands near the limits: scalars that repeat, constants either side of inline, odd and high registers.
fn random_args(cpu: &Subtarget, opcode: Opcode, rng: &mut Rng) -> Vec<Arg> {
    const CONSTANTS: [i64; 12] = [
        -16,
        64,
        65,
        -17,
        0x3C00,
        0x3F80,
        0x3F80_0000,
        0x3E22_F983,
        0xFFFF_FFFF,
        0x3FF0 << 48,
        0x4024 << 48,
        1 << 32 | 1,
    ];
    let mut args: Vec<Arg> = Vec::new();
    for (at, info) in opcode.operands().iter().enumerate() {
        let constant = Arg::Imm(rng.choice(CONSTANTS).unwrap());
        let arg = match (info.tied_to(), cpu.operand_class(opcode, at)) {
            (Some(def), _) => args[def],
            (_, Some(class)) if !info.ty().is_source() || rng.u8(..3) > 0 => {
                let banks =
                    [Bank::Sgpr, Bank::Vgpr, Bank::Agpr].into_iter().filter(|&bank| class.has_bank(bank));
                let bank = rng.choice(banks.collect::<Vec<_>>()).unwrap();
                let number = rng.choice([0, 0, 1, 4, 32, 64, 130]).unwrap();
                let bits = if bank == Bank::Sgpr { class.bits().max(32) } else { class.bits() };
                Arg::Phys(PhysReg::general(bank, number, bits).unwrap_or(cpu.vcc()))
            }
            _ if info.ty().bits().is_some() || info.name() == Some(OperandName::SIMM16) => constant,
            _ => Arg::Imm(if info.ty() == OperandType::Modifiers && opcode.has(Property::Vop3p) {
                8
            } else {
                0
            }),
        };
        args.push(arg);
    }
    args
}

fn write_instruction(opcode: Opcode, args: &[Arg]) -> String {
    let mut operands: Vec<String> = args
        .iter()
        .map(|arg| match arg {
            Arg::Phys(register) => format!("${register}"),
            Arg::Imm(value) => value.to_string(),
            _ => unreachable!(),
        })
        .collect();
    operands.extend(opcode.implicit_defs().iter().map(|register| format!("implicit-def ${register}")));
    operands.extend(opcode.implicit_uses().iter().map(|register| format!("implicit ${register}")));
    let (results, sources) = operands.split_at(opcode.def_count());
    format!(
        "{}{}{opcode} {}",
        results.join(", "),
        if results.is_empty() { "" } else { " = " },
        sources.join(", ")
    )
}

#[test]
#[ignore = "needs LLVM 22"]
fn legal_alu_instructions_verify_and_assemble_to_their_size() {
    use Property::*;
    let mut faults = String::new();
    for target in CPUS {
        let (cpu, mut rng) = (Subtarget::new("amdgcn", target.0, target.1).unwrap(), Rng::with_seed(1));
        let plain = |opcode: &Opcode| {
            [Sop1, Sop2, Sopc, Sopk, Vop1, Vop2, Vopc, Vop3, Sdwa, Dpp, Vopd]
                .iter()
                .any(|&kind| opcode.has(kind))
                && ![SideEffects, Terminator, Call, RelativeIndex, WideMove]
                    .iter()
                    .any(|&kind| opcode.has(kind))
                && !opcode.operands().is_empty()
                // These become other instructions.
&& !["PSEUDO", "SET_INACTIVE", "MIX_BF16_t16"].iter().any(|part| opcode.name().contains(part))
        };
        let mut cases = Vec::new();
        for opcode in Opcode::all().filter(|&opcode| cpu.has_opcode(opcode)).filter(plain) {
            let tries = (0..40).map(|_| random_args(&cpu, opcode, &mut rng));
            let legal = tries.filter(|args| cpu.legal(opcode, args).is_ok()).take(4);
            cases.extend(
                legal.map(|args| (write_instruction(opcode, &args), opcode, cpu.size(opcode, &args))),
            );
        }
        assert!(cases.len() > 2000, "{target:?} has only {} legal cases", cases.len());

        let body: String = cases.iter().map(|(text, ..)| format!("    {text}\n")).collect();
        let mir = format!("---\nname: cases\nbody: |\n  bb.0:\n{body}...\n");
        let arguments = ["-mtriple=amdgcn", "-x=mir", "-start-after=branch-relaxation", "-asm-verbose=false"];
        let (assembly, messages) = run("llc", target, &arguments, &mir);
        let code: Vec<_> =
            assembly.lines().filter(|line| line.starts_with("\ts_") || line.starts_with("\tv_")).collect();
        let (encoded, errors) =
            run("llvm-mc", target, &["-triple=amdgcn", "-show-encoding"], &code.join("\n"));
        if !messages.is_empty() || !errors.is_empty() {
            writeln!(faults, "{target:?}\n{messages}{errors}").unwrap();
            continue;
        }
        let encodings: Vec<_> = encoded.lines().filter_map(|line| line.split_once("encoding:")).collect();
        assert_eq!(encodings.len(), cases.len());
        for ((text, opcode, size), (_, bytes)) in cases.iter().zip(encodings) {
            // The printer cuts a wide constant down to a 16-bit operand, which can make it inline, and the
            // assembler picks the shorter dual encoding where it can.
            let may_shrink =
                opcode.has(Vopd3) || opcode.operands().iter().any(|info| info.ty().bits() == Some(16));
            let actual = bytes.split(',').count() as u32;
            if actual != *size && !(may_shrink && actual + 4 == *size) {
                writeln!(faults, "{target:?}: {text} is not {size} bytes").unwrap();
            }
        }
    }
    assert!(faults.is_empty(), "{faults}");
}

#[test]
#[ignore = "needs LLVM 22"]
fn budgets_agree_with_llc() {
    let requests: [&[(&str, &str)]; 7] = [
        &[],
        &[("amdgpu-flat-work-group-size", "64,64")],
        &[("amdgpu-flat-work-group-size", "513,640")],
        &[("amdgpu-flat-work-group-size", "1,256"), ("amdgpu-waves-per-eu", "8")],
        &[
            ("amdgpu-flat-work-group-size", "1,256"),
            ("amdgpu-waves-per-eu", "2,3"),
            ("amdgpu-num-vgpr", "40"),
        ],
        &[("amdgpu-flat-work-group-size", "1,128"), ("amdgpu-num-vgpr", "50"), ("amdgpu-num-sgpr", "48")],
        &[
            ("amdgpu-flat-work-group-size", "1,256"),
            ("amdgpu-agpr-alloc", "0"),
            ("amdgpu-no-flat-scratch-init", ""),
        ],
    ];
    for target in CPUS.into_iter().skip(1).chain([("tonga", ""), ("gfx1102", "+cumode")]) {
        let cpu = Subtarget::new("amdgcn-amd-amdhsa", target.0, target.1).unwrap();
        let (mut module, mut occupancies, mut reserved) = (String::new(), Vec::new(), Vec::new());
        for (index, request) in requests.into_iter().enumerate() {
            let attribute =
                |key: &str| request.iter().find(|(name, _)| *name == key).map(|(_, value)| *value);
            let budget = Budget::new(&cpu, "amdgpu_kernel", 0, attribute);
            // Inline assembly cannot name the higher VGPRs of gfx1250.
            if budget.vgprs > 256 || budget.vgprs == 256 && cpu.addressable_vgprs() > 256 {
                continue;
            }
            let attributes: String =
                request.iter().map(|(name, value)| format!("\"{name}\"=\"{value}\" ")).collect();
            // llc warns of a clobbered register that is past the budget.
            let mut kernel = |name: &str, clobber: String| {
                let call = format!("call void asm sideeffect \"s_nop 0\", \"~{{{clobber}}}\"()");
                writeln!(
                    module,
                    "define amdgpu_kernel void @{name}{index}() {attributes}{{\n{call}\nret void\n}}"
                )
                .unwrap();
            };
            for (bank, limit, all) in [("v", budget.vgprs, cpu.addressable_vgprs()), ("s", budget.sgprs, 102)]
            {
                // llc keeps the top few SGPRs for a scratch descriptor or a copy of `exec`.
                let last = if bank == "s" { limit / 4 * 4 - 5 } else { limit - 1 };
                kernel(&format!("last_{bank}"), format!("{bank}{last}"));
                if limit < all {
                    kernel(&format!("past_{bank}"), format!("{bank}{limit}"));
                    reserved.push(format!("{bank}{limit}"));
                }
            }
            occupancies.push((format!("last_v{index}"), budget.occupancy(&cpu, budget.vgprs, 0, 0)));
        }
        let (assembly, messages) = run("llc", target, &["-mtriple=amdgcn-amd-amdhsa"], &module);
        let warned = messages.lines().filter_map(|line| Some(line.split_once("reserved registers: ")?.1));
        assert_eq!(warned.collect::<Vec<_>>(), reserved, "{target:?}");
        for (kernel, occupancy) in occupancies {
            let report = assembly
                .split_once(&format!("\n{kernel}:"))
                .unwrap()
                .1
                .split_once("; Occupancy: ")
                .unwrap()
                .1;
            assert_eq!(report.lines().next().unwrap(), occupancy.to_string(), "{target:?} {kernel}");
        }
    }
}
