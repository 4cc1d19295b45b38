#!/usr/bin/env python3
"""Compile darktable's OpenCL kernels to AMDGPU IR and MIR with LLVM 22.

Needs Debian's clang-22, llvm-22 and rocm-device-libs. The darktable package is downloaded and
unpacked under the output directory, not installed. For each kernel file and cpu it writes:

  CPU/NAME.ll          the kernels, with the device libraries linked in
  CPU/NAME.STAGE.mir   the same, stopped at each stage: fold, ssa, prera, copies and postra
"""

from __future__ import annotations

import re
from pathlib import Path

from llvm_tools import LLVM, create_parser, get_output, map_in_parallel

DEVICE_LIBRARIES = Path("/usr/lib/x86_64-linux-gnu/amdgcn/bitcode")
CPUS = ["gfx900", "gfx1030", "gfx1100"]
DARKTABLE_FLAGS = ["-DAMD=1"]
STAGES = {
    "fold": "-stop-before=si-fold-operands",
    "ssa": "-stop-before=si-shrink-instructions",
    "prera": "-stop-before=greedy",
    "copies": "-stop-before=postrapseudos",
    "postra": "-stop-after=postrapseudos",
}


def unpack_package(package: str, output_directory: Path) -> Path:
    """Return the root of a Debian package's files, which are downloaded on first use."""
    root = output_directory / "packages" / package
    if not (root / "usr").exists():
        root.mkdir(parents=True, exist_ok=True)
        get_output("apt-get", "download", package, cwd=root)
        get_output("dpkg", "-x", next(root.glob("*.deb")), root)
    return root


def get_darktable_directory(output_directory: Path) -> Path:
    return unpack_package("darktable", output_directory) / "usr/share/darktable/kernels"


def compile_to_ir(source: Path, cpu: str, flags: list[str], output_directory: Path) -> Path:
    """Compile an OpenCL file to IR in which only the kernels are public."""
    ir = output_directory / cpu / f"{source.stem}.ll"
    ir.parent.mkdir(parents=True, exist_ok=True)
    settings = ["daz_opt_off", "unsafe_math_off", "finite_only_off", "correctly_rounded_sqrt_off", "abi_version_500"]
    is_wave64 = cpu.startswith("gfx9")
    settings += ["wavefrontsize64_on", "isa_version_900"] if is_wave64 else ["wavefrontsize64_off", "isa_version_1030"]
    libraries = ["opencl", "ocml", "ockl", *(f"oclc_{setting}" for setting in settings)]
    bitcode_files = [DEVICE_LIBRARIES / f"{library}.bc" for library in libraries]
    link_flags = [f"-Xclang={word}" for file in bitcode_files for word in ("-mlink-builtin-bitcode", file)]
    target = ["-target", "amdgcn-amd-amdhsa", f"-mcpu={cpu}", "-nogpulib"]
    language = ["-w", "-x", "cl", "-cl-std=CL1.2", "-Xclang=-finclude-default-header", f"-I{source.parent}", *flags]
    linked = get_output(LLVM / "clang", *language, *target, *link_flags, "-O3", "-emit-llvm", "-S", source, "-o", "-")
    kernels = ",".join(re.findall(r"^define .*amdgpu_kernel .*?@(\w+)", linked, re.MULTILINE))
    internalize = ["-passes=internalize,globaldce", f"-internalize-public-api-list={kernels}"]
    get_output(LLVM / "opt", *internalize, "-S", "-o", ir, stdin=linked)
    return ir


def compile_to_mir(ir: Path, stage: str) -> Path:
    mir = ir.with_suffix(f".{stage}.mir")
    get_output(LLVM / "llc", f"-mcpu={ir.parent.name}", STAGES[stage], ir, "-o", mir)
    return mir


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("output_directory", type=Path)
    output_directory = parser.parse_args().output_directory.resolve()

    def compile_stages(job: tuple[Path, str]) -> None:
        ir = compile_to_ir(*job, DARKTABLE_FLAGS, output_directory)
        for stage in STAGES:
            compile_to_mir(ir, stage)

    sources = sorted(get_darktable_directory(output_directory).glob("*.cl"))
    map_in_parallel(compile_stages, [(source, cpu) for source in sources for cpu in CPUS])


if __name__ == "__main__":
    main()
