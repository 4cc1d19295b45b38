#!/usr/bin/env python3
"""Compile Triton kernels to LLVM IR ahead of time. No GPU is needed.

Needs `pip install triton==3.7.1`, the last release whose IR llc 22 reads. Writes CPU/NAME.ll, and
CPU/llc-flags with the flags that Triton gives its own LLVM.
"""

from __future__ import annotations

import runpy
from pathlib import Path

from llvm_tools import create_parser

CPUS = ["gfx942", "gfx950", "gfx1100", "gfx1201"]


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("output_directory", type=Path)
    default_kernels = Path(__file__).with_name("triton_kernels.py")
    parser.add_argument("kernels", nargs="?", default=default_kernels, help="a Python file that defines VARIANTS")
    args = parser.parse_args()
    # Imported late, so that --help works without Triton.
    from triton_kernels import compile_variant

    variants = runpy.run_path(str(args.kernels))["VARIANTS"]
    for cpu in CPUS:
        directory = args.output_directory / cpu
        directory.mkdir(parents=True, exist_ok=True)
        features = " -mattr=-real-true16" if cpu.startswith("gfx11") else ""
        (directory / "llc-flags").write_text(f"-O3 -fp-contract=fast{features}\n")
        for name, variant in variants.items():
            (directory / f"{name}.ll").write_text(compile_variant(variant, cpu).asm["llir"])


if __name__ == "__main__":
    main()
