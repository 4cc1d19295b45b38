# cmake -B build -DCMAKE_CXX_COMPILER=clang++-22 && cmake --build build
cmake_minimum_required(VERSION 3.21)
project(rewrite_example LANGUAGES CXX)
include(Rewrite.cmake)

set(GPU_TARGETS gfx942 gfx1100 CACHE STRING "The cpus to compile for")
list(TRANSFORM GPU_TARGETS PREPEND "--offload-arch=" OUTPUT_VARIABLE offload_flags)

# This builds without ROCm. With ROCm, use `LANGUAGES HIP` and keep only `add_library` and `target_use_rewrite`.
add_library(kernels STATIC kernels.hip)
set_source_files_properties(kernels.hip PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "-xhip")
target_compile_options(kernels PRIVATE -O3 -nogpuinc -nogpulib ${offload_flags})

target_use_rewrite(kernels RULES kernels.rules)
