// The entry point: inserts the engine's hooks into the AMDGPU code generation pipeline.
#include "Pressure.h"
#include "Session.h"

#include "llvm-c/Core.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/CodeGen/LazyMachineBlockFrequencyInfo.h"
#include "llvm/CodeGen/LiveDebugVariables.h"
#include "llvm/CodeGen/LiveIntervals.h"
#include "llvm/CodeGen/LiveStacks.h"
#include "llvm/CodeGen/LiveVariables.h"
#include "llvm/CodeGen/MachineDominators.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/PassInfo.h"
#include "llvm/PassRegistry.h"
#include "llvm/Plugins/PassPlugin.h"
#include "llvm/Target/RegisterTargetPassConfigCallback.h"

using namespace llvm;

namespace rewrite {
namespace {

/// Sends each function to the engine at one hook, and applies the edits.
class HookPass : public MachineFunctionPass {
public:
  static inline char ID = 0;

  /// Takes ownership of `Passes`: the hook's cleanup passes, or the pass that it replaces.
  HookPass(Session &Engine, unsigned HookIndex, ArrayRef<Pass *> Passes)
      : MachineFunctionPass(ID), Engine(Engine), HookIndex(HookIndex),
        PrecedingPassCount(Engine.PassNames.size()),
        IsAfterPHIElimination(is_contained(Engine.PassNames, "phi-node-elimination")) {
    for (Pass *LLVMPass : Passes)
      LLVMPasses.emplace_back(static_cast<FunctionPass *>(LLVMPass))->getAnalysisUsage(LLVMPassUsage);
  }

  StringRef getPassName() const override { return "Rewrite rules"; }

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.addRequired<AAResultsWrapperPass>();
    Usage.addRequired<LazyMachineBlockFrequencyInfoPass>();
    for (AnalysisID Required : LLVMPassUsage.getRequiredSet())
      Usage.addRequiredID(Required);
    // Later passes generate different code if these are missing or recomputed, so they stay as they are
    // unless the function changes. LiveVariables can be recomputed only in SSA form.
    Usage.addPreserved<MachineDominatorTreeWrapperPass>();
    Usage.addPreserved<MachineLoopInfoWrapperPass>();
    Usage.addPreserved<SlotIndexesWrapperPass>();
    Usage.addPreserved<LiveIntervalsWrapperPass>();
    Usage.addPreserved<LiveStacksWrapperLegacy>();
    Usage.addPreserved<LiveDebugVariablesWrapperLegacy>();
    if (!IsAfterPHIElimination)
      Usage.addPreserved<LiveVariablesWrapperPass>();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool doInitialization(Module &M) override {
    for (auto &LLVMPass : LLVMPasses)
      LLVMPass->doInitialization(M);
    return false;
  }

  bool runOnMachineFunction(MachineFunction &MF) override {
    int MinPressure = Engine.Hooks[HookIndex].MinPressurePercent;
    auto *Intervals = getAnalysisIfAvailable<LiveIntervalsWrapperPass>();
    if (MinPressure > 0 && Intervals && !mayReachPressure(MF.getRegInfo(), Intervals->getLIS(), MinPressure))
      return false;
    HookResult Result = Engine.runHook({MF, HookIndex, PrecedingPassCount, skipFunction(MF.getFunction()),
                                        getAnalysis<AAResultsWrapperPass>().getAAResults(),
                                        getAnalysis<LazyMachineBlockFrequencyInfoPass>().getBFI()});
    for (auto &LLVMPass : LLVMPasses)
      if (Result.RunsLLVMPasses && runLLVMPass(LLVMPass.get(), MF))
        Result.Change = ChangeKind::ControlFlow;
    if (Result.Change == ChangeKind::None)
      return false;
    recomputeAnalyses(MF, Result.Change);
    return true;
  }

private:
  bool runLLVMPass(FunctionPass *LLVMPass, MachineFunction &MF) {
    if (!LLVMPass->getResolver())
      LLVMPass->setResolver(new AnalysisResolver(getResolver()->getPMDataManager()));
    LLVMPass->getResolver()->clearAnalysisImpls();
    for (AnalysisID Required : LLVMPassUsage.getRequiredSet())
      LLVMPass->getResolver()->addAnalysisImplsPair(Required, getResolver()->findImplPass(Required));
    return LLVMPass->runOnFunction(MF.getFunction());
  }

  void recomputeAnalyses(MachineFunction &MF, ChangeKind Change) {
    if (Change == ChangeKind::ControlFlow) {
      if (auto *Dominators = getAnalysisIfAvailable<MachineDominatorTreeWrapperPass>())
        Dominators->getDomTree().recalculate(MF);
      if (auto *Loops = getAnalysisIfAvailable<MachineLoopInfoWrapperPass>()) {
        MachineDominatorTree Dominators(MF);
        Loops->getLI().calculate(Dominators);
      }
    }
    // These two cannot be recomputed. Without their contents LLVM shares no spill slots and drops variable
    // locations.
    if (auto *Stacks = getAnalysisIfAvailable<LiveStacksWrapperLegacy>())
      Stacks->getLS().releaseMemory();
    if (auto *DebugVariables = getAnalysisIfAvailable<LiveDebugVariablesWrapperLegacy>())
      DebugVariables->getLDV().releaseMemory();
    if (auto *Indexes = getAnalysisIfAvailable<SlotIndexesWrapperPass>())
      Indexes->getSI().reanalyze(MF);
    if (auto *Intervals = getAnalysisIfAvailable<LiveIntervalsWrapperPass>())
      Intervals->getLIS().reanalyze(MF);
    if (auto *Variables = getAnalysisIfAvailable<LiveVariablesWrapperPass>();
        Variables && !IsAfterPHIElimination) {
      Variables->releaseMemory();
      Variables->runOnMachineFunction(MF);
    }
  }

