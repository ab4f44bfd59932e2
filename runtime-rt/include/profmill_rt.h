/* The C interface of profmill's profile runtime. The names and types are compiler-rt's.
 *
 * Each executable and shared library has its own runtime, and a call reaches only the caller's.
 * All functions are thread-safe. Those that return int return 0 on success, unless they are
 * questions. */
#ifndef PROFMILL_RT_H
#define PROFMILL_RT_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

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
int __llvm_profile_set_file_object(FILE *file, int merge);
/* The permissions of folders that the runtime makes. The default is 0755. */
void __llvm_profile_set_dir_mode(unsigned mode);
unsigned __llvm_profile_get_dir_mode(void);
/* Makes each folder in `path` that is followed by a separator. */
void __llvm_profile_recursive_mkdir(char *path);

/* Starting. A program that defines `int __llvm_profile_runtime` starts the runtime itself.
 * On Windows, it must be __declspec(selectany), equal 1, and precede the runtime in the link. */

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

/* Profiles in memory. */

uint64_t __llvm_profile_get_size_for_buffer(void);
/* Fills that many bytes with a whole profile, whose value sites are empty. */
int __llvm_profile_write_buffer(char *buffer);
/* Succeeds if `profile` is from this very binary. */
int __llvm_profile_check_compatibility(const char *profile, uint64_t size);
/* Adds a compatible profile's counts and values to this process's. Refuses timestamps. */
int __llvm_profile_merge_from_buffer(const char *profile, uint64_t size);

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

uint64_t __llvm_profile_get_magic(void);
/* The raw version in the low half, or 0 if it cannot be told. The variant flags in the high half. */
uint64_t __llvm_profile_get_version(void);
uint64_t __llvm_profile_get_num_data(const char *begin, const char *end);
uint64_t __llvm_profile_get_data_size(const char *begin, const char *end);
uint64_t __llvm_profile_get_num_counters(const char *begin, const char *end);
uint64_t __llvm_profile_get_counters_size(const char *begin, const char *end);
size_t __llvm_profile_counter_entry_size(void);
/* The bytes from `size` up to a multiple of eight. */
uint8_t __llvm_profile_get_num_padding_bytes(uint64_t size);
/* Counts `value` at a value site, which `record` must have. */
void __llvm_profile_instrument_target_value(uint64_t value, void *record, uint32_t site,
                                            uint64_t count);

#ifdef __cplusplus
}
#endif

#endif
