#!/usr/bin/env python3
"""Compare the estimated run time of `PROGRAM compile`'s code with plain llc's.

CORPUS holds CPU/*.ll, and optionally CPU/llc-flags for both compilers. Each metric is a sum over
a function's instructions, weighted by 8 to the power of the loop depth (at most 3):

  valu     issue slots of the vector ALU, at the rates of LLVM's scheduling models. A V_DUAL pair
           is one slot. Matrix instructions count as one, since rules cannot remove their work.
  issue    valu, plus one for each other instruction, plus the wait states of each s_nop.
  scratch  spills, reloads and scratch_* instructions.

`latency` is llvm-mca's cycle count for one wave through the function's loops, or through the
whole function if it has none. The summary gives geometric means of the per-function ratios.
A function regresses if valu or issue grows by more than 2% and 2 slots, if scratch grows by more
than 2%, or if occupancy falls. These are estimates: nothing runs on a GPU.
"""

from __future__ import annotations

import re
import sys
from collections import Counter
from pathlib import Path
from statistics import geometric_mean

from llvm_tools import LLVM, create_parser, get_output, map_in_parallel

Metrics = Counter[str]
Instruction = tuple[str, int]  # The text and the loop depth.

TRIP_COUNT, MAX_LOOP_DEPTH, TOLERANCE, MIN_SLOT_GROWTH = 8, 3, 1.02, 2
FULL_RATE_MULTIPLY_CPUS = ("gfx90a", "gfx942", "gfx950")
SCRATCH_ACCESS = re.compile(r"scratch_|.*; \d+-byte Folded (Spill|Reload)")
BRANCH = re.compile(r"s_(c?branch|barrier|swappc|setpc|endpgm|sendmsg)")


def parse_instructions(body: str) -> list[Instruction]:
    instructions, loop_depth = [], 0
    for line in body.splitlines():
        if re.match(r"\.LBB\w+:|; %bb\.", line):
            loop_depth = 0
        if match := re.search(r"(?:in Loop: Header=\w+|This (?:Inner )?Loop Header:) Depth=(\d+)", line):
            loop_depth = int(match[1])
        elif re.match(r"\s+[a-z]+_", line):
            instructions.append((line.strip(), loop_depth))
    return instructions


def count_valu_slots(text: str, cpu: str) -> int:
    is_full_rate = cpu in FULL_RATE_MULTIPLY_CPUS
    if re.match(r"v_(exp|log|rcp|rsq|sqrt|sin|cos)_", text):
        return 4
    if re.match(r"v_(mad_(co_)?[iu]64_|mul_(lo|hi)_[iu]32)", text):
        return 1 if is_full_rate else 4
    if re.match(r"v_(lshlrev|lshrrev|ashrrev)_[bi]64", text):
        return 1 if is_full_rate else 2
    return 2 if text.startswith("v_swap") else int(text.startswith("v_"))


def estimate_latencies(regions: list[list[str]], cpu: str, flags: list[str]) -> list[int]:
    def to_mca_input(text: str) -> str:
        return "s_nop 0" if BRANCH.match(text) else re.sub(r"[\w.$]+@\w+@\w+\+\d+|\(\.L.*", "0", text.split(";")[0])

    source = "".join(
        "; LLVM-MCA-BEGIN\ns_nop 0\n" + "\n".join(map(to_mca_input, region)) + "\ns_nop 0\n.text\n\n; LLVM-MCA-END\n\n"
        for region in regions
    )
    report = get_output(
        LLVM / "llvm-mca",
        "-mtriple=amdgcn-amd-amdhsa",
        f"-mcpu={cpu}",
        "-iterations=1",
        "-all-views=false",
        "-summary-view",
        *(f for f in flags if f.startswith("-mattr")),
        stdin=source,
    )
    return [int(cycles) for cycles in re.findall(r"Total Cycles:\s+(\d+)", report)]


