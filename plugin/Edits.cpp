#include "Edits.h"

#include "llvm/AsmParser/SlotMapping.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/SourceMgr.h"

using namespace llvm;

namespace rewrite {
namespace {

// These mirror the enums of the same names in engine/compile/edits.rs.
enum class RegKind { None, Physical, Virtual, NewVirtual };
enum class OperandKind { Register, Immediate, FrameIndex, Block, SubRegIndex, Text };

enum class RegFlag { Def, Implicit, Killed, Dead, Undef, Internal, EarlyClobber, Renamable };

struct RegFlags {
  int64_t Bits;
  bool has(RegFlag Flag) const { return Bits >> static_cast<int>(Flag) & 1; }
};

class EditApplier {
public:
  EditApplier(MachineFunction &MF, Snapshot &Source, TargetNames &Names, MessageReader &Edits)
      : MF(MF), MRI(MF.getRegInfo()), TII(*MF.getSubtarget().getInstrInfo()), Source(Source), Names(Names),
        Edits(Edits) {}

  ~EditApplier() {
    if (Scratch)
      MF.deleteMachineBasicBlock(Scratch);
  }

  Expected<ChangeKind> apply() {
    applySection(&EditApplier::createSpillSlot, ChangeKind::Instructions);
    applySection(&EditApplier::createRegister, ChangeKind::Instructions);
    applySection(&EditApplier::setRegisterClass, ChangeKind::Instructions);
    applySection(&EditApplier::setHint, ChangeKind::None);
    applySection(&EditApplier::updateOperand, ChangeKind::Instructions);
    applySection(&EditApplier::setInstructions, ChangeKind::Instructions);
    applySection(&EditApplier::setLiveIns, ChangeKind::Instructions);
    applySection(&EditApplier::setSuccessors, ChangeKind::ControlFlow);
    // Deleted last, because a new instruction in a later block may copy their attributes.
    for (MachineInstr *MI : Removed) {
      if (MI->shouldUpdateAdditionalCallInfo())
        MF.eraseAdditionalCallInfo(MI);
      MF.deleteMachineInstr(MI);
    }
    if (!FirstError.empty())
      return createStringError("cannot apply the rewrites to `" + MF.getName() + "`: " + FirstError);
    return Change;
  }

private:
  void applySection(void (EditApplier::*ApplyEdit)(), ChangeKind Kind) {
    for (int64_t Count = Edits.readInt(); Count > 0 && FirstError.empty(); --Count) {
      (this->*ApplyEdit)();
      Change = std::max(Change, Kind);
    }
  }

  void recordError(const Twine &Message) {
    if (FirstError.empty())
      FirstError = Message.str();
  }

  MachineBasicBlock &getScratchBlock() {
    if (!Scratch)
      Scratch = MF.CreateMachineBasicBlock();
    return *Scratch;
  }

  void createSpillSlot() {
    int64_t ExpectedIndex = Edits.readInt(), ByteCount = Edits.readInt();
    const TargetRegisterClass *Class = Names.getRegClass(Edits.readString());
    int Index = MF.getFrameInfo().CreateSpillStackObject(ByteCount, Align(4));
    if (Index != ExpectedIndex || !Class)
      return recordError("cannot create %stack." + Twine(ExpectedIndex));
    // Building a spill sets the slot's stack ID and the target's private "has spills" flags.
    MachineBasicBlock &MBB = getScratchBlock();
    TII.storeRegToStackSlot(MBB, MBB.end(), MRI.createVirtualRegister(Class), false, Index, Class,
                            Register());
    MBB.clear();
  }

  void createRegister() {
    Register Reg = NewRegisters.emplace_back(MRI.createIncompleteVirtualRegister());
    readClassAndType(Reg);
    MRI.noteNewVirtualRegister(Reg);
  }

  void setRegisterClass() { readClassAndType(readRegister()); }

