#include "shapes.h"

int square(int side) {
  if (side > LIMIT)
    return -1;
  return side * side;
}

int triangle(int base, int height) {
  return HALF(base * height);
}

int prepare() {
  return 0;
}

int unused() {
  return 7;
}
