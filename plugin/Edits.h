// Applying the engine's edit list to a machine function. engine/compile/edits.rs encodes it.
#pragma once

#include "Channel.h"
#include "Snapshot.h"
#include "TargetNames.h"

namespace rewrite {

/// What has changed in a function, which decides the analyses to recompute.
enum class ChangeKind { None, Instructions, ControlFlow };

/// Applies `Edits` to the function that `Source` was taken from. Instructions that the list does not mention
/// keep their identity and contents.
llvm::Expected<ChangeKind> applyEdits(llvm::MachineFunction &MF, Snapshot &Source, TargetNames &Names,
                                      MessageReader &Edits);

} // namespace rewrite
