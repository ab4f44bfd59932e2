/* Needs no headers, since MSVC's are not to be had. */
void __llvm_profile_initialize(void);
void launch_first(int blocks, void *stream);
int library_work(int number);
char *getenv(const char *name);
void ExitProcess(unsigned status);

#ifdef MANUAL
int __llvm_profile_runtime;
#endif

#ifdef LAUNCH
__declspec(dllexport) int library_work(int number) { return launch_first(2, 0), 0; }
#endif

#ifndef LIBRARY
int main(void) {
#ifdef MANUAL
  if (getenv("START")) __llvm_profile_initialize();
#endif
  for (int number = 0; number < 3; number++) library_work(number);
  if (getenv("ABRUPT")) ExitProcess(0);
  return 0;
}
#endif
