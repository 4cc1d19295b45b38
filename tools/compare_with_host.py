#!/usr/bin/env python3
"""Compile random kernels with the rules, simulate them, and compare their buffers with those of the host's build.

The host's build shares nothing with the instruction semantics. Batches take the cpus in turn, and every other round
has --control-flow kernels. A kernel that plain llc gets wrong too is counted apart, and is not a failure.
"""

from __future__ import annotations

import ctypes
import random
import re
import struct
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from llvm_tools import LLVM, create_parser, get_output, run_command
from random_kernels import generate_module

CPUS = ["gfx900", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201"]
TRIPLE = "amdgcn-amd-amdhsa"
BUFFER_DWORDS = 4096
GROUP_COUNT, GROUP_SIZE = 2, 50
EDGE_VALUES = [0, 1, 2, 3, 31, 32, 0x7FFF, 0x8000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF, 0x3F800000, 0x7F800000]


@dataclass(frozen=True)
class Batch:
    program: str
    rule_flags: tuple[str, ...]
    seeds: range
    cpu: str
    control_flow: bool
    input_count: int


@dataclass(frozen=True)
class Inputs:
    buffer: bytes
    scalars: tuple[int, ...]


def generate_inputs(seed: int) -> Inputs:
    rng = random.Random(seed)

    def generate_dword() -> int:
        float_bits = 0x3E000000 + rng.getrandbits(26)
        return rng.choice(
            [rng.getrandbits(32), rng.getrandbits(32), rng.getrandbits(7), float_bits, rng.choice(EDGE_VALUES)]
        )

    buffer = struct.pack(f"<{BUFFER_DWORDS}I", *(generate_dword() for _ in range(BUFFER_DWORDS)))
    return Inputs(buffer, tuple(generate_dword() for _ in range(3)))


def run_on_host(library: ctypes.CDLL, kernel: str, inputs: Inputs) -> bytes:
    output = ctypes.create_string_buffer(4 * BUFFER_DWORDS)
    source = ctypes.create_string_buffer(inputs.buffer, len(inputs.buffer))
    pointers = [ctypes.byref(buffer, 2 * BUFFER_DWORDS) for buffer in (output, source)]
    function, item_id = library[kernel], ctypes.c_uint32.in_dll(library, "ID")
    for item_id.value in range(GROUP_COUNT * GROUP_SIZE):
        function(*pointers, *map(ctypes.c_uint32, inputs.scalars))
    return output.raw


def find_failures(batch: Batch, stem: Path, inputs: Inputs, expected: dict[str, bytes]) -> dict[str, str]:
    """Simulate the kernels of `expected` in `stem`.mir, and return a message for each that differs from the host."""
    failures = {}
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        (directory / "out").write_bytes(bytes(4 * BUFFER_DWORDS))
        (directory / "in").write_bytes(inputs.buffer)
        arguments = [f"buffer+{2 * BUFFER_DWORDS}:{directory / buffer}" for buffer in ("out", "in")]
        arguments += [f"u32:{scalar}" for scalar in inputs.scalars]
        flags = [f"--groups={GROUP_COUNT}", f"--group-size={GROUP_SIZE}", f"--mcpu={batch.cpu}", f"--mtriple={TRIPLE}"]
        flags += [f"--arg={argument}" for argument in arguments] + [f"--kernel={kernel}" for kernel in expected]
        files = stem.with_suffix(".mir"), stem.with_suffix(".o")
        result = run_command(batch.program, "simulate", *files, *flags, "--max-steps=2000000", "-j1", "-o", directory)
        for kernel, host_output in expected.items():
            path = directory / f"{kernel}.0.bin"
            if not path.exists():
                message = re.search(rf"kernel `{kernel}`: (.*\n.*)", result.stderr)
                failures[kernel] = message[1] if message else result.stderr[-1000:]
            elif (actual := path.read_bytes()) != host_output:
                index = next(index for index, pair in enumerate(zip(actual, host_output)) if pair[0] != pair[1]) // 4
                failures[kernel] = f"out[{index - BUFFER_DWORDS // 2}] differs"
    return failures


def compile_with_llc(ir: Path, stem: Path) -> None:
    get_output(LLVM / "llc", ir, "-filetype=obj", "-save-temp-labels", "-o", stem.with_suffix(".o"))
    # An earlier stop would lose the register usage of callees, and so change the allocation.
    get_output(LLVM / "llc", ir, "-stop-after=livedebugvalues", "-o", stem.with_suffix(".mir"))


def test_batch(batch: Batch) -> Counter[str]:
    """Return how many kernels of `batch` had each outcome, and print those that do not match the host."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        source, ir, ours, plain = (directory / file for file in ("kernels.cl", "kernels.ll", "rewritten", "plain"))
        source.write_text(generate_module(batch.seeds, batch.control_flow, portable=True))
        host_flags = ["-xc", "-O0", "-march=native", "-Xclang", "-ffloat16-excess-precision=none", "-shared", "-fPIC"]
        get_output(LLVM / "clang", "-w", *host_flags, source, "-lm", "-o", directory / "host.so")
        gpu_flags = [f"--target={TRIPLE}", f"-mcpu={batch.cpu}", "-nogpulib", "-cl-no-stdinc", "-O2", "-emit-llvm"]
        get_output(LLVM / "clang", "-w", *gpu_flags, "-S", source, "-o", ir)
        outputs = ["--final-mir", ours.with_suffix(".mir"), "-o", ours.with_suffix(".o")]
        flags = [*batch.rule_flags, f"--mcpu={batch.cpu}", "-filetype=obj", "-save-temp-labels"]
        compiled = run_command(batch.program, "compile", *flags, ir, *outputs)
        description = f"--mcpu {batch.cpu}{' --control-flow' * batch.control_flow}"
        if compiled.returncode:
            if len(batch.seeds) > 1:
                halves = batch.seeds[: len(batch.seeds) // 2], batch.seeds[len(batch.seeds) // 2 :]
                return sum((test_batch(replace(batch, seeds=half)) for half in halves), Counter())
            llc_fails = run_command(LLVM / "llc", ir, "-filetype=obj", "-o", plain).returncode != 0
            outcome = "not compiled by llc" if llc_fails else "wrong"
            print(f"{outcome}: k{batch.seeds[0]} {description}: {compiled.stderr[:1000]}", flush=True)
            return Counter([outcome])
        library = ctypes.CDLL(str(directory / "host.so"))
        outcomes = {f"k{seed}": "correct" for seed in batch.seeds}
        for number in range(batch.input_count):
            inputs = generate_inputs(number)
            expected = {
                kernel: run_on_host(library, kernel, inputs) for kernel in outcomes if outcomes[kernel] != "wrong"
            }
            failures = find_failures(batch, ours, inputs, expected) if expected else {}
            if not failures:
                continue
            if not plain.with_suffix(".mir").exists():
                compile_with_llc(ir, plain)
            shared = find_failures(batch, plain, inputs, {kernel: expected[kernel] for kernel in failures})
            for kernel, message in failures.items():
                outcomes[kernel] = "wrong with plain llc too" if kernel in shared else "wrong"
                print(f"{outcomes[kernel]}: {kernel} {description}, input {number}: {message}", flush=True)
        return Counter(outcomes.values())


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("program", help="the rewrite program")
    parser.add_argument("--count", type=int, default=1200, help="the number of kernels")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first kernel")
    parser.add_argument("--batch-size", type=int, default=50, help="the kernels of one compilation")
    parser.add_argument("--inputs", type=int, default=3, help="the number of inputs for each kernel")
    parser.add_argument("--mcpu", action="append", help="a cpu, in place of the default six; may be repeated")
    parser.add_argument("--control-flow", action="store_true", help="only kernels with many branches")
    parser.add_argument("--rules", help="rules, in place of the shipped ones")
    parser.add_argument("-j", "--jobs", type=int, help="the number of processes")
    options = parser.parse_args()
    cpus, seeds = options.mcpu or CPUS, range(options.seed, options.seed + options.count)
    rule_flags = ("--rules", options.rules) if options.rules else ()
    batches = [
        Batch(
            options.program,
            rule_flags,
            seeds[start : start + options.batch_size],
            cpus[index % len(cpus)],
            options.control_flow or index // len(cpus) % 2 == 1,
            options.inputs,
        )
        for index, start in enumerate(range(0, len(seeds), options.batch_size))
    ]
    totals: Counter[str] = Counter()
    with ProcessPoolExecutor(options.jobs) as pool:
        for counts in pool.map(test_batch, batches):
            totals += counts
            print(f"{totals.total()} of {len(seeds)}", end="\r", file=sys.stderr, flush=True)
    print(
        f"kernels: {totals.total()}, " + ", ".join(f"{outcome}: {count}" for outcome, count in sorted(totals.items()))
    )
    # A fault in the simulator would make every kernel wrong with plain llc too.
    sys.exit(totals["wrong"] > 0 or totals["correct"] < 0.95 * totals.total())


if __name__ == "__main__":
    main()
