/* Takes the place of the two calls that change a profile, to fail the one numbered FAULT_AT.
 * FAULT=kill stops at a page boundary, as the kernel does. FAULT=full is a disk that stays full. */
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int calls;

static int is_due(const char *fault) {
  const char *chosen = getenv("FAULT");
  return chosen && strcmp(chosen, fault) == 0 && ++calls >= atoi(getenv("FAULT_AT"));
}

ssize_t pwrite(int file, const void *bytes, size_t size, off_t offset) {
  off_t boundary = (offset + size / 2) / 4096 * 4096;
  int kill = is_due("kill"), full = is_due("full");
  if (kill || full) size = boundary > offset ? boundary - offset : 0;
  ssize_t written = syscall(SYS_pwrite64, file, bytes, size, offset);
  if (kill) raise(SIGKILL);
  return full && size == 0 ? (errno = ENOSPC, -1) : written;
}

int ftruncate(int file, off_t size) {
  if (is_due("kill")) raise(SIGKILL);
  return syscall(SYS_ftruncate, file, size);
}
