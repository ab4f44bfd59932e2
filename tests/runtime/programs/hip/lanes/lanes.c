/* Runs device code that was compiled for the host, lane by lane. The lanes of a wave that reach a
 * counter are then put through the real device library together, into the stand-in's memory.
 * The kernels have no loops, so a lane reaches each counter once at most. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>

#define __llvm_profile_instrument_gpu library_instrument
#include "profmill_device.c"
#undef __llvm_profile_instrument_gpu

typedef struct {
  uint64_t *counter, *uniform, lanes, steps[64];
} Visit;

static Visit visits[32];
static int visited, thread;

int block_index(void) { return block_id; }
int thread_index(void) { return thread; }

void __llvm_profile_instrument_gpu(uint64_t *counter, uint64_t *uniform, uint64_t step) {
  Visit *visit = visits;
  while (visit < visits + visited && visit->counter != counter) visit++;
  if (visit == visits + visited) visits[visited++] = (Visit){counter, uniform};
  if (visit->lanes >> lane & 1) abort();
  visit->lanes |= 1ull << lane, visit->steps[lane] = step;
}

static void replay(Visit *visit, uint64_t *counter, uint64_t *uniform) {
  for (lane = 0; lane < wave_size; lane++)
    if (visit->lanes >> lane & 1) library_instrument(counter, uniform, visit->steps[lane]);
}

typedef void *Variable(void *code, const char *name);

static uint64_t *on_device(uint64_t *here, Variable *variable, void *code) {
  Dl_info symbol;
  dladdr(here, &symbol);
  return (uint64_t *)variable(code, symbol.dli_sname) + (here - (uint64_t *)symbol.dli_saddr);
}

void run_lanes(const char *name, int blocks, int bound, int wave, Variable *variable, void *code) {
  Dl_info self;
  dladdr(visits, &self);
  void (*kernel)(int) = dlsym(dlopen(self.dli_fname, RTLD_NOW), name);
  wave_size = wave;
  for (block_id = 0; block_id < blocks; block_id++)
    for (thread = 0; thread < 64;) {
      for (lane = visited = 0; lane < wave_size; lane++, thread++) kernel(bound);
      for (Visit *visit = visits; visit < visits + visited; visit++) {
        uint64_t rehearsal;
        active_lanes = visit->lanes, votes = 0;
        replay(visit, &rehearsal, 0);
        replay(visit, on_device(visit->counter, variable, code), on_device(visit->uniform, variable, code));
      }
    }
}
