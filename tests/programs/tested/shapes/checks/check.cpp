#include <stdlib.h>
#include <string.h>

#include "../shapes.h"

static int sides[corners()];

static bool passes(const char *name) {
  if (!strcmp(name, "square"))
    return square(3) == 9;
  if (!strcmp(name, "triangle"))
    return triangle(4, 3) == 6;
  if (!strcmp(name, "limit"))
    return square(101) == -1;
  if (!strcmp(name, "folded"))
    return sizeof sides == 4 * sizeof(int);
  if (!strcmp(name, "odd [name]"))
    return larger(1, 2) == 2;
  if (!strcmp(name, "environment"))
    return getenv("SIDES") != nullptr;
  if (!strcmp(name, "set_up"))
    return prepare() == 0;
  return !strcmp(name, "after");
}

int main(int, char **words) {
  return !passes(words[1]);
}
