// LLVM's headers give operand names, operand types and TSFlags bits only as numbers. Names and types are
// pinned to an operand that has them, so a renumbering in LLVM does no harm and a new one stops the run.
#pragma once

struct Witness {
  const char *name;
  const char *opcode;
  unsigned operand;
};

inline constexpr Witness OperandNames[] = {
    {"vdst", "DS_APPEND", 0}, {"src0", "EXP", 1}, {"vdata", "FLAT_ATOMIC_OR", 1},
    {"vaddr", "FLAT_ATOMIC_OR", 0}, {"srsrc", "BUFFER_ATOMIC_OR_IDXEN", 2}, {"soffset", "S_LOAD_I8_SGPR", 2},
    {"offset", "DS_APPEND", 1}, {"cpol", "GLOBAL_WB", 0}, {"vdata_in", "BUFFER_ATOMIC_OR_IDXEN_RTN", 1},
    {"swz", "BUFFER_STORE_LDS_DWORD", 4}, {"saddr", "TENSOR_SAVE", 0}, {"addr", "DS_OR_B32", 0},
    {"data0", "DS_OR_B32", 1}, {"gds", "DS_APPEND", 2}, {"addr_in", "DS_BVH_STACK_RTN_B32", 2},
    {"data1", "DS_CMPST_B32", 2}, {"waitvdst", "DS_PARAM_LOAD", 3}, {"waitvsrc", "DS_PARAM_LOAD", 4},
    {"attr", "DS_PARAM_LOAD", 1}, {"attrchan", "DS_PARAM_LOAD", 2}, {"offset0", "DS_READ2_B32", 2},
    {"offset1", "DS_READ2_B32", 3}, {"vdst_in", "DS_READ_I8_D16", 4}, {"tgt", "EXP", 0}, {"src1", "EXP", 2},
    {"src2", "EXP", 3}, {"src3", "EXP", 4}, {"vm", "EXP", 5}, {"compr", "EXP", 6}, {"en", "EXP", 7},
    {"src0_modifiers", "V_PK_ADD_F16", 1}, {"clamp", "V_PK_ADD_F16", 5}, {"omod", "V_ADD_F16_e64", 6},
    {"op_sel", "V_PK_ADD_F16", 6}, {"round", "FPTRUNC_ROUND_F16_F32_PSEUDO_t16_e64", 6},
    {"dst", "SI_CALL", 0}, {"callee", "SI_CALL", 2}, {"mask", "SI_BLOCK_SPILL_V1024_SAVE", 4},
    {"fpdiff", "SI_TCRETURN", 2}, {"exec", "SI_CS_CHAIN_TC_W32", 3},
    {"num_vgprs", "SI_CS_CHAIN_TC_W32_DVGPR", 4}, {"fbexec", "SI_CS_CHAIN_TC_W32_DVGPR", 5},
    {"fbcallee", "SI_CS_CHAIN_TC_W32_DVGPR", 6}, {"src", "SI_INDIRECT_DST_V1", 1},
    {"idx", "SI_INDIRECT_DST_V1", 2}, {"val", "SI_INDIRECT_DST_V1", 4}, {"data", "SI_SPILL_S32_SAVE", 0},
    {"orig_exec", "SI_TCRETURN_GFX_WholeWave", 0}, {"sdst", "S_OR_B32", 0}, {"simm16", "S_NOP", 0},
    {"sdata", "S_ATC_PROBE_IMM", 0}, {"sbase", "S_LOAD_I8_IMM", 1}, {"sdst_in", "S_BITSET0_B32", 2},
    {"imm", "S_FMAAK_F32", 3}, {"format", "TBUFFER_LOAD_FORMAT_X_IDXEN", 5},
    {"vaddr0", "TENSOR_LOAD_TO_LDS", 0}, {"vaddr1", "TENSOR_LOAD_TO_LDS", 1},
    {"vaddr2", "TENSOR_LOAD_TO_LDS", 2}, {"vaddr3", "TENSOR_LOAD_TO_LDS", 3},
    {"r128", "TENSOR_LOAD_TO_LDS", 4}, {"old", "V_OR_B32_dpp", 1}, {"dpp_ctrl", "V_NOP_dpp", 0},
    {"row_mask", "V_NOP_dpp", 1}, {"bank_mask", "V_NOP_dpp", 2}, {"bound_ctrl", "V_NOP_dpp", 3},
    {"src1_modifiers", "V_PK_ADD_F16", 3}, {"dst_sel", "V_OR_B32_sdwa", 6},
    {"dst_unused", "V_OR_B32_sdwa", 7}, {"src0_sel", "V_OR_B32_sdwa", 8}, {"src1_sel", "V_OR_B32_sdwa", 9},
    {"src2_modifiers", "V_PK_FMA_F16", 5}, {"bitop3", "V_BITOP3_B16_e64", 7},
    {"byte_sel", "V_CVT_F16_BF8_e64", 3}, {"scale_sel", "V_CVT_SCALE_PK8_F16_BF8_e64", 3},
    {"op_sel_hi", "V_PK_ADD_F16", 7}, {"neg_lo", "V_PK_ADD_F16", 8}, {"neg_hi", "V_PK_ADD_F16", 9},
    {"waitexp", "V_INTERP_P2_F32_inreg", 8}, {"high", "V_INTERP_P2_F16", 7},
    {"cbsz", "V_MFMA_I32_4X4X4I8_e64", 4}, {"blgp", "V_MFMA_I32_4X4X4I8_e64", 6},
    {"abid", "V_MFMA_I32_4X4X4I8_e64", 5}, {"scale_src0", "V_WMMA_SCALE_F32_32X16X128_F4_w32_twoaddr", 5},
    {"scale_src1", "V_WMMA_SCALE_F32_32X16X128_F4_w32_twoaddr", 6},
    {"src0_out", "V_PERMLANE16_SWAP_B32_e32", 1}, {"fi", "V_PERMLANE16_SWAP_B32_e64", 4},
    {"vdst1", "V_SWAP_B16", 1}, {"srcTiedDef", "V_SWMMAC_F16_16X16X32_F16_w32_twoaddr", 5},
    {"index_key_16bit", "V_SWMMAC_F16_16X16X32_F16_w32_twoaddr", 7},
    {"matrix_a_reuse", "V_WMMA_LD_SCALE_PAIRED_B32", 6}, {"matrix_b_reuse", "V_WMMA_LD_SCALE_PAIRED_B32", 7},
    {"index_key_8bit", "V_SWMMAC_F16_16X16X32_F16_w64_twoaddr", 7},
    {"index_key_32bit", "V_SWMMAC_I32_16X16X128_IU8_w32_twoaddr", 7},
    {"matrix_a_fmt", "V_WMMA_F32_16X16X128_F8F6F4_f4_f4_w32_twoaddr", 5},
    {"matrix_b_fmt", "V_WMMA_F32_16X16X128_F8F6F4_f4_f4_w32_twoaddr", 6},
    {"matrix_a_scale", "V_WMMA_LD_SCALE_PAIRED_B32", 2}, {"matrix_b_scale", "V_WMMA_LD_SCALE_PAIRED_B32", 3},
    {"matrix_a_scale_fmt", "V_WMMA_LD_SCALE_PAIRED_B32", 4},
    {"matrix_b_scale_fmt", "V_WMMA_LD_SCALE_PAIRED_B32", 5}, {"rsrc", "IMAGE_LOAD_V1_V1_gfx12", 2},
    {"dmask", "IMAGE_LOAD_V1_V1", 3}, {"dim", "IMAGE_LOAD_V1_V1_gfx10", 4},
    {"a16", "IMAGE_LOAD_V1_V1_gfx10", 8}, {"tfe", "IMAGE_LOAD_V1_V1", 7}, {"unorm", "IMAGE_LOAD_V1_V1", 4},
    {"lwe", "IMAGE_LOAD_V1_V1", 8}, {"da", "IMAGE_LOAD_V1_V1", 9},
    {"vaddr4", "IMAGE_BVH_INTERSECT_RAY_gfx12", 5}, {"vaddr5", "IMAGE_SAMPLE_D_V1_V6_nsa_gfx10", 6},
    {"vaddr6", "IMAGE_SAMPLE_D_V1_V7_nsa_gfx10", 7}, {"vaddr7", "IMAGE_SAMPLE_D_V1_V8_nsa_gfx10", 8},
    {"vaddr8", "IMAGE_SAMPLE_D_V1_V9_nsa_gfx10", 9}, {"vaddr9", "IMAGE_BVH_INTERSECT_RAY_nsa_gfx10", 10},
    {"vaddr10", "IMAGE_BVH_INTERSECT_RAY_nsa_gfx10", 11},
    {"vaddr11", "IMAGE_BVH64_INTERSECT_RAY_nsa_gfx10", 12},
    {"ray_origin_out", "IMAGE_BVH8_INTERSECT_RAY_gfx12", 1},
    {"ray_dir_out", "IMAGE_BVH8_INTERSECT_RAY_gfx12", 2}, {"ssamp", "IMAGE_SAMPLE_V1_V1", 3},
    {"d16", "IMAGE_LOAD_V1_V1", 10}, {"samp", "IMAGE_SAMPLE_V1_V1_gfx12", 3}, {"dpp8", "V_NOP_dpp8_gfx10", 0},
    {"vdstX", "V_DUAL_FMAAK_F32_X_FMAAK_F32_gfx11", 0}, {"vdstY", "V_DUAL_FMAAK_F32_X_FMAAK_F32_gfx11", 1},
    {"src0X_modifiers", "V_DUAL_ADD_F32_e32_X_ADD_F32_e32_e96_gfx1250", 2},
    {"src0X", "V_DUAL_FMAAK_F32_X_FMAAK_F32_gfx11", 2},
    {"vsrc1X_modifiers", "V_DUAL_ADD_F32_e32_X_ADD_F32_e32_e96_gfx1250", 4},
    {"vsrc1X", "V_DUAL_FMAAK_F32_X_FMAAK_F32_gfx11", 3},
    {"src0Y_modifiers", "V_DUAL_ADD_F32_e32_X_ADD_F32_e32_e96_gfx1250", 6},
    {"src0Y", "V_DUAL_FMAAK_F32_X_FMAAK_F32_gfx11", 5},
    {"vsrc1Y_modifiers", "V_DUAL_ADD_F32_e32_X_ADD_F32_e32_e96_gfx1250", 8},
    {"vsrc1Y", "V_DUAL_FMAAK_F32_X_FMAAK_F32_gfx11", 6},
    {"vsrc2Y", "V_DUAL_ADD_F32_e32_X_FMA_F32_e64_e96_gfx1250", 11},
    {"src2Y", "V_DUAL_FMAAK_F32_X_FMAC_F32_e32_gfx11", 7},
    {"vsrc2Y_modifiers", "V_DUAL_ADD_F32_e32_X_FMA_F32_e64_e96_gfx1250", 10},
    {"vsrc2X", "V_DUAL_FMA_F32_e64_X_ADD_F32_e32_e96_gfx1250", 7},
    {"src2X", "V_DUAL_FMAC_F32_e32_X_FMAAK_F32_gfx11", 4}, {"immX", "V_DUAL_FMAAK_F32_X_FMAAK_F32_gfx11", 4},
    {"vsrc2X_modifiers", "V_DUAL_FMA_F32_e64_X_ADD_F32_e32_e96_gfx1250", 6},
};

