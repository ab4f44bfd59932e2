#include "app.h"
#include <stdlib.h>

static void changed(long unit) { spin(unit); }

static void handle(Store &store, long unit) {
  spin(2 * unit);
  store.put(twice(parser::parse(2, unit)), changed);
}

int main(int count, char **words) {
  long unit = count > 1 ? atol(words[1]) : 0;
  Store store(unit);
  for (int request = 0; request < 10; request++)
    handle(store, unit);
  spin(10 * unit);
}
