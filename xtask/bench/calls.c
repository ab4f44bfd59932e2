// Usage: calls SHAPE THREADS CALLS. Prints the nanoseconds for each call on the slowest thread, on
// its own CPU clock, so that waiting for a core does not count.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define UNTIMED __attribute__((no_instrument_function))
#define APART __attribute__((noinline))

static long calls;
static int is_flat;
static pthread_barrier_t start;

APART static void empty(void) { __asm__ volatile(""); }

// Sixteen callees of each of two callers, seven levels down.
#define LEAF(n) APART static void leaf##n(void) { __asm__ volatile("" ::"i"(0x##n)); }
#define CALL(n) leaf##n();
#define SIXTEEN(x) x(0) x(1) x(2) x(3) x(4) x(5) x(6) x(7) x(8) x(9) x(a) x(b) x(c) x(d) x(e) x(f)
SIXTEEN(LEAF)
#define CALLS_IN_TREE (127 + 64 * 16)
APART static void right(int levels);
APART static void left(int levels) {
  if (levels == 0) { SIXTEEN(CALL) } else { left(levels - 1), right(levels - 1); }
  __asm__ volatile("");
}
APART static void right(int levels) {
  if (levels == 0) { SIXTEEN(CALL) } else { right(levels - 1), left(levels - 1); }
  __asm__ volatile("");
}

UNTIMED static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

static void *work(void *result) {
  pthread_barrier_wait(&start);
  double before = now();
  long made = 0;
  for (; made < calls; made += is_flat ? 1 : CALLS_IN_TREE)
    is_flat ? empty() : left(6);
  *(double *)result = (now() - before) / made;
  return NULL;
}

int main(int count, char **words) {
  int threads = atoi(words[2]);
  is_flat = strcmp(words[1], "flat") == 0;
  calls = atol(words[3]);
  pthread_t ids[threads];
  double results[threads], slowest = 0;
  pthread_barrier_init(&start, NULL, threads);
  for (int thread = 0; thread < threads; thread++)
    pthread_create(&ids[thread], NULL, work, &results[thread]);
  for (int thread = 0; thread < threads; thread++) {
    pthread_join(ids[thread], NULL);
    slowest = results[thread] > slowest ? results[thread] : slowest;
  }
  printf("%f\n", slowest);
}
