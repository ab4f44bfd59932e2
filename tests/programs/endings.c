/* Calls `tick` seven times, then ends as its first argument says. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int library_work(int number);

volatile int ticks;
void tick(void) { ticks += library_work(ticks & 1); }
void last(void) { puts("exit handler"); }
__attribute__((constructor)) void first(void) { ticks = 0; }

int descend(int depth) {
  volatile char frame[4000];
  for (int i = 0; i < 4000; i++) frame[i] = -1;
  return descend(depth + 1) + frame[depth % 4000];
}

int main(int count, char **words) {
  const char *how = count > 1 ? words[1] : "";
  for (int i = 0; i < 7; i++) tick();
  atexit(last);
  if (!strcmp(how, "exit")) exit(200);
  if (!strcmp(how, "abort")) abort();
  if (!strcmp(how, "overflow")) return descend(0);
  if (!strcmp(how, "sleep")) sleep(1000);
  if (!strcmp(how, "read")) return getchar();
  if (!strcmp(how, "open")) return !fopen(words[2], "w");
  if (!strcmp(how, "variable")) return !getenv(words[2]);
  if (!strcmp(how, "spin")) {
    fclose(fopen("spinning", "w") ?: stdin);
    for (;;) ticks++;
  }
  if (!strcmp(how, "hoard")) {
    for (void *volatile block; (block = malloc(1 << 16));) {}
    abort();
  }
  return 3;
}
