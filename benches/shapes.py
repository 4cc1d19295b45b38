"""Made-up inputs that grow in one direction each. Every one gives the rules something to do."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

EXEC = "implicit $exec"
START = ["bb.0:", "  liveins: $vgpr0", "  %0:vgpr_32 = COPY $vgpr0"]


def function(name: str, lines: Iterable[str]) -> str:
    body = "".join(f"  {line}\n" for line in lines)
    return f"---\nname: {name}\ntracksRegLiveness: true\nbody: |\n{body}...\n"


def write(shape: Callable[[int], str], size: int, file: Path) -> None:
    file.write_text(shape(size))


def step(at: int, source: int) -> list[str]:
    """A constant in register `at`, and in the next its sum with `source`."""
    return [
        f"  %{at}:sreg_32 = S_MOV_B32 {at % 60 + 1}",
        f"  %{at + 1}:vgpr_32 = V_SUB_U32_e64 %{at}, %{source}, 0, {EXEC}",
    ]


def long_block(size: int) -> str:
    def lines() -> Iterator[str]:
        for at in range(1, size, 4):
            yield from step(at, 0)
            yield f"  %{at + 2}:vgpr_32 = COPY %{at + 1}"
            yield f"  DS_WRITE_B32_gfx9 %0, %{at + 2}, 0, 0, {EXEC}"

    return function("f", [*START, *lines(), "  S_ENDPGM 0"])


def deep_chain(size: int) -> str:
    lines = (line for at in range(1, 2 * size, 2) for line in step(at, at - 1))
    return function("f", [*START, *lines, f"  S_ENDPGM 0, implicit %{2 * size}"])


def shared_constant(size: int) -> str:
    users = (f"  %{at}:vgpr_32 = V_SUB_U32_e64 %1, %{at - 1 if at > 2 else 0}, 0, {EXEC}" for at in range(2, size + 2))
    return function("f", [*START, "  %1:sreg_32 = S_MOV_B32 7", *users, f"  S_ENDPGM 0, implicit %{size + 1}"])


def many_blocks(size: int) -> str:
    def lines() -> Iterator[str]:
        for block in range(1, size + 1):
            yield f"bb.{block}:"
            yield from step(2 * block - 1, 2 * block - 2)
            yield f"  S_CBRANCH_SCC1 %bb.{block}, implicit undef $scc"

    return function("f", [*START, *lines(), f"bb.{size + 1}:", f"  S_ENDPGM 0, implicit %{2 * size}"])


def many_functions(size: int) -> str:
    return "".join(function(f"f{at}", [*START, *step(1, 0), "  S_ENDPGM 0, implicit %2"]) for at in range(size))


def allocated_block(size: int) -> str:
    def lines() -> Iterator[str]:
        for at in range(0, size, 4):
            yield f"  $sgpr{8 + at % 64}_sgpr{9 + at % 64} = COPY $sgpr0_sgpr1"
            yield f"  $vgpr1 = V_SUB_U32_e64 $sgpr{8 + at % 64}, $vgpr0, 0, {EXEC}"
            yield "  $vgpr2 = COPY $vgpr1"
            yield f"  DS_WRITE_B32_gfx9 $vgpr0, $vgpr2, 0, 0, {EXEC}"

    return function("f", ["bb.0:", "  liveins: $vgpr0, $sgpr0_sgpr1", *lines(), "  S_ENDPGM 0"])


# Each shape with its full size, and the pass that works on it.
SHAPES: dict[str, tuple[Callable[[int], str], int, str]] = {
    "one block": (long_block, 200_000, "si-fold-operands"),
    "def-use chain": (deep_chain, 100_000, "si-fold-operands"),
    "users of a constant": (shared_constant, 100_000, "si-fold-operands"),
    "blocks": (many_blocks, 20_000, "si-fold-operands"),
    "functions": (many_functions, 100_000, "si-fold-operands"),
    "one allocated block": (allocated_block, 200_000, "postrapseudos"),
}


IDLE_OPCODES = [
    "V_ADD_F32_e64",
    "V_MUL_F32_e64",
    "V_AND_B32_e64",
    "V_XOR_B32_e64",
    "S_ADD_I32",
    "S_AND_B32",
    "S_OR_B32",
]
# What follows `?d = OPCODE` in a rule that never matches. `{0}` is a constant that no kernel has, one for each rule.
IDLE_PATTERNS = {
    "constants and `==`": ["?x, {0}", "?x, ?c; where ?c == {0}", "?x, ?c; where number(?c) == {0}"],
    "`<` and `>`": [
        "?x, ?c:imm; where ?c > {0} && ?c < {0} + 2",
        "?x, ?c; where {0} <= number(?c) && number(?c) < {0} + 1",
    ],
    "`popcount` and masks": [
        "?x, ?c:imm; where popcount(?c) == 65 + {0} % 1000",
        "?x, ?c; where popcount(number(?c)) > 4 && number(?c) & 0xffffff == {0}",
    ],
    "shared `def` prefixes": [
        "?x, ?y; def ?y = S_MOV_B32 {0}",
        "?x, ?y; def ?y = COPY ?z; def ?z = S_MOV_B32 ?c:imm; where ?c > {0} && ?c < {0} + 2",
        "?x, ?y; def ?y = V_XOR_B32_e64 _, ?z; def ?z = S_MOV_B32 ?c:imm; where uses(?y) == 1 && ?c == {0}",
    ],
}


def generate_idle_rules(patterns: list[str], count: int) -> str:
    """Return `count` rules on common opcodes, which take turns through `patterns`."""

    def format_rule(index: int) -> str:
        opcode = IDLE_OPCODES[index % len(IDLE_OPCODES)]
        pattern = patterns[index % len(patterns)].format(7_654_321 + index)
        return f"rule idle_{index} in si-fold-operands {{ ?d = {opcode} {pattern} => ?d = COPY ?x }}\n"

    return "".join(map(format_rule, range(count)))
