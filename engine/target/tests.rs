//! Facts of the description that follow from the ISA manuals, and the internal consistency of its tables.

use super::*;

fn cpu(name: &str) -> Subtarget {
    let (name, features) = name.split_once(' ').unwrap_or((name, ""));
    Subtarget::new("amdgcn", name, features).unwrap()
}

fn op(name: &str) -> Opcode {
    Opcode::from_name(name).expect(name)
}

fn reg(name: &str) -> PhysReg {
    PhysReg::from_name(name).expect(name)
}

fn class(name: &str) -> RegClass {
    RegClass::from_name(name).expect(name)
}

fn sub(name: &str) -> SubReg {
    SubReg::from_name(name).expect(name)
}

/// Reads `OPCODE arg...`, where an argument is `$physical`, `id:class[.sub]`, `%frame-index`, `@symbol` or a number.
fn instruction(text: &str) -> (Opcode, Vec<Arg>) {
    let mut words = text.split_whitespace();
    let opcode = op(words.next().unwrap());
    let arg = |word: &str| match (word.split_at(1), word.split_once(':')) {
        (("$", name), _) => Arg::Phys(reg(name)),
        (("%", slot), _) => Arg::FrameIndex(slot.parse().unwrap()),
        (("@", symbol), _) => Arg::Symbol(symbol.parse().unwrap(), 0),
        (_, Some((id, rest))) => {
            let (name, part) =
                rest.split_once('.').map_or((rest, SubReg::NONE), |(name, part)| (name, sub(part)));
            Arg::Virt { id: id.parse().unwrap(), class: Some(class(name)), sub: part }
        }
        _ => Arg::Imm(match word.strip_prefix("0x") {
            Some(hex) => u64::from_str_radix(hex, 16).unwrap() as i64,
            None => word.parse().unwrap(),
        }),
    };
    (opcode, words.map(arg).collect())
}

#[test]
fn every_name_leads_back_to_its_value() {
    assert!(Opcode::all().skip(1).all(|opcode| Opcode::from_name(opcode.name()) == Some(opcode)));
    assert!(RegClass::all().all(|class| RegClass::from_name(class.name()) == Some(class)));
    assert!(SubReg::all().all(|sub| sub.name().and_then(SubReg::from_name) == Some(sub)));
    assert!(Feature::all().all(|feature| Feature::from_name(feature.name()) == Some(feature)));
    assert!(OperandName::all().all(|name| OperandName::from_name(name.name()) == Some(name)));
    for name in ["vs_32", "vs_16", "sreg_lo16", "sreg_64_encodable", "sreg_256", "av_96", "areg_1024"] {
        assert!(class(name).members().count() > 20);
        assert!(class(name).members().all(|register| reg(&register.to_string()) == register));
    }
    assert_eq!(Opcode::from_name("UNKNOWN"), None);
    let swaps: Vec<_> = Opcode::with_prefix("V_SWAP_").map(Opcode::name).collect();
    assert_eq!(swaps, ["V_SWAP_B16", "V_SWAP_B32"]);
}

#[test]
fn malformed_register_names_are_refused() {
    let too_wide = (0..33).map(|number| format!("vgpr{number}")).collect::<Vec<_>>().join("_");
    let names = [
        "",
        "vgpr",
        "vgpr01",
        "sgpr106",
        "vgpr99999",
        "sgpr105_sgpr106",
        "vgpr0_vgpr2",
        "vgpr0_sgpr1",
        "vgpr0_",
    ];
    for name in names.into_iter().chain(["vgpr0_vgpr1_lo16", &too_wide]) {
        assert_eq!(PhysReg::from_name(name), None, "{name}");
    }
}

