// Finds the cpus that have an opcode. LLVM's pseudo-to-real map only names an encoding family, so the real
// opcode is put to the cpu's disassembler, or to its assembler before gfx8, which has no disassembler.
#include "extract.h"
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCCodeEmitter.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCDisassembler/MCDisassembler.h"
#include "llvm/MC/MCInstPrinter.h"
#include "llvm/MC/MCObjectFileInfo.h"
#include "llvm/MC/MCParser/MCAsmParser.h"
#include "llvm/MC/MCParser/MCTargetAsmParser.h"
#include "llvm/MC/MCStreamer.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/SourceMgr.h"
#include <map>

namespace {
/// LLVM's machine-code tools for one cpu, with features that can be changed between questions.
class Oracle {
  const Config &config;
  const TargetInstrInfo &info;
  const TargetRegisterInfo &registers;
  const Triple &triple;
  const Target *target;
  MCTargetOptions options;
  MCSubtargetInfo *subtarget;
  MCAsmInfo *asmInfo;
  MCCodeEmitter *emitter;
  MCInstPrinter *printer;
  MCDisassembler *disassembler = nullptr;
  FeatureBitset flavour;
  std::map<std::pair<std::string, FeatureBitset>, bool> assembled;

  std::string mnemonic(unsigned opcode) {
    MCInst inst;
    inst.setOpcode(opcode);
    const char *text = printer->getMnemonic(inst).first;
    return StringRef(text ? text : "").take_while([](char c) { return isAlnum(c) || c == '_'; }).str();
  }

  /// A few pseudos map to an opcode with other operands, for which llc prints nonsense.
  bool operandsLineUp(const MCInstrDesc &pseudo, const MCInstrDesc &encoded) {
    return all_of(zip(pseudo.operands(), encoded.operands()), [](auto pair) {
      return (std::get<0>(pair).RegClass < 0) == (std::get<1>(pair).RegClass < 0);
    });
  }

  /// An instance with plain registers and zero for every field that allows it.
  MCInst sample(unsigned opcode) {
    MCInst inst;
    inst.setOpcode(opcode);
    const auto &desc = info.get(opcode);
    for (unsigned index = 0; index < desc.getNumOperands(); ++index) {
      const auto *rc = info.getRegClass(desc, index);
      inst.addOperand(rc ? MCOperand::createReg(rc->getRegister(0)) : MCOperand::createImm(0));
    }
    return inst;
  }

  bool disassembles(unsigned opcode, const FeatureBitset &features) {
    SmallVector<char> bytes;
    SmallVector<MCFixup> fixups;
    emitter->encodeInstruction(sample(opcode), bytes, fixups, *config.subtarget);
    subtarget->setFeatureBits(features);
    // On a field that it does not expect, the disassembler can insert operands past the end of the list.
    MCInst decoded;
    for (int spare = 0; spare < 64; ++spare)
      decoded.addOperand(MCOperand());
    decoded.clear();
    uint64_t size;
    auto input = arrayRefFromStringRef(StringRef(bytes.data(), bytes.size()));
    if (disassembler->getInstruction(decoded, size, input, 0, nulls()) == MCDisassembler::Fail)
      return false;
    // Variants that differ in operands alone decode to one of their number.
    unsigned other = decoded.getOpcode();
    if (const auto *image = AMDGPU::getMIMGInfo(opcode)) {
      const auto *found = AMDGPU::getMIMGInfo(other);
      if (!found || found->Encoding != image->Encoding)
        return false;
    }
    StringRef name = info.getName(opcode), otherName = info.getName(other);
    // Two mnemonics for one encoding.
    if (name.starts_with("V_MUL_LO_I32") && otherName.starts_with("V_MUL_LO_U32"))
      return true;
    if (name.starts_with("V_DUAL_") || name.ends_with("_ci") || name.contains("_dpp8_"))
      return other == opcode;
    return mnemonic(other) == mnemonic(opcode) && info.get(other).getSize() == info.get(opcode).getSize() &&
           name.contains("_w64") == otherName.contains("_w64");
  }

  /// The assembler says "not supported" of a bare mnemonic that the cpu lacks, and else misses its operands.
  bool assembles(unsigned opcode, const FeatureBitset &features) {
    auto [known, fresh] = assembled.emplace(std::pair(mnemonic(opcode), features), true);
    if (!fresh)
      return known->second;
    subtarget->setFeatureBits(features);
    SourceMgr source;
    source.AddNewSourceBuffer(MemoryBuffer::getMemBufferCopy(mnemonic(opcode) + "\n"), SMLoc());
    MCContext context(triple, asmInfo, &registers, subtarget, &source);
    context.setDiagnosticHandler([&accepted = known->second](const SMDiagnostic &error, auto &&...) {
      accepted &= !error.getMessage().contains("not supported");
    });
    std::unique_ptr<MCObjectFileInfo> objectInfo(target->createMCObjectFileInfo(context, false));
    context.setObjectFileInfo(objectInfo.get());
    std::unique_ptr<MCStreamer> streamer(target->createNullStreamer(context));
    std::unique_ptr<MCAsmParser> parser(createMCAsmParser(source, context, *streamer, *asmInfo));
    std::unique_ptr<MCTargetAsmParser> own(target->createMCAsmParser(*subtarget, *parser, info, options));
    parser->setTargetParser(*own);
    parser->Run(false);
    return known->second;
  }

public:
  Oracle(const Config &config)
      : config(config), info(*config.subtarget->getInstrInfo()), registers(*config.subtarget->getRegisterInfo()),
        triple(config.subtarget->getTargetTriple()) {
    std::string error;
    target = TargetRegistry::lookupTarget(triple, error);
    subtarget = target->createMCSubtargetInfo(triple, config.cpu, "");
    subtarget->setFeatureBits(config.subtarget->getFeatureBits());
    for (const auto &feature : subtarget->getAllProcessorFeatures())
      if (StringRef(feature.Key) == "real-true16")
        flavour.set(feature.Value);
    asmInfo = target->createMCAsmInfo(registers, triple, options);
    auto *context = new MCContext(triple, asmInfo, &registers, subtarget);
    emitter = target->createMCCodeEmitter(info, *context);
    printer = target->createMCInstPrinter(triple, 0, *asmInfo, info, registers);
    if (config.generation >= 8)
      disassembler = target->createMCDisassembler(*subtarget, *context);
  }

