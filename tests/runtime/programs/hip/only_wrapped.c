/* Calls nothing of HIP's that the runtime does not define, so a linker drops the library. */

#include <stdio.h>

#include "hip.h"

int main(int count, char **words) {
  static char image[1 << 20];
  void *module;
  fread(image, 1, sizeof image, fopen(words[1], "rb"));
  int status = hipModuleLoadData(&module, image);
  printf("%d\n", status ? status : hipModuleUnload(module));
}