#[test]
fn registers_are_ranges() {
    let old = reg("sgpr3_sgpr4_sgpr5");
    assert_eq!((old.bits(), old.number(), old.bank(), old.class()), (96, 3, Bank::Sgpr, None));
    assert_eq!(old.part(sub("sub1_sub2")), Some(reg("sgpr4_sgpr5")));
    assert_eq!(old.part(sub("sub3")), None);
    assert!(old.overlaps(reg("sgpr5_hi16")) && !old.overlaps(reg("sgpr6")));
    assert_eq!(PhysReg::VCC.part(sub("sub1")), Some(reg("vcc_hi")));
    assert_eq!(reg("src_shared_base").part(sub("sub1")), None);
    assert!(reg("sgpr_null").is_constant() && !PhysReg::M0.is_constant());
    assert_eq!((PhysReg::SCC.bank(), PhysReg::EXEC.class()), (Bank::Special, Some(class("sreg_64"))));
    assert_eq!(PhysReg::general(Bank::Agpr, 2, 64), Some(reg("agpr2_agpr3")));
    assert_eq!(sub("sub2_sub3").compose(sub("sub1")), Some(sub("sub3")));
    assert_eq!(sub("sub2_sub3").compose(sub("sub2")), None);
    assert_eq!(sub("sub1_sub2").lanes(), 0b11_1100);
    assert_eq!(
        [0, 3, 11, 9999].map(SubReg::from_number),
        [Some(SubReg::NONE), Some(sub("sub0")), Some(sub("sub1")), None]
    );
    let mask = RegMask::from_name("csr_amdgpu").unwrap();
    assert!(mask.preserves(reg("vgpr46_vgpr47")) && !mask.preserves(reg("vgpr47_vgpr48")));
}

#[test]
fn classes_form_a_lattice() {
    assert!(
        class("vgpr_32").is_subclass_of(class("vs_32")) && !class("vs_32").is_subclass_of(class("vgpr_32"))
    );
    assert_eq!(class("av_32").common_subclass(class("vs_32")), Some(class("vgpr_32")));
    assert_eq!(class("sreg_32").common_subclass(class("vgpr_32")), None);
    assert_eq!(class("vreg_128").part(sub("sub2")), Some(class("vgpr_32")));
    let aligned = class("vreg_64_align2");
    assert_eq!(class("vreg_128").with_part_in(sub("sub2_sub3"), aligned), Some(class("vreg_128_align2")));
    assert_eq!(class("vreg_128_align2").with_part_in(sub("sub1_sub2"), aligned), None);
    assert_eq!(cpu("gfx90a").class_for(Bank::Vgpr, 64), Some(aligned));
    assert_eq!(cpu("gfx900").class_for(Bank::Sgpr, 128), Some(class("sgpr_128")));
    assert_eq!(cpu("gfx900").class_for(Bank::Special, 32), None);
}

#[test]
fn operands_and_relations() {
    let names: Vec<_> =
        op("V_FMAC_F32_e32").operands().iter().map(|info| info.name().unwrap().name()).collect();
    assert_eq!(names, ["vdst", "src0", "src1", "src2"]);
    assert_eq!(op("V_FMAC_F32_e32").operands()[3].tied_to(), Some(0));
    assert_eq!(op("V_ADDC_U32_e32").implicit_uses(), [PhysReg::VCC, PhysReg::EXEC]);
    assert_eq!(op("S_ADD_I32").implicit_defs(), [PhysReg::SCC]);
    assert_eq!(cpu("gfx1030").operand_class(op("V_CMP_EQ_U32_e64"), 0).map(RegClass::bits), Some(32));
    assert_eq!(
        cpu("gfx1030 +wavefrontsize64").operand_class(op("V_CMP_EQ_U32_e64"), 0).map(RegClass::bits),
        Some(64)
    );
    for (from, relation, to) in [
        ("V_ADD_F32_e64", Relation::E32, "V_ADD_F32_e32"),
        ("V_ADD_F32_e64", Relation::Commuted, "V_ADD_F32_e64"),
        ("V_CMP_LT_I32_e32", Relation::Commuted, "V_CMP_GT_I32_e32"),
        ("V_CMP_LT_I32_e32", Relation::Inverted, "V_CMP_GE_I32_e32"),
        ("V_CMP_LT_F32_e32", Relation::Inverted, "V_CMP_NLT_F32_e32"),
        ("S_CMP_LG_U32", Relation::Sopk, "S_CMPK_LG_U32"),
        ("V_MAC_F32_e64", Relation::Untied, "V_MAD_F32_e64"),
        ("SCRATCH_LOAD_DWORD", Relation::ScratchSsFromSv, "SCRATCH_LOAD_DWORD_SADDR"),
    ] {
        assert_eq!(op(from).related(relation), Some(op(to)));
    }
    for opcode in Opcode::all() {
        assert!(
            opcode
                .related(Relation::Inverted)
                .is_none_or(|other| other.related(Relation::Inverted) == Some(opcode))
        );
    }
    let scattered = op("IMAGE_SAMPLE_V4_V3_nsa_gfx10");
    let form = scattered.image_form().unwrap();
    let sequential = ImageForm { encoding: form.encoding.sequential().unwrap(), ..form };
    assert_eq!(scattered.with_image_form(sequential), Some(op("IMAGE_SAMPLE_V4_V3_gfx10")));
    assert_eq!(
        op("IMAGE_LOAD_V1_V1_gfx12").image_form().map(|form| form.encoding),
        Some(ImageEncoding::Gfx12)
    );
}

