// Writes the latency and the resource cycles of each opcode in each scheduling model.
#include "extract.h"
#include <map>

/// `LATENCY/CYCLES`, or `0/0` if the model lacks the opcode or decides by its operands.
static std::string formatCost(const MCSubtargetInfo &subtarget, const MCInstrDesc &desc) {
  const MCSchedModel &model = subtarget.getSchedModel();
  if (!model.hasInstrSchedModel())
    return " 0/0";
  const MCSchedClassDesc &schedClass = *model.getSchedClassDesc(desc.getSchedClass());
  if (!schedClass.isValid() || schedClass.isVariant())
    return " 0/0";
  unsigned cycles = 0;
  for (const auto &use : make_range(subtarget.getWriteProcResBegin(&schedClass), subtarget.getWriteProcResEnd(&schedClass)))
    cycles = std::max<unsigned>(cycles, use.ReleaseAtCycle);
  return " " + itostr(MCSchedModel::computeInstrLatency(subtarget, schedClass)) + "/" + utostr(cycles);
}

void writeSchedule(raw_ostream &out, const std::vector<Config> &configs) {
  std::vector<const TargetSubtargetInfo *> models;
  std::map<std::string, unsigned> modelOfCpu;
  for (const auto &config : configs) {
    auto found = find_if(models, [&](auto *it) { return &it->getSchedModel() == &config.subtarget->getSchedModel(); });
    modelOfCpu[config.cpu] = found - models.begin();
    if (found == models.end())
      models.push_back(config.subtarget);
  }
  for (unsigned model = 0; model < models.size(); ++model) {
    out << "model";
    for (const auto &[cpu, index] : modelOfCpu)
      if (index == model)
        out << ' ' << cpu;
    out << '\n';
  }

  // Runs of positions in opcodes.txt, where UNKNOWN is 0.
  std::map<std::string, std::vector<std::pair<unsigned, unsigned>>> runsByCosts;
  const auto &info = *models[0]->getInstrInfo();
  for (unsigned opcode = 0, position = 0; opcode < info.getNumOpcodes(); ++opcode) {
    if (!appearsInMir(info.get(opcode), info.getName(opcode)))
      continue;
    std::string costs;
    for (const auto *model : models)
      costs += formatCost(*model, info.get(opcode));
    auto &runs = runsByCosts[costs];
    ++position;
    if (!runs.empty() && runs.back().second + 1 == position)
      runs.back().second = position;
    else
      runs.emplace_back(position, position);
  }
  for (const auto &[costs, runs] : runsByCosts) {
    out << "costs" << costs << " ;";
    for (auto [first, last] : runs)
      out << ' ' << first << (first == last ? "" : "-" + utostr(last) + "/1");
    out << '\n';
  }
}
