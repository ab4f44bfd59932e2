/* Lets instrumented objects link with no runtime. */
void __llvm_profile_instrument_target(void) {}
void __llvm_profile_instrument_memop(void) {}
