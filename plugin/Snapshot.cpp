#include "Snapshot.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/CodeGen/MIRYamlMapping.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/PseudoSourceValue.h"
#include "llvm/CodeGen/RegisterBank.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/Function.h"
#include "llvm/Support/xxhash.h"
#include "llvm/Target/TargetMachine.h"

#include <charconv>

using namespace llvm;

namespace rewrite {

ArrayRef<std::pair<MachineInstr::MIFlag, StringLiteral>> getInstrFlagNames() {
  static constexpr std::pair<MachineInstr::MIFlag, StringLiteral> Names[] = {
      {MachineInstr::FrameSetup, "frame-setup"},
      {MachineInstr::FrameDestroy, "frame-destroy"},
      {MachineInstr::FmNoNans, "nnan"},
      {MachineInstr::FmNoInfs, "ninf"},
      {MachineInstr::FmNsz, "nsz"},
      {MachineInstr::FmArcp, "arcp"},
      {MachineInstr::FmContract, "contract"},
      {MachineInstr::FmAfn, "afn"},
      {MachineInstr::FmReassoc, "reassoc"},
      {MachineInstr::NoUWrap, "nuw"},
      {MachineInstr::NoSWrap, "nsw"},
      {MachineInstr::IsExact, "exact"},
      {MachineInstr::NoFPExcept, "nofpexcept"},
      {MachineInstr::NoMerge, "nomerge"},
      {MachineInstr::Unpredictable, "unpredictable"},
      {MachineInstr::NoConvergent, "noconvergent"},
      {MachineInstr::NonNeg, "nneg"},
      {MachineInstr::Disjoint, "disjoint"},
      {MachineInstr::NoUSWrap, "nusw"},
      {MachineInstr::SameSign, "samesign"},
      {MachineInstr::InBounds, "inbounds"},
  };
  return Names;
}

namespace {

struct Lowercase {
  StringRef Text;
};

struct Hex {
  uint64_t Value;
  unsigned DigitCount;
};

/// Appends to a string inline, where raw_string_ostream makes a virtual call for each write.
struct TextWriter {
  std::string &Text;

  TextWriter &operator<<(StringRef Part) {
    Text.append(Part.data(), Part.size());
    return *this;
  }
  TextWriter &operator<<(int64_t Number) {
    char Digits[24];
    return *this << StringRef(Digits, std::to_chars(Digits, std::end(Digits), Number).ptr - Digits);
  }
  TextWriter &operator<<(Lowercase Name) {
    for (char Letter : Name.Text)
      Text.push_back(toLower(Letter));
    return *this;
  }
  TextWriter &operator<<(Hex Number) {
    *this << "0x";
    for (unsigned Digit = Number.DigitCount; Digit-- > 0;)
      Text.push_back(hexdigit(Number.Value >> (4 * Digit) & 15));
    return *this;
  }
  TextWriter &operator<<(LLT Type) {
    raw_string_ostream(Text) << Type;
    return *this;
  }
};

class SnapshotPrinter {
public:
  SnapshotPrinter(MachineFunction &MF, Snapshot &Result)
      : MF(MF), MRI(MF.getRegInfo()), TII(*MF.getSubtarget().getInstrInfo()),
        TRI(*MF.getSubtarget().getRegisterInfo()), Result(Result), Out{Result.Text} {}

  void printFunction() {
    BlockIndexes.resize(MF.getNumBlockIDs());
    for (MachineBasicBlock &MBB : MF) {
      BlockIndexes[MBB.getNumber()] = Result.Blocks.size();
      Result.Blocks.push_back(&MBB);
    }
    Out << "tracksRegLiveness: " << toStringRef(MRI.tracksLiveness()) << "\n";
    Out << "isSSA: " << toStringRef(MRI.isSSA()) << "\n";
    Out << "noVRegs: " << toStringRef(MF.getProperties().hasNoVRegs()) << "\n";
    Out << "legalized: " << toStringRef(MF.getProperties().hasLegalized()) << "\n";

    printHints();
    printFrameObjects("fixedStack", MF.getFrameInfo().getObjectIndexBegin(), 0);
    printFrameObjects("stack", 0, MF.getFrameInfo().getObjectIndexEnd());
    printFunctionInfo();
    Out << "body: |\n";
    for (MachineBasicBlock &MBB : MF)
      printBlock(MBB);
  }

private:
  /// Declares the registers that have or are an allocation hint. The body states the class of the others.
  void printHints() {
    BitVector IsDeclared(MRI.getNumVirtRegs());
    for (unsigned Index = 0; Index < IsDeclared.size(); ++Index) {
      Register Reg = Register::index2VirtReg(Index), Hint = MRI.getSimpleHint(Reg);
      if (!Hint || MRI.reg_empty(Reg))
        continue;
      IsDeclared.set(Index);
      if (Hint.isVirtual())
        IsDeclared.set(Hint.virtRegIndex());
    }
    Out << (IsDeclared.any() ? "registers:\n" : "");
    for (unsigned Index : IsDeclared.set_bits()) {
      Register Reg = Register::index2VirtReg(Index), Hint = MRI.getSimpleHint(Reg);
      Out << "  - { id: " << Index << ", class: " << getClassName(Reg) << ", preferred-register: '";
      if (Hint.isPhysical() || (Hint.isVirtual() && IsDeclared.test(Hint.virtRegIndex())))
        printRegister(Hint);
      Out << "', flags: [  ] }\n";
    }
  }

