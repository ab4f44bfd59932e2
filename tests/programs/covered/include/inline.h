static inline int twice(int x) { return x > 100 ? x : 2 * x; }

static inline int never_used(int x) {
  return x + 1;
}
