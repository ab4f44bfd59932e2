#include "include/macros.h"

template <typename T> T larger(T a, T b) {
  if (a == b || sizeof(T) > 64)
    return a;
  return MAX(a, b);
}

template <int N> struct Counter {
  int total = 0;
  void add(int x) {
    if constexpr (N > 2) total += x; else total -= x;
  }
  bool operator<(const Counter &other) const { return total < other.total && N != 0; }
};

inline int used_by_one(int x) {
  return x % 2 ? x : -x;
}