  void readClassAndType(Register Reg) {
    StringRef Name = Edits.readString(), Type = Edits.readString();
    if (const TargetRegisterClass *Class = Names.getRegClass(Name))
      MRI.setRegClass(Reg, Class);
    else if (const RegisterBank *Bank = Names.getRegBank(Name))
      MRI.setRegBank(Reg, *Bank);
    else if (Name == "_")
      MRI.setRegClassOrRegBank(Reg, static_cast<const RegisterBank *>(nullptr));
    else
      recordError("unknown register class `" + Name + "`");
    if (Type.empty())
      return;
    // The MIR parser has no entry point for a type alone, but a memory operand has one.
    if (ArrayRef<MachineMemOperand *> Typed = getMemOperands(("(load (" + Type + "))").str()); !Typed.empty())
      MRI.setType(Reg, Typed[0]->getMemoryType());
  }

  void setHint() {
    Register Reg = readRegister();
    MRI.setRegAllocationHint(Reg, 0, readRegister());
  }

  void updateOperand() {
    MachineInstr &MI = *Source.Instrs[Edits.readInt()];
    // The engine moves implicit operands and register masks to the end, except in inline assembly.
    SmallVector<MachineOperand *, 16> Operands, Trailing;
    for (MachineOperand &Operand : MI.operands()) {
      bool IsImplicit = Operand.isReg() ? Operand.isImplicit() : Operand.isRegMask();
      (IsImplicit && MI.getOpcode() != TargetOpcode::INLINEASM ? Trailing : Operands).push_back(&Operand);
    }
    Operands.append(Trailing);
    MachineOperand &MO = *Operands[Edits.readInt()];
    if (Edits.readInt()) {
      MO.setReg(readRegister());
      MO.setSubReg(readSubRegIndex());
    }
    setRegFlags(MO, {Edits.readInt()});
  }

  /// Makes a block hold a list of instructions. Those that it keeps are listed in their existing order.
  void setInstructions() {
    MachineBasicBlock &MBB = *Source.Blocks[Edits.readInt()];
    SmallVector<std::pair<MachineInstr *, bool>, 64> Entries;
    for (int64_t Count = Edits.readInt(); Count > 0 && FirstError.empty(); --Count) {
      int64_t KeptIndex = Edits.readInt();
      MachineInstr *MI = KeptIndex < 0 ? readInstr() : Source.Instrs[KeptIndex];
      Entries.emplace_back(MI, Edits.readInt());
    }
    if (!FirstError.empty())
      return;
    for (MachineInstr &MI : MBB.instrs())
      if (MI.isBundledWithPred())
        MI.unbundleFromPred();
    MachineBasicBlock::instr_iterator Position = MBB.instr_begin();
    auto RemoveUntil = [&](MachineBasicBlock::instr_iterator End) {
      while (Position != End)
        Removed.push_back(MBB.remove_instr(&*Position++));
    };
    for (auto [MI, IsBundled] : Entries) {
      if (MI->getParent()) {
        RemoveUntil(MI->getIterator());
        ++Position;
      } else {
        MBB.insert(Position, MI);
      }
      if (IsBundled)
        MI->bundleWithPred();
    }
    RemoveUntil(MBB.instr_end());
  }

  void setLiveIns() {
    MachineBasicBlock &MBB = *Source.Blocks[Edits.readInt()];
    MBB.clearLiveIns();
    for (int64_t Count = Edits.readInt(); Count > 0; --Count) {
      MCRegister Reg = readRegister().asMCReg();
      MBB.addLiveIn(Reg, LaneBitmask(Edits.readInt()));
    }
    MBB.sortUniqueLiveIns();
  }

  void setSuccessors() {
    MachineBasicBlock &MBB = *Source.Blocks[Edits.readInt()];
    while (!MBB.succ_empty())
      MBB.removeSuccessor(MBB.succ_begin());
    for (int64_t Count = Edits.readInt(); Count > 0; --Count) {
      MachineBasicBlock *Successor = Source.Blocks[Edits.readInt()];
      MBB.addSuccessor(Successor, BranchProbability::getRaw(Edits.readInt()));
    }
    MBB.normalizeSuccProbs();
  }

