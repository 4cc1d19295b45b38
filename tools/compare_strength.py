#!/usr/bin/env python3
"""Compare how many instructions a pass leaves, with PROGRAM and with llc 22, function by function.

Inputs are LLVM .mir tests whose RUN lines name the pass, or CPU/*.ll files, which llc stops just
before the pass. llc verifies both results and removes their dead code. The score is the share of
the functions that llc shortens in which PROGRAM's result is no longer than llc's.
"""

from __future__ import annotations

import re
import sys
from pathlib import Path
from typing import NamedTuple

from llvm_tools import (
    LLVM,
    Flags,
    create_parser,
    find_files,
    get_corpus_target,
    get_test_targets,
    map_in_parallel,
    parse_bodies,
    run_command,
    run_llc_pass_with_repairs,
)

UNCOUNTED_LINE = re.compile(r"bb\.|successors:|liveins:|}|.*\b(COPY|REG_SEQUENCE|IMPLICIT_DEF|BUNDLE)\b")


class Counts(NamedTuple):
    """A function's instruction counts. `actual` is None if PROGRAM failed or its output is invalid."""

    location: str
    original: int
    expected: int
    actual: int | None


def find_targets(file: Path, pass_name: str) -> list[Flags]:
    if target := get_corpus_target(file):
        return [target] if file.suffix == ".ll" else []
    return get_test_targets(file, pass_name)


def count_instructions(flags: Flags, mir: str | None) -> dict[str, int]:
    """Return the count for each function, after dead code is removed. It is empty if llc rejects `mir`."""
    bodies = parse_bodies((mir and run_llc_pass_with_repairs(flags, "dead-mi-elimination", mir)) or "")
    return {name: sum(not UNCOUNTED_LINE.match(line) for line in lines) for name, lines in bodies.items()}


def compare_file(program: str, pass_name: str, file: Path, flags: Flags) -> list[Counts]:
    """Return the counts of each function that llc shortens."""
    if file.suffix == ".ll":
        source = run_command(LLVM / "llc", *flags, f"-stop-before={pass_name}", file, "-o", "-").stdout
    else:
        source = file.read_text(errors="replace")
    original = count_instructions(flags, source)
    expected = count_instructions(flags, run_llc_pass_with_repairs(flags, pass_name, source))
    output = run_command(program, *flags, f"-run-pass={pass_name}", "-", "-o", "-", stdin=source)
    actual = {} if output.returncode else count_instructions(flags, output.stdout)
    return [
        Counts(f"{file.name} {' '.join(flags)} {name}", original[name], count, actual.get(name))
        for name, count in expected.items()
        if count < original.get(name, 0)
    ]


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("program", metavar="PROGRAM")
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--pass", dest="pass_name", required=True)
    parser.add_argument("--at-least", type=float, default=100, metavar="PERCENT", help="required score")
    parser.add_argument("--show", action="store_true", help="print each function that is longer, or whose run failed")
    args = parser.parse_args()

    files = find_files(args.paths, (".mir", ".ll"))
    jobs = [(file, flags) for file in files for flags in find_targets(file, args.pass_name)]
    results = map_in_parallel(lambda job: compare_file(args.program, args.pass_name, *job), jobs)
    rows = [row for result in results for row in result]
    misses = [row for row in rows if row.actual is None or row.actual > row.expected]
    for location, original, expected, actual in misses if args.show else []:
        print(
            f"{location}: {original} before, {expected} with llc, {'failed or invalid' if actual is None else actual}"
        )
    failure_count = sum(row.actual is None for row in rows)
    score = 100 - 100 * len(misses) / max(len(rows), 1)
    print(
        f"{args.pass_name}: {score:.1f}% of {len(rows)} functions no longer than llc's; {failure_count} failed or invalid"
    )
    sys.exit(score < args.at_least or failure_count > 0 or not rows)


if __name__ == "__main__":
    main()
