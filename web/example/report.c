// The program behind the viewer's example of timers: it makes numbers, and reports on them.

#include <stdio.h>
#include <string.h>

enum { COUNT = 4000 };

static unsigned next_random(unsigned *state) { return (*state = *state * 1664525u + 1013904223u) >> 12; }

static void generate(unsigned *numbers, unsigned seed) {
  for (int at = 0; at < COUNT; at++)
    numbers[at] = next_random(&seed);
}

static void insertion_sort(unsigned *numbers, int count) {
  for (int next = 1; next < count; next++) {
    unsigned number = numbers[next];
    int at = next;
    for (; at > 0 && numbers[at - 1] > number; at--)
      numbers[at] = numbers[at - 1];
    numbers[at] = number;
  }
}

static void merge_halves(unsigned *numbers, int half, int count) {
  unsigned merged[COUNT];
  for (int left = 0, right = half, at = 0; at < count; at++) {
    int takes_left = right == count || (left < half && numbers[left] <= numbers[right]);
    merged[at] = numbers[takes_left ? left++ : right++];
  }
  memcpy(numbers, merged, count * sizeof *numbers);
}

static void merge_sort(unsigned *numbers, int count) {
  if (count <= 128) {
    insertion_sort(numbers, count);
    return;
  }
  merge_sort(numbers, count / 2);
  merge_sort(numbers + count / 2, count - count / 2);
  merge_halves(numbers, count / 2, count);
}

static int is_prime(unsigned number) {
  for (unsigned divisor = 2; divisor * divisor <= number; divisor++)
    if (number % divisor == 0)
      return 0;
  return number > 1;
}

static int count_primes(const unsigned *numbers) {
  int primes = 0;
  for (int at = 0; at < COUNT; at++)
    primes += is_prime(numbers[at]);
  return primes;
}

static unsigned median(unsigned *numbers) {
  merge_sort(numbers, COUNT);
  return numbers[COUNT / 2];
}

static void report(unsigned *numbers) {
  printf("%d primes\n", count_primes(numbers));
  printf("median %u\n", median(numbers));
}

int main(void) {
  unsigned numbers[COUNT];
  for (unsigned seed = 1; seed <= 50; seed++) {
    generate(numbers, seed);
    report(numbers);
  }
}
