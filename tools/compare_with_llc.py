#!/usr/bin/env python3
"""Compare a pass of PROGRAM with llc 22's, function by function.

Inputs are LLVM tests, whose RUN lines give the flags, or the output of build_corpus.py. Both
results are verified and printed again by `llc -run-pass=none`, and compared without kill flags and
register numbers. llc must read PROGRAM's output as it is. Inputs that llc cannot process are left out.

A function is `same`, `shorter` than llc's, `differs`, `invalid` (llc rejects PROGRAM's output) or
`failed`. Only the functions that either side changes count; with `--pass none`, all do.
"""

from __future__ import annotations

import difflib
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from llvm_tools import (
    Flags,
    create_parser,
    find_files,
    get_corpus_target,
    get_test_targets,
    map_in_parallel,
    parse_bodies,
    run_command,
    run_llc_pass,
    run_llc_pass_with_repairs,
)

CORPUS_STAGES = {
    "si-fold-operands": ["fold"],
    "si-shrink-instructions": ["ssa", "postra"],
    "postrapseudos": ["copies"],
    "none": ["fold", "prera", "postra"],
}


class Comparison(NamedTuple):
    outcome: str
    location: str
    detail: str


def find_targets(file: Path, pass_name: str) -> list[Flags]:
    """Return the distinct target flags under which `file` exercises the pass."""
    if target := get_corpus_target(file):
        return [target] if Path(file.stem).suffix[1:] in CORPUS_STAGES[pass_name] else []
    return get_test_targets(file, None)[:1] if pass_name == "none" else get_test_targets(file, pass_name)


def compare_file(program: str, pass_name: str, file: Path, flags: Flags) -> list[Comparison] | None:
    """Return a comparison for each function that counts, or None if llc cannot process the file."""
    text = file.read_text(errors="replace")
    source = run_llc_pass_with_repairs(flags, "none", text)
    llc_output = source if pass_name == "none" else run_llc_pass_with_repairs(flags, pass_name, text)
    reprinted = llc_output and run_llc_pass_with_repairs(flags, "none", llc_output)
    if source is None or reprinted is None:
        return None
    output = run_command(program, *flags, f"-run-pass={pass_name}", file, "-o", "-")
    verified = output if output.returncode else run_llc_pass(flags, "none", output.stdout)
    original_bodies, actual_bodies = parse_bodies(source), parse_bodies(verified.stdout)
    comparisons = []
    for function, expected in parse_bodies(reprinted).items():
        location, actual = f"{file.name} {' '.join(flags)} {function}", actual_bodies.get(function)
        if verified.returncode:
            comparisons.append(
                Comparison("failed" if output.returncode else "invalid", location, verified.stderr[:600])
            )
        elif actual is None:
            comparisons.append(Comparison("failed", location, "the function is missing"))
        elif actual != expected:
            diff = "\n".join(difflib.unified_diff(expected, actual, "llc", program, lineterm="", n=1))
            comparisons.append(Comparison("shorter" if len(actual) < len(expected) else "differs", location, diff))
        elif pass_name == "none" or expected != original_bodies[function]:
            comparisons.append(Comparison("same", location, ""))
    return comparisons


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("program", metavar="PROGRAM")
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--pass", dest="pass_name", required=True, choices=CORPUS_STAGES)
    parser.add_argument("--at-least", type=float, default=100, metavar="PERCENT", help="required share of `same`")
    parser.add_argument("--show", action="store_true", help="print each difference")
    args = parser.parse_args()

    jobs = [(file, flags) for file in find_files(args.paths, (".mir",)) for flags in find_targets(file, args.pass_name)]
    results = map_in_parallel(lambda job: compare_file(args.program, args.pass_name, *job), jobs)
    comparisons = [comparison for result in results for comparison in result or []]
    print(f"{results.count(None)} of {len(jobs)} runs left out: llc 22 cannot process them")
    for outcome, location, detail in comparisons:
        if outcome != "same" and args.show:
            print(f"{outcome}: {location}\n{detail}\n")
    counts = Counter(comparison.outcome for comparison in comparisons)
    score = 100 * counts["same"] / max(len(comparisons), 1)
    summary = ", ".join(f"{count} {outcome}" for outcome, count in counts.most_common())
    print(f"{args.pass_name}: {score:.1f}% of {len(comparisons)} functions; {summary}")
    sys.exit(score < args.at_least or counts["invalid"] + counts["failed"] > 0)


if __name__ == "__main__":
    main()
