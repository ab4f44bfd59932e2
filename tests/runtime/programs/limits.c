/* Goes to the edge that its argument names. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "profmill_rt.h"

static volatile int sink;

#define TEN(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7) X(n##8) X(n##9)
#define HUNDRED(X, n) TEN(X, n##0) TEN(X, n##1) TEN(X, n##2) TEN(X, n##3) TEN(X, n##4) \
  TEN(X, n##5) TEN(X, n##6) TEN(X, n##7) TEN(X, n##8) TEN(X, n##9)
#define ALL(X) HUNDRED(X, 0) HUNDRED(X, 1) HUNDRED(X, 2)
#define DEFINE(n) void target##n(void) { sink++; }
#define NAME(n) target##n,
ALL(DEFINE)
void (*volatile targets[])(void) = {ALL(NAME)};

void spread(void) {
  for (int target = 0; target < 300; target++) targets[target]();
}

static void write_and_reset(void) {
  sink = __llvm_profile_write_file();
  __llvm_profile_reset_counters();
}

/* What the header promises a signal handler, with nothing mapped below it. */
static int on_small_stack(void) {
  enum { GUARD = 64 << 10, STACK = 16 << 10 };
  char *memory = mmap(NULL, GUARD + STACK, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(memory + GUARD, STACK, PROT_READ | PROT_WRITE);
  ucontext_t here, there;
  getcontext(&there);
  there.uc_stack = (stack_t){.ss_sp = memory + GUARD, .ss_size = STACK};
  there.uc_link = &here;
  makecontext(&there, write_and_reset, 0);
  return swapcontext(&here, &there) || sink;
}

int main(int count, char **words) {
  spread();
  if (strcmp(words[1], "small-stack") == 0) return on_small_stack();
  if (strcmp(words[1], "end-thread") == 0) pthread_exit(NULL);
  return 0;
}
