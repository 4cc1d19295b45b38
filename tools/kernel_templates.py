"""The prelude, expression templates and constants of random_kernels.py."""

from collections.abc import Sequence

PRELUDE = """\
#pragma STDC FP_CONTRACT OFF
#ifdef __AMDGCN__
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define ID (__builtin_amdgcn_workitem_id_x() + 50 * __builtin_amdgcn_workgroup_id_x())
#define LANE __builtin_amdgcn_mbcnt_hi(-1, __builtin_amdgcn_mbcnt_lo(-1, 0))
#define BALLOT __builtin_amdgcn_ballot_w64
#define ACTIVE(lane) (BALLOT(1) >> (lane) & 1)
unsigned set_inactive(unsigned, unsigned) __asm("llvm.amdgcn.set.inactive.i32");
unsigned whole_wave(unsigned) __asm("llvm.amdgcn.strict.wwm.i32");
#else
#include <stdbool.h>
#define kernel
#define global
#define amdgpu_num_vgpr(n)
#define amdgpu_num_sgpr(n)
typedef _Float16 half;
unsigned ID;
#endif
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32; typedef unsigned long u64;
typedef signed char i8; typedef short i16; typedef int i32; typedef long i64;
#define VECTOR(type, n) typedef type type##x##n __attribute__((ext_vector_type(n)))
VECTOR(u8, 4); VECTOR(u16, 2); VECTOR(i16, 2); VECTOR(u32, 2); VECTOR(u32, 4); VECTOR(half, 2); VECTOR(float, 2);
#define AS(type, x) __builtin_bit_cast(type, x)
#define MIN __builtin_elementwise_min
#define MAX __builtin_elementwise_max
#define INLINE static inline __attribute__((always_inline))
// NaN payloads depend on the order of operands, so they are hidden.
INLINE u32 float_bits(float x) { return x != x ? 0x7fc00000u : AS(u32, x); }
INLINE u64 double_bits(double x) { return x != x ? 1ul : AS(u64, x); }
INLINE u32 half_bits(half x) { return x != x ? 0x7e00u : AS(u16, x); }
INLINE u32 half_pair_bits(halfx2 x) { return half_bits(x.x) | half_bits(x.y) << 16; }
INLINE u32 to_int(float x) { return __builtin_fabsf(x) < 1e9f ? (i32)x : 7; }
INLINE u32 majority(u32 a, u32 b, u32 c) { return (a & b) | (a & c) | (b & c); }
INLINE u32 choose(u32 a, u32 b, u32 c) { return (a & b) | (~a & c); }
INLINE u32 funnel(u32 a, u32 b, u32 n) { return ((u64)a << 32 | b) >> (n & 31); }
INLINE u32 leading_zeros(u32 x) { return x ? __builtin_clz(x) : 32; }
INLINE u32 trailing_zeros(u32 x) { return x ? __builtin_ctz(x) : -1; }
INLINE u32 carry(u32 a, u32 b) { return a + b < a; }
"""

