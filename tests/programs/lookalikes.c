/* Functions whose names get a suffix although they are no clones. */
#include <stdio.h>

static __attribute__((noinline)) int local(int value) { return value % 3 ? value : 1; }

__attribute__((target_clones("avx2", "default"))) int versioned(int value) {
  return value > 5 ? local(value) : 2;
}

int main(int argc, char **argv) {
  int total = 0;
#ifndef __clang__
  __attribute__((noipa)) int nested(int value) { return value + argc; }
  total += nested(1);
#endif
#pragma omp parallel for reduction(+ : total) num_threads(1)
  for (int value = 0; value < 20; value++) total += versioned(value + argc);
  printf("%d\n", total);
}
