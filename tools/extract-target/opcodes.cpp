// Writes each opcode that MIR uses. Opcodes with the same operands and properties share a form.
#include "extract.h"
#include "witnesses.h"
#include <map>

namespace {
/// Numbers distinct texts in order of first use, and writes each once.
struct Pool {
  const char *keyword;
  std::string text = {};
  std::map<std::string, unsigned> ids = {};

  unsigned id(const std::string &entry) {
    auto [at, fresh] = ids.emplace(entry, ids.size());
    if (fresh)
      text += std::string(keyword) + " " + utostr(at->second) + entry + "\n";
    return at->second;
  }
};

std::string words(const std::vector<std::string> &all) { return all.empty() ? "" : " " + join(all, " "); }

/// Operand classes depend on these four modes only; `Forms::classes` checks that.
unsigned modeOf(const TargetSubtargetInfo &subtarget) {
  return subtarget.checkFeatures("+gfx1250-insts")  ? 3
         : subtarget.checkFeatures("+gfx90a-insts") ? 2
                                                    : subtarget.checkFeatures("+wavefrontsize32");
}

class Forms {
  const std::vector<Config> &configs;
  std::vector<unsigned> modes;
  const TargetInstrInfo &info;
  const TargetRegisterInfo &registers;
  std::map<AMDGPU::OpName, std::string> names;
  std::map<unsigned, std::string> types{{MCOI::OPERAND_UNKNOWN, "unknown"},
                                        {MCOI::OPERAND_IMMEDIATE, "immediate"},
                                        {MCOI::OPERAND_REGISTER, "register"},
                                        {MCOI::OPERAND_PCREL, "label"},
                                        {MCOI::OPERAND_GENERIC_IMM_0, "immediate"}};

  std::string classes(const MCInstrDesc &desc, unsigned index) {
    const TargetRegisterClass *byMode[4];
    for (bool check : {false, true})
      for (auto [config, mode] : zip(configs, modes)) {
        const auto *rc = config.subtarget->getInstrInfo()->getRegClass(desc, index);
        if (check && byMode[mode] != rc)
          report_fatal_error("operand classes need another mode for " + info.getName(desc.getOpcode()));
        byMode[mode] = rc;
      }
    std::vector<std::string> all;
    for (const auto *rc : byMode)
      all.push_back(rc ? StringRef(registers.getRegClassName(rc)).lower() : "-");
    return all_equal(all) ? all[0] : join(all, "/");
  }

  std::string list(ArrayRef<MCPhysReg> regs) {
    std::string text;
    for (MCPhysReg reg : regs)
      text += " " + StringRef(registers.getName(reg)).lower();
    return text;
  }

public:
  Forms(const std::vector<Config> &configs)
      : configs(configs), info(*configs[0].subtarget->getInstrInfo()),
        registers(*configs[0].subtarget->getRegisterInfo()) {
    for (const auto &config : configs)
      modes.push_back(modeOf(*config.subtarget));
    names[AMDGPU::getOperandIdxName(TargetOpcode::COPY, 0)] = "-";
    for (auto [name, opcode, operand] : OperandNames)
      names[AMDGPU::getOperandIdxName(findOpcode(opcode), operand)] = name;
    for (auto [name, opcode, operand] : OperandTypes)
      types[info.get(findOpcode(opcode)).operands()[operand].OperandType] = name;
    for (unsigned type = MCOI::OPERAND_FIRST_GENERIC; type <= MCOI::OPERAND_LAST_GENERIC; ++type)
      types[type] = "generic";
  }

  std::string operands(const MCInstrDesc &desc) {
    std::string text = " " + utostr(desc.getNumDefs());
    for (auto [index, operand] : enumerate(desc.operands())) {
      text += " " + names.at(AMDGPU::getOperandIdxName(desc.getOpcode(), index)) + ":" +
              types.at(operand.OperandType);
      if (std::string rc = classes(desc, index); rc != "-")
        text += ":" + rc;
      if (int def = desc.getOperandConstraint(index, MCOI::TIED_TO); def >= 0)
        text += ":tied=" + itostr(def);
      if (desc.getOperandConstraint(index, MCOI::EARLY_CLOBBER) >= 0)
        text += ":early-clobber";
    }
    return text;
  }

  std::string effects(const MCInstrDesc &desc) {
    return words(propertiesOf(desc, info.getName(desc.getOpcode()))) + " ;" + list(desc.implicit_uses()) + " ;" +
           list(desc.implicit_defs());
  }
};
} // namespace

/// Other encoded opcodes are each one cpu's spelling of a pseudo, and exist only after MIR.
bool appearsInMir(const MCInstrDesc &desc, StringRef name) {
  return desc.isPseudo() || matches(name, "IMAGE_.*|V_DUAL_.*|V_ILLEGAL|S_.*_IMM_ci|V_MOV_B32_dpp8_.*");
}

void writeOpcodes(raw_ostream &formsOut, raw_ostream &out, const std::vector<Config> &configs) {
  const auto &info = *configs[0].subtarget->getInstrInfo();
  Forms forms(configs);
  Pool operands{"operands"}, effects{"effects"}, supports{"support"};
  // Stands for whatever the description lacks.
  out << "UNKNOWN " << operands.id(" 0") << ' ' << effects.id(" variadic may_load may_store side_effects ; ;") << ' '
      << supports.id(" 0 0 0 0 0 0 0 ; all ;") << '\n';
  for (unsigned opcode = 0; opcode < info.getNumOpcodes(); ++opcode) {
    const auto &desc = info.get(opcode);
    StringRef name = info.getName(opcode);
    if (!appearsInMir(desc, name))
      continue;
    Support support = findSupport(opcode, configs);
    std::string sizes;
    for (unsigned size : support.sizes)
      sizes += " " + utostr(size);
    out << name << ' ' << operands.id(forms.operands(desc)) << ' ' << effects.id(forms.effects(desc)) << ' '
        << supports.id(sizes + " ;" + words(support.cpus) + " ;" + words(support.needs));
    for (auto [relation, other] : relationsOf(desc, name))
      if (other >= 0 && appearsInMir(info.get(other), info.getName(other)))
        out << ' ' << relation << '=' << info.getName(other);
    if (const auto *image = AMDGPU::getMIMGInfo(opcode))
      out << " image=" << image->BaseOpcode << ',' << +image->Encoding << ',' << +image->DataDwords << ','
          << +image->AddressDwords;
    out << '\n';
  }
  formsOut << "names";
  for (const auto &witness : OperandNames)
    formsOut << ' ' << witness.name;
  formsOut << '\n' << operands.text << effects.text << supports.text;
}
