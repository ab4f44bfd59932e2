int halve(int number) { return number / 2; }
int triple(int number) { return 3 * number + 1; }
static int (*volatile steps[])(int) = {halve, triple};

int library_work(int number) { return steps[number & 1](number); }
