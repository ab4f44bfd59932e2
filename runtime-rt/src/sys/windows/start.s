/* An object of its own in the archive, which the linker takes only if the program does not define
   this symbol. COFF has no weak definition for which a linker would take a member. */
.data
.p2align 3
.globl __llvm_profile_runtime
__llvm_profile_runtime:
.long {runtime_mark}, 0
/* Brings in the runtime. */
.quad __profmill_symbols
