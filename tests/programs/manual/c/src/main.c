#include <stdio.h>

#include "parser.h"

int main(int count, char **words) {
  long value;
  if (count != 2 || !evaluate(words[1], &value)) {
    fputs("usage: app EXPRESSION\n", stderr);
    return 1;
  }
  printf("%ld\n", value);
}
