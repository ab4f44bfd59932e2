#include "parser.h"

#include <stdlib.h>

static const char *rest;
static int is_valid;

static int take(char symbol) {
  while (*rest == ' ')
    rest++;
  return *rest == symbol && rest++;
}

static long sum(void);

static long factor(void) {
  if (take('(')) {
    long inner = sum();
    is_valid &= take(')');
    return inner;
  }
  char *end;
  long number = strtol(rest, &end, 10);
  is_valid &= end != rest;
  rest = end;
  return number;
}

static long product(void) {
  long value = factor();
  for (;;) {
    if (take('*')) {
      value *= factor();
    } else if (take('/')) {
      long divisor = factor();
      if (divisor == 0)
        abort();
      value /= divisor;
    } else {
      return value;
    }
  }
}

static long sum(void) {
  long value = product();
  while (take('+'))
    value += product();
  return value;
}

int evaluate(const char *text, long *value) {
  rest = text;
  is_valid = 1;
  *value = sum();
  return is_valid && take('\0');
}