# fmt: off
# Templates by result type and feature. A placeholder is a type (see VARIABLES) or a constant (see Kernel.generate_constant).
EXPRESSIONS: dict[str, dict[str, list[str]]] = {
    "u": {
        "base": ["{u} + {u}", "{u} - {u}", "{u} ^ {u}", "{u} + {K}", "{u} ^ {K}", "{u} & {K}"],
        "arithmetic": ["{u} + {u} + {u}", "{u} * {u}", "{u} * {factor}", "{u} - {K}", "{K} - {u}", "({u} << {n}) + {u}",
                       "({u} + {u}) << {n}", "({u} ^ {u}) + {u}", "({u} << {small}) + {K}", "MIN({u}, {u})", "MAX({u}, {K})",
                       "(u32)MIN((i32){u}, MIN((i32){u}, (i32){u}))", "(u32)MAX((i32){u}, MIN((i32){u}, (i32){K}))",
                       "MAX({u}, MAX({u}, {u}))", "__builtin_elementwise_add_sat({u}, {u})", "{u} + {u} + carry({u}, {u})",
                       "__builtin_elementwise_sub_sat({u}, {K})", "(u32)((u64){u} * {u} >> 32)", "{u} / {divisor}",
                       "{u} % {divisor}", "(u32)((i32){u} / (i32){divisor})", "({u} & {mask}) * ({u} >> {n}) + {u}",
                       "(u32)((i32)({u} << 8) >> 8) * (u32)(i16){u} + {u}", "({u} >> {n}) * {factor}"],
        "logic": ["{u} & {u}", "{u} | {u}", "~{u}", "~({u} ^ {u})", "{u} & ~{u}", "{u} | ~{u}", "{u} ^ {u} ^ {u}", "{u} | {K}",
                  "({u} & {u}) | {u}", "majority({u}, {u}, {u})", "choose({u}, {u}, {u})", "choose({K}, {u}, {u})",
                  "{tree}", "{tree}", "{tree}", "{tree} + {u}"],
        "shifts": ["{u} << {n}", "{u} >> {n}", "(u32)((i32){u} >> {n})", "{u} << ({u} & 31)", "{u} >> ({u} & {count_mask})",
                   "{u} >> {n} & {mask}", "{u} << {n} & {mask}", "{u} & {mask}", "(u32)((i32)({u} << {n}) >> {n})",
                   "({u} & {mask}) << {n}", "({u} & {mask}) >> {n}", "({u} << {n}) | ({u} >> {n})", "({u} & {mask}) + ({u} & {mask})",
                   "__builtin_rotateleft32({u}, {n})", "__builtin_rotateright32({u}, {u})", "funnel({u}, {u}, {n})",
                   "(u32)__builtin_popcount({u})", "leading_zeros({u})", "trailing_zeros({u})", "__builtin_bitreverse32({u})"],
        "bytes": ["{byte} | {byte}", "{byte} | {byte} | {byte}", "{byte} | {byte} | {byte} | {byte}", "{byte} + {byte}", "{byte}",
                  "__builtin_bswap32({u})", "({u} & {byte_mask}) | ({u} << {bytes})", "({u} >> {bytes}) | ({u} & {byte_mask})",
                  "AS(u32, __builtin_shufflevector(AS(u8x4, {u}), AS(u8x4, {u}), {pick}, {pick}, {pick}, {pick}))"],
        "narrow": ["(u32)(u8){u}", "(u32)(i8){u}", "(u32)(u16){u}", "(u32)(i16){u}", "(u32)(u16)({u} * {u})", "(u32)(i16)({u} + {K})",
                   "(u32)(u16)((u16){u} >> ({u} & 15))", "(u32)MIN((i16){u}, (i16){u})", "(u32)MAX((u8){u}, (u8){u})", "AS(u32, {p})",
                   "(u32){p}.y", "(u32)__builtin_rotateleft16({u}, {n})", "(u32)__builtin_rotateleft8({u}, {u})",
                   "AS(u32, AS(u8x4, {u}) + AS(u8x4, {u}))"],
        "wide": ["(u32){w}", "(u32)({w} >> 32)", "(u32)({w} >> {n64})", "(u32)__builtin_popcountl({w})"],
        "selects": ["{b} ? {u} : {u}", "{b} ? {K} : {u}", "{b} ? {u} : {K}", "{b} ? {K} : {K}", "(u32){b}", "-(u32){b}",
                    "{u} + {b}", "{u} - {b}", "{b} ? 0u : {u}"],
        "memory": ["in[{index}]", "(u32)((global const u8 *)in)[{index}]", "(u32)((global const i16 *)in)[{index}]",
                   "(in + {index})[{index}]", "((global const u32x4 *)in)[(i8){u}].z", "(u32)((global const i8 *)in)[{index}]"],
        "float": ["float_bits({f})", "to_int({f})"],
        "half": ["half_pair_bits({h})"],
        "lanes": ["(u32)__builtin_amdgcn_readfirstlane({u})", "(u32)BALLOT({b})", "(u32)__builtin_popcountl(BALLOT({b}))",
                  "(u32)(BALLOT({b}) >> LANE)", "__builtin_amdgcn_mbcnt_lo(BALLOT({b}), {u})",
                  "(u32)__builtin_amdgcn_readlane({u}, __builtin_ctzl(BALLOT(1)))", "__builtin_amdgcn_wave_reduce_max_u32({u}, 1)"],
        "permutes": ["({{ u32 x = {u} + __builtin_amdgcn_update_dpp(0u, {u}, 0xb1, 15, 15, true); ACTIVE(LANE ^ 1) ? x : 0; }})",
                     "({{ u32 x = __builtin_amdgcn_update_dpp({K}, {u}, 0x140, 15, 15, false); ACTIVE(LANE ^ 15) ? x : 0; }})",
                     "({{ u32 x = __builtin_amdgcn_ds_swizzle({u}, 0x101f); ACTIVE(LANE ^ 4) ? x : 0; }})",
                     "({{ u32 x = __builtin_amdgcn_ds_bpermute((LANE ^ 3) * 4, {u}); ACTIVE(LANE ^ 3) ? x : 0; }})"],
        "whole-wave": ["({{ u32 x = set_inactive({u}, {K}); whole_wave(x + __builtin_amdgcn_readlane(x, {n})); }})",
                       "({{ u32 x = set_inactive({u}, {K}) >> {n} & {mask}; whole_wave(x ^ __builtin_amdgcn_ds_swizzle(x, 0x101f)); }})",
                       "({{ u32 x = set_inactive({u}, 0); whole_wave((u32)BALLOT(x > {K}) + __builtin_amdgcn_readlane(x * 5 + {K}, 2)); }})"],
        "intrinsics": ["__builtin_amdgcn_ubfe({u}, {u}, {n})", "__builtin_amdgcn_sbfe({u}, {n}, {u})", "__builtin_amdgcn_ubfe({u}, {n}, {n})",
                       "__builtin_amdgcn_sbfe({u}, {n}, {n})", "__builtin_amdgcn_perm({u}, {u}, {u})", "{u} / ({u} | 1)",
                       "__builtin_amdgcn_alignbyte({u}, {u}, {u})", "__builtin_amdgcn_sad_u8({u}, {u}, {u})"],
    },
    "w": {
        "base": ["{w} + {w}", "{w} ^ {w}", "(u64){u} << 32 | {u}", "(u64){u}", "(u64)(i32){u}"],
        "wide": ["{w} - {w}", "{w} & {L}", "{w} | {L}", "{w} + {L}", "{w} ^ {L}", "{w} * {w}", "{w} * {L}", "{w} << {n64}", "{w} >> {n64}",
                 "(u64)((i64){w} >> {n64})", "{w} << ({u} & 63)", "__builtin_rotateleft64({w}, {n64})", "__builtin_rotateright64({w}, {n})",
                 "{w} + ((u64)(i32){u} << {n})", "{w} + ((u64){u} << {n})", "{w} + (u64)(i32){u}", "{w} + ((u64)(i32){u} << {small})",
                 "{b} ? {w} : {L}", "{b} ? {w} : {w}", "__builtin_bswap64({w})", "{w} & ~{w}", "{w} + (u64){u} * {u}", "MIN({w}, {w})"],
        "memory": ["((global const u64 *)in)[{index}]"],
        "double": ["double_bits((double){f} * {D} + (double){f})", "double_bits(__builtin_fma((double)(i32){u}, {D}, {D}))",
                   "double_bits({b} ? -AS(double, {w}) : {D})", "double_bits(__builtin_fabs(AS(double, {w})) + {D})"],
    },
    "b": {
        "base": ["{u} {compare} {u}", "{u} {compare} {K}", "(i32){u} {compare} (i32){K}", "(i32){u} {compare} (i32){u}",
                 "({u} & {bit}) != 0", "({u} & {bit}) == 0", "({u} & 3) != 1", "({u} & 127) {compare} {bound}",
                 "(i8){u} {compare} {bound}", "{u} >> {n} != 0", "({u} & {u} & 5) != 0"],
        "flags": ["{b} && {b}", "{b} || {b}", "{b} & {b}", "{b} | {b}", "{b} != {b}", "!{b}", "{b} & {b} & {b}", "{b} ? {b} : {b}"],
        "wide": ["{w} {compare} {w}", "(i64){w} {compare} (i64){L}"],
        "narrow": ["(i16){u} {compare} (i16){u}", "(u16){u} {compare} (u16){K}"],
        "float": ["{f} {compare} {f}", "{f} {compare} {F}", "!({f} {compare} {f})", "__builtin_isnan({f})", "__builtin_isinf({f})"],
        "half": ["{h}.x {compare} {h}.y"],
        "lanes": ["BALLOT({b}) != 0", "BALLOT({b}) == BALLOT(1)"],
    },
    "f": {
        "base": ["AS(float, {u})", "{f} + {f}", "{f} * {f}", "{f} - {F}", "{f} * {F}", "-{f}", "__builtin_fabsf({f})", "{b} ? {f} : {F}",
                 "{b} ? {F} : {f}", "__builtin_fmaf({f}, {F}, {f})", "__builtin_fmaf({f}, {f}, {F})", "(float)(i32){u}", "(float)(u8){u}",
                 "(float)({u} >> {bytes} & 255)", "__builtin_floorf({f})", "{b} ? -{f} : __builtin_fabsf({f})"],
        "half": ["(float){h}.x", "(float){h}.y * {f}"],
        "scaling": ["__builtin_exp2f({f})", "__builtin_log2f({f})", "__builtin_sqrtf({f})", "__builtin_expf({f})", "__builtin_logf({f})",
                    "1.0f / __builtin_sqrtf({f})", "{f} / {f}", "__builtin_fminf({f}, {F})", "__builtin_fmaxf({f}, {f})",
                    "__builtin_fminf(__builtin_fmaxf({f} * {f}, 0.0f), 1.0f)", "__builtin_ldexpf({f}, (i8){u})",
                    "__builtin_ldexpf(__builtin_amdgcn_{unit}({f}), {b} ? {exponent} : 0)", "__builtin_amdgcn_{unit}({f}) - ({b} ? {F} : 0.0f)",
                    "__builtin_amdgcn_{unit}(__builtin_ldexpf({f}, {b} ? {exponent} : 0))", "__builtin_amdgcn_exp2f({f} + ({b} ? {F} : 0.0f))"],
    },
    "p": {"base": ["AS(u16x2, {u})", "{p} + {p}", "{p} * {p}", "{p} - AS(u16x2, {K})", "{p}.yx", "{p} >> ({p} & (u16)15)", "MAX({p}, {p})",
                   "AS(u16x2, MIN(AS(i16x2, {p}), AS(i16x2, {K})))", "(u16x2){{(u16){u}, (u16){u}}}", "{p} << (u16){small}"]},
    "h": {"base": ["AS(halfx2, {u})", "{h} + {h}", "{h} * {h}", "{h}.yx", "-{h}", "{h} * (half){F}", "{h} + (halfx2){{(half){F}, (half){F}}}",
                   "(halfx2){{(half){f}, {h}.x}}", "{b} ? {h} : {h}"]},
}
VARIABLES = {"u": "u32", "w": "u64", "b": "bool", "f": "float", "p": "u16x2", "h": "halfx2"}
FEATURES = {"arithmetic": .5, "logic": .45, "shifts": .5, "bytes": .35, "narrow": .3, "wide": .4, "selects": .5, "memory": .5, "flags": .6,
            "float": .3, "half": .12, "double": .1, "scaling": .2, "lanes": .15, "permutes": .06, "intrinsics": .15, "branches": .8,
            "loops": .6, "jumps": .5, "calls": .15, "pressure": .12, "atomics": .07, "arrays": .07, "opaque": .25, "whole-wave": .08, "shared": .07,
            "scalar-pressure": .12}
