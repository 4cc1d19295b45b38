#!/usr/bin/env python3
"""Writes seeded random OpenCL kernels with no undefined behaviour, aimed at the shipped rules.

Each kernel draws its own subset of features. Those that need no GPU also compile as C, for a host reference.
Arguments: `out` and `in` point to the middle of buffers of 4,096 words, and a0 to a2 are any values. A workgroup has at
most 50 work items, or one workgroup 64. On the host, set the global `ID` and call the kernel once for each work item;
build with `clang -x c -O0 -march=native -Xclang -ffloat16-excess-precision=none`.
"""

from __future__ import annotations

import argparse
import random
import re
from collections.abc import Iterable

from kernel_templates import CHOICES, EXPRESSIONS, FEATURES, GPU_FEATURES, INTEGERS, LABELS, PRELUDE, VARIABLES


class Kernel:
    """Variables named v… differ between lanes. Those named s… start out uniform."""

    def __init__(self, seed: int, control_flow: bool = False, portable: bool = False) -> None:
        self.rng = rng = random.Random(seed)
        self.name = f"k{seed}"
        self.features = {"base"} | {feature for feature, chance in FEATURES.items() if rng.random() < chance}
        if control_flow:
            self.features &= {"base", "calls", "lanes", "opaque", "whole-wave", "scalar-pressure", "selects", "atomics"}
            self.features |= {"branches", "flags", "jumps"} | {
                feature for feature in ("loops", "labels") if rng.random() < 0.6
            }
        if portable:
            self.features -= GPU_FEATURES
        if self.features & {"scaling", "half", "double"}:
            self.features.add("float")
        if "double" in self.features:
            self.features.add("wide")
        self.templates = {
            kind: [
                template for feature, templates in groups.items() if feature in self.features for template in templates
            ]
            for kind, groups in EXPRESSIONS.items()
        }
        self.counts = {"u": rng.randint(20, 40) if "pressure" in self.features else rng.randint(2, 6), "b": 2}
        self.counts |= {
            kind: 2
            for kind, feature in [("w", "wide"), ("f", "float"), ("p", "narrow"), ("h", "half")]
            if feature in self.features
        }
        self.scalar_counts = dict.fromkeys(self.counts, 2) | {
            "u": rng.randint(12, 30) if "scalar-pressure" in self.features else 3
        }
        self.literals = [
            rng.choice([rng.getrandbits(32), rng.getrandbits(15), rng.choice(INTEGERS)])
            for _ in range(rng.randint(1, 4))
        ]
        self.uniform_share = rng.choice([0.1, 0.3, 0.5, 0.8])
        self.expression_depth = rng.choice([1, 1, 2, 2, 3])
        self.budget = rng.randint(25, 70) // self.expression_depth
        self.assignment_weight = 6
        if control_flow:
            self.expression_depth, self.budget, self.assignment_weight = 1, rng.randint(6, 28), 2
        self.serial = 0
        self.in_kernel = False
        self.callees: list[str] = []

    def generate_constant(self, kind: str) -> str:
        rng = self.rng
        if kind in CHOICES:
            return f"({rng.choice(CHOICES[kind])})" if kind in ("F", "D") else str(rng.choice(CHOICES[kind]))
        if kind == "L":
            low, high = (int(self.generate_constant("K")[:-1], 16) for _ in range(2))
            run = (1 << rng.randint(1, 63)) - 1 << rng.randint(0, 40)
            return f"{rng.choice([low, high << 32, high << 32 | low, run, -low, 0x40000000 << 32 | low]) % 2**64:#x}ul"
        value = {
            "K": lambda: rng.choice(self.literals if rng.random() < 0.55 else INTEGERS),
            "mask": lambda: (1 << rng.randint(1, 25)) - 1 << rng.choice([0, 0, rng.randint(0, 24)]),
            "byte_mask": lambda: sum(0xFF << 8 * byte for byte in rng.sample(range(4), rng.randint(1, 3))),
            "bit": lambda: 1 << rng.choice([0, 1, 2, 3, 4, rng.randrange(32)]),
            "factor": lambda: (1 << rng.randrange(1, 32)) + rng.choice([0, 1, 1, -1, 3]),
        }[kind]()
        return f"{value % 2**32:#x}u"

    def generate_variable(self, kind: str, uniform: bool) -> str:
        if uniform or self.rng.random() < 0.2:
            return f"s{kind}{self.rng.randrange(self.scalar_counts[kind])}"
        return f"v{kind}{self.rng.randrange(self.counts[kind])}"

    def generate_logic_tree(self, leaves: list[str], size: int) -> str:
        negation = self.rng.choice(["", "", "", "~"])
        if size == 0:
            return negation + self.rng.choice(leaves)
        left = self.rng.randrange(size)
        return f"{negation}({self.generate_logic_tree(leaves, left)} {self.rng.choice('&|^')} {self.generate_logic_tree(leaves, size - 1 - left)})"

    def expand_template(self, template: str, depth: int, uniform: bool) -> str:
        def replace(match: re.Match[str]) -> str:
            kind = match[1]
            if kind is None:
                return match[0][0]
            if kind in VARIABLES:
                return self.generate_expression(kind, depth - self.rng.choice([1, 1, 2]), uniform)
            if kind == "tree":
                leaves = [
                    self.generate_variable("u", uniform),
                    self.generate_variable("u", uniform),
                    self.expand_template(self.rng.choice(["{u}", "{u}", "{K}"]), 1, uniform),
                ]
                return self.generate_logic_tree(leaves, self.rng.randint(2, 5))
            options = {
                "byte": [
                    "(({u} >> {bytes} & 255) << {bytes})",
                    "({u} >> {bytes} & 255)",
                    "(({u} & 255) << {bytes})",
                    "({u} >> 24)",
                    "({u} << 24)",
                    "({u} & {byte_mask})",
                ],
                "index": [
                    "(i8){u}",
                    "(u8){u}",
                    "((i32){u} >> 24)",
                    "({u} >> 23)",
                    "(i32)(({u} & 255) - 200)",
                    "(i32){u} % 300",
                ],
            }
            return (
                self.expand_template(self.rng.choice(options[kind]), depth, uniform)
                if kind in options
                else self.generate_constant(kind)
            )

        return re.sub(r"\{(\w+)\}|\{\{|\}\}", replace, template)

    def generate_expression(self, kind: str, depth: int, uniform: bool) -> str:
        if depth <= 0 and kind in self.counts and (kind != "b" or depth < -1 or self.rng.random() < 0.25):
            return self.generate_variable(kind, uniform)
        templates = self.templates[kind] if depth > 0 else EXPRESSIONS[kind]["base"]
        return f"({self.expand_template(self.rng.choice(templates), depth, uniform)})"

    def generate_condition(self, uniform: bool) -> str:
        return self.generate_expression("b", self.rng.choice([0, 1, 1, 2]), uniform)

    def generate_block(self, nesting: int, in_loop: bool, divergent: bool) -> str:
        statements = [self.generate_statement(nesting + 1, in_loop, divergent) for _ in range(self.rng.randint(1, 3))]
        if self.rng.random() < 0.3:  # A store keeps a branch from becoming a select.
            statements.insert(self.rng.choice([0, len(statements)]), self.generate_store())
        return "{\n" + "\n".join(statements) + "\n}"

    def generate_store(self) -> str:
        return f"out[-1 - (i32)(id * 16 + {self.rng.randrange(16)})] = {self.expand_template(self.rng.choice(['{u}', '{u}', '{K}']), 1, False)};"

    def generate_statement(self, nesting: int, in_loop: bool, divergent: bool) -> str:
        rng = self.rng
        self.budget -= 1
        self.serial += 1
        uniform = rng.random() < self.uniform_share
        inner = divergent or not uniform
        may_nest = self.budget > 0 and nesting < 4
        weights = {
            "assign": self.assignment_weight,
            "store": 0.5,
            "swap": 0.4,
            "flag": 0.6,
            "branches": 3 * may_nest,
            "loops": 1.2 * (may_nest and nesting < 3),
            "jumps": 2.0 if in_loop else 0.3 * (nesting > 0),
            "calls": 1.0 * bool(self.callees),
            "atomics": 0.7,
            "arrays": 1.0,
            "opaque": 1.0,
            "shared": 1.0 * self.in_kernel,
        }
        weights = {kind: weight for kind, weight in weights.items() if kind in self.features or kind not in FEATURES}
        match rng.choices(list(weights), list(weights.values()))[0]:
            case "branches" if rng.random() < 0.12:
                cases = "".join(
                    f"case {n}: {self.generate_block(nesting, in_loop, inner)} {rng.choice(['break;', 'break;', ''])}\n"
                    for n in rng.sample(range(6), 3)
                )
                return f"switch ({self.generate_expression('u', 0, uniform)} & 7) {{\n{cases}}}"
            case "branches":
                text = f"if ({self.generate_condition(uniform)}) {self.generate_block(nesting, in_loop, inner)}"
                if rng.random() < 0.2:
                    text += (
                        f" else if ({self.generate_condition(uniform)}) {self.generate_block(nesting, in_loop, inner)}"
                    )
                return text + (f" else {self.generate_block(nesting, in_loop, inner)}" if rng.random() < 0.5 else "")
            case "loops":
                i, limit = (
                    f"turn{self.serial}",
                    f"({self.generate_expression('u', 0, uniform)} & 3) + {rng.randrange(3)}",
                )
                return (
                    f'_Pragma("nounroll") for (u32 {i} = 0; {i} < {limit}; {i}++) {{\n'
                    f"{self.generate_variable('u', uniform and not divergent)} += {i};\n{self.generate_block(nesting, True, inner)}\n}}"
                )
            case "jumps":
                jump = rng.choice(
                    ["break", "break", "continue", "continue", "goto done"]
                    if in_loop
                    else ["goto done", "goto done", "RETURN"]
                )
                if "labels" in self.features and rng.random() < 0.6:  # The fuel bounds the backward jumps.
                    jump = f"if (fuel) {{ fuel--; goto label{rng.randrange(LABELS)}; }}"
                return f"if ({self.generate_condition(uniform)}) {{ {self.generate_store() if rng.random() < 0.3 else ''} {jump}; }}"
            case "store":
                return self.generate_store()
            case "swap":
                a, b = (f"vu{n}" for n in rng.sample(range(self.counts["u"]), 2))
                return f"{{ u32 t = {a}; {a} = {b}; {b} = t; }}"
            case "flag":
                return f"{self.generate_variable('b', uniform)} = {rng.randrange(2)};"
            case "calls":
                return self.expand_template(
                    f"{self.generate_variable('u', False)} ^= {rng.choice(self.callees)}(out, in, id, {{u}}, {{u}}, {{u}});",
                    1,
                    uniform,
                )
            case "atomics":
                operation = rng.randrange(3)
                function = ["add", "xor", "or"][operation]
                return f"__atomic_fetch_{function}(out + {2000 + operation}, {self.generate_expression('u', 1, uniform)}, __ATOMIC_RELAXED);"
            case "arrays":
                return self.expand_template(
                    f"array[{{u}} & 7] = {{u}}; {self.generate_variable('u', False)} += array[{{u}} & 7];", 1, uniform
                )
            case "shared":
                return self.expand_template(
                    f"shared[id * 4 + ({{u}} & 3)] = {{u}}; {self.generate_variable('u', False)} += shared[id * 4 + ({{u}} & 3)];",
                    1,
                    uniform,
                )
            case "opaque":  # Hides a value from the optimiser, and puts it in a VGPR.
                return f'__asm__("" : "+v"(vu{rng.randrange(self.counts["u"])}));'
        kind = rng.choice(["u", "u", *self.counts])
        scalar = uniform and (not divergent or rng.random() < 0.2)
        target = self.generate_variable(kind, True) if scalar else f"v{kind}{rng.randrange(self.counts[kind])}"
        operator = rng.choice(["=", "+=", "^="]) if kind in "uw" else "="
        return f"{target} {operator} {self.generate_expression(kind, self.expression_depth, uniform and (scalar or rng.random() < 0.3))};"

    def generate_body(self, word: str) -> tuple[str, list[str]]:
        """Declarations and statements, and an expression for the bits of each variable."""
        initial = {
            "u": "{0}",
            "b": "{0} & 4",
            "w": "(u64){0} << 32 | {1}",
            "f": "AS(float, {0})",
            "p": "AS(u16x2, {0})",
            "h": "AS(halfx2, {0})",
        }
        final = {
            "u": "{0}",
            "b": "(u32){0}",
            "w": "(u32){0} + 3 * (u32)({0} >> 32)",
            "f": "float_bits({0})",
            "p": "AS(u32, {0})",
            "h": "half_pair_bits({0})",
        }
        lines: list[str] = []
        results = []
        for kind, count in self.counts.items():
            for name in [f"v{kind}{n}" for n in range(count)] + [
                f"s{kind}{n}" for n in range(self.scalar_counts[kind])
            ]:
                scalar = "a{1}" if int(name[2:]) < 3 else "(a{1} * {0} >> 3)"
                words = [(word if name[0] == "v" else scalar).format(n, n % 3) for n in (len(lines), len(lines) + 13)]
                lines.append(f"{VARIABLES[kind]} {name} = {initial[kind].format(*words)};")
                results.append(final[kind].format(name))
        if "arrays" in self.features:
            lines.append("u32 array[8] = {a0, a1, a2, vu0, vu1, 1, 2, 3};")
        if "shared" in self.features and self.in_kernel:
            lines.append("local u32 shared[400]; for (u32 n = 0; n < 4; n++) shared[id * 4 + n] = vu0 + n;")
        statements = []
        while self.budget > 0:
            statements.append(self.generate_statement(0, False, False))
        if "labels" in self.features:
            lines.append("u32 fuel = 3;")
            for label in range(LABELS):
                statements.insert(self.rng.randint(0, len(statements)), f"label{label}:;")
        lines += statements
        return "\n".join(lines) + "\ndone:;\n", results

    def generate_source(self) -> str:
        text, budget = "", self.budget
        parameters = "global u32 *out, global const u32 *in"
        for index in range(self.rng.randint(1, 2) if "calls" in self.features else 0):
            self.budget = budget // 3
            body, results = self.generate_body("(in[id + {0}] ^ a0)")
            text += (
                f"static __attribute__((noinline)) u32 {self.name}_f{index}({parameters}, u32 id, u32 a0, u32 a1, u32 a2) {{\n"
                f"{body.replace('RETURN', 'return 5')}return {' + '.join(f'({r}) * {2 * n + 1}' for n, r in enumerate(results))};\n}}\n"
            )
            self.callees.append(f"{self.name}_f{index}")
        self.budget, self.in_kernel = budget, True
        body, results = self.generate_body("in[id * 7 + {0}]")
        if self.rng.random() < 0.3:  # Few results leave more dead registers.
            results = self.rng.sample(results, 3)
        stores = "".join(
            f"out[id * 16 + {slot}] = {' ^ '.join(f'({r})' for r in results[slot::16])};\n"
            for slot in range(min(16, len(results)))
        )
        limit = (
            f"__attribute__((amdgpu_num_vgpr({self.rng.choice([16, 24, 32])})))"
            if "pressure" in self.features and not self.callees
            else ""
        )
        if "scalar-pressure" in self.features and not self.callees:
            limit += f" __attribute__((amdgpu_num_sgpr({self.rng.choice([24, 32, 48])})))"
        text += (
            f"kernel {limit} void {self.name}({parameters}, u32 a0, u32 a1, u32 a2) {{\nu32 id = ID;\n"
            f"{body.replace('RETURN', 'return')}{stores}}}\n"
        )
        text = f"// {' '.join(sorted(self.features))}\n{text}"
        return f"#ifdef __AMDGCN__\n{text}#endif\n" if self.features & GPU_FEATURES else text


def generate_module(seeds: Iterable[int], control_flow: bool = False, portable: bool = False) -> str:
    return PRELUDE + "".join("\n" + Kernel(seed, control_flow, portable).generate_source() for seed in seeds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=int, nargs="+")
    parser.add_argument("--control-flow", action="store_true", help="many branches and gotos, and little arithmetic")
    parser.add_argument("--portable", action="store_true", help="only features that also compile for the host")
    options = parser.parse_args()
    print(generate_module(options.seeds, options.control_flow, options.portable))
