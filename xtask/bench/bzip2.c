/* Compresses and restores as many kilobytes as the argument says. */
#include "blocksort.c"
#include "bzlib.c"
#include "compress.c"
#include "crctable.c"
#include "decompress.c"
#include "huffman.c"
#include "randtable.c"

static char plain[1 << 20], packed[2 << 20];

int main(int argc, char **argv) {
  unsigned size = argc > 1 ? atoi(argv[1]) % 1024 * 1024 : 0, packed_size = sizeof packed;
  if (size == 0) return 0;
  for (unsigned at = 0; at < size; at++) plain[at] = 'a' + (at * at >> 7) % 23;
  return BZ2_bzBuffToBuffCompress(packed, &packed_size, plain, size, 1, 0, 0) ||
         BZ2_bzBuffToBuffDecompress(plain, &size, packed, packed_size, 0, 0);
}