LABELS = 3
GPU_FEATURES = {"scaling", "lanes", "permutes", "intrinsics", "atomics", "opaque", "whole-wave", "shared"}
INTEGERS = [0, 1, 2, -1, 15, 16, 31, 32, 48, -48, 63, 64, 65, 66, -15, -16, -17, -18, -64, -65, 127, 128, 255, 256, 1000, -1000, 0x7FFF,
            0x8000, -0x8000, -0x8001, 0xFFFF, 0x10000, 0xFFFFFF, 0x1000000, 0x7FFFFFFF, 0x80000000, 0x3F800000, 0xBF800000, 0x40000000,
            0x3E22F983, 0x3C00, 0x3C003C00, 0xFFFF0000, 0xA0000000]
FLOATS = ["0.0f", "-0.0f", "1.0f", "-1.0f", "0.5f", "2.0f", "4.0f", "3.0f", "0.15915494f", "32.0f", "64.0f", "-126.0f", "0x1p-126f",
          "0x1p-140f", "0x1p100f", "0.1f", "1000.5f", "__builtin_inff()"]
CHOICES: dict[str, Sequence[object]] = {
    "compare": ["<", "<=", ">", ">=", "==", "!=", "<", ">"], "bound": [63, 64, 65, 66, -15, -16, -17, -18, 0, 1, 30],
    "small": [1, 2, 3, 4], "bytes": [8, 16, 24], "count_mask": [7, 15, 30, 31], "pick": range(8), "n64": range(1, 64),
    "n": [*range(1, 32), 8, 16, 24, 1, 31], "divisor": ["3u", "7u", "10u", "16u", "255u", "1000u"], "F": FLOATS,
    "D": ["0.5", "1.0", "3.0", "-4.0", "0.1", "1e100", "0x1p-1040", "2.0000000001", "-0.0", "0.15915494309189535"],
    "unit": ["exp2f", "logf", "sqrtf", "rsqf"], "exponent": [-127, -126, -64, -16, 1, 32, 64, 127, 128],
}
# fmt: on
