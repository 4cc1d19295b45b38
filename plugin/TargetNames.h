// Looking up opcodes and registers by their names in MIR.
#pragma once

#include "llvm/ADT/StringMap.h"
#include "llvm/CodeGen/MIRParser/MIParser.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"

namespace rewrite {

/// Searches on demand and caches the results. The MIR parser's own tables of all opcodes and registers take
/// longer to build than a small kernel takes to compile.
class TargetNames : public llvm::PerTargetMIParsingState {
public:
  explicit TargetNames(const llvm::TargetSubtargetInfo &Subtarget)
      : PerTargetMIParsingState(Subtarget), TII(*Subtarget.getInstrInfo()),
        TRI(*Subtarget.getRegisterInfo()) {}

  std::optional<unsigned> findOpcode(llvm::StringRef Name) {
    auto [Entry, IsNew] = Opcodes.try_emplace(Name);
    if (IsNew)
      Entry->second = searchOpcodes(Name);
    return Entry->second;
  }

  /// Returns an invalid register if there is none of that name.
  llvm::MCRegister findRegister(llvm::StringRef Name) {
    if (auto Known = Registers.find(Name); Known != Registers.end())
      return Known->second;
    llvm::MCRegister Reg = searchRegisters(Name);
    return Registers[Name] = Reg;
  }

private:
  std::optional<unsigned> searchOpcodes(llvm::StringRef Name) const {
    // TableGen puts the target's pseudo instructions first, sorted by name. Nearly all of MIR's opcodes are
    // such.
    unsigned Low = llvm::TargetOpcode::GENERIC_OP_END + 1, High = TII.getNumOpcodes();
    while (Low < High) {
      unsigned Middle = (Low + High) / 2;
      if (TII.getName(Middle) == Name)
        return Middle;
      if (TII.get(Middle).isPseudo() && TII.getName(Middle) < Name)
        Low = Middle + 1;
      else
        High = Middle;
    }
    for (unsigned Opcode = 0; Opcode < TII.getNumOpcodes(); ++Opcode)
      if (TII.getName(Opcode) == Name)
        return Opcode;
    return std::nullopt;
  }

  llvm::MCRegister searchRegisters(llvm::StringRef Name) {
    std::string Uppercase = Name.upper();
    // A tuple's name starts with that of its first register, and tuples are nearly all of the registers.
    if (llvm::MCRegister First =
            Name.contains('_') ? findRegister(Name.split('_').first) : llvm::MCRegister())
      for (llvm::MCRegister Tuple : TRI.superregs(First))
        if (std::strcmp(Uppercase.c_str(), TRI.getName(Tuple)) == 0)
          return Tuple;
    for (unsigned Reg = 1; Reg < TRI.getNumRegs(); ++Reg)
      if (const char *Candidate = TRI.getName(Reg);
          *Candidate == Uppercase[0] && std::strcmp(Uppercase.c_str(), Candidate) == 0)
        return Reg;
    return llvm::MCRegister();
  }

  const llvm::TargetInstrInfo &TII;
  const llvm::TargetRegisterInfo &TRI;
  llvm::StringMap<std::optional<unsigned>> Opcodes;
  llvm::StringMap<llvm::MCRegister> Registers;
};

} // namespace rewrite
