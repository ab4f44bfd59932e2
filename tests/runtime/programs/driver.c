/* Does what its arguments say, in order. Tests then check how often `tick` was counted. */
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef _WIN32
#include <windows.h>
#else
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/resource.h>
#include <sys/wait.h>
#endif

#include "profmill_rt.h"

#define CHECK(holds) ((holds) ? (void)0 : (fprintf(stderr, "failed: %s\n", #holds), _exit(99)))

static volatile int sink;
void tick(void) { sink++; }
void first(void) { sink++; }
void second(void) { sink++; }
void third(void) { sink++; }
void (*volatile targets[])(void) = {first, second, third};
void call(int target) { targets[target](); }

#ifdef WIDE
/* 2,000 functions with an indirect call each, so that a profile spans many pages. */
#define TEN(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7) X(n##8) X(n##9)
#define HUNDRED(X, n) TEN(X, n##0) TEN(X, n##1) TEN(X, n##2) TEN(X, n##3) TEN(X, n##4) \
  TEN(X, n##5) TEN(X, n##6) TEN(X, n##7) TEN(X, n##8) TEN(X, n##9)
#define THOUSAND(X, n) HUNDRED(X, n##0) HUNDRED(X, n##1) HUNDRED(X, n##2) HUNDRED(X, n##3) \
  HUNDRED(X, n##4) HUNDRED(X, n##5) HUNDRED(X, n##6) HUNDRED(X, n##7) HUNDRED(X, n##8) \
  HUNDRED(X, n##9)
#define DEFINE(n) void wide##n(int target) { targets[target](); }
#define CALL(n) wide##n(target);
THOUSAND(DEFINE, 0) THOUSAND(DEFINE, 1)
static void sweep(int target) { THOUSAND(CALL, 0) THOUSAND(CALL, 1) }
#else
static void sweep(int target) { call(target); }
#endif

#ifdef MANUAL
int __llvm_profile_runtime;
#endif

/* Leaves stack that MemorySanitizer holds to be uninitialized. */
static void use_stack(void) {
  char unset[60000];
  sink = (long)unset;
}

static void tick_times(int times) {
  while (times--) tick();
}

/* Lets the test act, and goes on when it closes or writes to stdin. */
static void pause_for_test(void) {
  char byte;
  CHECK(write(1, "\n", 1) == 1);
  while (read(0, &byte, 1) < 0 && errno == EINTR) {}
}

static void save_buffer(const char *path) {
  uint64_t size = __llvm_profile_get_size_for_buffer();
  char *buffer = malloc(size + 1);
  buffer[size] = 42;
  CHECK(__llvm_profile_write_buffer(buffer) == 0 && buffer[size] == 42);
  FILE *file = fopen(path, "wb");
  CHECK(fwrite(buffer, 1, size, file) == size && fclose(file) == 0);
}

static void load_buffer(const char *path) {
  static char buffer[1 << 20];
  uint64_t size = fread(buffer, 1, sizeof buffer, fopen(path, "rb"));
  CHECK(__llvm_profile_check_compatibility(buffer, 100) != 0);
  CHECK(__llvm_profile_merge_from_buffer(buffer + 8, size - 8) != 0);
  CHECK(__llvm_profile_check_compatibility(buffer, size) == 0);
  CHECK(__llvm_profile_merge_from_buffer(buffer, size) == 0);
}

static void describe(void) {
  const char *data = __llvm_profile_begin_data(), *data_end = __llvm_profile_end_data();
  const char *counters = __llvm_profile_begin_counters(), *end = __llvm_profile_end_counters();
  CHECK(__llvm_profile_get_data_size(data, data_end) == (uint64_t)(data_end - data));
  CHECK(__llvm_profile_get_num_counters(counters, end) * __llvm_profile_counter_entry_size() ==
        __llvm_profile_get_counters_size(counters, end));
  CHECK(__llvm_profile_get_num_padding_bytes(13) == 3);
  CHECK(__llvm_profile_hip_collect_device_data() == 0);
  printf("%s %s %llx %llx %d %d\n", __llvm_profile_get_filename(), __llvm_profile_get_path_prefix(),
         (unsigned long long)__llvm_profile_get_magic(),
         (unsigned long long)__llvm_profile_get_version(),
         (int)__llvm_profile_get_num_data(data, data_end),
         __llvm_profile_is_continuous_mode_enabled());
}

static void *library;
#ifdef _WIN32
static void open_library(const char *path) {
  CHECK(library = LoadLibraryA(path));
  ((int (*)(int))GetProcAddress(library, "library_work"))(1);
}
static void close_library(void) { FreeLibrary(library); }
static void die(void) { TerminateProcess(GetCurrentProcess(), 9); }
#else
static void open_library(const char *path) {
  CHECK(library = dlopen(path, RTLD_NOW));
  ((int (*)(int))dlsym(library, "library_work"))(1);
}
static void close_library(void) { dlclose(library); }
static void die(void) { raise(SIGKILL); }

/* The child does the rest of the arguments first, and then the parent. */
static void fork_and_wait(void) {
  int status = 0;
  if (fork()) CHECK(wait(&status) > 0 && status == 0);
}

/* A user namespace lets any user do it. */
static void enter_jail(const char *folder) {
  CHECK(chroot(folder) == 0 || (unshare(CLONE_NEWUSER) == 0 && chroot(folder) == 0));
  CHECK(chdir("/") == 0);
}

/* From now on no file opens, as for a server that has given up root. */
static void enter_sandbox(void) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) == 0);
}

