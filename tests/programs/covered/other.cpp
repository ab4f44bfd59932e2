#include "generic.h"

int other(int n) { return used_by_one(n) + larger(n, 3) + larger(n + 0L, 9L); }