  /// Dead objects are listed too, so that the engine's ids are LLVM's frame indexes.
  void printFrameObjects(StringRef Key, int Begin, int End) {
    const MachineFrameInfo &Frame = MF.getFrameInfo();
    if (Begin != End)
      Out << Key << ":\n";
    for (int Index = Begin; Index != End; ++Index) {
      Out << "  - { id: " << (Index < 0 ? -1 - Index : Index);
      if (!Frame.isDeadObjectIndex(Index)) {
        StringRef Type = Frame.isSpillSlotObjectIndex(Index) ? "spill-slot" : "default";
        Out << ", type: " << (Frame.isVariableSizedObjectIndex(Index) ? "variable-sized" : Type);
        Out << ", offset: " << Frame.getObjectOffset(Index) << ", size: " << Frame.getObjectSize(Index);
        Out << ", alignment: " << Frame.getObjectAlign(Index).value();
        Out << (Frame.getStackID(Index) == TargetStackID::SGPRSpill ? ", stack-id: sgpr-spill" : "");
      }
      Out << " }\n";
    }
  }

  void printFunctionInfo() {
    std::unique_ptr<yaml::MachineFunctionInfo> Info(MF.getTarget().convertFuncInfoToYAML(MF));
    std::string Document;
    raw_string_ostream Stream(Document);
    yaml::Output Yaml(Stream);
    Yaml.setWriteDefaultValues(true);
    Yaml << Info;
    Out << "machineFunctionInfo:\n";
    for (StringRef Line : split(Document, '\n'))
      if (!Line.empty() && Line != "---" && Line != "...")
        Out << "  " << Line << "\n";
  }

  void printBlock(MachineBasicBlock &MBB) {
    Out << "  bb." << BlockIndexes[MBB.getNumber()] << ":\n    successors:";
    ListSeparator SuccessorSeparator(",");
    for (auto Edge = MBB.succ_begin(); Edge != MBB.succ_end(); ++Edge)
      Out << SuccessorSeparator << " %bb." << BlockIndexes[(*Edge)->getNumber()] << "("
          << Hex{MBB.getSuccProbability(Edge).getNumerator(), 8} << ")";
    if (!MBB.livein_empty()) {
      Out << "\n    liveins:";
      ListSeparator Separator(",");
      for (const auto &LiveIn : MBB.liveins_dbg()) {
        Out << Separator << " $" << Lowercase{TRI.getName(LiveIn.PhysReg)};
        if (!LiveIn.LaneMask.all())
          Out << ":" << Hex{LiveIn.LaneMask.getAsInteger(), 16};
      }
    }
    for (MachineInstr &MI : MBB.instrs()) {
      Result.Instrs.push_back(&MI);
      Out << "\n    ";
      printInstr(MI);
      if (MI.isBundledWithSucc() != MI.isBundledWithPred())
        Out << (MI.isBundledWithSucc() ? " {" : "\n    }");
    }
    Out << "\n";
  }

