"""Real inputs: OpenCL kernels from Debian packages, compiled by LLVM 22 and stopped before a pass."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from build_corpus import DARKTABLE_FLAGS, compile_to_ir, compile_to_mir, get_darktable_directory, unpack_package
from llvm_tools import make_readable_by_llc

STAGE_BEFORE_PASS = {"si-fold-operands": "fold", "si-shrink-instructions": "ssa", "postrapseudos": "copies"}
# What hashcat defines at run time for SHA3-256 on a generic GPU.
HASHCAT_DEFINES = [
    "KERNEL_STATIC", "XM2S(x)=#x", "M2S(x)=XM2S(x)", "VENDOR_ID=0x80000000", "DEVICE_TYPE=4", "LOCAL_MEM_TYPE=1",
    "VECT_SIZE=1", "DGST_R0=6", "DGST_R1=7", "DGST_R2=4", "DGST_R3=5", "DGST_ELEM=8", "KERN_TYPE=17400",
    "ATTACK_EXEC=11", "ATTACK_KERN=3", "ATTACK_MODE=3", "_unroll",
]  # fmt: skip


class KernelFile(NamedTuple):
    package: str
    name: str
    cpu: str

    def get_label(self) -> str:
        return f"{self.name}, {self.cpu}"

    def build_ir(self, directory: Path) -> Path:
        if self.package == "darktable":
            source_directory, flags = get_darktable_directory(directory), DARKTABLE_FLAGS
        else:
            source_directory = unpack_package(self.package, directory) / "usr/share/hashcat/OpenCL"
            flags = [f"-D{define}" for define in (*HASHCAT_DEFINES, f"INCLUDE_PATH={source_directory}")]
        return compile_to_ir(source_directory / f"{self.name}.cl", self.cpu, flags, directory)

    def get_mir(self, directory: Path, pass_name: str) -> Path:
        """Return the input of `pass_name`, which is built on first use."""
        path = directory / self.cpu / f"{self.name}.before-{pass_name}.mir"
        if not path.exists():
            ir = directory / self.cpu / f"{self.name}.ll"
            mir = compile_to_mir(ir if ir.exists() else self.build_ir(directory), STAGE_BEFORE_PASS[pass_name])
            path.write_text(make_readable_by_llc(mir.read_text(), is_wave32=not self.cpu.startswith("gfx9")))
        return path


# Float code: many functions, a few huge ones, and another generation of cpu.
FLOAT_KERNELS = [
    KernelFile("darktable", "basic", "gfx900"),
    KernelFile("darktable", "blendop", "gfx1030"),
    KernelFile("darktable", "filmic", "gfx1100"),
]
# Dense integer code: Keccak.
INTEGER_KERNELS = KernelFile("hashcat-data", "m17400_a3-optimized", "gfx1030")
