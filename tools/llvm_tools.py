"""What the tools share: running LLVM 22, and reading RUN lines and MIR bodies."""

from __future__ import annotations

import argparse
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

LLVM = Path(os.environ.get("LLVM_BIN", "/usr/lib/llvm-22/bin"))
TIMEOUT_SECONDS = 900

Flags = tuple[str, ...]
Job = TypeVar("Job")
Result = TypeVar("Result")


def run_command(
    *command: object, stdin: str | None = None, cwd: Path | None = None
) -> subprocess.CompletedProcess[str]:
    """Run a command. A timeout is a failure with status 124."""
    words = [str(word) for word in command]
    try:
        return subprocess.run(
            words,
            input=stdin,
            cwd=cwd,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(words, 124, "", f"timeout after {TIMEOUT_SECONDS} s")


def get_output(*command: object, stdin: str | None = None, cwd: Path | None = None) -> str:
    """Return a command's standard output, or exit with its error."""
    result = run_command(*command, stdin=stdin, cwd=cwd)
    if result.returncode:
        sys.exit(f"{' '.join(map(str, command))}: {result.stderr[-2000:]}")
    return result.stdout


def map_in_parallel(function: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(function, jobs))


def create_parser(description: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)


def find_files(paths: list[Path], suffixes: tuple[str, ...]) -> list[Path]:
    files = (file for path in paths for file in (path.rglob("*") if path.is_dir() else [path]))
    return sorted(file for file in files if file.suffix in suffixes)


def get_corpus_target(file: Path) -> Flags | None:
    """Return the target flags of a file in a corpus, whose directory is named after its cpu."""
    return ("-mtriple=amdgcn-amd-amdhsa", f"-mcpu={file.parent.name}") if file.parent.name.startswith("gfx") else None


def get_test_targets(file: Path, pass_name: str | None) -> list[Flags]:
    """Return the distinct target flags of the RUN lines that run `pass_name`, or of all if it is None."""
    text = re.sub(r"\\\n# *RUN:", " ", file.read_text(errors="replace"))
    targets = []
    for line in re.findall(r"^# *RUN: *(llc .*)$", text, re.MULTILINE):
        if "amdgcn" in line and (pass_name is None or re.search(rf"-run-pass[= ]{pass_name}( |$)", line)):
            flags = re.findall(r" --?(mtriple|march|mcpu|mattr)[= ](\S+)", line.split("|")[0])
            targets.append(tuple(f"-{key}={value}" for key, value in flags))
    return list(dict.fromkeys(targets))


def make_readable_by_llc(mir: str, is_wave32: bool) -> str:
    """Repair the two things that llc 22 prints and then refuses to read. Only for measurements."""
    mir = re.sub(r"^  scavengeFI:.*\n", "", mir, flags=re.MULTILINE)
    return re.sub(r"(implicit[a-z -]* \$vcc)_lo\b", r"\1", mir) if is_wave32 else mir


def run_llc_pass(flags: Flags, pass_name: str, mir: str) -> subprocess.CompletedProcess[str]:
    """Run one pass and the verifier on `mir` as it is."""
    arguments = ["-x=mir", f"-run-pass={pass_name}", "-verify-machineinstrs", "-o", "-"]
    return run_command(LLVM / "llc", *flags, *arguments, stdin=mir)


def run_llc_pass_with_repairs(flags: Flags, pass_name: str, mir: str) -> str | None:
    """Run one pass on MIR that llc may have printed. Return None if llc fails."""
    result = run_llc_pass(flags, pass_name, make_readable_by_llc(mir, is_wave32=False))
    if "missing implicit register operand" in result.stderr:
        result = run_llc_pass(flags, pass_name, make_readable_by_llc(mir, is_wave32=True))
    return None if result.returncode else result.stdout


def normalize_body(body: str) -> list[str]:
    numbers: dict[str, int] = {}
    body = re.sub(r"%(\d+)\b", lambda match: f"%{numbers.setdefault(match[1], len(numbers))}", body)
    return [line.strip() for line in body.replace("killed ", "").splitlines() if line.strip()]


def parse_bodies(mir: str) -> dict[str, list[str]]:
    """Return each function's lines, without kill flags and with registers numbered by first use."""
    functions = re.findall(r"^name: +(.*?)$.*?^body: +\|\n(.*?)^\.\.\.$", mir, re.MULTILINE | re.DOTALL)
    return {name: normalize_body(body) for name, body in functions}
