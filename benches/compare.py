#!/usr/bin/env python3
"""Time `rewrite` beside llc 22, and show how its time and memory grow.

Needs Debian's llvm-22, clang-22 and rocm-device-libs. The inputs are built on the first run.
"""

from __future__ import annotations

import argparse
import multiprocessing
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

sys.path.append(str(Path(__file__).resolve().parent.parent / "tools"))

import shapes
from inputs import FLOAT_KERNELS, INTEGER_KERNELS, STAGE_BEFORE_PASS
from llvm_tools import LLVM, find_files, get_output, get_test_targets, run_command, run_llc_pass

ROOT = Path(__file__).resolve().parent.parent
FOLD = "si-fold-operands"
# The passes of llc that come nearest to the default pipeline.
LLC_PIPELINE = f"{FOLD},dead-mi-elimination,si-shrink-instructions"
IDLE_RULE_COUNT = 1000

Command = Sequence[object]


class Cost(NamedTuple):
    milliseconds: float
    mebibytes: float


def measure_once(command: Command) -> Cost:
    start_time = time.perf_counter()
    process = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    elapsed_seconds = time.perf_counter() - start_time
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"exit status {process.returncode}: {' '.join(map(str, command))}")
    return Cost(1000 * elapsed_seconds, usage.ru_maxrss / 1024)


def find_in_report(command: Command, pattern: str) -> float:
    """Return the number that `pattern` captures in the command's standard error."""
    report = run_command(*command, "-o", os.devnull).stderr
    match = re.search(pattern, report, re.MULTILINE)
    if not match:
        sys.exit(f"no pass time in the report of {' '.join(map(str, command))}:\n{report}")
    return float(match[1])


