/* Stands in for a JIT: loads modules that have no runtime, and registers their sections. */
#include <assert.h>
#include <dlfcn.h>
#include <profmill_rt.h>

#ifdef MODULE
extern char __start___llvm_prf_data[], __stop___llvm_prf_data[], __start___llvm_prf_cnts[],
    __stop___llvm_prf_cnts[], __start___llvm_prf_names[], __stop___llvm_prf_names[];
static const uint64_t ir_version_10 = 1ull << 56 | 10;
const struct profmill_sections sections = {
    .records = {__start___llvm_prf_data, __stop___llvm_prf_data},
    .counters = {__start___llvm_prf_cnts, __stop___llvm_prf_cnts},
    .names = {__start___llvm_prf_names, __stop___llvm_prf_names},
    .raw_version = &ir_version_10,
};
int MODULE(int number) { return number; }
static int (*volatile step)(int) = MODULE;
int run(int number) { return step(number); }
#else
struct module {
  void *handle;
  const struct profmill_sections *sections;
  int (*run)(int);
};

static struct module load(const char *path) {
  void *handle = dlopen(path, RTLD_NOW);
  struct module module = {handle, dlsym(handle, "sections"), dlsym(handle, "run")};
  assert(__llvm_profile_register_sections(module.sections) == 0);
  return module;
}

static void unload(struct module module) {
  assert(__llvm_profile_unregister_sections(module.sections) == 0);
  assert(__llvm_profile_unregister_sections(module.sections) != 0);
  dlclose(module.handle);
}

int main(void) {
  struct module one = load("./one"), two = load("./two");
  one.run(0), two.run(0);
  __llvm_profile_reset_counters();
  one.run(0), two.run(0), two.run(0);
  assert(__llvm_profile_write_file() == 0);
  one.run(0), two.run(0);
  unload(one);
  two.run(0);
  load("./one").run(0);
}
#endif
