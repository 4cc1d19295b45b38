#!/usr/bin/env python3
"""Compare the machine code of `PROGRAM compile` with plain llc's on the output of build_corpus.py.

Both sides' assembly is assembled by llvm-mc; instructions and bytes are counted in the
disassembly of each function, padding left out. A kernel is harmed if it loses occupancy
or gains scratch.
"""

from __future__ import annotations

import re
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from llvm_tools import LLVM, create_parser, get_output, map_in_parallel

KERNEL_METADATA = re.compile(
    r"\.private_segment_fixed_size: +(\d+).*?\.symbol: +(\S+)\.kd.*?\.vgpr_count: +(\d+)", re.DOTALL
)


class Size(NamedTuple):
    instruction_count: int
    byte_count: int
    scratch_bytes: int
    vgpr_count: int
    occupancy: int | None  # None where the assembly gives it only as a formula


class Comparison(NamedTuple):
    name: str
    baseline: Size
    actual: Size

    def is_harmed(self) -> bool:
        if self.actual.scratch_bytes > self.baseline.scratch_bytes:
            return True
        if self.actual.occupancy is None or self.baseline.occupancy is None:
            return self.actual.vgpr_count > self.baseline.vgpr_count
        return self.actual.occupancy < self.baseline.occupancy


def measure_file(compiler: list[object], ir: Path) -> dict[str, Size]:
    cpu_flag = f"-mcpu={ir.parent.name}"
    assembly = get_output(*compiler, cpu_flag, ir, "-o", "-")
    with tempfile.TemporaryDirectory() as directory:
        object_file = Path(directory, "kernels.o")
        get_output(
            LLVM / "llvm-mc", "-triple=amdgcn-amd-amdhsa", cpu_flag, "-filetype=obj", "-o", object_file, stdin=assembly
        )
        listing = get_output(LLVM / "llvm-objdump", "-d", object_file)
        notes = get_output(LLVM / "llvm-readelf", "--notes", object_file)
    resources = {name: (int(scratch), int(vgprs)) for scratch, name, vgprs in KERNEL_METADATA.findall(notes)}
    sizes = {}
    for name, code in re.findall(r"^[0-9a-f]+ <(\S+)>:\n(.*?)(?=^$|\Z)", listing, re.MULTILINE | re.DOTALL):
        instructions = re.findall(r"^\t(\w+).*// [0-9A-F]+:((?: [0-9A-F]{8})+)", code, re.MULTILINE)
        while instructions and instructions[-1][0] in ("s_nop", "s_code_end"):
            instructions.pop()
        section = assembly[assembly.index(f"\n{name}:") :].split("-- Begin function")[0]
        occupancy = re.search(r"; Occupancy: (\d+)", section)
        byte_count = sum(4 * len(words.split()) for _, words in instructions)
        sizes[name] = Size(
            len(instructions), byte_count, *resources.get(name, (0, 0)), int(occupancy[1]) if occupancy else None
        )
    return sizes


def compare_file(program: str, ir: Path) -> list[Comparison]:
    baseline, actual = measure_file([LLVM / "llc"], ir), measure_file([program, "compile"], ir)
    return [Comparison(f"{ir.name} {name}", size, actual[name]) for name, size in baseline.items()]


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("program", metavar="PROGRAM")
    parser.add_argument("corpus", type=Path)
    parser.add_argument(
        "--at-least",
        type=float,
        default=2,
        metavar="PERCENT",
        help="required saving on each cpu, in instructions and bytes",
    )
    args = parser.parse_args()

    summaries, is_passing = [], True
    for directory in sorted(args.corpus.glob("gfx*")):
        results = map_in_parallel(lambda ir: compare_file(args.program, ir), sorted(directory.glob("*.ll")))
        rows = [row for result in results for row in result]
        baseline_count = sum(row.baseline.instruction_count for row in rows)
        instruction_saving = 100 - 100 * sum(row.actual.instruction_count for row in rows) / baseline_count
        byte_saving = 100 - 100 * sum(row.actual.byte_count for row in rows) / sum(
            row.baseline.byte_count for row in rows
        )
        harmed = [row.name for row in rows if row.is_harmed()]
        smaller_count = sum(row.actual.byte_count < row.baseline.byte_count for row in rows)
        larger_count = sum(row.actual.byte_count > row.baseline.byte_count for row in rows)
        print(
            f"{directory.name}: llc makes {baseline_count} instructions in {len(rows)} functions; "
            f"{smaller_count} get smaller, {larger_count} larger; harmed: {', '.join(harmed) or 'none'}"
        )
        summaries.append(
            f"{directory.name} {instruction_saving:.2f}% instructions {byte_saving:.2f}% bytes {len(harmed)} harmed"
        )
        is_passing &= min(instruction_saving, byte_saving) >= args.at_least and not harmed
    print("saved:", "; ".join(summaries))
    sys.exit(not (is_passing and summaries))


if __name__ == "__main__":
    main()
