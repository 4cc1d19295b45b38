#!/usr/bin/env python3
"""Compile LLVM IR with the Rust toolchain's LLVM library, which is newer than LLVM 22, through its C API.

With `-stop-before=PASS` or `-stop-after=PASS` the output is MIR; otherwise it is assembly.
"""

from __future__ import annotations

import argparse
import os
import sys
from ctypes import CDLL, byref, c_char_p, c_void_p
from pathlib import Path

from llvm_tools import create_parser, get_output

DEFAULT_OPT_LEVEL, PIC_RELOCATION, DEFAULT_CODE_MODEL, ASSEMBLY_FILE = 2, 2, 0, 0


def load_llvm(options: list[bytes]) -> CDLL:
    library_directory = Path(get_output("rustc", "--print", "sysroot").strip(), "lib")
    library = next(library_directory.glob("libLLVM.so.*"), None)
    if library is None:
        sys.exit(f"{library_directory} has no libLLVM.so; install Rust with rustup")
    llvm = CDLL(str(library))
    for component in ("TargetInfo", "Target", "TargetMC", "AsmPrinter", "AsmParser"):
        getattr(llvm, f"LLVMInitializeAMDGPU{component}")()
    llvm.LLVMParseCommandLineOptions(len(options) + 1, (c_char_p * (len(options) + 1))(b"llc", *options), None)
    llvm.LLVMContextCreate.restype = llvm.LLVMCreateTargetMachine.restype = c_void_p
    llvm.LLVMGetTarget.restype = c_char_p
    return llvm


def main() -> None:
    parser = create_parser(__doc__)
    for name in ("cpu", "input", "output"):
        parser.add_argument(name, type=os.fsencode)
    parser.add_argument("llvm_options", nargs=argparse.REMAINDER, type=os.fsencode)
    args = parser.parse_args()
    llvm = load_llvm(args.llvm_options)
    buffer, module, target, message = c_void_p(), c_void_p(), c_void_p(), c_char_p()

    def check_status(status: int) -> None:
        if status:
            sys.exit((message.value or b"LLVM failed").decode())

    check_status(llvm.LLVMCreateMemoryBufferWithContentsOfFile(args.input, byref(buffer), byref(message)))
    check_status(llvm.LLVMParseIRInContext(c_void_p(llvm.LLVMContextCreate()), buffer, byref(module), byref(message)))
    triple = llvm.LLVMGetTarget(module)
    check_status(llvm.LLVMGetTargetFromTriple(triple, byref(target), byref(message)))
    settings = (DEFAULT_OPT_LEVEL, PIC_RELOCATION, DEFAULT_CODE_MODEL)
    machine = c_void_p(llvm.LLVMCreateTargetMachine(target, triple, args.cpu, b"", *settings))
    check_status(llvm.LLVMTargetMachineEmitToFile(machine, module, args.output, ASSEMBLY_FILE, byref(message)))


if __name__ == "__main__":
    main()
