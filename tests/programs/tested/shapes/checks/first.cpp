#include "../shapes.h"

int main() {
  return square(1) - 1;
}
