"""Compile Triton kernels for AMD GPUs with `rewrite compile`.

Call `install()` before the first kernel is compiled. It supports Triton 3.6 and 3.7.
"""

from __future__ import annotations

import hashlib
import importlib
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

SUPPORTED_VERSIONS = ((3, 6), (3, 7))

PathArgument = str | os.PathLike[str]

# The methods of Triton's AMD backend that `install` replaced, by name.
_original_methods: dict[str, Any] = {}


class RewriteError(RuntimeError):
    """Triton's version is not supported, or `rewrite` failed."""


def install(
    rules: PathArgument | Sequence[PathArgument] = (),
    flags: Sequence[str] = (),
    program: PathArgument = "rewrite",
) -> None:
    """Make Triton's AMD backend generate code with `rewrite compile`.

    `rules` are rule files or directories; the default is the shipped rules. `flags` are more flags for
    `rewrite compile`. The contents of the rules, the flags and the programs become part of Triton's cache key.
    """
    check_triton_version(importlib.import_module("triton").__version__)
    if any(re.match(r"--?(rules|llc)(=|$)", flag) for flag in flags):
        raise ValueError("pass rule paths as `rules` and llc as REWRITE_LLC, so that they are in the cache key")
    rule_paths = [rules] if isinstance(rules, str | os.PathLike) else rules
    rule_flags = [f"--rules={Path(path).absolute()}" for path in rule_paths]
    # Fail here rather than at the first launch.
    _compute_cache_key(program, rule_flags, flags)

    uninstall()
    backend = _get_backend_class()
    knobs = importlib.import_module("triton.knobs")
    _original_methods.update({name: vars(backend)[name] for name in ("hash", "make_amdgcn")})

    # Triton 3.6 leaves its stage hook out of the cache key, but every version includes the backend's hash.
    def get_hash(self: Any) -> str:
        return f"{_original_methods['hash'](self)}-rewrite-{_compute_cache_key(program, rule_flags, flags)}"

    def make_amdgcn(ir: str, metadata: dict[str, Any], options: Any) -> str:
        (metadata["name"],) = re.findall(r"^define amdgpu_kernel void @(\w+)", ir, re.MULTILINE)
        assembly = _run_rewrite(program, ["compile", *_get_llc_flags(options), *rule_flags, *flags, "-"], ir)
        if knobs.amd.dump_amdgcn:
            print(assembly)
        return assembly

    backend.hash = get_hash
    backend.make_amdgcn = staticmethod(make_amdgcn)


def uninstall() -> None:
    """Restore Triton's own code generation for the kernels that are compiled from now on."""
    while _original_methods:
        setattr(_get_backend_class(), *_original_methods.popitem())


def check_triton_version(version: str) -> None:
    """Raise `RewriteError` unless Triton `version` writes IR that LLVM 22 compiles."""
    release = tuple(int(number) for number in re.findall(r"\d+", version)[:2])
    if release > SUPPORTED_VERSIONS[-1]:
        raise RewriteError(f"Triton {version} writes IR that LLVM 22 cannot read; install Triton 3.6 or 3.7")
    if release not in SUPPORTED_VERSIONS:
        raise RewriteError(f"Triton {version} is not supported; install Triton 3.6 or 3.7")


def _get_backend_class() -> Any:
    return importlib.import_module("triton.backends").backends["amd"].compiler


def _get_llc_flags(options: Any) -> list[str]:
    """The llc flags that correspond to the settings with which Triton runs its own LLVM."""
    llc_flags = [f"-mcpu={options.arch}", "-O3"]
    if options.enable_fp_fusion:
        llc_flags.append("-fp-contract=fast")
    if options.arch.startswith("gfx11"):
        llc_flags.append("-mattr=-real-true16")
    return llc_flags


def _compute_cache_key(program: PathArgument, rule_flags: Sequence[str], flags: Sequence[str]) -> str:
    rewrite_path, llc_path, *rule_paths = _run_rewrite(program, ["plugin", "--list-inputs", *rule_flags]).splitlines()
    program_versions = [(status.st_size, status.st_mtime_ns) for status in map(os.stat, (rewrite_path, llc_path))]
    contents = [Path(path).read_bytes() for path in (__file__, *rule_paths)]
    return hashlib.sha256(repr((program_versions, contents, list(flags))).encode()).hexdigest()


def _run_rewrite(program: PathArgument, arguments: Sequence[str], stdin: str = "") -> str:
    try:
        result = subprocess.run([program, *arguments], input=stdin, capture_output=True, text=True, check=False)
    except OSError as error:
        raise RewriteError(f"cannot run {os.fspath(program)}: {error}") from error
    if result.returncode != 0:
        raise RewriteError(f"`rewrite {arguments[0]}` failed with status {result.returncode}:\n{result.stderr}")
    sys.stderr.write(result.stderr)
    return result.stdout
