#include "app.h"

Store::Store(long unit) : unit(unit) { spin(5 * unit); }

Store::~Store() { spin(5 * unit); }

void Store::put(int value, void (*changed)(long unit)) {
  spin(3 * unit);
  sum += twice(value);
  changed(unit);
}
