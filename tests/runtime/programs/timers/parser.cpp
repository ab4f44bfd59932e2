#include "app.h"

static int token(long unit) {
  spin(unit);
  return 1;
}

int parser::parse(int depth, long unit) {
  spin(unit);
  return depth == 0 ? token(unit) : parse(depth - 1, unit) + parse(depth - 1, unit);
}
