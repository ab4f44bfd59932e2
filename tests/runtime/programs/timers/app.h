// A program in three parts: app.cpp, the static library parser.cpp, the shared library store.cpp.
// Each function waits for a multiple of `unit` microseconds.
#pragma once
#include "spin.h"

namespace parser {
int parse(int depth, long unit);
}

class Store {
public:
  explicit Store(long unit);
  ~Store();
  void put(int value, void (*changed)(long unit));

private:
  long unit;
  int sum = 0;
};

template <typename T> T twice(T value) { return value + value; }
