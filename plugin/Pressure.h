// A quick upper bound on register pressure, which saves sending functions that are far below their limits.
#pragma once

#include "llvm/CodeGen/LiveIntervals.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"

namespace rewrite {

/// The most 32-bit registers of a pressure set that are live at once, counting every tuple as wholly live.
inline int computePeakPressure(const llvm::MachineRegisterInfo &MRI, const llvm::LiveIntervals &LIS,
                               int PressureSet) {
  const llvm::TargetRegisterInfo &TRI = *MRI.getTargetRegisterInfo();
  std::vector<std::pair<llvm::SlotIndex, int>> Changes;
  for (unsigned Index = 0; Index < MRI.getNumVirtRegs(); ++Index) {
    llvm::Register Reg = llvm::Register::index2VirtReg(Index);
    if (!LIS.hasInterval(Reg))
      continue;
    const int *Set = TRI.getRegClassPressureSets(MRI.getRegClass(Reg));
    while (*Set != -1 && *Set != PressureSet)
      ++Set;
    if (*Set == -1)
      continue;
    int Weight = llvm::divideCeil(TRI.getRegSizeInBits(*MRI.getRegClass(Reg)), 32);
    for (const llvm::LiveRange::Segment &Segment : LIS.getInterval(Reg)) {
      Changes.emplace_back(Segment.start, Weight);
      Changes.emplace_back(Segment.end, -Weight);
    }
  }
  llvm::sort(Changes);
  int Pressure = 0, Peak = 0;
  for (const auto &Change : Changes)
    Peak = std::max(Peak, Pressure += Change.second);
  return Peak;
}

/// Whether the pressure on any register bank may reach `Percent` of its allocatable registers.
inline bool mayReachPressure(const llvm::MachineRegisterInfo &MRI, const llvm::LiveIntervals &LIS,
                             int Percent) {
  const llvm::TargetRegisterInfo &TRI = *MRI.getTargetRegisterInfo();
  return llvm::any_of(TRI.regclasses(), [&](const llvm::TargetRegisterClass *Class) {
    if (!llvm::is_contained({"SGPR_32", "VGPR_32", "AGPR_32"}, llvm::StringRef(TRI.getRegClassName(Class))))
      return false;
    int Limit = llvm::count_if(*Class, [&](llvm::MCRegister Reg) { return !MRI.isReserved(Reg); });
    return Limit > 0 &&
           computePeakPressure(MRI, LIS, *TRI.getRegClassPressureSets(Class)) * 100 >= Limit * Percent;
  });
}

} // namespace rewrite