  void printInstr(const MachineInstr &MI) {
    unsigned ResultCount = 0;
    for (const MachineOperand &MO : MI.operands()) {
      if (!MO.isReg() || !MO.isDef() || MO.isImplicit())
        break;
      Out << (ResultCount ? ", " : "");
      printRegOperand(MI, ResultCount++, /*IsResult=*/true);
    }
    Out << (ResultCount ? " = " : "");
    if (MI.getFlags())
      for (auto [Flag, Name] : getInstrFlagNames())
        if (MI.getFlag(Flag))
          Out << Name << " ";
    Out << TII.getName(MI.getOpcode());
    StringRef Separator = " ";
    for (unsigned Index = ResultCount; Index < MI.getNumOperands(); ++Index) {
      Out << std::exchange(Separator, ", ");
      printOperand(MI, Index);
    }
    auto PrintAttribute = [&](StringRef Name, const MDNode *Node) {
      if (Node)
        Out << std::exchange(Separator, ", ") << Name << " !" << Result.Metadata.insert(Node);
    };
    PrintAttribute("pcsections", MI.getPCSections());
    PrintAttribute("mmra", MI.getMMRAMetadata());
    PrintAttribute("debug-location", MI.getDebugLoc().getAsMDNode());
    if (MI.memoperands_empty())
      return;
    size_t Start = (Out << " :: ").Text.size();
    ListSeparator MemorySeparator;
    for (const MachineMemOperand *Access : MI.memoperands()) {
      Out << MemorySeparator;
      printMemOperand(*Access);
    }
    Result.MemOperands.try_emplace(StringRef(Result.Text).substr(Start), MI.memoperands());
  }

  void printOperand(const MachineInstr &MI, unsigned Index) {
    const MachineOperand &MO = MI.getOperand(Index);
    if (MO.isReg())
      printRegOperand(MI, Index, /*IsResult=*/false);
    else if (MO.isImm() && MI.isOperandSubregIdx(Index))
      Out << "%subreg." << TRI.getSubRegIndexName(MO.getImm());
    else if (MO.isImm())
      Out << MO.getImm();
    else if (MO.isMBB())
      Out << "%bb." << BlockIndexes[MO.getMBB()->getNumber()];
    else if (MO.isFI())
      printFrameIndex(MO.getIndex());
    else
      printTextOperand(MO);
  }

  void printTextOperand(const MachineOperand &MO) {
    size_t Start = Result.Text.size();
    if (MO.isMetadata()) {
      Out << "!" << Result.Metadata.insert(MO.getMetadata());
    } else if (MO.isRegMask()) {
      printRegMask(MO.getRegMask());
    } else if (MO.isMCSymbol()) {
      Out << "<mcsymbol " << Hex{xxh3_64bits(MO.getMCSymbol()->getName()), 16} << ">";
    } else {
      raw_string_ostream Stream(Result.Text);
      MO.print(Stream, &TRI);
    }
    Result.Operands.try_emplace(StringRef(Result.Text).substr(Start), MO);
  }

  /// A callee's own mask would list tens of thousands of registers, which the engine does not read.
  void printRegMask(const uint32_t *Mask) {
    for (auto [NamedMask, Name] : zip(TRI.getRegMasks(), TRI.getRegMaskNames())) {
      if (NamedMask == Mask) {
        Out << Lowercase{Name};
        return;
      }
    }
    size_t ByteCount = MachineOperand::getRegMaskSize(TRI.getNumRegs()) * sizeof(*Mask);
    uint64_t Hash = xxh3_64bits(StringRef(reinterpret_cast<const char *>(Mask), ByteCount));
    Out << "CustomRegMask(" << Hex{Hash, 16} << ")";
  }

  void printRegOperand(const MachineInstr &MI, unsigned Index, bool IsResult) {
    const MachineOperand &MO = MI.getOperand(Index);
    Register Reg = MO.getReg();
    auto PrintFlag = [&](bool IsSet, StringRef Name) {
      if (IsSet)
        Out << Name;
    };
    PrintFlag(MO.isImplicit(), MO.isDef() ? "implicit-def " : "implicit ");
    PrintFlag(MO.isDef() && !MO.isImplicit() && !IsResult, "def ");
    PrintFlag(MO.isInternalRead(), "internal ");
    PrintFlag(MO.isDead(), "dead ");
    PrintFlag(MO.isKill(), "killed ");
    PrintFlag(MO.isUndef(), "undef ");
    PrintFlag(MO.isEarlyClobber(), "early-clobber ");
    PrintFlag(Reg.isPhysical() && MO.isRenamable(), "renamable ");
    printRegister(Reg);
    if (MO.getSubReg() && Reg.isVirtual())
      Out << "." << TRI.getSubRegIndexName(MO.getSubReg());
    if (Reg.isVirtual() && (MO.isDef() || MRI.def_empty(Reg))) {
      Out << ":" << getClassName(Reg);
      if (LLT Type = MRI.getType(Reg); Type.isValid())
        Out << "(" << Type << ")";
    }
    if (MO.isTied() && MO.isUse() && MI.getDesc().getOperandConstraint(Index, MCOI::TIED_TO) < 0)
      Out << "(tied-def " << MI.findTiedOperandIdx(Index) << ")";
  }

