/* Stands in for MSVC's libcmt.lib, which cannot be had without Visual Studio: it runs constructors,
 * and leaves the rest to the system's C library. As in the real one, a DLL has its own exit handlers. */
typedef void (*Function)(void);

#pragma section(".CRT$XCA", read)
#pragma section(".CRT$XCZ", read)
__declspec(allocate(".CRT$XCA")) static Function first_constructor;
__declspec(allocate(".CRT$XCZ")) static Function last_constructor;

int _crt_atexit(Function);
void exit(int);
int main(void);

static int is_library, handler_count;
static Function handlers[32];

int atexit(Function handler) {
  return is_library ? (handlers[handler_count++] = handler, 0) : _crt_atexit(handler);
}

static void construct(void) {
  for (Function volatile *next = &first_constructor; next != &last_constructor; next++)
    if (*next) (*next)();
}

#ifdef LIBRARY
int _DllMainCRTStartup(void *module, unsigned reason, void *reserved) {
  if (reason == 1) is_library = 1, construct();
  while (reason == 0 && handler_count) handlers[--handler_count]();
  return 1;
}
#else
void mainCRTStartup(void) {
  construct();
  exit(main());
}
#endif
