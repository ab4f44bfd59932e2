/* Passes its own sections off as a device's, and prints what it is told of their sizes. It links
 * with either runtime. */
#include "profmill_rt.h"

#define BOUNDS(section) __llvm_profile_begin_##section(), __llvm_profile_end_##section()
#if __clang_major__ >= 23
#define SINCE_23(...) __VA_ARGS__,
#else
#define SINCE_23(...)
int __llvm_profile_get_padding_sizes_for_counters(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
                                                  uint64_t, uint64_t *, uint64_t *, uint64_t *,
                                                  uint64_t *, uint64_t *, uint64_t *);
#endif

void tick(void) {}

int main(void) {
  uint64_t after[7] = {9, 9, 9, 9, 9, 9, 9};
  __llvm_profile_get_padding_sizes_for_counters(
      64, 1, 2, SINCE_23(3) 4, 24, 6, after, after + 1, after + 2, SINCE_23(after + 3) after + 4,
      after + 5, after + 6);
  for (int index = 0; index < 7; index++) printf("%d ", (int)after[index]);
  const char *bytes = (const char *)after;
  printf("%d %d %d %d %d\n", (int)__llvm_profile_get_name_size(BOUNDS(names)),
         (int)__llvm_profile_get_num_bitmap_bytes(bytes, bytes + 5),
         (int)__llvm_profile_get_num_vtable(bytes, bytes + 48),
         (int)__llvm_profile_get_vtable_section_size(bytes, bytes + 48),
         __llvm_profile_begin_covinit() == __llvm_profile_end_covinit());
  tick(), tick();
  return __llvm_write_custom_profile("nvptx64", BOUNDS(data), BOUNDS(counters), SINCE_23(0, 0) BOUNDS(names), 0);
}
