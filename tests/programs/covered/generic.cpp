#include <cstdlib>
#include <stdexcept>

#include "generic.h"

int other(int);

static int risky(int n) {
  if (n > 100) throw std::range_error("large");
  return n;
}

int main(int, char **words) {
  int n = std::atoi(words[1]);
  Counter<1> down;
  Counter<3> up;
  auto feed = [&](auto x) { down.add(x), up.add(x); };
  for (int x : {1, 2, n}) feed(x);
  if (n < 0) feed(larger('a', 'b'));
  try {
    n = risky(n) + larger(n, 7) + larger(2.5, 1.0 * n);
  } catch (const std::exception &) {
    n = 0;
  }
  return other(n) + (up < up) == -12345;
}
