// Two kernels, named KERNEL and KERNEL_idle. Unless LEAF is defined, the first calls a function.
#include "hip.h"

#define JOIN(a, b) a##b
#define NAME(a, b) JOIN(a, b)

__device__ volatile int NAME(KERNEL, _sink);
#define SINK NAME(KERNEL, _sink)

#ifndef LEAF
extern "C" __device__ __attribute__((noinline)) int NAME(KERNEL, _helper)(int index) {
  return index % 4 == 3 ? 7 : 11;
}
#endif

extern "C" __global__ void KERNEL(int bound) {
  int index = __builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x();
  if (index < bound)
#ifdef LEAF
    SINK = index;
#else
    SINK = NAME(KERNEL, _helper)(index);
#endif
}

extern "C" __global__ void NAME(KERNEL, _idle)(int bound) { SINK = bound; }

extern "C" void NAME(launch_, KERNEL)(int blocks, void *stream) {
  KERNEL<<<blocks, 64, 0, stream>>>(1000);
}
