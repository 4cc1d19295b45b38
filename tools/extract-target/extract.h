// What the parts of the extractor share. The format of the output is described in docs/target.md.
#pragma once

#include "llvm/ADT/StringExtras.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/Support/raw_ostream.h"
#include <string>
#include <vector>

using namespace llvm;

// The AMDGPU backend installs no headers; these match the symbols of its static libraries.
namespace llvm {
struct SIInstrInfo {
  int pseudoToMCOpcode(int) const;
};
namespace AMDGPU {
enum class OpName : uint8_t {};
struct MIMGInfo {
  uint16_t Opcode, BaseOpcode;
  uint8_t Encoding, DataDwords, AddressDwords, AddressOperands;
};
const MIMGInfo *getMIMGInfo(unsigned);
OpName getOperandIdxName(uint16_t, int16_t);
bool isTrue16Inst(unsigned), isMAC(unsigned), isPackedFP32Inst(unsigned);
int getVOPe32(uint16_t), getVOPe64(uint16_t), getCommuteRev(uint16_t), getCommuteOrig(uint16_t),
    getSOPKOp(uint16_t), getSDWAOp(uint16_t), getBasicFromSDWAOp(uint16_t), getDPPOp32(uint16_t),
    getDPPOp64(uint16_t), getAddr64Inst(uint16_t), getGlobalSaddrOp(uint16_t), getGlobalVaddrOp(uint16_t),
    getFlatScratchInstSSfromSV(uint16_t), getFlatScratchInstSTfromSS(uint16_t),
    getFlatScratchInstSVfromSS(uint16_t), getFlatScratchInstSVfromSVS(uint16_t),
    getMFMAEarlyClobberOp(uint16_t), getMFMASrcCVDstAGPROp(uint16_t), getVCMPXNoSDstOp(uint16_t),
    getVCMPXOpFromVCMP(uint16_t), getSOPPWithRelaxation(uint16_t);
unsigned mapWMMA2AddrTo3AddrOpcode(unsigned), mapWMMA3AddrTo2AddrOpcode(unsigned);
} // namespace AMDGPU
} // namespace llvm

/// A gfx cpu in one wave size.
struct Config {
  std::string cpu;
  unsigned generation;
  const TargetSubtargetInfo *subtarget;
};

/// Where an opcode exists: on `cpus` when all of `needs` are on.
struct Support {
  std::vector<std::string> cpus, needs;
  /// Bytes without a literal, for each generation from 6 to 12.
  std::vector<unsigned> sizes;
};

const TargetSubtargetInfo &subtargetFor(StringRef cpu, StringRef features);
/// The opcode of that name, or -1.
int findOpcode(StringRef name);
/// Whether a POSIX extended expression matches the whole of `text`.
bool matches(StringRef text, const char *pattern);

bool appearsInMir(const MCInstrDesc &, StringRef name);
Support findSupport(unsigned opcode, const std::vector<Config> &);
std::vector<std::string> propertiesOf(const MCInstrDesc &, StringRef name);
std::vector<std::pair<std::string, int>> relationsOf(const MCInstrDesc &, StringRef name);
void writeRegisters(raw_ostream &, const TargetRegisterInfo &);
void writeOpcodes(raw_ostream &forms, raw_ostream &opcodes, const std::vector<Config> &);
void writeSchedule(raw_ostream &, const std::vector<Config> &);