// Accumulator sources differ from other inline-only sources by register class alone, so they share names.
inline constexpr Witness OperandTypes[] = {
    {"i32", "S_OR_B32", 1}, {"i64", "SI_CALL", 1}, {"i16", "S_CMP_O_F16", 0}, {"f32", "S_ADD_F32", 1},
    {"f64", "V_FMAAK_F64", 1}, {"bf16", "V_COS_BF16_e32", 1}, {"f16", "S_ADD_F16", 1},
    {"v2bf16", "V_PK_ADD_BF16", 2}, {"v2f16", "V_PK_ADD_F16", 2}, {"v2f16_splat", "V_PK_FMAC_F16_e32", 1},
    {"v2i16", "V_PK_ADD_I16", 2}, {"v2f16_literal", "V_CVT_PK_BF8_F16_gfx1250_e64", 2},
    {"v2i32", "V_PK_MOV_B32", 2}, {"v2f32", "V_PK_ADD_F32", 2}, {"inline_i16", "V_ADD_U16_sdwa", 2},
    {"inline_i32", "V_OR_B32_sdwa", 2}, {"inline_i64", "S_CBRANCH_G_FORK", 0},
    {"inline_bf16", "V_FMA_MIXHI_BF16", 2}, {"inline_f16", "V_FMA_MIX_F32", 2},
    {"inline_f32", "V_ADD_F32_sdwa", 2}, {"inline_f64", "V_ADD_F64_e64_dpp", 5},
    {"inline_v2bf16", "V_DOT2_F32_BF16_dpp", 5}, {"inline_v2f16", "V_DOT2_F32_F16_dpp", 5},
    {"barrier_id", "S_BARRIER_INIT_IMM", 0}, {"k32", "S_FMAAK_F32", 3}, {"k16", "V_FMAAK_F16", 3},
    {"k64", "V_FMAAK_F64", 3}, {"inline_i32", "V_MFMA_I32_4X4X4I8_e64", 3},
    {"inline_f32", "V_MFMA_F32_4X4X1F32_e64", 3}, {"inline_f64", "V_MFMA_F64_4X4X4F64_e64", 3},
    {"inline_pair", "AV_MOV_B64_IMM_PSEUDO", 1}, {"modifiers", "V_PK_ADD_F16", 1},
    {"register", "V_CMP_F_F16_sdwa", 0},
};

