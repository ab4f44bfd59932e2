/* The least that a checked, kill-safe `%m` exit does: it locks the pool, reads its records, brings
 * a spare copy of the counters up to date, and flips a header. It parses nothing, leaves out names
 * and values, and its file is no profile. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define WORDS 512
#define CHECK(holds) ((holds) ? (void)0 : _exit(1))

extern const uint64_t __start___llvm_prf_data[], __stop___llvm_prf_data[];
extern const uint64_t __start___llvm_prf_cnts[], __stop___llvm_prf_cnts[];

static volatile uint64_t fingerprint;

__attribute__((destructor)) static void merge(void) {
  const uint64_t *records = __start___llvm_prf_data, *counters = __start___llvm_prf_cnts;
  size_t record_words = __stop___llvm_prf_data - records, count = __stop___llvm_prf_cnts - counters;
  size_t size = 8 * (1 + record_words + 2 * count);
  const char *path = getenv("LLVM_PROFILE_FILE");

  sigset_t all;
  struct stat opened, named;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, NULL);
  int file = open(path, O_RDWR | O_CREAT, 0666);
  CHECK(fstat(file, &opened) == 0 && fcntl(file, F_OFD_SETLKW, &(struct flock){F_WRLCK}) == 0);
  CHECK(stat(path, &named) == 0 && (named.st_size == size || ftruncate(file, size) == 0));

  uint64_t copy[WORDS], sum[WORDS], hash = 0, *pool = copy;
  if (size <= sizeof copy) CHECK(pread(file, copy, size, 0) == size);
  else CHECK((pool = mmap(NULL, size, PROT_READ, MAP_SHARED | MAP_POPULATE, file, 0)) != MAP_FAILED);
  for (size_t at = 0; at < record_words; at += 8) hash += records[at] ^ pool[1 + at];
  fingerprint = hash;

  uint64_t turn = !pool[0];
  const uint64_t *old = pool + 1 + record_words + !turn * count;
  const uint64_t *spare = pool + 1 + record_words + turn * count;
  for (size_t start = 0; start < count; start += WORDS) {
    size_t words = count - start < WORDS ? count - start : WORDS;
    for (size_t at = 0; at < words; at++) sum[at] = old[start + at] + counters[start + at];
    if (memcmp(sum, spare + start, 8 * words) != 0)
      CHECK(pwrite(file, sum, 8 * words, 8 * (spare + start - pool)) > 0);
  }
  CHECK(pwrite(file, &turn, 8, 0) == 8 && close(file) == 0);
}