  MachineInstr *readInstr() {
    StringRef OpcodeName = Edits.readString();
    std::optional<unsigned> Opcode = Names.findOpcode(OpcodeName);
    if (!Opcode)
      recordError("unknown opcode `" + OpcodeName + "`");
    MachineInstr *MI =
        MF.CreateMachineInstr(TII.get(Opcode.value_or(TargetOpcode::KILL)), DebugLoc(), /*NoImplicit=*/true);
    for (int64_t Count = Edits.readInt(); Count > 0; --Count) {
      StringRef FlagName = Edits.readString();
      for (auto [Flag, Name] : getInstrFlagNames())
        if (Name == FlagName)
          MI->setFlag(Flag);
    }
    for (int64_t Count = Edits.readInt(); Count > 0; --Count)
      MI->addOperand(MF, readOperand());
    for (int64_t Count = Edits.readInt(); Count > 0; --Count) {
      int64_t Def = Edits.readInt(), Use = Edits.readInt();
      if (!MI->getOperand(Use).isTied())
        MI->tieOperands(Def, Use);
    }
    if (StringRef Memory = Edits.readString(); !Memory.empty())
      MI->setMemRefs(MF, getMemOperands(Memory));
    if (int64_t Original = Edits.readInt(); Original >= 0)
      MI->setDebugLoc(Source.Instrs[Original]->getDebugLoc());
    if (int64_t Original = Edits.readInt(); Original >= 0)
      MI->cloneInstrSymbols(MF, *Source.Instrs[Original]);
    return MI;
  }

  MachineOperand readOperand() {
    switch (static_cast<OperandKind>(Edits.readInt())) {
    case OperandKind::Register: {
      Register Reg = readRegister();
      unsigned SubReg = readSubRegIndex();
      RegFlags Flags{Edits.readInt()};
      MachineOperand MO =
          MachineOperand::CreateReg(Reg, Flags.has(RegFlag::Def), Flags.has(RegFlag::Implicit));
      MO.setSubReg(SubReg);
      setRegFlags(MO, Flags);
      return MO;
    }
    case OperandKind::Immediate:
      return MachineOperand::CreateImm(Edits.readInt());
    case OperandKind::FrameIndex:
      return MachineOperand::CreateFI(Edits.readInt());
    case OperandKind::Block:
      return MachineOperand::CreateMBB(Source.Blocks[Edits.readInt()]);
    case OperandKind::SubRegIndex:
      return MachineOperand::CreateImm(readSubRegIndex());
    case OperandKind::Text:
      break;
    }
    StringRef Text = Edits.readString();
    if (auto Known = Source.Operands.find(Text); Known != Source.Operands.end())
      return Known->second;
    const MachineInstr *Parsed = parseOperands(Text);
    return Parsed ? Source.Operands.try_emplace(Text, Parsed->getOperand(0)).first->second
                  : MachineOperand::CreateImm(0);
  }

  static void setRegFlags(MachineOperand &MO, RegFlags Flags) {
    if (MO.isDef()) {
      MO.setIsDead(Flags.has(RegFlag::Dead));
      MO.setIsEarlyClobber(Flags.has(RegFlag::EarlyClobber));
    } else {
      MO.setIsKill(Flags.has(RegFlag::Killed) && !MO.isDebug());
    }
    MO.setIsUndef(Flags.has(RegFlag::Undef));
    MO.setIsInternalRead(Flags.has(RegFlag::Internal));
    if (MO.getReg().isPhysical())
      MO.setIsRenamable(Flags.has(RegFlag::Renamable));
  }

  Register readRegister() {
    Register Reg;
    switch (static_cast<RegKind>(Edits.readInt())) {
    case RegKind::None:
      break;
    case RegKind::Physical:
      if (StringRef Name = Edits.readString(); !(Reg = Names.findRegister(Name)))
        recordError("unknown register `$" + Name + "`");
      break;
    case RegKind::Virtual:
      return Register::index2VirtReg(Edits.readInt());
    case RegKind::NewVirtual:
      return NewRegisters[Edits.readInt()];
    }
    return Reg;
  }

