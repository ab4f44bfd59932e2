/* gcc -O2 makes clones and pieces of these functions. Tests name their lines by number. */
#include <stdio.h>
#include <stdlib.h>

struct pair { int used, unused[8]; };

static __attribute__((noinline)) int scale(struct pair *pair, int factor) {
  int total = 0;
  for (int step = pair->used; step > 0; step--)
    total += factor * step + rand();
  return total;
}

int guarded(int value) {
  if (value < 100)
    return 0;
  for (int step = 0; step < value; step++)
    printf("%d %d %d\n", step, rand(), rand());
  if (rand() == 7)
    abort();
  return puts("a") + puts("b") + puts("c") + puts("d");
}

int main(int argc, char **argv) {
  struct pair pair = {argc};
  return scale(&pair, 3) + guarded(argc) + guarded(argc + 1) == -1;
}
