// An opcode's properties and related forms: LLVM's tables, and what its C++ knows by opcode name.
#include "extract.h"
#include "witnesses.h"

static constexpr std::pair<const char *, const char *> ByName[] = {
    {"debug", "DBG_.*"},
    {"image", "IMAGE_.*"},
    {"vopd", "V_DUAL_.*"},
    {"mfma", "V_S?MFMAC?_.*"},
    {"real_true16", "(.*_t16(_.*)?)|V_SWAP_B16"},
    {"fake_true16", ".*_fake16(_.*)?"},
    {"cross_lane", ".*(_dpp|_DPP_|PERMLANE|READLANE|READFIRSTLANE|WRITELANE|SWIZZLE|PERMUTE|SET_INACTIVE).*|"
                   "V_(S?MFMA|WMMA|SWMMAC|INTERP_.*_inreg).*|WAVE_REDUCE_.*|(SOFT_)?WQM|WWM_COPY|"
                   "(ENTER_|EXIT_)?STRICT_W[QW]M|SI_(SPILL_WWM_.*|SPILL_S32_TO_VGPR|RESTORE_S32_FROM_VGPR)|"
                   "SI_(INIT_WHOLE_WAVE|WHOLE_WAVE_.*)|DS_(APPEND|CONSUME|ORDERED_COUNT)|"
                   "(DS|GLOBAL)_(LOAD|READ)_(B[0-9]+_)?TR.*|(DS|LDS)_PARAM_LOAD"},
    {"wait_or_padding", "S_WAITCNT.*|S_WAIT_(.*CNT.*|IDLE)|S_NOP|V_NOP_e(32|64)|S_DELAY_ALU|S_CLAUSE|"
                        "S_INST_PREFETCH|S_CODE_END|S_SET_VGPR_MSB|.*_pad_s_nop"},
    {"copy_like", "COPY|WWM_COPY|(SOFT_)?WQM|STRICT_W[QW]M"},
    {"wide_move", "V_MOV_B64_PSEUDO|S_MOV_B64_IMM_PSEUDO"},
    {"zero_extends_literal", "[SV]_MOV_B64(_e32|_e64|_term)?"},
    {"shift64", "V_(LSHL|LSHR|ASHR)(REV)?_[BI]64(_pseudo)?_e(32|64)"},
    {"write_lane", "V_WRITELANE_B32"},
    {"div_scale", "V_DIV_SCALE_F(32|64)_e64"},
    {"accumulator_write", "V_ACCVGPR_WRITE_B32_e64"},
    {"frame_add", "S_ADD_[IU]32|V_ADD_(CO_)?U32_e(32|64)"},
    {"unsigned_imm16", "S_CMPK_.*_U32|S_GETREG_B32.*"},
    {"scalar_trans16", "V_S_(EXP|LOG|RCP|RSQ|SQRT)_F16_e64"},
    {"relative_index", "[SV]_(MOVREL|SWAPREL).*|V_MOV_B32_indirect_.*"},
    {"indexed_source", "[SV]_(MOVRELS|SWAPREL).*|V_MOV_B32_indirect_read"},
};

std::vector<std::string> propertiesOf(const MCInstrDesc &desc, StringRef name) {
  std::vector<std::string> all;
  for (auto [bit, flag] : enumerate(GenericFlags))
    if (desc.Flags >> bit & 1)
      all.push_back(flag);
  for (auto [bit, flag] : enumerate(TargetFlags))
    if (desc.TSFlags >> bit & 1) {
      if (!flag)
        report_fatal_error("an unnamed TSFlags bit is set on " + name);
      all.push_back(flag);
    }
  for (auto [property, pattern] : ByName)
    if (matches(name, pattern))
      all.push_back(property);
  for (auto [property, test] : {std::pair{"true16", &AMDGPU::isTrue16Inst}, std::pair{"mac", &AMDGPU::isMAC},
                                std::pair{"packed_fp32", &AMDGPU::isPackedFP32Inst}})
    if (test(desc.getOpcode()))
      all.push_back(property);
  return all;
}