#[test]
fn commuting_moves_modifiers_with_their_sources() {
    let (opcode, mut args) = instruction("V_SUB_F32_e64 $vgpr0 1 $vgpr1 2 $sgpr2 0 0");
    let commutation = cpu("gfx900").commute(opcode, &args).unwrap();
    commutation.apply(&mut args);
    assert_eq!((commutation.opcode, args), instruction("V_SUBREV_F32_e64 $vgpr0 2 $sgpr2 1 $vgpr1 0 0"));
    let (shift, args) = instruction("V_LSHLREV_B32_e32 $vgpr0 $vgpr1 $vgpr2");
    assert!(cpu("tahiti").commute(shift, &args).is_some() && cpu("gfx900").commute(shift, &args).is_none());
}

#[test]
fn subtargets() {
    assert!(Subtarget::cpus().all(|name| (6..=12).contains(&cpu(name).generation())));
    assert_eq!(
        ["fiji", "gfx1100", "gfx1100 +wavefrontsize64"].map(|name| cpu(name).wave_size()),
        [64, 32, 64]
    );
    assert!(cpu("gfx900 +wavefrontsize64").has(Feature::GFX9));
    assert_eq!(Subtarget::new("amdgcn-amd-amdhsa", "", "").unwrap().generation(), 7);
    let flat_scratch = Feature::from_name("flat-scratch").unwrap();
    let cpus = ["gfx900", "gfx900 +enable-flat-scratch", "gfx942"];
    assert_eq!(cpus.map(|name| cpu(name).has(flat_scratch)), [false, true, true]);
    let error = |triple, name, features| Subtarget::new(triple, name, features).unwrap_err().to_string();
    assert_eq!(error("", "tahity", ""), "unknown cpu `tahity`; did you mean `tahiti`?");
    assert_eq!(error("r600--", "", ""), "`r600--` is not an amdgcn triple");
    assert!(error("", "gfx1100", "+wavefrontsize32,+wavefrontsize64").contains("both"));
}

#[test]
fn opcodes_follow_cpus_and_features() {
    for (name, has, lacks) in [
        ("V_FMAC_F32_e32", "gfx906", "gfx900"),
        ("V_FMAC_F32_e32", "gfx900 +dl-insts", "gfx906 -dl-insts"),
        ("V_MAC_F32_e32", "generic", "gfx1030"),
        ("V_SWAP_B32", "gfx9-generic", "fiji"),
        ("FLAT_LOAD_DWORD", "hawaii", "tahiti"),
        ("S_LOAD_DWORD_IMM_ci", "hawaii", "fiji"),
        ("V_MOV_B16_t16_e32", "gfx1200 +real-true16", "gfx1200 -real-true16"),
        ("DS_READ_U8_t16", "gfx1100", "gfx1030"),
        ("V_SWAP_B16", "gfx1200 +real-true16", "gfx1030"),
        ("V_DUAL_MOV_B32_e32_X_MOV_B32_e32_gfx11", "gfx1100", "gfx1100 +wavefrontsize64"),
        ("IMAGE_LOAD_V4_V2_gfx90a", "gfx90a", "gfx942"),
    ] {
        assert!(cpu(has).has_opcode(op(name)) && !cpu(lacks).has_opcode(op(name)), "{name}");
    }
    assert!(cpu("tahiti").has_opcode(Opcode::COPY) && cpu("gfx1250").has_opcode(op("SI_IF")));
}

