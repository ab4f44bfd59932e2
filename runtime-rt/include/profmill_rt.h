/* The C interface of profmill's profile runtime. The names and types are compiler-rt's.
 *
 * Each executable and shared library has its own runtime, and a call reaches only the caller's.
 * All functions are thread-safe. Those that return int return 0 on success, unless they are
 * questions. */
#ifndef PROFMILL_RT_H
#define PROFMILL_RT_H

#include <stddef.h>
#include <stdint.h>
#if __STDC_HOSTED__
#include <stdio.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Writing. Unless a FILE is set, these three are safe in a signal handler that has 16 KiB of
 * stack to spare. With HIP they are not: they also wait for the devices, and read them. */

/* Writes the counts that the file does not have yet. */
int __llvm_profile_write_file(void);
/* The same, and then nothing is written, not even at exit, until the counters are reset. */
int __llvm_profile_dump(void);
/* Forgets all that this process has counted, and allows writing again. */
void __llvm_profile_reset_counters(void);

/* Stops all writing until the counters are reset. */
void __llvm_profile_set_dumped(void);
/* Writes the counts of HIP device code that no file has yet. Without any, it does nothing. */
int __llvm_profile_hip_collect_device_data(void);
/* Only with `profmill flags hip`, for a module that is loaded past the runtime's wrappers, as
 * through dlsym. Call one right after hipModuleLoadData, with its result and its arguments, and
 * the other before hipModuleUnload. */
void __llvm_profile_offload_register_dynamic_module(int result, void **module, const void *image);
void __llvm_profile_offload_unregister_dynamic_module(void *module);

/* Choosing the file. */

/* Takes a pattern as in LLVM_PROFILE_FILE, or NULL for default.profraw. The new file gets all
 * counts since the last reset. Ignored once the counters are mapped by %c. */
void __llvm_profile_set_filename(const char *pattern);
/* The file's name, and its folder with the final separator. The caller frees both. */
const char *__llvm_profile_get_filename(void);
const char *__llvm_profile_get_path_prefix(void);
/* Writes to `file`, which must stay open until it is replaced, or with NULL to the named file
 * again. With `merge`, it is treated like a %m file, and else written from its position. */
#if __STDC_HOSTED__
int __llvm_profile_set_file_object(FILE *file, int merge);
#endif
/* The permissions of folders that the runtime makes from now on. The default is 0755. On Linux it
 * makes a file's folders as soon as the file is chosen. */
void __llvm_profile_set_dir_mode(unsigned mode);
unsigned __llvm_profile_get_dir_mode(void);
/* Makes each folder in `path` that is followed by a separator. */
void __llvm_profile_recursive_mkdir(char *path);

/* Starting. A program that defines `int __llvm_profile_runtime` starts the runtime itself.
 * With a GNU-style linker on Windows, that object must precede the runtime in the link. */

/* Both of the following, and the dumps that the environment asks for. */
void __llvm_profile_initialize(void);
/* Chooses the file from the environment, unless the program has chosen one. */
void __llvm_profile_initialize_file(void);
int __llvm_profile_register_write_file_atexit(void);

/* Continuous mode, as with %c. Enabling takes effect when a file is next chosen. */
int __llvm_profile_is_continuous_mode_enabled(void);
void __llvm_profile_enable_continuous_mode(void);
void __llvm_profile_disable_continuous_mode(void);
/* Has no effect: the runtime asks the system. */
void __llvm_profile_set_page_size(unsigned size);

/* Profiles in memory. These, reset_counters and the functions for the compiler's sections, but for
 * the last two, need no C library. A program that has none must call them from one thread at a time. */

uint64_t __llvm_profile_get_size_for_buffer(void);
/* Fills that many bytes with a whole profile, whose value sites are empty. */
int __llvm_profile_write_buffer(char *buffer);
/* Succeeds if `profile` is from this very binary. */
int __llvm_profile_check_compatibility(const char *profile, uint64_t size);
/* Adds a compatible profile's counts and values to this process's. Refuses timestamps. */
int __llvm_profile_merge_from_buffer(const char *profile, uint64_t size);

/* Writes a profile from sections that another collector has gathered, as OpenMP's offload library
 * does. The file is the program's own with "TARGET." before its name, and follows the same rules.
 * The records' relative pointers must lead into the counters as they lie in memory. `version` is
 * the version word, or null for the program's. As in compiler-rt, only a module of raw version 11
 * passes uniform counters, which may be two nulls. */
