// Runs the case that its first argument names. It uses no templates, which would be timed too.
#include "spin.h"
#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define INLINED __attribute__((always_inline)) inline

extern "C" {
char **arguments;
volatile long sink;

APART void leaf() { sink = sink + 1; }
APART void roomy() {
  volatile char buffer[20000];
  buffer[sink & 1] = 1;
  leaf();
}

void descend(long levels) {
  if (levels > 1)
    descend(levels - 1);
  else
    leaf();
}
void recursion() {
  descend(atol(arguments[0]));
  leaf();
}

APART void many(long, long, long, long, long, long, long a, long b) { sink = a + b, leaf(); }
INLINED void within() { many(1, 2, 3, 4, 5, 6, sink, 8), leaf(); }
int compare(const void *, const void *) { return leaf(), 0; }
void frames() {
  within();
  *(volatile char *)alloca(100 + (sink & 1)) = 1;
  within();
  roomy();
  int pair[2] = {};
  qsort(pair, 2, sizeof *pair, compare);
}

APART void thrower(int levels) {
  if (levels == 0)
    throw 1;
  thrower(levels - 1);
  sink = 0;
}
APART void other_thrower() {
  if (sink >= 0)
    throw 2;
}
INLINED void inlined_thrower() { thrower(0); }
INLINED void inlined_catcher() {
  for (int round = 0; round < 3; round++) {
    try {
      inlined_thrower();
    } catch (int) {
      leaf();
    }
  }
}
void (*volatile through_pointer[])() = {other_thrower, roomy, other_thrower, leaf};
APART void exceptions() {
  try {
    thrower(2);
  } catch (int) {
    spin(20000);
  }
  roomy();
  for (auto &function : through_pointer) {
    try {
      function();
    } catch (int) {
    }
  }
  for (int round = 0; round < 2; round++)
    inlined_catcher();
  leaf();
}

jmp_buf landing;
APART void jumper(int levels, bool announced) {
  if (levels == 0)
    announced ? longjmp(landing, 1) : _longjmp(landing, 1);
  jumper(levels - 1, announced);
  sink = 0;
}
INLINED void inlined_jumper() { jumper(1, true); }
void jumps() {
  if (!setjmp(landing))
    inlined_jumper();
  spin(20000);
  roomy();
  if (!setjmp(landing))
    jumper(1, false);
  leaf();
}

pthread_barrier_t started;
void *returns(void *) { return leaf(), nullptr; }
APART void quit() { pthread_exit(nullptr); }
void *quits(void *) { return quit(), nullptr; }
APART void wait_for_good() {
  pthread_barrier_wait(&started);
  pause();
}
void *outlives(void *) { return wait_for_good(), nullptr; }
void *keeps_calling(void *) {
  for (;;)
    sink = (long)descend, descend(3);
}
void threads() {
  pthread_t thread;
  for (int round = 0; round < 200; round++) {
    pthread_create(&thread, nullptr, round % 2 ? returns : quits, nullptr);
    pthread_join(thread, nullptr);
  }
  pthread_barrier_init(&started, nullptr, 2);
  pthread_create(&thread, nullptr, outlives, nullptr);
  pthread_barrier_wait(&started);
  spin(20000);
}
void busy_at_exit() {
  pthread_t thread;
  pthread_create(&thread, nullptr, keeps_calling, nullptr);
  while (sink == 0) {
  }
  spin(5000);
}

APART void in_child() { leaf(); }
void forks() {
  leaf();
  if (fork() == 0)
    return in_child();
  wait(nullptr);
}

APART void exits() { exit(0); }

// Ends only by a signal, after some writes on the way.
void serves() {
  for (int request = 0; request < 3; request++)
    recursion(), raise(SIGUSR1), usleep(5000);
  recursion();
  raise(SIGTERM);
}

volatile long handled;
APART void in_handler() { handled = handled + 1; }
void handler(int) { in_handler(); }
sigjmp_buf out_of_handler;
void leaving_handler(int) { siglongjmp(out_of_handler, 1); }
APART void interrupted(int signal) { raise(signal), leaf(); }
// The handlers' stack lies above the frames that they interrupt.
void signal_stack() {
  char room[1 << 16];
  stack_t stack = {room, 0, sizeof room};
  sigaltstack(&stack, nullptr);
  struct sigaction action = {};
  action.sa_flags = SA_ONSTACK;
  action.sa_handler = handler;
  sigaction(SIGUSR1, &action, nullptr);
  action.sa_handler = leaving_handler;
  sigaction(SIGUSR2, &action, nullptr);
  interrupted(SIGUSR1);
  if (!sigsetjmp(out_of_handler, 1))
    interrupted(SIGUSR2);
  leaf();
}
// Most of these signals arrive inside a hook.
void signal_storm() {
  signal(SIGALRM, handler);
  itimerval often = {{0, 100}, {0, 100}}, never = {};
  setitimer(ITIMER_REAL, &often, nullptr);
  while (handled < 300)
    leaf();
  setitimer(ITIMER_REAL, &never, nullptr);
  printf("%ld %ld\n", handled, sink);
}

// And these leave it for good.
void jump_storm() {
  signal(SIGALRM, leaving_handler);
  itimerval soon = {{0, 0}, {0, 50}};
  for (handled = 0; handled < 300; handled = handled + 1) {
    if (!sigsetjmp(out_of_handler, 1)) {
      setitimer(ITIMER_REAL, &soon, nullptr);
      for (;;)
        leaf();
    }
  }
  roomy();
}

ucontext_t home, away;
APART void yield() { swapcontext(&away, &home); }
void coroutine() {
  for (;;)
    leaf(), yield();
}
void coroutines() {
  getcontext(&away);
  away.uc_stack = {malloc(1 << 20), 0, 1 << 20};
  makecontext(&away, coroutine, 0);
  for (int round = 0; round < 1000; round++)
    swapcontext(&home, &away), roomy();
  free(away.uc_stack.ss_sp);
  leaf();
}

// Prints where each was loaded.
void plugins() {
  for (char **name = arguments; *name; name++) {
    void *library = dlopen(*name, RTLD_NOW);
    void (*work)() = (void (*)())dlsym(library, "work");
    printf("%p\n", (void *)work);
    work();
    dlclose(library);
  }
}
}

UNTIMED int main(int, char **words) {
  arguments = words + 2;
#define CASE(name) strcmp(words[1], #name) == 0 ? (chosen = name):
  void (*volatile chosen)();
  CASE(recursion) CASE(frames) CASE(exceptions) CASE(jumps) CASE(threads) CASE(busy_at_exit)
  CASE(forks) CASE(exits) CASE(signal_stack) CASE(signal_storm) CASE(coroutines) CASE(plugins)
  CASE(serves) CASE(jump_storm) chosen = abort;
  chosen();
}