  /// The encoded opcode in this cpu's family, the pseudo itself if no family encodes it, or -1.
  int real(unsigned opcode) { return reinterpret_cast<const SIInstrInfo &>(info).pseudoToMCOpcode(opcode); }

  bool has(unsigned opcode, const FeatureBitset &features) {
    int encoded = real(opcode);
    if (encoded < 0 || info.get(encoded).isPseudo() || !operandsLineUp(info.get(opcode), info.get(encoded)))
      return false;
    // The disassembler reads one flavour of true16 at a time, but the cpu runs both.
    if (disassembler)
      return disassembles(encoded, features) ||
             (config.generation >= 11 && disassembles(encoded, features ^ flavour));
    // The assembler judges the mnemonic only, so the name must rule out later encodings.
    const char *later = config.generation == 6 ? ".*_(ci|vi|gfx(9|1).*)" : ".*_(vi|gfx(9|1).*)";
    return !matches(info.getName(encoded), later) && assembles(encoded, features);
  }
};

/// The opcode whose encoding a pseudo ends up with, where LLVM lowers it by hand.
unsigned standIn(unsigned opcode, StringRef name) {
  if (int twoAddress = AMDGPU::mapWMMA3AddrTo2AddrOpcode(opcode); twoAddress >= 0)
    return twoAddress;
  std::string other = name.str();
  if (matches(name, "(BUFFER|DS|FLAT|GLOBAL|SCRATCH)_.*_t16.*"))
    other.erase(other.find("_t16"), 4);
  else if (matches(name, "V_FMA_MIX_B?F16_t16"))
    other = name.contains("BF16") ? "V_FMA_MIXLO_BF16" : "V_FMA_MIXLO_F16";
  // The DS opcodes without this suffix read m0, and ended with gfx9.
  if (other != name && findOpcode(other + "_gfx9") >= 0)
    other += "_gfx9";
  int found = findOpcode(other);
  return found >= 0 ? found : opcode;
}

/// Whether a pseudo that no family encodes is expanded by the compiler, not an unused product of TableGen.
bool isExpanded(StringRef name) {
  return name.contains("_PSEUDO") ||
         !matches(name, "V_.*_(e32|e64|sdwa|dpp)|(T?BUFFER|DS|FLAT|GLOBAL|SCRATCH|S_LOAD|S_BUFFER)_.*");
}
} // namespace

Support findSupport(unsigned opcode, const std::vector<Config> &configs) {
  static std::vector<Oracle> oracles(configs.begin(), configs.end());
  // Features that name a generation pick the decoder's tables; no -mattr makes one cpu into another.
  static const auto switchable = [&] {
    std::vector<SubtargetFeatureKV> all;
    for (const auto &feature : configs[0].subtarget->getAllProcessorFeatures())
      if (!matches(feature.Key, "gfx.*|.*-islands|ci-insts|gcn3-encoding|real-true16|unpacked-d16-vmem"))
        all.push_back(feature);
    return all;
  }();
  const auto &info = *configs[0].subtarget->getInstrInfo();
  bool true16 = info.getName(opcode).contains("_t16");
  opcode = standIn(opcode, info.getName(opcode));
  auto featuresOf = [&](size_t index) { return configs[index].subtarget->getFeatureBits(); };

  Support support;
  support.sizes.assign(7, info.get(opcode).getSize());
  // These decode, but gfx1250 lacks the dot product in them, and the assembler says so.
  if (matches(info.getName(opcode), "V_DUAL_.*DOT2C.*_gfx1250"))
    return support;
  if (info.get(opcode).isPseudo() && oracles[0].real(opcode) == int(opcode)) {
    if (isExpanded(info.getName(opcode)))
      support.cpus = {"all"};
    return support;
  }

  std::vector<size_t> having;
  FeatureBitset common = ~FeatureBitset(), needs;
  for (size_t index = 0; index < configs.size(); ++index)
    if (oracles[index].has(opcode, featuresOf(index))) {
      having.push_back(index);
      common &= featuresOf(index);
    }
  // A feature is needed if every cpu with the opcode has it, and the newest loses the opcode without it.
  if (!having.empty()) {
    size_t newest = *max_element(having, [&](size_t a, size_t b) {
      return configs[a].generation < configs[b].generation;
    });
    for (const auto &feature : switchable)
      if (common[feature.Value] && configs[newest].generation >= 8 &&
          !oracles[newest].has(opcode, featuresOf(newest).flip(feature.Value))) {
        needs.set(feature.Value);
        support.needs.push_back(feature.Key);
      }
  }
  if (true16 && !is_contained(support.needs, "true16"))
    support.needs.push_back("true16");
  for (auto [index, config] : enumerate(configs))
    if (is_contained(having, index) || (needs.any() && oracles[index].has(opcode, featuresOf(index) | needs))) {
      if (!is_contained(support.cpus, config.cpu))
        support.cpus.push_back(config.cpu);
      support.sizes[config.generation - 6] = info.get(oracles[index].real(opcode)).getSize();
    }
  return support;
}