  Session &Engine;
  unsigned HookIndex;
  unsigned PrecedingPassCount;
  bool IsAfterPHIElimination;
  SmallVector<std::unique_ptr<FunctionPass>> LLVMPasses;
  AnalysisUsage LLVMPassUsage;
};

/// Receives the passes that TargetPassConfig adds, and forwards them with the hooks in between.
///
/// TargetPassConfig::insertPass cannot select one occurrence of a pass, and substitutePass misses the passes
/// that the target adds as instances, such as si-shrink-instructions. This is a pass itself so that the pass
/// manager owns it, and tells it when a module begins and ends.
class PipelineInterceptor : public ImmutablePass, public legacy::PassManagerBase {
public:
  static inline char ID = 0;

  PipelineInterceptor(const TargetMachine &TM, legacy::PassManagerBase &Passes)
      : ImmutablePass(ID), Engine(TM), Passes(Passes) {}

  StringRef getPassName() const override { return "Rewrite engine session"; }

  void add(Pass *NewPass) override {
    const PassInfo *Info = lookupPassInfo(NewPass->getPassID());
    if (!Info || !isMachinePass(*NewPass)) {
      for (Hook &Point : Engine.Hooks)
        if (Info && Point.PassName == Info->getPassArgument())
          Point.Status = HookStatus::NotMachinePass;
      return Passes.add(NewPass);
    }
    StringRef Name = Info->getPassArgument();
    addHooks(HookPosition::Before, Name, nullptr);
    if (!addHooks(HookPosition::Replace, Name, NewPass))
      Passes.add(NewPass);
    Engine.PassNames.push_back(Name.str());
    IsInsideAllocator =
        (IsInsideAllocator || Name == "greedy" || Name == "regallocbasic") && Name != "virtregrewriter";
    addHooks(HookPosition::After, Name, nullptr);
  }

  bool doInitialization(Module &M) override {
    for (Hook &Point : Engine.Hooks)
      if (!lookupPassInfo(Point.PassName))
        Point.Status = HookStatus::UnknownPass;
    Engine.beginModule(M);
    return false;
  }

  bool doFinalization(Module &) override {
    Engine.endModule();
    return false;
  }

private:
  static bool isMachinePass(const Pass &Candidate) {
    if (Candidate.getPassKind() != PT_Function)
      return false;
    AnalysisUsage Usage;
    Candidate.getAnalysisUsage(Usage);
    return is_contained(Usage.getRequiredSet(), &MachineModuleInfoWrapperPass::ID);
  }

  /// Returns whether it added any. The engine sends at most one hook that replaces a given pass.
  bool addHooks(HookPosition Position, StringRef PassName, Pass *Replaced) {
    bool HasAdded = false;
    for (auto [Index, Point] : enumerate(Engine.Hooks)) {
      if (Point.Position != Position || Point.PassName != PassName ||
          (Point.IsFirstOccurrenceOnly && Point.Status == HookStatus::Placed))
        continue;
      if (IsInsideAllocator) {
        Point.Status = HookStatus::InsideAllocator;
        continue;
      }
      SmallVector<Pass *> LLVMPasses;
      if (Replaced)
        LLVMPasses.push_back(Replaced);
      for (StringRef Name : split(Point.CleanupPassNames, ','))
        if (is_contained(Engine.PassNames, Name))
          LLVMPasses.push_back(lookupPassInfo(Name)->createPass());
      Passes.add(new HookPass(Engine, Index, LLVMPasses));
      Point.Status = HookStatus::Placed;
      HasAdded = true;
    }
    return HasAdded;
  }

  Session Engine;
  legacy::PassManagerBase &Passes;
  /// Whether register assignments are pending in VirtRegMap, which no edit could keep valid.
  bool IsInsideAllocator = false;
};

/// TargetPassConfig::PM is private, but an explicit instantiation may name a private member.
legacy::PassManagerBase *&getPassManager(TargetPassConfig &Config);
template <auto Member> struct PassManagerAccessor {
  friend legacy::PassManagerBase *&getPassManager(TargetPassConfig &Config) { return Config.*Member; }
};
template struct PassManagerAccessor<&TargetPassConfig::PM>;

void interceptPipeline(TargetMachine &TM, legacy::PassManagerBase &Passes, TargetPassConfig *Config) {
  unsigned Major = 0;
  LLVMGetVersion(&Major, nullptr, nullptr);
  if (Major != LLVM_VERSION_MAJOR)
    reportFatalUsageError("the rewrite plugin needs LLVM " + Twine(LLVM_VERSION_MAJOR) +
                          ", but this compiler has LLVM " + Twine(Major));
  if (!TM.getTargetTriple().isAMDGCN())
    return;
  auto *Interceptor = new PipelineInterceptor(TM, *getPassManager(*Config));
  Passes.add(Interceptor);
  getPassManager(*Config) = Interceptor;
}

RegisterTargetPassConfigCallback Registration(interceptPipeline);

} // namespace
} // namespace rewrite

/// Required of every plugin. `Registration` does the work when the library is loaded.
extern "C" LLVM_ATTRIBUTE_VISIBILITY_DEFAULT PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "rewrite", LLVM_VERSION_STRING, [](PassBuilder &) {}};
}
