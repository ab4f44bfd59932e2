/* As much of HIP's interface as the test programs and the stand-in use. */
#pragma once

typedef __SIZE_TYPE__ size_t;
typedef struct dim3 {
  unsigned x, y, z;
#ifdef __cplusplus
  dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
#endif
} dim3;

typedef struct {
  const void *kernel;
  dim3 grid, block;
  void **arguments;
  size_t shared;
  void *stream;
} hipLaunchParams;

typedef struct {
  dim3 grid, block;
  size_t shared;
  void *stream, *attributes;
  unsigned count;
} hipLaunchConfig_t;

/* The stand-in's streams. Their work waits until the device is synchronized. */
#define STREAM_OF(device) ((void *)(size_t)(16 + (device)))
#define LEGACY_STREAM ((void *)1)

#ifdef __cplusplus
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
extern "C" {
int __hipPushCallConfiguration(dim3 grid, dim3 block, size_t shared = 0, void *stream = 0);
#endif
int hipLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared,
                    void *stream);
int hipExtLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared,
                       void *stream, void *start, void *stop, int flags);
int hipLaunchKernelExC(const hipLaunchConfig_t *how, const void *kernel, void **arguments);
int hipExtLaunchMultiKernelMultiDevice(hipLaunchParams *list, int count, unsigned flags);
int hipHccModuleLaunchKernel(void *function, unsigned x, unsigned y, unsigned z, unsigned block_x,
                             unsigned block_y, unsigned block_z, size_t shared, void *stream,
                             void **arguments, void **extra, void *start, void *stop);
int hipGraphLaunch(void *graph, void *stream);
int hipSetDevice(int device);
int hipGetDevice(int *device);
int hipModuleLoad(void **module, const char *path);
int hipModuleLoadData(void **module, const void *image);
int hipModuleLoadDataEx(void **module, const void *image, unsigned count, void *options,
                        void **values);
int hipModuleUnload(void *module);
int hipModuleGetFunction(void **function, void *module, const char *name);
int hipModuleLaunchKernel(void *function, unsigned x, unsigned y, unsigned z, unsigned block_x,
                          unsigned block_y, unsigned block_z, unsigned shared, void *stream,
                          void **arguments, void **extra);
#ifdef __cplusplus
}
#endif
