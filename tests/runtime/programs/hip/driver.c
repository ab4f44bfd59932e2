/* Does what its arguments say, in order. Every launch is of blocks of 64 with a bound of 1000. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifndef _WIN32
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>
#endif

#include "hip.h"

#define CHECK(holds) ((holds) ? (void)0 : (fprintf(stderr, "failed: %s\n", #holds), _Exit(70)))
#define IS(name) (strcmp(word, name) == 0)

/* A program need not have all of these. */
#define WEAK __attribute__((weak))
WEAK int __llvm_profile_hip_collect_device_data(void);
WEAK int __llvm_profile_write_file(void);
WEAK int __llvm_profile_dump(void);
WEAK void __llvm_profile_reset_counters(void);
WEAK void __llvm_profile_offload_register_dynamic_module(int, void **, const void *);
WEAK void __llvm_profile_offload_unregister_dynamic_module(void *);
WEAK void launch_first(int blocks, void *stream);
WEAK void launch_second(int blocks, void *stream);
WEAK extern char first;

static int bound = 1000;
static void *arguments[] = {&bound}, *stream, *module, *library;
static const dim3 block = {64, 1, 1};

static void load_from_memory(const char *path, const char *word) {
  enum { ROOM = 1 << 20 };
  FILE *file = fopen(path, "rb");
  char *image = malloc(ROOM);
  CHECK(file && fread(image, 1, ROOM, file) > 0 && fclose(file) == 0);
  int (*load)(void **, const void *) = hipModuleLoadData;
#ifndef _WIN32
  if (IS("load-unseen")) load = dlsym(dlopen("libamdhip64.so", RTLD_NOW), "hipModuleLoadData");
#endif
  CHECK((IS("load-ex") ? hipModuleLoadDataEx(&module, image, 0, 0, 0) : load(&module, image)) == 0);
  if (IS("load-unseen") || IS("load-twice"))
    __llvm_profile_offload_register_dynamic_module(0, &module, image);
  memset(image, 0xee, ROOM);
}

static void launch_loaded(int blocks) {
  void *function;
  CHECK(hipModuleGetFunction(&function, module, "loaded") == 0);
  CHECK(hipModuleLaunchKernel(function, blocks, 1, 1, 64, 1, 1, 0, stream, arguments, 0) == 0);
}

/* Launches `first` with 2 blocks, in a way that `<<<>>>` does not. */
static int launch_by(const char *word, const void *kernel) {
  hipLaunchParams launch = {kernel, {2, 1, 1}, block, arguments, 0, stream};
  hipLaunchConfig_t how = {launch.grid, block, 0, stream};
  if (IS("pointer")) return hipLaunchKernel(kernel, launch.grid, block, arguments, 0, stream);
  if (IS("ext")) return hipExtLaunchKernel(kernel, launch.grid, block, arguments, 0, stream, 0, 0, 1);
  if (IS("config")) return hipLaunchKernelExC(&how, kernel, arguments);
  if (IS("list")) return hipExtLaunchMultiKernelMultiDevice(&launch, 1, 0);
#ifndef _WIN32
  if (IS("function")) {
    /* HIP 5 lacks it. */
    int (*find)(void **, const void *) = dlsym(dlopen("libamdhip64.so", RTLD_NOW), "hipGetFuncBySymbol");
    void *function;
    return find(&function, kernel) ||
           hipHccModuleLaunchKernel(function, 128, 1, 1, 64, 1, 1, 0, stream, arguments, 0, 0, 0);
  }
#endif
  return hipGraphLaunch(&launch, stream);
}

static void launch_at_exit(void) { launch_first(2, stream); }

int main(int count, char **words) {
  while (*++words) {
    const char *word = *words;
    int device;
    if (IS("first")) launch_first(atoi(*++words), stream);
    else if (IS("second")) launch_second(atoi(*++words), stream);
    else if (IS("by")) CHECK(launch_by(*++words, &first) == 0);
    else if (IS("at-exit")) atexit(launch_at_exit);
    else if (IS("device")) CHECK(hipSetDevice(atoi(*++words)) == 0);
    else if (IS("is-device")) CHECK(hipGetDevice(&device) == 0 && device == atoi(*++words));
    else if (IS("stream")) stream = STREAM_OF(atoi(*++words));
    else if (IS("legacy-stream")) stream = LEGACY_STREAM;
    else if (IS("load") || IS("load-ex") || IS("load-unseen") || IS("load-twice"))
      load_from_memory(*++words, word);
    else if (IS("unregister")) __llvm_profile_offload_unregister_dynamic_module(module);
    else if (IS("load-path")) CHECK(hipModuleLoad(&module, *++words) == 0);
    else if (IS("loaded")) launch_loaded(atoi(*++words));
    else if (IS("unload")) CHECK(hipModuleUnload(module) == 0);
    else if (IS("collect")) printf("%d\n", __llvm_profile_hip_collect_device_data());
    else if (IS("write")) CHECK(__llvm_profile_write_file() == 0);
    else if (IS("dump")) CHECK(__llvm_profile_dump() == 0);
    else if (IS("reset")) __llvm_profile_reset_counters();
    else if (IS("die")) _Exit(0);
    else if (IS("system")) CHECK(system(*++words) == 0);
#ifndef _WIN32
    else if (IS("fork")) fork() == 0 ? exit(0) : CHECK(wait(&device) > 0 && device == 0);
    else if (IS("open")) CHECK(library = dlopen(*++words, RTLD_NOW));
    else if (IS("library")) ((void (*)(int, void *))dlsym(library, "launch_second"))(atoi(*++words), stream);
    else if (IS("library-kernel")) CHECK(launch_by("pointer", dlsym(library, "second")) == 0);
    else if (IS("close")) CHECK(dlclose(library) == 0);
#endif
    else CHECK(!"a known word");
  }
}
