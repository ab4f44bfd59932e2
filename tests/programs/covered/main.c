#include "include/inline.h"
#include "include/macros.h"

int atoi(const char *);
void abort(void);
int decide(int);

/* <script>alert("naïve & 日本語")</script> */
static int walk(int n) {
  int sum = 0;
  for (int i = 0; i < n * n; i++) {
    // A comment inside a loop.

    if (i % 3 == 0) continue;
    else if (BETWEEN(i, 5, 9)) sum += ALIAS(i, 7); /* é */ else sum += MAX(i, 2) + CLAMP(i, 0, 50);
    switch (i % 4) {
#include "include/cases.inc"
    case 2:
    case 3: NOTHING
      sum ^= twice(i);
      break;
    }
#if 0
    sum = -1;
#else
	sum &= 0xffff;
#endif
  }
  if (sum < 0)
    goto fail;
  while (1) {
    if (sum-- < 10) return sum;
  }
fail:
  abort();
  return -1;
}

void unreached(void) {}

int main(int count, char **words) {
  int n = count > 1 ? atoi(words[1]) : 3;
  CHECK(n > 0);
  if (0) unreached();
  return walk(n) + decide(n) == -12345;
}
