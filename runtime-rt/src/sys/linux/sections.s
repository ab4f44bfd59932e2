/* When the runtime comes first in the link, this section follows the two in pages.s. */
.pushsection __llvm_prf_cnts_end, "awR", %progbits
.balign {page}
.Lprofmill_next_page:
.quad 0
.popsection

.macro profmill_private name
.globl \name
.hidden \name
\name:
.endm

.macro profmill_default name
.weak \name
.hidden \name
\name:
.endm

.macro profmill_bounds section
.weak __start_\section, __stop_\section
.hidden __start_\section, __stop_\section
.quad __start_\section, __stop_\section
.endm

.pushsection .bss.profmill_undefined, "aw", %nobits
.p2align 3
profmill_private __profmill_undefined
profmill_default __llvm_profile_raw_version
profmill_default __llvm_profile_filename
profmill_default __llvm_profile_counter_bias
profmill_default __llvm_profile_bitmap_bias
.zero 8
.popsection

.pushsection .data.profmill_runtime, "aw", %progbits
.p2align 2
profmill_default __llvm_profile_runtime
.long {runtime_mark}
.popsection

.pushsection .data.rel.ro.profmill_symbols, "aw", %progbits
.p2align 3
profmill_private __profmill_symbols
profmill_bounds __llvm_prf_data
profmill_bounds __llvm_prf_cnts
profmill_bounds __llvm_prf_bits
profmill_bounds __llvm_prf_names
profmill_bounds __llvm_prf_vnds
profmill_bounds __llvm_prf_vtab
profmill_bounds __llvm_prf_vns
.quad __llvm_profile_raw_version, __llvm_profile_filename
.quad __llvm_profile_counter_bias, __llvm_profile_bitmap_bias, __llvm_profile_runtime
.weak __llvm_profile_counter_bias_default, __llvm_profile_bitmap_bias_default
.hidden __llvm_profile_counter_bias_default, __llvm_profile_bitmap_bias_default
.quad __llvm_profile_counter_bias_default, __llvm_profile_bitmap_bias_default

profmill_private __profmill_pages
.quad .Lprofmill_counters_piece, .Lprofmill_bitmap_piece, .Lprofmill_next_page

/* Weak, so that neither a static program nor an old C library needs libdl. */
.weak dlopen
profmill_private __profmill_dlopen
.quad dlopen

.weak __msan_scoped_disable_interceptor_checks, __msan_scoped_enable_interceptor_checks
profmill_private __profmill_msan
.quad __msan_scoped_disable_interceptor_checks, __msan_scoped_enable_interceptor_checks
.popsection
