#include "include/inline.h"
#include "include/macros.h"

static int vote(int a, int b, int c, int d, int e) {
  if ((a && b) || (c && !d) || e)
    return 1;
  if (a && 1 && c) return 2;
  return (a || b) &&
         (c || d);
}

int untried(int a, int b) { return a && b; }

int decide(int n) {
  int sum = 0;
  for (int i = 0; i < n && i < 27; i += 2)
    sum += vote(i & 2, i & 4, i & 8, i & 16, i == 6) + (BETWEEN(i, 3, 11) || twice(i) == 40);
  return sum;
}