/// The compare or branch with the opposite condition.
static int inverted(StringRef name) {
  using Pairs = std::vector<std::pair<StringRef, StringRef>>;
  static const Pairs floats{{"F", "TRU"},  {"LT", "NLT"}, {"EQ", "NEQ"}, {"LE", "NLE"},
                            {"GT", "NGT"}, {"LG", "NLG"}, {"GE", "NGE"}, {"O", "U"}};
  static const Pairs others{{"F", "T"},       {"LT", "GE"},      {"EQ", "NE"},        {"EQ", "LG"},
                            {"LE", "GT"},     {"VCCZ", "VCCNZ"}, {"EXECZ", "EXECNZ"}, {"SCC0", "SCC1"},
                            {"BITCMP0", "BITCMP1"}};
  if (!matches(name, "[SV]_(CMP|BITCMP|CBRANCH).*"))
    return -1;
  SmallVector<StringRef> words;
  name.split(words, '_');
  StringRef &word = words[name.starts_with("S_BITCMP") ? 1 : 2], condition = word;
  for (auto [a, b] : matches(name, ".*_F(16|32|64)(_.*)?") ? floats : others)
    if (condition == a || condition == b) {
      word = condition == a ? b : a;
      if (int opcode = findOpcode(join(words, "_")); opcode >= 0)
        return opcode;
    }
  return -1;
}

/// The multiply-add that takes its addend from any source, for one that accumulates in its result.
static int untied(StringRef name) {
  if (!matches(name, "V_F?MAC_.*_e64"))
    return -1;
  if (name.consume_front("V_FMAC_F16"))
    return findOpcode(("V_FMA_F16_gfx9" + name).str());
  return findOpcode(((name[2] == 'F' ? "V_FMA_" : "V_MAD_") + name.split("MAC_").second).str());
}

std::vector<std::pair<std::string, int>> relationsOf(const MCInstrDesc &desc, StringRef name) {
  using namespace AMDGPU;
  unsigned opcode = desc.getOpcode();
  int reversed = getCommuteRev(opcode);
  return {{"e32", getVOPe32(opcode)},
          {"e64", getVOPe64(opcode)},
          {"commuted", reversed >= 0 ? reversed : getCommuteOrig(opcode)},
          {"inverted", inverted(name)},
          {"untied", untied(name)},
          {"sopk", getSOPKOp(opcode)},
          {"sdwa", getSDWAOp(opcode)},
          {"without_sdwa", getBasicFromSDWAOp(opcode)},
          {"dpp32", getDPPOp32(opcode)},
          {"dpp64", getDPPOp64(opcode)},
          {"addr64", getAddr64Inst(opcode)},
          {"global_saddr", getGlobalSaddrOp(opcode)},
          {"global_vaddr", getGlobalVaddrOp(opcode)},
          {"scratch_ss_from_sv", getFlatScratchInstSSfromSV(opcode)},
          {"scratch_st_from_ss", getFlatScratchInstSTfromSS(opcode)},
          {"scratch_sv_from_ss", getFlatScratchInstSVfromSS(opcode)},
          {"scratch_sv_from_svs", getFlatScratchInstSVfromSVS(opcode)},
          {"mfma_early_clobber", getMFMAEarlyClobberOp(opcode)},
          {"mfma_agpr", getMFMASrcCVDstAGPROp(opcode)},
          {"cmpx", getVCMPXOpFromVCMP(opcode)},
          {"cmpx_no_sdst", getVCMPXNoSDstOp(opcode)},
          {"wmma_three_address", int(mapWMMA2AddrTo3AddrOpcode(opcode))},
          {"wmma_two_address", int(mapWMMA3AddrTo2AddrOpcode(opcode))},
          {"padded_branch", getSOPPWithRelaxation(opcode)}};
}
