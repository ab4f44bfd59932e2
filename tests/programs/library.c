int from_library(int value) { return value % 2 ? value : value / 2; }
