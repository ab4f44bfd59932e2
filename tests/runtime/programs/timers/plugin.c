// Built twice, with two names of one length, so that the second can take the first's addresses.
static volatile int sink;

static void NAME(void) { sink += *(volatile const char *)__func__; }

void work(void) { NAME(); }

__attribute__((constructor)) static void opened(void) { sink++; }

__attribute__((destructor)) static void closed(void) { sink++; }
