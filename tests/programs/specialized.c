/* clang specializes `apply` for each operation, and ThinLTO renames the statics. */
static __attribute__((noinline)) int apply(int (*operation)(int), int value) { return operation(value) + 1; }
static int twice(int value) { return 2 * value; }
static int negate(int value) { return -value; }

int from_library(int value) { return value & 1 ? apply(twice, value) : apply(negate, value); }
