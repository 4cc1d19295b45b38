"""Compiles a kernel through `rewrite_triton`, with no GPU. REWRITE names the program."""

import os
import tempfile
import unittest
from pathlib import Path

import rewrite_triton
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

PROGRAM = os.environ.get("REWRITE", "rewrite")
XOR_RULE = "rule r {{ ?d = V_XOR_B32_e64 ?a, ?b => ?d = {opcode} ?a, ?b }}"


@triton.jit
def kernel(floats, integers):
    offsets = tl.arange(0, 256)
    value = tl.load(floats + offsets)
    tl.store(floats + offsets, value * value + tl.load(floats + offsets + 256))
    tl.store(integers + offsets, tl.load(integers + offsets) ^ tl.load(integers + offsets + 256))


def compile_kernel(cpu="gfx942", **options):
    source = triton.compiler.ASTSource(kernel, {"floats": "*fp32", "integers": "*i32"})
    target = GPUTarget("hip", cpu, 64 if cpu.startswith("gfx9") else 32)
    return triton.compile(source, target=target, options=options)


class RewriteTritonTest(unittest.TestCase):
    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        triton.knobs.cache.dir = str(self.directory / "cache")
        self.addCleanup(rewrite_triton.uninstall)

    def test_shipped_rules_produce_a_code_object(self):
        rewrite_triton.install(flags=["--deny-fallback"], program=PROGRAM)
        for cpu in ("gfx942", "gfx1100"):
            compiled = compile_kernel(cpu)
            self.assertEqual((compiled.metadata.name, compiled.asm["hsaco"][:4]), ("kernel", b"\x7fELF"))

    def test_contraction_follows_the_option(self):
        def is_fused(is_enabled):
            return "v_fma" in compile_kernel(enable_fp_fusion=is_enabled).asm["amdgcn"]

        self.assertEqual([is_fused(True), is_fused(False)], [True, False])
        rewrite_triton.install(program=PROGRAM)
        self.assertEqual([is_fused(True), is_fused(False)], [True, False])

    def test_cache_key_covers_installation_and_imported_rules(self):
        self.assertIn("v_xor_b32", compile_kernel().asm["amdgcn"])
        (self.directory / "main.rules").write_text('import "imported.rules"')
        for opcode, mnemonic in (("V_XNOR_B32_e64", "v_xnor_b32"), ("V_MAX_U32_e64", "v_max_u32")):
            (self.directory / "imported.rules").write_text(XOR_RULE.format(opcode=opcode))
            rewrite_triton.install(self.directory / "main.rules", program=PROGRAM)
            self.assertIn(mnemonic, compile_kernel().asm["amdgcn"])
        rewrite_triton.uninstall()
        self.assertIn("v_xor_b32", compile_kernel().asm["amdgcn"])

    def test_errors_name_their_cause(self):
        for version in ("3.8.0", "3.9.0+git1234", "3.10.0"):
            with self.assertRaisesRegex(rewrite_triton.RewriteError, "LLVM 22 cannot read"):
                rewrite_triton.check_triton_version(version)
        with self.assertRaisesRegex(rewrite_triton.RewriteError, "missing.rules"):
            rewrite_triton.install("missing.rules", program=PROGRAM)


if __name__ == "__main__":
    unittest.main()
