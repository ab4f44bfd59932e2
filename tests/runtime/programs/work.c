/* Branches, compound conditions, copies of many sizes, and more callees than a site keeps. */
#include <string.h>

int library_work(int number);

#define EACH(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7) X(n##8) X(n##9)
#define DEFINE(n) int callee##n(int number) { return number + n; }
#define NAME(n) callee##n,
EACH(DEFINE, 1) EACH(DEFINE, 2) EACH(DEFINE, 3)
int (*volatile callees[])(int) = {EACH(NAME, 1) EACH(NAME, 2) EACH(NAME, 3)};

char source[1000], target[1000];

int decide(int a, int b, int c) { return (a && b) || c ? 1 : 0; }
int never_called(void) { return 7; }

int main(int count, char **words) {
  int sum = 0;
  for (int i = 0; i < 900; i++) {
    sum += decide(i % 2 == 0 && count > 1, i % 3, i % 7 == 0) + library_work(i);
    sum += callees[i % 4 ? i % 3 : i / 4 % 30](i);
    memcpy(target, source, (size_t)i * count % 1000);
  }
  return sum == 0;
}
