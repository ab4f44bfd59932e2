#include <stdlib.h>

int from_library(int value);

int main(int argc, char **argv) {
  int total = 0;
  for (int value = atoi(argv[argc - 1]); value > 0; value--) total += from_library(value);
  return total < 0;
}
