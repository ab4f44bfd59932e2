#pragma once
#include <time.h>

#define UNTIMED __attribute__((no_instrument_function))

UNTIMED static long nanoseconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000L + time.tv_nsec;
}

// A busy-wait, which counts as its caller's own time.
UNTIMED static void spin(long microseconds) {
  for (long end = nanoseconds() + microseconds * 1000; nanoseconds() < end;) {
  }
}