#if __clang_major__ >= 23
int __llvm_write_custom_profile(const char *target, const char *records, const char *records_end,
                                const char *counters, const char *counters_end,
                                const char *uniform, const char *uniform_end, const char *names,
                                const char *names_end, const uint64_t *version);
#else
int __llvm_write_custom_profile(const char *target, const char *records, const char *records_end,
                                const char *counters, const char *counters_end, const char *names,
                                const char *names_end, const uint64_t *version);
#endif

/* Code in a JIT's memory. Only libprofmill_rt_jit.so has these two. There, the functions above
 * that write, reset and name act on all registered modules, and the others on the latest. */

struct profmill_range {
  const void *begin, *end; /* Both null if there is no such section. */
};

struct profmill_sections {
  struct profmill_range records;      /* __llvm_prf_data */
  struct profmill_range counters;     /* __llvm_prf_cnts */
  struct profmill_range bitmap;       /* __llvm_prf_bits */
  struct profmill_range names;        /* __llvm_prf_names */
  struct profmill_range value_nodes;  /* __llvm_prf_vnds */
  struct profmill_range vtables;      /* __llvm_prf_vtab */
  struct profmill_range vtable_names; /* __llvm_prf_vns */
  const uint64_t *raw_version;        /* __llvm_profile_raw_version, or null */
  const char *filename;               /* __llvm_profile_filename, or null */
};

/* Call it before the module's code runs. The ranges must stay mapped until the process exits or
 * they are unregistered. All modules must come from one version of LLVM. */
int __llvm_profile_register_sections(const struct profmill_sections *sections);
/* Writes the module with the same counters, and forgets it. */
int __llvm_profile_unregister_sections(const struct profmill_sections *sections);

/* The compiler's sections. The layout of a record depends on the raw version. */

const char *__llvm_profile_begin_data(void);
const char *__llvm_profile_end_data(void);
char *__llvm_profile_begin_counters(void);
char *__llvm_profile_end_counters(void);
char *__llvm_profile_begin_bitmap(void);
char *__llvm_profile_end_bitmap(void);
const char *__llvm_profile_begin_names(void);
const char *__llvm_profile_end_names(void);
const char *__llvm_profile_begin_vnodes(void);
const char *__llvm_profile_end_vnodes(void);
const char *__llvm_profile_begin_vtables(void);
const char *__llvm_profile_end_vtables(void);
const char *__llvm_profile_begin_vtabnames(void);
const char *__llvm_profile_end_vtabnames(void);
/* Both null, since there is no gcov runtime. */
const char *__llvm_profile_begin_covinit(void);
const char *__llvm_profile_end_covinit(void);

uint64_t __llvm_profile_get_magic(void);
/* The raw version in the low half, or 0 if it cannot be told. The variant flags in the high half. */
uint64_t __llvm_profile_get_version(void);
uint64_t __llvm_profile_get_num_data(const char *begin, const char *end);
uint64_t __llvm_profile_get_data_size(const char *begin, const char *end);
uint64_t __llvm_profile_get_num_counters(const char *begin, const char *end);
uint64_t __llvm_profile_get_counters_size(const char *begin, const char *end);
uint64_t __llvm_profile_get_num_bitmap_bytes(const char *begin, const char *end);
uint64_t __llvm_profile_get_name_size(const char *begin, const char *end);
uint64_t __llvm_profile_get_num_vtable(const char *begin, const char *end);
uint64_t __llvm_profile_get_vtable_section_size(const char *begin, const char *end);
size_t __llvm_profile_counter_entry_size(void);
/* The bytes from `size` up to a multiple of eight. */
uint8_t __llvm_profile_get_num_padding_bytes(uint64_t size);
/* The padding after each section of a profile that is not continuous. Any result may be null.
 * Callers from before LLVM 23 declare it as their compiler-rt does, with fewer sections. */
#if __clang_major__ >= 23
int __llvm_profile_get_padding_sizes_for_counters(
    uint64_t records, uint64_t counters, uint64_t bitmap, uint64_t uniform_counters, uint64_t names,
    uint64_t vtables, uint64_t vtable_names, uint64_t *after_records, uint64_t *after_counters,
    uint64_t *after_bitmap, uint64_t *after_uniform, uint64_t *after_names, uint64_t *after_vtables,
    uint64_t *after_vtable_names);
#endif
/* Counts `value` at a value site, which `record` must have. */
void __llvm_profile_instrument_target_value(uint64_t value, void *record, uint32_t site,
                                            uint64_t count);

#ifdef __cplusplus
}
#endif

#endif