#[test]
fn inline_constants() {
    use OperandType::*;
    for (ty, inline, literal) in [
        (I32, 0xFFFF_FFF0, 0xFFFF_FFEF),
        (F32, 0xC080_0000, 0xBE22_F983),
        (F32, 64, 0x1_0000_0040),
        (I64, -1, 0xFFFF_FFFF),
        (F64, 0x3FF0 << 48, 0x3F80_0000),
        (F16, 0x3C00, 0x3F80),
        (Bf16, 0x3F80, 0x3C00),
        (I16, 64, 0x3C00),
        (V2f16, 0x3C00, 0x3C00_3C00),
        (V2f16Splat, 0x3C00_3C00, 0x3C00),
        (V2f32, 0x3F80_0000, 0x3F80_0000_3F80_0000),
    ] {
        assert!(cpu("gfx1100").is_inline(inline, ty) && !cpu("gfx1100").is_inline(literal, ty), "{ty:?}");
    }
    assert!(cpu("fiji").is_inline(0x3E22_F983, F32) && !cpu("hawaii").is_inline(0x3E22_F983, F32));
}

#[test]
fn legality() {
    use Illegal::*;
    for (name, text, expected) in [
        ("gfx900", "V_FMAC_F32_e32 $vgpr0 $vgpr1 $vgpr2 $vgpr0", Some(Opcode)),
        ("gfx906", "V_FMAC_F32_e32 $vgpr0 $vgpr1 $vgpr2 $vgpr3", Some(Tied(3))),
        ("gfx906", "V_FMAC_F32_e32 0:vgpr_32 1:vgpr_32 2:vgpr_32 3:vgpr_32", None),
        ("gfx906", "V_FMAC_F32_e32 0:vgpr_32 1:vgpr_32 2:vgpr_32 0", Some(Tied(3))),
        ("gfx900", "V_ADD_U32_e32 $vgpr0 $vgpr1", Some(OperandCount)),
        ("gfx900", "V_ADD_U32_e32 $vgpr0 $vgpr1 $sgpr0", Some(Class(2))),
        ("gfx900", "V_ADD_U32_e32 $vgpr0 $vgpr1 1", Some(NeedsRegister(2))),
        ("gfx900", "V_ADD_U32_e32 $vgpr256 1 $vgpr1", Some(NoSuchRegister(0))),
        ("gfx900", "V_ADD_U32_e64 0:vgpr_32 1:sreg_64.sub0 1:sreg_64.sub0 0", None),
        ("gfx900", "V_ADD_U32_e64 0:vgpr_32 1:sreg_64.sub0 1:sreg_64.sub1 0", Some(ConstantBus(2))),
        ("gfx900", "V_ADD_U32_e64 $vgpr0 65 $vgpr1 0", Some(Literal(1))),
        ("gfx900", "V_CNDMASK_B32_e32 $vgpr0 65 $vgpr1", Some(ConstantBus(1))),
        ("gfx1030", "V_CNDMASK_B32_e32 $vgpr0 65 $vgpr1", None),
        ("gfx1030", "V_ADD3_U32_e64 $vgpr0 -100 -100 $sgpr0", None),
        ("gfx1030", "V_ADD3_U32_e64 $vgpr0 4294967196 -100 $sgpr0", Some(SecondLiteral(2))),
        ("gfx1030", "V_ADD3_U32_e64 $vgpr0 100 101 $vgpr0", Some(SecondLiteral(2))),
        ("gfx1030", "V_ADD3_U32_e64 $vgpr0 100 $sgpr0 $sgpr1", Some(ConstantBus(3))),
        ("gfx1030", "V_LSHLREV_B64_e64 $vgpr0_vgpr1 $sgpr0 $sgpr2_sgpr3", Some(ConstantBus(2))),
        ("gfx1030", "V_FMAAK_F32 $vgpr0 100 $vgpr1 101", Some(SecondLiteral(3))),
        ("gfx900", "V_WRITELANE_B32 $vgpr0 $sgpr0 $m0 $vgpr0", None),
        ("gfx900", "V_WRITELANE_B32 $vgpr0 $sgpr0 $sgpr1 $vgpr0", Some(ConstantBus(2))),
        ("gfx900", "V_RCP_F64_e32 $vgpr0_vgpr1 0x4024000000000000", None),
        ("gfx900", "V_RCP_F64_e32 $vgpr0_vgpr1 0x4024000000000001", Some(LiteralWidth(1))),
        ("gfx1250", "V_RCP_F64_e32 $vgpr0_vgpr1 0x4024000000000001", None),
        ("gfx900", "S_AND_B64 $vcc $exec -100", Some(LiteralWidth(2))),
        ("gfx900", "S_MOV_B64 $vcc 0xFFFFFFFF", None),
        ("gfx900", "S_ADD_I32 $sgpr0 256 %0", None),
        ("gfx900", "S_CSELECT_B32 $sgpr0 %0 70001", Some(SecondLiteral(2))),
        ("gfx900", "S_ADD_U32 $sgpr0 @0 256", Some(SecondLiteral(2))),
        ("gfx900", "V_ADD_U32_e32 $vgpr0 128 %0", None),
        ("gfx900", "V_ADD_U32_e64 $vgpr0 %0 64 0", None),
        ("gfx900", "V_ADD_U32_e64 $vgpr0 %0 $vgpr1 0", None),
        ("gfx900", "V_XOR_B32_e64 $vgpr0 %0 $vgpr1", Some(Literal(1))),
        ("gfx900", "S_SUB_U32 $sgpr0 %0 %0", None),
        ("gfx900", "S_SUB_U32 $sgpr0 %0 %1", Some(SecondLiteral(2))),
        ("gfx900", "BUFFER_LOAD_DWORD_OFFEN 0:vgpr_32 %0 1:sgpr_128 0 4095 0 0", None),
        ("gfx900", "BUFFER_LOAD_DWORD_OFFEN 0:vgpr_32 %0 1:sgpr_128 0 4096 0 0", Some(Field(4))),
        ("gfx900", "GLOBAL_LOAD_DWORD_SADDR 0:vgpr_32 %0 1:vgpr_32 0 0", Some(NeedsRegister(1))),
        ("gfx900", "S_CMPK_LT_U32 $sgpr0 -1", Some(Field(1))),
        ("gfx900", "S_CMPK_LT_I32 $sgpr0 -1", None),
        ("gfx90a", "GLOBAL_LOAD_DWORD $vgpr0 $vgpr1_vgpr2 0 0", Some(Alignment(1))),
        ("gfx90a", "GLOBAL_LOAD_DWORD 0:vgpr_32 1:vreg_128_align2.sub1_sub2 0 0", Some(Alignment(1))),
        ("gfx90a", "GLOBAL_LOAD_DWORD $agpr0 $vgpr2_vgpr3 0 0", None),
        ("gfx908", "GLOBAL_LOAD_DWORD $agpr0 $vgpr2_vgpr3 0 0", Some(Class(0))),
        ("gfx908", "V_ACCVGPR_WRITE_B32_e64 $agpr0 $sgpr0", Some(Scalar(1))),
        ("gfx908", "V_MFMA_F32_4X4X1F32_e64 0:areg_128 1:vgpr_32 2:vgpr_32 0 0 0 0", Some(InlineConstant(3))),
        ("gfx1100", "V_MAD_U64_U32_gfx11_e64 $vgpr0_vgpr1 $vcc_lo $vgpr1 $vgpr2 0 0", Some(EarlyClobber(2))),
        ("gfx1100", "V_ADD_F16_t16_e32 $vgpr0_lo16 $vgpr127_hi16 $vgpr1_lo16", None),
        ("gfx1100", "V_ADD_F16_t16_e32 $vgpr0_lo16 $vgpr128_lo16 $vgpr1_lo16", Some(Class(1))),
        ("gfx1100", "V_ADD_F16_t16_e32 $vgpr0_lo16 1:vgpr_16 $vgpr1_lo16", Some(Class(1))),
        ("gfx1100", "V_DUAL_MOV_B32_e32_X_MOV_B32_e32_gfx11 $vgpr0 $vgpr1 $vgpr4 $vgpr8", Some(DualBank(3))),
        ("fiji", "V_MOV_B32_sdwa $vgpr0 0 $sgpr0 0 6 0 5", Some(Scalar(2))),
        ("gfx900", "V_MOV_B32_sdwa $vgpr0 0 $sgpr0 0 6 0 5", None),
        ("gfx1030", "V_MOV_B32_dpp $vgpr0 $vgpr0 $vgpr1 0x130 15 15 0", Some(Field(3))),
        ("gfx900", "COPY $sgpr0 $vgpr0", Some(VectorToScalar)),
        ("gfx900", "COPY $vgpr0 1", Some(NeedsRegister(1))),
    ] {
        let (opcode, args) = instruction(text);
        assert_eq!(cpu(name).legal(opcode, &args).err(), expected, "{name}: {text}");
    }
}

