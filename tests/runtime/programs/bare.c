/* A program without a C library, as a kernel is. It prints its profile. */
#include "profmill_rt.h"

int __llvm_profile_runtime;

static char buffer[1 << 16];
static volatile int sink;
void tick(void) { sink++; }

#ifdef OWN_VALUES
void (*volatile target)(void) = tick;
void call(void) { target(); }
__attribute__((no_profile_instrument_function)) void __llvm_profile_instrument_target(void) {}
#endif

static void system_call(long number, long first, const void *second, long third) {
  __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third) : "rcx", "r11", "memory");
}

__attribute__((force_align_arg_pointer)) void _start(void) {
  tick();
  __llvm_profile_reset_counters();
  for (int round = 0; round < 3; round++) tick();
  uint64_t size = __llvm_profile_get_size_for_buffer();
  int failed = size > sizeof buffer || __llvm_profile_write_buffer(buffer) ||
               __llvm_profile_check_compatibility(buffer, size) ||
               __llvm_profile_merge_from_buffer(buffer, size) || __llvm_profile_write_buffer(buffer);
  system_call(1, 1, buffer, size);
  system_call(60, failed, 0, 0);
}
