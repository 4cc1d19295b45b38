"""Typical Triton kernels, and how each is specialised for an ahead-of-time compile."""

from dataclasses import dataclass, field

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def vector_add(x: tl.tensor, y: tl.tensor, out: tl.tensor, n: tl.tensor, BLOCK: tl.constexpr) -> None:
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = i < n
    tl.store(out + i, tl.load(x + i, mask=mask) + tl.load(y + i, mask=mask), mask=mask)


@triton.jit
def softmax(
    out: tl.tensor, x: tl.tensor, stride: tl.tensor, rows: tl.tensor, cols: tl.tensor, BLOCK: tl.constexpr
) -> None:
    for row in tl.range(tl.program_id(0), rows, tl.num_programs(0)):
        i = tl.arange(0, BLOCK)
        v = tl.load(x + row * stride + i, mask=i < cols, other=-float("inf"))
        e = tl.exp(v - tl.max(v, axis=0))
        tl.store(out + row * stride + i, e / tl.sum(e, axis=0), mask=i < cols)


@triton.jit
def layernorm(
    x: tl.tensor,
    y: tl.tensor,
    w: tl.tensor,
    b: tl.tensor,
    stride: tl.tensor,
    n: tl.tensor,
    eps: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    x += tl.program_id(0) * stride
    y += tl.program_id(0) * stride
    total = tl.zeros([BLOCK], tl.float32)
    for start in range(0, n, BLOCK):
        i = start + tl.arange(0, BLOCK)
        total += tl.load(x + i, mask=i < n, other=0.0).to(tl.float32)
    mean = tl.sum(total, axis=0) / n
    squares = tl.zeros([BLOCK], tl.float32)
    for start in range(0, n, BLOCK):
        i = start + tl.arange(0, BLOCK)
        v = tl.load(x + i, mask=i < n, other=0.0).to(tl.float32)
        v = tl.where(i < n, v - mean, 0.0)
        squares += v * v
    rstd = 1 / tl.sqrt(tl.sum(squares, axis=0) / n + eps)
    for start in range(0, n, BLOCK):
        i = start + tl.arange(0, BLOCK)
        v = tl.load(x + i, mask=i < n, other=0.0).to(tl.float32)
        scaled = (v - mean) * rstd * tl.load(w + i, mask=i < n) + tl.load(b + i, mask=i < n)
        tl.store(y + i, scaled, mask=i < n)


@triton.jit
def matmul(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    M: tl.tensor,
    N: tl.tensor,
    K: tl.tensor,
    sam: tl.tensor,
    sbk: tl.tensor,
    scm: tl.tensor,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
) -> None:
    pid = tl.program_id(0)
    in_group = 8 * tl.cdiv(N, BN)
    first = pid // in_group * 8
    size = min(tl.cdiv(M, BM) - first, 8)
    m = (first + pid % in_group % size) * BM + tl.arange(0, BM)
    n = (pid % in_group // size) * BN + tl.arange(0, BN)
    k = tl.arange(0, BK)
    pa = a + (m % M)[:, None] * sam + k[None, :]
    pb = b + k[:, None] * sbk + (n % N)[None, :]
    acc = tl.zeros((BM, BN), tl.float32)
    for step in range(tl.cdiv(K, BK)):
        ta = tl.load(pa, mask=k[None, :] < K - step * BK, other=0.0)
        tb = tl.load(pb, mask=k[:, None] < K - step * BK, other=0.0)
        acc = tl.dot(ta, tb, acc)
        pa += BK
        pb += BK * sbk
    tl.store(c + m[:, None] * scm + n[None, :], acc.to(tl.float16), mask=(m[:, None] < M) & (n[None, :] < N))


@triton.jit
def attention(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    out: tl.tensor,
    scale: tl.tensor,
    n: tl.tensor,
    head_stride: tl.tensor,
    BM: tl.constexpr,
    BN: tl.constexpr,
    D: tl.constexpr,
) -> None:
    base = tl.program_id(1) * head_stride
    m = tl.program_id(0) * BM + tl.arange(0, BM)
    d = tl.arange(0, D)
    tq = tl.load(q + base + m[:, None] * D + d[None, :])
    maximum = tl.full([BM], -float("inf"), tl.float32)
    total = tl.full([BM], 1.0, tl.float32)
    acc = tl.zeros([BM, D], tl.float32)
    for start in range(0, tl.minimum(n, (tl.program_id(0) + 1) * BM), BN):
        j = start + tl.arange(0, BN)
        s = tl.dot(tq, tl.load(k + base + j[None, :] * D + d[:, None])) * (scale * 1.44269504)
        s = tl.where(m[:, None] >= j[None, :], s, -1.0e6)
        new_maximum = tl.maximum(maximum, tl.max(s, 1))
        p = tl.math.exp2(s - new_maximum[:, None])
        alpha = tl.math.exp2(maximum - new_maximum)
        total = total * alpha + tl.sum(p, 1)
        tv = tl.load(v + base + j[:, None] * D + d[None, :])
        acc = tl.dot(p.to(tv.dtype), tv, acc * alpha[:, None])
        maximum = new_maximum
    tl.store(out + base + m[:, None] * D + d[None, :], (acc / total[:, None]).to(out.dtype.element_ty))


@triton.jit
def int4_matmul(
    a: tl.tensor,
    b: tl.tensor,
    scales: tl.tensor,
    zeros: tl.tensor,
    c: tl.tensor,
    M: tl.tensor,
    N: tl.tensor,
    K: tl.tensor,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
) -> None:
    """GPTQ layout: eight weights along K in each word, one scale and zero for 128 of K."""
    m = tl.program_id(0) * BM + tl.arange(0, BM)
    n = tl.program_id(1) * BN + tl.arange(0, BN)
    k = tl.arange(0, BK)
    pa = a + m[:, None] * K + k[None, :]
    pb = b + (k[:, None] // 8) * N + n[None, :]
    acc = tl.zeros((BM, BN), tl.float32)
    for step in range(tl.cdiv(K, BK)):
        group = step * BK // 128
        scale = tl.load(scales + group * N + n)
        zero = (tl.load(zeros + group * (N // 8) + n // 8) >> (n % 8 * 4)) & 15
        weights = (tl.load(pb) >> (k[:, None] % 8 * 4)) & 15
        tb = (weights - zero[None, :]).to(tl.float16) * scale[None, :]
        acc = tl.dot(tl.load(pa, mask=m[:, None] < M, other=0.0), tb, acc)
        pa += BK
        pb += BK // 8 * N
    tl.store(c + m[:, None] * N + n[None, :], acc.to(tl.float16), mask=m[:, None] < M)


@triton.jit
def embedding_bag(
    table: tl.tensor, indices: tl.tensor, out: tl.tensor, count: tl.tensor, dim: tl.tensor, BLOCK: tl.constexpr
) -> None:
    """A gather through 64-bit addresses, with Philox dropout."""
    d = tl.arange(0, BLOCK)
    acc = tl.zeros([BLOCK], tl.float32)
    for j in range(count):
        row = tl.load(indices + (tl.program_id(0) * count + j) * BLOCK + d)
        acc += tl.load(table + row * dim + d).to(tl.float32)
    i = tl.program_id(0) * BLOCK + d
    tl.store(out + i, tl.where(tl.rand(123, i) > 0.1, acc / 0.9, 0.0))


@dataclass(frozen=True)
class Variant:
    """One compile. A type that ends in `!` is not known to be a multiple of 16."""

    kernel: triton.JITFunction
    types: str
    constants: dict[str, int]
    options: dict[str, int] = field(default_factory=dict)
    below_2gb: bool = True  # lets Triton use buffer loads


_MATMUL = "*fp16 *fp16 *fp16 i32 i32 i32 i32 i32 i32"
_TILE = {"BM": 128, "BN": 128, "BK": 64}
_HEAD = {"BM": 128, "BN": 64, "D": 64}

VARIANTS: dict[str, Variant] = {
    "vector_add": Variant(vector_add, "*fp32 *fp32 *fp32 i32", {"BLOCK": 1024}),
    "softmax": Variant(softmax, "*fp32 *fp32 i32 i32! i32", {"BLOCK": 4096}),
    "layernorm": Variant(layernorm, "*bf16 *bf16 *bf16 *bf16 i32 i32 fp32!", {"BLOCK": 2048}),
    "matmul": Variant(matmul, _MATMUL, _TILE),
    "matmul_global": Variant(matmul, _MATMUL, _TILE, below_2gb=False),
    "matmul_pingpong": Variant(matmul, _MATMUL, {"BM": 256, "BN": 256, "BK": 64}, {"num_warps": 8}),
    "attention": Variant(attention, "*fp16 *fp16 *fp16 *fp16 fp32! i32 i32", _HEAD, {"num_stages": 1}),
    "attention_bf16": Variant(attention, "*bf16 *bf16 *bf16 *bf16 fp32! i32 i32", _HEAD | {"D": 128}),
    "int4_matmul": Variant(int4_matmul, "*fp16 *i32 *fp16 *i32 *fp16 i32! i32 i32", {"BM": 32, "BN": 128, "BK": 64}),
    "embedding_bag": Variant(embedding_bag, "*bf16 *i32 *bf16 i32! i32", {"BLOCK": 1024}, below_2gb=False),
}


def compile_variant(variant: Variant, cpu: str) -> triton.compiler.CompiledKernel:
    """Compile as the JIT would for aligned arguments, with no GPU."""
    types = variant.types.split()
    signature = dict(zip(variant.kernel.arg_names, (t.rstrip("!") for t in types), strict=False))
    signature |= dict.fromkeys(variant.constants, "constexpr")
    attrs = {
        (i,): [["tt.divisibility", 16]] + [["tt.pointer_range", 32]] * (t[0] == "*" and variant.below_2gb)
        for i, t in enumerate(types)
        if not t.endswith("!")
    }
    source = triton.compiler.ASTSource(variant.kernel, signature, variant.constants, attrs)
    target = GPUTarget("hip", cpu, 64 if cpu.startswith("gfx9") else 32)
    return triton.compile(source, target=target, options=variant.options)