  unsigned readSubRegIndex() {
    StringRef Name = Edits.readString();
    unsigned Index = Name.empty() ? 0 : Names.getSubRegIndex(Name);
    if (!Index && !Name.empty())
      recordError("unknown subregister index `" + Name + "`");
    return Index;
  }

  ArrayRef<MachineMemOperand *> getMemOperands(StringRef Text) {
    if (auto Known = Source.MemOperands.find(Text); Known != Source.MemOperands.end())
      return Known->second;
    const MachineInstr *Parsed = parseOperands(":: " + Text);
    if (!Parsed)
      return {};
    return Source.MemOperands.try_emplace(Text, Parsed->memoperands()).first->second;
  }

  /// Parses operands that a rule created, as those of a placeholder instruction. Returns null on an error.
  const MachineInstr *parseOperands(const Twine &Text) {
    if (!Parser)
      createParser();
    SMDiagnostic Diagnostic;
    std::string Body = ("bb.0:\n  KILL " + Text + "\n").str();
    if (!parseMachineInstructions(*Parser, Body, Diagnostic))
      return &Scratch->back();
    recordError("cannot parse `" + Text + "`: " + Diagnostic.getMessage());
    return nullptr;
  }

  /// Gives LLVM's MIR parser the snapshot's numbering.
  void createParser() {
    Buffers.AddNewSourceBuffer(MemoryBuffer::getMemBuffer(""), SMLoc());
    Parser.emplace(MF, Buffers, Slots, Names);
    Parser->MBBSlots[0] = &getScratchBlock();
    for (unsigned Id = 1; Id <= Source.Values.size(); ++Id)
      Parser->Slots2Values[Id] = Source.Values[Id];
    for (unsigned Id = 1; Id <= Source.Metadata.size(); ++Id)
      Slots.MetadataNodes[Id].reset(const_cast<MDNode *>(Source.Metadata[Id]));
    const MachineFrameInfo &Frame = MF.getFrameInfo();
    for (int Index = Frame.getObjectIndexBegin(); Index < Frame.getObjectIndexEnd(); ++Index)
      (Index < 0 ? Parser->FixedStackObjectSlots[-1 - Index] : Parser->StackObjectSlots[Index]) = Index;
    // An unnamed global prints as `@N`, and a rule can only refer to one that the function already uses.
    std::map<unsigned, const GlobalValue *> Unnamed;
    for (const auto &[Text, MO] : Source.Operands) {
      StringRef Name = Text.split('@').second;
      if (unsigned Id; MO.isGlobal() && !MO.getGlobal()->hasName() && !Name.consumeInteger(10, Id))
        Unnamed[Id] = MO.getGlobal();
    }
    for (auto [Id, Global] : Unnamed)
      Slots.GlobalValues.add(Id, const_cast<GlobalValue *>(Global));
  }

  MachineFunction &MF;
  MachineRegisterInfo &MRI;
  const TargetInstrInfo &TII;
  Snapshot &Source;
  TargetNames &Names;
  MessageReader &Edits;

  SmallVector<Register> NewRegisters;
  SmallVector<MachineInstr *> Removed;
  ChangeKind Change = ChangeKind::None;
  std::string FirstError;

  /// A block outside the function's layout, for placeholder instructions.
  MachineBasicBlock *Scratch = nullptr;
  SourceMgr Buffers;
  SlotMapping Slots;
  std::optional<PerFunctionMIParsingState> Parser;
};

} // namespace

Expected<ChangeKind> applyEdits(MachineFunction &MF, Snapshot &Source, TargetNames &Names,
                                MessageReader &Edits) {
  return EditApplier(MF, Source, Names, Edits).apply();
}

} // namespace rewrite
