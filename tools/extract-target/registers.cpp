// Lays the registers out in one space of 16-bit units, and writes classes and call masks as sets of them.
#include "extract.h"
#include <map>
#include <set>

namespace {
struct Place {
  unsigned first, halves;
};

/// Bits of a register class's TSFlags.
enum { HasVgpr = 4, HasAgpr = 8, HasSgpr = 16 };

/// Writes ascending numbers as `first` or `first-last/step`.
void writeRuns(raw_ostream &out, const std::set<unsigned> &set) {
  std::vector<unsigned> all(set.begin(), set.end());
  for (size_t start = 0, end; start < all.size(); start = end + 1) {
    unsigned step = start + 1 < all.size() ? all[start + 1] - all[start] : 0;
    for (end = start; end + 1 < all.size() && all[end + 1] - all[end] == step;)
      ++end;
    out << ' ' << all[start];
    if (end > start)
      out << '-' << all[end] << '/' << step;
  }
  out << '\n';
}

class Writer {
  raw_ostream &out;
  const TargetRegisterInfo &info;
  std::map<unsigned, Place> places;
  unsigned next = 0;

  std::string name(MCRegister reg) { return StringRef(info.getName(reg)).lower(); }
  std::string name(const TargetRegisterClass *rc) { return StringRef(info.getRegClassName(rc)).lower(); }
  Place part(unsigned index) { return {info.getSubRegIdxOffset(index) / 16, info.getSubRegIdxSize(index) / 16}; }

  unsigned halves(MCRegister reg) {
    const auto *base = info.getPhysRegBaseClass(reg);
    return base ? std::max<unsigned>(info.getRegSizeInBits(*base) / 16, 2) : 2;
  }

  /// Gives the next units to a register, and returns it with its parts.
  std::vector<MCRegister> place(MCRegister reg) {
    std::vector<MCRegister> placed{reg};
    places[reg] = {next, halves(reg)};
    for (MCSubRegIndexIterator sub(reg, &info); sub.isValid(); ++sub) {
      Place within = part(sub.getSubRegIndex());
      places[sub.getSubReg()] = {next + within.first, within.halves};
      placed.push_back(sub.getSubReg());
    }
    next += halves(reg);
    return placed;
  }

  /// A numbered family. Its tuples are not listed: any run of its registers is one.
  void file(const std::string &prefix, StringRef bank, unsigned number) {
    std::map<unsigned, MCRegister> singles;
    for (unsigned reg = 1, index; reg < info.getNumRegs(); ++reg)
      if (std::string text = name(reg); StringRef(text).starts_with(prefix) && to_integer(text.substr(4), index))
        singles[index] = reg;
    out << "file " << prefix << ' ' << bank << ' ' << next << ' ' << singles.size() << ' ' << number << '\n';
    for (auto [index, reg] : singles)
      place(reg);
    for (auto [index, reg] : singles)
      for (MCRegister tuple : info.superregs(reg))
        if (info.getSubReg(tuple, firstDword()) == reg)
          places[tuple] = {places[reg].first, halves(tuple)};
  }

  unsigned firstDword() {
    unsigned index = 1;
    while (StringRef(info.getSubRegIndexName(index)) != "sub0")
      ++index;
    return index;
  }

  /// The registers with names of their own, without the per-generation twins that only the encoder uses.
  void named(bool special) {
    for (unsigned root = 1; root < info.getNumRegs(); ++root) {
      if (places.count(root) || !info.superregs(root).empty() ||
          matches(name(root), "[va]gpr.*|.*_(ci|vi|gfx[a-z0-9]*)"))
        continue;
      if ((!info.getPhysRegBaseClass(root) || name(root) == "scc") != special)
        continue;
      for (MCRegister reg : place(root))
        out << "register " << name(reg) << (special ? " special " : " sgpr ") << places[reg].first << ' '
            << places[reg].halves << ' ' << (info.getEncodingValue(reg) & 0xff) << ' '
            << info.isConstantPhysReg(reg) << '\n';
    }
  }

  void classes(const std::vector<unsigned> &indices) {
    for (const auto *rc : info.regclasses()) {
      std::set<unsigned> members, based, subclasses;
      unsigned scalar = 0, vector = 0;
      for (MCRegister reg : *rc) {
        Place at = places.at(reg);
        unsigned &width = matches(name(reg).substr(0, 4), "[va]gpr") ? vector : scalar;
        if (width && width != at.halves)
          report_fatal_error(Twine("mixed widths in ") + name(rc));
        width = at.halves;
        members.insert(at.first);
        if (info.getPhysRegBaseClass(reg) == rc)
          based.insert(at.first);
      }
      for (const auto *other : info.regclasses())
        if (rc->hasSubClassEq(other))
          subclasses.insert(other->getID());
      // LLVM's flags leave out the 32-bit SGPRs of the 16-bit source classes.
      bool hasSgpr = rc->TSFlags & HasSgpr || (scalar == 2 && vector == 1);
      out << "class " << rc->getID() << ' ' << name(rc) << ' ' << info.getRegSizeInBits(*rc) << ' '
          << (hasSgpr ? "s" : "-") << (rc->TSFlags & HasVgpr ? "v" : "-")
          << (rc->TSFlags & HasAgpr ? "a" : "-") << ' ' << rc->isAllocatable() << ' ' << scalar << ' ' << vector;
      writeRuns(out << "\n  members", members);
      if (!based.empty())
        writeRuns(out << "  base-of", based);
      writeRuns(out << "  subclasses", subclasses);
      std::map<unsigned, std::set<unsigned>> parts;
      for (auto [position, index] : enumerate(indices))
        if (const auto *sub = info.getSubRegisterClass(rc, index))
          parts[sub->getID()].insert(position);
      for (const auto &[sub, positions] : parts)
        writeRuns(out << "  part " << sub, positions);
    }
  }

  void masks() {
    for (auto [title, mask] : zip(info.getRegMaskNames(), info.getRegMasks())) {
      std::set<unsigned> units;
      for (auto [reg, at] : places)
        if (!MachineOperand::clobbersPhysReg(mask, reg))
          for (unsigned half = 0; half < at.halves; ++half)
            units.insert(at.first + half);
      writeRuns(out << "mask " << StringRef(title).lower(), units);
    }
  }

public:
  Writer(raw_ostream &out, const TargetRegisterInfo &info) : out(out), info(info) {}

  void write() {
    file("sgpr", "sgpr", 0);
    file("ttmp", "sgpr", 108);
    named(false);
    named(true);
    file("vgpr", "vgpr", 0);
    file("agpr", "agpr", 0);
    out << "units " << next << '\n';
    std::vector<unsigned> indices;
    for (unsigned index = 1; index < info.getNumSubRegIndices(); ++index)
      indices.push_back(index);
    sort(indices, [&](unsigned a, unsigned b) {
      return std::pair(part(a).halves, part(a).first) < std::pair(part(b).halves, part(b).first);
    });
    for (auto [position, index] : enumerate(indices))
      out << "subreg " << position << ' ' << info.getSubRegIndexName(index) << ' ' << part(index).first << ' '
          << part(index).halves << ' ' << index << '\n';
    classes(indices);
    masks();
  }
};
} // namespace

void writeRegisters(raw_ostream &out, const TargetRegisterInfo &info) { Writer(out, info).write(); }