// TSFlags from bit 0, in the order of SIInstrFlags. No instruction sets an unnamed bit.
inline constexpr const char *TargetFlags[64] = {
    "salu", "valu", "sop1", "sop2", "sopc", "sopk", "sopp", "vop1", "vop2", "vopc", "vop3", nullptr, "vop3p",
    "vintrp", "sdwa", "dpp", "trans", "mubuf", "mtbuf", "smem", "mimg", "vimage", "vsample", "exp", "flat",
    "ds", "spill", nullptr, "lds_dir", "vinterp", "vopd3", nullptr, "vm_cnt", "exp_cnt", "lgkm_cnt", "wqm",
    "disable_wqm", "gather4", "tensor_cnt", "scalar_store", "fixed_size", "async_cnt", "op_sel",
    "maybe_atomic", nullptr, "fp_clamp", "int_clamp", "clamp_lo", "clamp_hi", "packed", "d16_buf",
    "flat_global", "fp_dp_rounding", "fp_atomic", "mai", "dot", "flat_scratch", "atomic_no_ret", "atomic_ret",
    "wmma", "tied_source_not_read", "never_uniform", "gws", "swmmac",
};

// MCID::Flag from bit 0.
inline constexpr const char *GenericFlags[] = {
    "generic", "variadic", "optional_def", "pseudo", "meta", "return", "eh_scope_return", "call", "barrier",
    "terminator", "branch", "indirect_branch", "compare", "move_imm", "move_reg", "bitcast", "select",
    "delay_slot", "foldable_as_load", "may_load", "may_store", "may_raise_fp_exception", "predicable",
    "not_duplicable", "side_effects", "commutable", "convertible_to_three_address", "custom_inserter",
    "post_isel_hook", "rematerializable", "cheap_as_move", "extra_src_alloc_req", "extra_def_alloc_req",
    "reg_sequence", "extract_subreg", "insert_subreg", "convergent", "add", "trap", "variadic_defs",
    "authenticated",
};