def get_target_flags(cpu: str) -> list[str]:
    return [f"-mcpu={cpu}", "-mtriple=amdgcn-amd-amdhsa"]


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_heading(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")


class Benchmark:
    def __init__(self, program: Path, directory: Path, run_count: int, small_paths: list[Path]) -> None:
        self.directory, self.run_count, self.small_paths = directory, run_count, small_paths
        self.rewrite: Command = [program, "--rules", ROOT / "rules"]

    def measure_commands(self, *commands: Command) -> list[Cost]:
        """Return medians of interleaved runs, so that load affects all commands alike. One round is a warm-up."""
        rounds = [[measure_once(command) for command in commands] for _ in range(self.run_count + 1)][1:]
        return [Cost(*map(statistics.median, zip(*costs))) for costs in zip(*rounds)]

    def time_fold_pass(self, *arguments: object) -> float:
        command = [*self.rewrite, *arguments, f"-run-pass={FOLD}", "--time-passes", "--threads=1"]
        return find_in_report(command, rf"([\d.]+) ms +{FOLD}$")

    def compare_process(self, label: str, arguments: Command, pass_name: str | None) -> None:
        """Print one row of whole-process times. Without `pass_name`, it is for the default pipeline."""
        llc_command = [LLVM / "llc", *arguments, "-o", "-", f"-run-pass={pass_name or LLC_PIPELINE}"]
        command = [*self.rewrite, *arguments, *([f"-run-pass={pass_name}"] if pass_name else [])]
        llc, parallel, serial = self.measure_commands(llc_command, command, [*command, "--threads=1"])
        times = [
            f"{cost.milliseconds:.1f} ({llc.milliseconds / cost.milliseconds:.1f}x)" for cost in (parallel, serial)
        ]
        memory = [f"{cost.mebibytes:.0f}" for cost in (llc, parallel)]
        print_row(label, pass_name or "default", f"{llc.milliseconds:.0f}", *times, *memory)

    def measure_speed(self) -> None:
        print_heading("Input", "Pass", "llc ms", "ms", "ms, 1 thread", "llc MiB", "MiB")
        for kernels in [*FLOAT_KERNELS, INTEGER_KERNELS]:
            for pass_name in [*STAGE_BEFORE_PASS, None]:
                file = kernels.get_mir(self.directory, pass_name or FOLD)
                self.compare_process(kernels.get_label(), [*get_target_flags(kernels.cpu), file], pass_name)

    def measure_small_files(self) -> None:
        print_heading("Input", "Pass", "llc ms", "ms", "ms, 1 thread", "llc MiB", "MiB")
        example = [*get_target_flags("gfx900"), ROOT / "examples/kernel.mir"]
        self.compare_process("the README's example", example, FOLD)
        for file in find_files(self.small_paths, (".mir",)):
            for pass_name in STAGE_BEFORE_PASS:
                for flags in get_test_targets(file, pass_name)[:1]:
                    if run_llc_pass(flags, pass_name, file.read_text()).returncode:
                        print(f"{file.name} is left out: llc 22 cannot process it", file=sys.stderr)
                    else:
                        self.compare_process(file.name, [*flags, file], pass_name)
        [uncached] = self.measure_commands(["env", "REWRITE_NO_CACHE=1", *self.rewrite, *example, f"-run-pass={FOLD}"])
        print(f"\nWithout the rule cache, as after an edit, the README's example takes {uncached.milliseconds:.1f} ms.")

    def measure_fold_pass(self) -> None:
        print_heading("Input", "llc's fold pass, ms", "Ours on 1 thread, ms", "Ratio")
        for kernels in [*FLOAT_KERNELS, INTEGER_KERNELS]:
            arguments = [*get_target_flags(kernels.cpu), kernels.get_mir(self.directory, FOLD)]
            llc_command = [LLVM / "llc", *arguments, f"-run-pass={FOLD}", "-time-passes"]
            # The last column before the name is the elapsed time in seconds.
            llc_pattern = r"([\d.]+) \( *[\d.]+%\) +SI Fold Operands$"
            rounds = [
                (1000 * find_in_report(llc_command, llc_pattern), self.time_fold_pass(*arguments))
                for _ in range(self.run_count)
            ]
            llc_time, rewrite_time = map(statistics.median, zip(*rounds))
            print_row(kernels.get_label(), f"{llc_time:.1f}", f"{rewrite_time:.1f}", f"{rewrite_time / llc_time:.2f}")

    def measure_growth(self) -> None:
        print_heading("Shape", "Size", "Pass", "ms", "MiB", "Time for 10x", "Memory for 10x")
        for label, (shape, size, pass_name) in shapes.SHAPES.items():
            files = [self.directory / f"{shape.__name__}-{count}.mir" for count in (size // 10, size)]
            # A child inherits this process's peak memory, so another process generates the text.
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as writer:
                list(writer.map(shapes.write, [shape] * 2, (size // 10, size), files))
            for flags in ([f"-run-pass={pass_name}"], []):
                small, large = self.measure_commands(*([*self.rewrite, "-mcpu=gfx900", *flags, file] for file in files))
                ratios = [f"{after / before:.1f}x" for before, after in zip(small, large)]
                print_row(
                    label, f"{size:,}", pass_name if flags else "default", *(f"{value:.0f}" for value in large), *ratios
                )

    def measure_idle_rules(self) -> None:
        print_heading("Input", f"{IDLE_RULE_COUNT:,} idle rules", "Fold pass, ms", "With them, ms", "Change")
        rule_file = self.directory / "idle.rules"
        patterns = {
            **shapes.IDLE_PATTERNS,
            "all of these": [line for lines in shapes.IDLE_PATTERNS.values() for line in lines],
        }
        for kernels in (FLOAT_KERNELS[0], INTEGER_KERNELS):
            file = kernels.get_mir(self.directory, FOLD)
            expected_output = get_output(*self.rewrite, file, f"-run-pass={FOLD}")
            for label, lines in patterns.items():
                rule_file.write_text(shapes.generate_idle_rules(lines, IDLE_RULE_COUNT))
                if get_output(*self.rewrite, "--rules", rule_file, file, f"-run-pass={FOLD}") != expected_output:
                    sys.exit(f"an idle rule ({label}) fired on {file}")
                rounds = [
                    (self.time_fold_pass(file), self.time_fold_pass(file, "--rules", rule_file))
                    for _ in range(self.run_count)
                ]
                baseline, actual = map(min, zip(*rounds))
                print_row(
                    kernels.get_label(),
                    label,
                    f"{baseline:.1f}",
                    f"{actual:.1f}",
                    f"{100 * actual / baseline - 100:+.0f}%",
                )


def main() -> None:
    # The idle rules are last, because they hold whole outputs, and children inherit the peak memory.
    sections = {
        "small_files": Benchmark.measure_small_files,
        "speed": Benchmark.measure_speed,
        "fold_pass": Benchmark.measure_fold_pass,
        "growth": Benchmark.measure_growth,
        "idle_rules": Benchmark.measure_idle_rules,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, help="the binary to time [default: a fresh release build]")
    parser.add_argument("--work", type=Path, default=ROOT / "target/compare", help="where the inputs are kept")
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("--small", type=Path, nargs="+", default=[], help="LLVM .mir tests to time as small files")
    parser.add_argument("--only", choices=sections)
    args = parser.parse_args()
    if not args.program:
        subprocess.run(["cargo", "build", "--release"], cwd=ROOT, check=True)
    args.work.mkdir(parents=True, exist_ok=True)
    benchmark = Benchmark(args.program or ROOT / "target/release/rewrite", args.work.resolve(), args.runs, args.small)
    for name, measure_section in sections.items():
        if args.only in (None, name):
            measure_section(benchmark)


if __name__ == "__main__":
    main()
