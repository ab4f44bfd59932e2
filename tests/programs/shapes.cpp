// Virtual calls, calls through pointers (one to libc), copies of varying size, templates,
// static functions and compound conditions. The argument sets the amount of each.
#include <cstdio>
#include <cstdlib>
#include <cstring>

struct Shape {
  virtual int area() const = 0;
};
struct Square : Shape {
  int area() const override;
};
struct Circle : Shape {
  int area() const override;
};
int Square::area() const { return 4; }
int Circle::area() const { return 3; }

template <typename T> T clamp(T value, T low, T high) {
  return value < low ? low : value > high ? high : value;
}

static int twice(int value) { return 2 * value; }
static int negate(int value) { return -value; }
int (*volatile operations[])(int) = {twice, negate, abs};

int never_called(int value) { return value > 3 ? value : 0; }

// These three have enough control flow for clang to hash them with MD5.
int classify(int value) {
  int score = 0;
  for (int bit = 0; bit < 6; bit++) {
    if ((value >> bit & 1) && (bit < 2 || value > 20)) score += bit;
    else if (bit == 3) continue;
    else score--;
  }
  return score;
}

int collatz(int value) {
  int steps = 0;
  while (value > 1 && steps < 50) {
    switch (value % 4) {
    case 0: value /= 4; break;
    case 2: value /= 2; break;
    default: value = 3 * value + 1;
    }
    steps++;
  }
  return steps;
}

__attribute__((noinline)) int total_area(Shape *const *shapes, int count) {
  int total = 0;
  for (int index = 0; index < count; index++) total += shapes[index % 3 == 0]->area();
  return total;
}

int main(int argc, char **argv) {
  int count = argc > 1 ? atoi(argv[1]) : 1;
  Square square;
  Circle circle;
  Shape *shapes[] = {&square, &circle};
  static char from[600], to[600];
  long total = total_area(shapes, count);
  for (int index = 0; index < count; index++) {
    total += operations[index % 7 % 3](index) + classify(index) + collatz(index);
    memcpy(to, from, clamp(index * index, 1, 600));
    if (index % 5 == 0 || clamp(index / 2.0, 1.0, 9.0) > 8) total += to[index % 600];
  }
  printf("%ld\n", total);
}
