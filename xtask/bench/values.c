/* Prints the nanoseconds per value-profiling call, with as many values in turn as the argument. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define ALL(X) EIGHT(X, 0) EIGHT(X, 1) EIGHT(X, 2) EIGHT(X, 3) EIGHT(X, 4) EIGHT(X, 5) EIGHT(X, 6) EIGHT(X, 7)
#define DEFINE(n) void callee##n(void) {}
#define NAME(n) callee##n,
ALL(DEFINE)
void (*volatile callees[])(void) = {ALL(NAME)};

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

int main(int count, char **words) {
  enum { CALLS = 2000000 };
  int mask = atoi(words[1]) - 1;
  double start = now();
  for (int i = 0; i < CALLS; i++) callees[i & mask]();
  printf("%f\n", (now() - start) / CALLS);
}
