/* Only weak references. A definition here would take the place of one in the whole runtime. */
.macro profmill_address name
.weak \name
.hidden \name
.quad \name
.endm

.pushsection .data.rel.ro.profmill_addresses, "aw", %progbits
.p2align 3
.globl __profmill_addresses, __profmill_header
.hidden __profmill_addresses, __profmill_header
__profmill_addresses:
.irp section, data, cnts, bits, names, vnds, vtab, vns
profmill_address __start___llvm_prf_\section
profmill_address __stop___llvm_prf_\section
.endr
profmill_address __llvm_profile_raw_version
__profmill_header:
profmill_address __ehdr_start
.popsection
