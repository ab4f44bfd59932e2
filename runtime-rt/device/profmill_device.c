/* What instrumented GPU code calls. docs/hip.md says how to build and link it. */

#include <gpuintrin.h>
#include <stdint.h>

/* The linker would drop these from bitcode before it sees the calls. */
#define PRIVATE __attribute__((used, retain, visibility("hidden")))

#define IR_INSTRUMENTATION (1ull << 56)

/* IR instrumentation defines this itself, with its flags. */
PRIVATE __attribute__((weak)) const uint64_t __llvm_profile_raw_version = 11;

#ifdef __AMDGPU__
/* Says where the size of the grid is. ROCm's device libraries define it too, if they are linked. */
PRIVATE __attribute__((weak)) const int __oclc_ABI_version = 600;
#endif

static void add(uint64_t *counter, uint64_t amount) {
  __scoped_atomic_fetch_add(counter, amount, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
}

/* Adds each active lane's step to `counter`, and to `uniform` too if the whole wave is active. */
PRIVATE void __llvm_profile_instrument_gpu(uint64_t *counter, uint64_t *uniform, uint64_t step) {
  /* A wave of 32 lanes does not keep the upper half of its mask. */
  uint64_t wave = ~0ull >> (64 - __gpu_num_lanes()), active = __gpu_lane_mask() & wave;
  /* Lanes need not agree: at a `select`, the step is the condition. One lane adds for all whose
     step is 1, which nearly all steps are. */
  uint64_t ones = __gpu_ballot(active, step == 1);
  if (step == 1)
    step = __gpu_lane_id() == (uint32_t)__builtin_ctzll(ones) ? __builtin_popcountll(ones) : 0;
  if (step == 0)
    return;
  add(counter, step);
  if (uniform && active == wave)
    add(uniform, step);
}

/* Whether this block counts. For PGO, one in 2^bits does. clang asks for that in coverage builds
   too, where code that only the other blocks reach would look as if it never ran. */
PRIVATE int __llvm_profile_sampling_gpu(uint32_t bits) {
  if (!(__llvm_profile_raw_version & IR_INSTRUMENTATION))
    return 1;
  uint64_t row = (uint64_t)__gpu_block_id_z() * __gpu_num_blocks_y() + __gpu_block_id_y();
  uint64_t block = row * __gpu_num_blocks_x() + __gpu_block_id_x();
  return bits < 64 ? (block & ((1ull << bits) - 1)) == 0 : block == 0;
}
