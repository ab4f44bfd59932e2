#define LESS(a, b) ((a) < (b))
#define MAX(a, b) (LESS(a, b) ? (b) : (a))
#define CLAMP(x, low, high) (LESS(x, low) ? (low) : LESS(high, x) ? (high) : (x))
#define ALIAS(a, b) MAX(a, b)
#define BETWEEN(x, low, high) (LESS(low, x) && LESS(x, high))
#define NOTHING
#define CHECK(condition) \
  do {                   \
    if (!(condition))    \
      abort();           \
  } while (0)
