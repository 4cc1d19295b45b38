#include "Session.h"

#include "llvm/CodeGen/MachineOptimizationRemarkEmitter.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace rewrite {
namespace {

// These mirror the enums of the same names in engine/compile/protocol.rs.
enum class RequestKind { Module, Function };
enum class ReplyKind { Result, AliasQuery };

constexpr char RemarkPassName[] = "rewrite";

template <typename RemarkType> void emitRemark(const MachineInstr &MI, StringRef Name, StringRef Text) {
  RemarkType Remark(RemarkPassName, Name, MI.getDebugLoc(), MI.getParent());
  Remark << Text;
  MI.getMF()->getFunction().getContext().diagnose(Remark);
}

void emitRemarks(MessageReader &Reply, const Snapshot &Source) {
  for (int64_t Count = Reply.readInt(); Count > 0; --Count) {
    const MachineInstr &MI = *Source.Instrs[Reply.readInt()];
    bool IsMissed = Reply.readInt();
    StringRef Name = Reply.readString(), Text = Reply.readString();
    if (IsMissed)
      emitRemark<MachineOptimizationRemarkMissed>(MI, Name, Text);
    else
      emitRemark<MachineOptimizationRemark>(MI, Name, Text);
  }
}

} // namespace

Session::Session(const TargetMachine &TM) : TM(TM) {
  if (Error Failure = receiveHooks())
    ConnectionError = toString(std::move(Failure));
  const MCRegisterInfo &RegisterInfo = *TM.getMCRegisterInfo();
  for (const MCRegisterClass &Class : RegisterInfo.regclasses())
    if (is_contained({"SReg_32", "VGPR_32", "AGPR_32"}, StringRef(RegisterInfo.getRegClassName(&Class))))
      append_range(Registers, Class);
}

Error Session::receiveHooks() {
  if (Error Failure = Engine.connect())
    return Failure;
  Expected<MessageReader> Message = Engine.receive();
  if (!Message)
    return Message.takeError();
  for (int64_t Count = Message->readInt(); Count > 0; --Count)
    Hooks.push_back({static_cast<HookPosition>(Message->readInt()), Message->readString().str(),
                     Message->readInt() != 0, Message->readString().str(),
                     static_cast<int>(Message->readInt())});
  return Error::success();
}

void Session::beginModule(Module &M) {
  if (Error Failure = exchangeModule(M))
    reportError(std::move(Failure), M.getContext());
}

Error Session::exchangeModule(Module &M) {
  if (!ConnectionError.empty())
    return createStringError(ConnectionError);
  MessageWriter Request;
  Request.writeInt(static_cast<int>(RequestKind::Module));
  Request.writeString(TM.getTargetTriple().str());
  Request.writeInt(Hooks.size());
  for (const Hook &Point : Hooks)
    Request.writeInt(static_cast<int>(Point.Status));
  Request.writeInt(PassNames.size());
  for (const std::string &Name : PassNames)
    Request.writeString(Name);
  Request.writeInt(Registers.size());
  for (MCRegister Reg : Registers)
    Request.writeString(TM.getMCRegisterInfo()->getName(Reg));
  Request.writeInt(any_of(M, [](const Function &F) { return !F.isDeclaration() && !F.hasOptNone(); }));
  auto IsUnknownIntrinsic = [](const Function &F) {
    return F.isIntrinsic() && F.getIntrinsicID() == Intrinsic::not_intrinsic && !F.use_empty();
  };
  Request.writeInt(count_if(M, IsUnknownIntrinsic));
  for (const Function &F : make_filter_range(M, IsUnknownIntrinsic))
    Request.writeString(F.getName());
  if (Error Failure = Engine.send(Request))
    return Failure;
  Expected<MessageReader> Reply = Engine.receive();
  if (!Reply)
    return Reply.takeError();
  reportDiagnostics(*Reply, M.getContext());
  return Error::success();
}

