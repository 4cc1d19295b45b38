// The exchange with the engine for one code generation pipeline.
#pragma once

#include "Channel.h"
#include "Edits.h"

#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/CodeGen/MachineBlockFrequencyInfo.h"
#include "llvm/Target/TargetMachine.h"

namespace rewrite {

// These mirror the enums of the same names in engine/compile/protocol.rs.
enum class HookPosition { Before, After, Replace };
enum class HookStatus { Placed, NotInPipeline, NotMachinePass, UnknownPass, InsideAllocator };

/// A point of the pipeline at which the engine asks to see each function.
struct Hook {
  HookPosition Position;
  std::string PassName;
  bool IsFirstOccurrenceOnly;
  /// The LLVM passes to repeat after a change if they precede the hook, separated by commas.
  std::string CleanupPassNames;
  /// A function whose register pressure stays below this share of its limits is not sent.
  int MinPressurePercent;
  HookStatus Status = HookStatus::NotInPipeline;
};

/// One function at one hook.
struct HookCall {
  llvm::MachineFunction &MF;
  unsigned HookIndex;
  /// The number of LLVM's machine passes that precede the hook.
  unsigned PrecedingPassCount;
  /// Whether `optnone` or `-opt-bisect-limit` excludes the function from optimization.
  bool IsSkipped;
  llvm::AAResults &AA;
  const llvm::MachineBlockFrequencyInfo &Frequencies;
};

struct HookResult {
  ChangeKind Change = ChangeKind::None;
  /// Whether to run the hook's cleanup passes, or the pass that the hook replaces.
  bool RunsLLVMPasses = true;
};

/// After its first error a session changes nothing, and LLVM's own passes finish the failed compilation.
class Session {
public:
  /// Connects to the engine and receives the hooks. `beginModule` reports any error.
  explicit Session(const llvm::TargetMachine &TM);

  void beginModule(llvm::Module &M);
  HookResult runHook(const HookCall &Call);
  void endModule() { Engine.disconnect(); }

  std::vector<Hook> Hooks;
  /// The names of LLVM's machine passes, in pipeline order.
  std::vector<std::string> PassNames;

private:
  llvm::Error receiveHooks();
  llvm::Error exchangeModule(llvm::Module &M);
  llvm::Expected<HookResult> exchangeFunction(const HookCall &Call);
  MessageWriter encodeFunction(const HookCall &Call, const Snapshot &Source) const;
  void reportDiagnostics(MessageReader &Reply, llvm::LLVMContext &Context);
  void reportError(llvm::Error Failure, llvm::LLVMContext &Context);

  const llvm::TargetMachine &TM;
  Channel Engine;
  std::string ConnectionError;
  bool HasFailed = false;
  /// The 32-bit registers, in the order in which each function's reserved flags are sent.
  std::vector<llvm::MCRegister> Registers;
  std::optional<TargetNames> Names;
};

} // namespace rewrite
