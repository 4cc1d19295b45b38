// What <hip/hip_runtime.h> would declare, so that the example builds without ROCm.
#ifndef __global__
#define __global__ __attribute__((global))
struct dim3 {
  unsigned x, y, z;
};
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
#endif

// Stores the coordinates of a tile as two 16-bit halves.
__global__ void store_tile(unsigned *tiles, unsigned column, unsigned row) { *tiles = (column & 0xffff) | (row << 16); }