def measure_file(compiler: list[object], ir: Path) -> dict[str, Metrics]:
    cpu, flags_file = ir.parent.name, ir.with_name("llc-flags")
    flags = flags_file.read_text().split() if flags_file.exists() else []
    assembly = get_output(*compiler, f"-mcpu={cpu}", *flags, ir, "-o", "-")
    functions: dict[str, Metrics] = {}
    regions = []
    for section in assembly.split("-- Begin function ")[1:]:
        instructions = parse_instructions(section.partition("\n.Lfunc_end")[0])
        occupancy = re.search(r"; Occupancy: (\d+)", section)
        metrics = functions[section.split()[0]] = Counter(occupancy=int(occupancy[1]) if occupancy else 0)
        for text, loop_depth in instructions:
            weight, valu_slots = TRIP_COUNT ** min(loop_depth, MAX_LOOP_DEPTH), count_valu_slots(text, cpu)
            wait_states = int(text.split()[1]) if text.startswith("s_nop") else 0
            metrics["valu"] += weight * valu_slots
            metrics["issue"] += weight * ((valu_slots or 1) + wait_states)
            metrics["scratch"] += weight * bool(SCRATCH_ACCESS.match(text))
        regions.append([text for text, depth in instructions if depth] or [text for text, _ in instructions])
    if regions:
        for metrics, cycles in zip(functions.values(), estimate_latencies(regions, cpu, flags), strict=True):
            metrics["latency"] = cycles
    return functions


def compare_file(compiler: list[object], ir: Path) -> list[tuple[str, Metrics, Metrics]]:
    baseline, actual = measure_file([LLVM / "llc"], ir), measure_file(compiler, ir)
    return [(f"{ir.stem}:{name}", metrics, actual[name]) for name, metrics in baseline.items()]


def is_regression(baseline: Metrics, actual: Metrics) -> bool:
    is_slower = any(
        actual[key] > max(baseline[key] * TOLERANCE, baseline[key] + MIN_SLOT_GROWTH) for key in ("valu", "issue")
    )
    return (
        is_slower or actual["scratch"] > baseline["scratch"] * TOLERANCE or actual["occupancy"] < baseline["occupancy"]
    )


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("program", metavar="PROGRAM")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--valu", type=float, default=0, metavar="PERCENT", help="required saving on each cpu")
    parser.add_argument("--issue", type=float, default=0, metavar="PERCENT", help="required saving on each cpu")
    parser.add_argument(
        "--flag", action="append", default=[], help="for PROGRAM only, as in --flag=--disable=addresses"
    )
    parser.add_argument("--show", action="store_true", help="print every function, not only the regressions")
    args = parser.parse_args()

    compiler = [args.program, "compile", *args.flag]
    summaries, is_passing = [], True
    for directory in sorted(args.corpus.glob("gfx*")):
        results = map_in_parallel(lambda ir: compare_file(compiler, ir), sorted(directory.glob("*.ll")))
        table = [row for rows in results for row in rows]
        regressions = {name for name, baseline, actual in table if is_regression(baseline, actual)}
        for name, baseline, actual in table:
            if args.show or name in regressions:
                changes = ", ".join(
                    f"{key} {baseline[key]} -> {actual[key]}" for key in baseline if baseline[key] or actual[key]
                )
                print(f"{'regressed ' * (name in regressions)}{directory.name} {name}: {changes}")
        saving = {
            key: 100 - 100 * geometric_mean((actual[key] + 1) / (baseline[key] + 1) for _, baseline, actual in table)
            for key in ("valu", "issue", "latency")
        }
        summaries.append(
            f"{directory.name} "
            + "/".join(f"{percent:.1f}" for percent in saving.values())
            + f" ({len(regressions)} of {len(table)})"
        )
        is_passing &= (
            saving["valu"] >= args.valu and saving["issue"] >= args.issue and saving["latency"] >= 0 and not regressions
        )
    print("% saved in valu/issue/latency (regressions):", "; ".join(summaries))
    sys.exit(not (is_passing and summaries))


if __name__ == "__main__":
    main()