HookResult Session::runHook(const HookCall &Call) {
  HookResult Result;
  if (HasFailed || Call.MF.getProperties().hasFailedISel())
    return Result;
  if (Error Failure = exchangeFunction(Call).moveInto(Result))
    reportError(std::move(Failure), Call.MF.getFunction().getContext());
  return Result;
}

MessageWriter Session::encodeFunction(const HookCall &Call, const Snapshot &Source) const {
  const Function &F = Call.MF.getFunction();
  const TargetSubtargetInfo &Subtarget = Call.MF.getSubtarget();
  LLVMContext &Context = F.getContext();
  MessageWriter Request;
  Request.writeInt(static_cast<int>(RequestKind::Function));
  Request.writeInt(Call.HookIndex);
  Request.writeInt(Call.PrecedingPassCount);
  Request.writeInt(Call.IsSkipped);
  Request.writeInt(Context.getLLVMRemarkStreamer() ||
                   Context.getDiagHandlerPtr()->isAnyRemarkEnabled(RemarkPassName));
  Request.writeString(GlobalValue::dropLLVMManglingEscape(F.getName()));
  Request.writeInt(F.getCallingConv());
  Request.writeString(F.getAttributes().getFnAttrs().getAsString());
  Request.writeString(Subtarget.getCPU());
  Request.writeString(Subtarget.getFeatureString());

  const MachineRegisterInfo &MRI = Call.MF.getRegInfo();
  BitVector Reserved = MRI.reservedRegsFrozen() ? MRI.getReservedRegs()
                                                : Subtarget.getRegisterInfo()->getReservedRegs(Call.MF);
  std::string ReservedFlags;
  for (MCRegister Reg : Registers)
    ReservedFlags.push_back(Reserved.test(Reg.id()));
  Request.writeString(ReservedFlags);
  Request.writeInt(Source.Blocks.size());
  for (const MachineBasicBlock *MBB : Source.Blocks)
    Request.writeInt(bit_cast<int64_t>(Call.Frequencies.getBlockFreqRelativeToEntryBlock(MBB)));
  Request.writeString(Source.Text);
  return Request;
}

Expected<HookResult> Session::exchangeFunction(const HookCall &Call) {
  Snapshot Source(Call.MF);
  MessageWriter Request = encodeFunction(Call, Source);
  while (true) {
    if (Error Failure = Engine.send(Request))
      return Failure;
    Expected<MessageReader> Reply = Engine.receive();
    if (!Reply)
      return Reply.takeError();
    if (static_cast<ReplyKind>(Reply->readInt()) == ReplyKind::AliasQuery) {
      const MachineInstr &First = *Source.Instrs[Reply->readInt()],
                         &Second = *Source.Instrs[Reply->readInt()];
      Request = MessageWriter();
      // MachineInstr::mayAlias is false for any two loads, though they may access the same bytes.
      Request.writeInt((!First.mayStore() && !Second.mayStore()) ||
                       First.mayAlias(&Call.AA, Second, /*UseTBAA=*/true));
      continue;
    }
    HookResult Result;
    reportDiagnostics(*Reply, Call.MF.getFunction().getContext());
    if (HasFailed)
      return Result;
    emitRemarks(*Reply, Source);
    Result.RunsLLVMPasses = Reply->readInt();
    if (!Names)
      Names.emplace(Call.MF.getSubtarget());
    if (Error Failure = applyEdits(Call.MF, Source, *Names, *Reply).moveInto(Result.Change))
      return Failure;
    return Result;
  }
}

void Session::reportDiagnostics(MessageReader &Reply, LLVMContext &Context) {
  for (int64_t Count = Reply.readInt(); Count > 0; --Count) {
    bool IsError = Reply.readInt();
    HasFailed |= IsError;
    Context.diagnose(DiagnosticInfoGeneric(Reply.readString(), IsError ? DS_Error : DS_Warning));
  }
}

void Session::reportError(Error Failure, LLVMContext &Context) {
  HasFailed = true;
  Context.diagnose(DiagnosticInfoGeneric(toString(std::move(Failure))));
}

} // namespace rewrite