  void printRegister(Register Reg) {
    if (Reg.isVirtual())
      Out << "%" << Reg.virtRegIndex();
    else
      Out << "$" << Lowercase{Reg ? TRI.getName(Reg) : "noreg"};
  }

  Lowercase getClassName(Register Reg) const {
    if (const TargetRegisterClass *Class = MRI.getRegClassOrNull(Reg))
      return {TRI.getRegClassName(Class)};
    const RegisterBank *Bank = MRI.getRegBankOrNull(Reg);
    return {Bank ? Bank->getName() : "_"};
  }

  void printFrameIndex(int Index) {
    Out << (Index < 0 ? "%fixed-stack." : "%stack.") << (Index < 0 ? -1 - Index : Index);
  }

  void printMemOperand(const MachineMemOperand &Access) {
    Out << "(" << (Access.isVolatile() ? "volatile " : "") << (Access.isNonTemporal() ? "non-temporal " : "")
        << (Access.isDereferenceable() ? "dereferenceable " : "")
        << (Access.isInvariant() ? "invariant " : "");
    for (auto [Flag, Name] : TII.getSerializableMachineMemOperandTargetFlags())
      if (Access.getFlags() & Flag)
        Out << "\"" << Name << "\" ";
    Out << (Access.isLoad() ? "load " : "") << (Access.isStore() ? "store " : "");
    if (Access.getSyncScopeID() != SyncScope::System) {
      raw_string_ostream Stream(Result.Text);
      Stream << "syncscope(\"";
      printEscapedString(*MF.getFunction().getContext().getSyncScopeName(Access.getSyncScopeID()), Stream);
      Stream << "\") ";
    }
    for (AtomicOrdering Ordering : {Access.getSuccessOrdering(), Access.getFailureOrdering()})
      if (Ordering != AtomicOrdering::NotAtomic)
        Out << toIRString(Ordering) << " ";
    bool HasSize = Access.getMemoryType().isValid();
    if (HasSize)
      Out << "(" << Access.getMemoryType() << ")";
    else
      Out << "unknown-size";
    printPointer(Access);
    if (!HasSize || Access.getAlign().value() != Access.getSize().getValue().getKnownMinValue())
      Out << ", align " << Access.getAlign().value();
    if (Access.getAlign() != Access.getBaseAlign())
      Out << ", basealign " << Access.getBaseAlign().value();
    AAMDNodes AliasInfo = Access.getAAInfo();
    std::pair<StringRef, const MDNode *> Attachments[] = {{"tbaa", AliasInfo.TBAA},
                                                          {"alias.scope", AliasInfo.Scope},
                                                          {"noalias", AliasInfo.NoAlias},
                                                          {"noalias.addrspace", AliasInfo.NoAliasAddrSpace},
                                                          {"range", Access.getRanges()}};
    for (auto [Name, Node] : Attachments)
      if (Node)
        Out << ", !" << Name << " !" << Result.Metadata.insert(Node);
    if (Access.getAddrSpace())
      Out << ", addrspace " << Access.getAddrSpace();
    Out << ")";
  }

  void printPointer(const MachineMemOperand &Access) {
    const PseudoSourceValue *Pseudo = Access.getPseudoValue();
    int64_t Offset = Access.getOffset();
    if (!Access.getValue() && !Pseudo && Offset == 0)
      return;
    Out << (!Access.isStore() ? " from " : Access.isLoad() ? " on " : " into ");
    if (Access.getValue())
      Out << "%ir." << Result.Values.insert(Access.getValue());
    else if (!Pseudo)
      Out << "unknown-address";
    else if (const auto *Slot = dyn_cast<FixedStackPseudoSourceValue>(Pseudo))
      printFrameIndex(Slot->getFrameIndex());
    else if (Pseudo->isStack() || Pseudo->isGOT())
      Out << (Pseudo->isStack() ? "stack" : "got");
    else if (Pseudo->isConstantPool() || Pseudo->isJumpTable())
      Out << (Pseudo->isConstantPool() ? "constant-pool" : "jump-table");
    else
      Out << "custom \"" << Pseudo->kind() << "\"";
    if (Offset != 0)
      Out << (Offset < 0 ? " - " : " + ") << std::abs(Offset);
  }

  MachineFunction &MF;
  const MachineRegisterInfo &MRI;
  const TargetInstrInfo &TII;
  const TargetRegisterInfo &TRI;
  Snapshot &Result;
  TextWriter Out;
  /// The layout position of each block, by its number.
  std::vector<unsigned> BlockIndexes;
};

} // namespace

Snapshot::Snapshot(MachineFunction &MF) { SnapshotPrinter(MF, *this).printFunction(); }

} // namespace rewrite