/* That many children do the rest of the arguments at once. The parent then ends. */
static void fork_many(int children) {
  for (int child = 0; child < children; child++)
    if (fork() == 0) return;
  for (int status; children--;) CHECK(wait(&status) > 0 && status == 0);
  exit(0);
}

/* Closes all descriptors, as daemons do, and gives their numbers to another file. */
static void reuse_descriptors(const char *path) {
  int other = fileno(fopen(path, "w+"));
  for (int descriptor = 3; descriptor < 100; descriptor++) dup2(other, descriptor);
}

static void *write_often(void *unused) {
  for (int round = 0; round < 100; round++) {
    call(round % 3);
    CHECK(__llvm_profile_write_file() == 0);
  }
  return unused;
}

/* Forks while other threads hold the runtime's lock. */
static void contend(void) {
  pthread_t threads[3];
  for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, write_often, NULL);
  for (int i = 0; i < 10; i++) {
    int status;
    if (fork() == 0) _exit(__llvm_profile_write_file());
    CHECK(wait(&status) > 0 && status == 0);
  }
  for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
}

/* Passes the signal on to an earlier handler, as tokio does. */
static struct sigaction earlier;
static void pass_on(int signal, siginfo_t *info, void *context) {
  if (earlier.sa_handler != SIG_DFL) earlier.sa_sigaction(signal, info, context);
}
#endif

int main(int count, char **words) {
  for (char **next = words + 1; *next;) {
    const char *word = *next++;
#define ON(name) else if (strcmp(word, name) == 0)
    if (strcmp(word, "tick") == 0) tick_times(atoi(*next++));
    ON("call") call(atoi(*next++));
    ON("sweep") sweep(atoi(*next++));
    ON("stack") use_stack();
    ON("pause") pause_for_test();
    ON("exit") exit(atoi(*next++));
    ON("die") die();
    ON("chdir") CHECK(chdir(*next++) == 0);
    ON("run") CHECK(system(*next++) == 0);
    ON("open") open_library(*next++);
    ON("close") close_library();
    ON("write") CHECK(__llvm_profile_write_file() == 0);
    ON("dump") CHECK(__llvm_profile_dump() == 0);
    ON("reset") __llvm_profile_reset_counters();
    ON("set-dumped") __llvm_profile_set_dumped();
    ON("name") __llvm_profile_set_filename(*next++);
    ON("default-name") __llvm_profile_set_filename(NULL);
    ON("initialize") __llvm_profile_initialize();
    ON("continuous") __llvm_profile_enable_continuous_mode();
    ON("dir-mode") __llvm_profile_set_dir_mode(strtol(*next++, NULL, 8));
    ON("stream") CHECK(__llvm_profile_set_file_object(fopen(*next++, "wb"), 0) == 0);
    ON("merge-stream") CHECK(__llvm_profile_set_file_object(fopen(*next++, "a+b"), 1) == 0);
    ON("update-stream") CHECK(__llvm_profile_set_file_object(fopen(*next++, "w+b"), 1) == 0);
    ON("save") save_buffer(*next++);
    ON("load") load_buffer(*next++);
    ON("describe") describe();
#ifndef _WIN32
    ON("fork") fork_and_wait();
    ON("spawn") (fork() ? (void)wait(NULL) : _exit(0));
    ON("forks") fork_many(atoi(*next++));
    ON("jail") enter_jail(*next++);
    ON("sandbox") enter_sandbox();
    ON("give-up-root") CHECK(getuid() != 0 || setuid(65534) == 0);
    ON("reuse-descriptors") reuse_descriptors(*next++);
    ON("daemon") (fork() ? _exit(0) : (void)0);
    ON("die-with-parent") prctl(PR_SET_PDEATHSIG, SIGKILL);
    ON("set") CHECK(setenv(*next++, "yes", 1) == 0);
    ON("contend") contend();
    ON("raise") raise(atoi(*next++));
    ON("limit") setrlimit(RLIMIT_FSIZE, &(struct rlimit){atol(*next++), RLIM_INFINITY});
    ON("handle-term")
      sigaction(SIGTERM, &(struct sigaction){.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO},
                &earlier);
#endif
    else CHECK(!"a known word");
  }
}
