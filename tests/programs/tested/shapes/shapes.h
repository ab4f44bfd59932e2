#define EARLY constexpr
#define HALF(value) ((value) / 2)

const int LIMIT = 100;

EARLY int corners() {
  return 4;
}

template <class T> T larger(T a, T b) {
  return a > b ? a : b;
}

int square(int side);
int triangle(int base, int height);
int prepare();