#[test]
fn sizes() {
    for (name, text, bytes) in [
        ("gfx900", "V_ADD_F32_e32 $vgpr0 0x3F800000 $vgpr1", 4),
        ("gfx900", "V_ADD_F32_e32 $vgpr0 0x3F800001 $vgpr1", 8),
        ("gfx1030", "V_ADD3_U32_e64 $vgpr0 100 100 $vgpr0", 12),
        ("gfx1030", "V_FMAAK_F32 $vgpr0 100 $vgpr1 100", 8),
        ("gfx1250", "S_MOV_B64 $vcc 0x123456789", 12),
        ("gfx900", "V_MOV_B64_PSEUDO $vgpr0_vgpr1 0x4024000000000000", 12),
        ("tahiti", "S_LOAD_DWORD_IMM $sgpr0 $vcc 0 0", 4),
        ("gfx1200", "GLOBAL_LOAD_DWORD $vgpr0 $vgpr2_vgpr3 0 0", 12),
    ] {
        let (opcode, args) = instruction(text);
        assert_eq!(cpu(name).size(opcode, &args), bytes, "{name}: {text}");
    }
}

#[test]
fn budgets() {
    let budget = |name: &str, attributes: &[(&str, &'static str)]| {
        let attribute = |key: &str| attributes.iter().find(|(name, _)| *name == key).map(|(_, value)| *value);
        Budget::new(&cpu(name), "amdgpu_kernel", 0, attribute)
    };
    let small = ("amdgpu-flat-work-group-size", "1,256");
    assert_eq!(budget("gfx900", &[]).vgprs, 64);
    assert_eq!(budget("gfx900", &[small]).vgprs, 256);
    assert_eq!(budget("gfx900", &[small, ("amdgpu-waves-per-eu", "10")]).vgprs, 24);
    assert_eq!(budget("gfx900", &[small, ("amdgpu-waves-per-eu", "many")]).vgprs, 256);
    assert_eq!(budget("gfx900", &[small]).occupancy(&cpu("gfx900"), 65, 0, 10), 3);
    assert_eq!(budget("gfx90a", &[small]).occupancy(&cpu("gfx90a"), 65, 64, 10), 3);
    assert_eq!([96, 97].map(|vgprs| cpu("gfx1100").occupancy_with_vgprs(vgprs)), [16, 12]);
}
