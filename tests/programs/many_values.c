/* Sees more values than the runtime has room for at first, and only then starts on the heap. */
#include <stdlib.h>
#include <string.h>

char source[64], target[64];

#define TEN(X) X X X X X X X X X X
void copy(size_t size) { TEN(TEN(TEN(memcpy(target, source, size);))) }

int main(void) {
  for (size_t size = 1; size <= 8; size++) copy(size);
  for (int i = 0; i < 1000; i++) {
    void *volatile block = malloc(1000);
    memset(block, -1, 1000);
  }
}
