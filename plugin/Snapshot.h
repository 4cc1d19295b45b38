// A machine function as MIR text for the engine.
#pragma once

#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/UniqueVector.h"
#include "llvm/CodeGen/MachineFunction.h"

#include <string>
#include <vector>

namespace rewrite {

/// The text of a function, and the LLVM objects that the text refers to.
///
/// llvm::printMIR numbers the whole module for each function, which is quadratic. A snapshot numbers only the
/// IR values and metadata nodes that its function uses.
struct Snapshot {
  explicit Snapshot(llvm::MachineFunction &MF);

  /// The function's YAML fields, except `name`.
  std::string Text;
  /// In layout order; `%bb.N` is `Blocks[N]`.
  std::vector<llvm::MachineBasicBlock *> Blocks;
  /// In layout order, bundle members included.
  std::vector<llvm::MachineInstr *> Instrs;
  /// `%ir.N` is `Values[N]`, and `!N` is `Metadata[N]`.
  llvm::UniqueVector<const llvm::Value *> Values;
  llvm::UniqueVector<const llvm::MDNode *> Metadata;
  /// The operands that the engine holds as text, by that text.
  llvm::StringMap<llvm::MachineOperand> Operands;
  /// Each instruction's memory operands, by their text.
  llvm::StringMap<llvm::SmallVector<llvm::MachineMemOperand *, 1>> MemOperands;
};

/// The MachineInstr flags that MIR spells, in the order that it prints them.
llvm::ArrayRef<std::pair<llvm::MachineInstr::MIFlag, llvm::StringLiteral>> getInstrFlagNames();

} // namespace rewrite
