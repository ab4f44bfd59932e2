/* The linker sorts the pieces of a section by what follows the `$`, and the compiler's are `$M`. */
.macro profmill_bounds name, flags, lead=8
.section \name\()$A, "\flags"
.p2align 3
.zero \lead
profmill\name\().start:
.section \name\()$Z, "\flags"
profmill\name\().end:
.byte 0
.endm

/* Zeros lead each section, so that the linker cannot drop an empty piece. */
profmill_bounds .lprfd, dw
profmill_bounds .lprfc, dw
profmill_bounds .lprfb, dw
/* llvm-cov reads this section from the binary, and skips exactly one byte. */
profmill_bounds .lprfn, dr, 1
profmill_bounds .lprfnd, dw

.macro profmill_default name
.weak \name
.set \name, __profmill_undefined
.endm

.data
.p2align 3
.globl __profmill_undefined
__profmill_undefined:
.zero 16
profmill_default __llvm_profile_raw_version
profmill_default __llvm_profile_filename
profmill_default __llvm_profile_counter_bias
profmill_default __llvm_profile_bitmap_bias

/* lld replaces this with the build ID, if it makes one. GNU ld cannot leave a symbol undefined. */
.section .rdata$__buildid, "dr", discard, __buildid
.globl __buildid
__buildid:
.zero 16

.section .rdata, "dr"
.p2align 3
.globl __profmill_symbols
__profmill_symbols:
.quad profmill.lprfd.start, profmill.lprfd.end
.quad profmill.lprfc.start, profmill.lprfc.end
.quad profmill.lprfb.start, profmill.lprfb.end
.quad profmill.lprfn.start, profmill.lprfn.end
.quad profmill.lprfnd.start, profmill.lprfnd.end
/* Compilers do not profile vtables on Windows. */
.quad 0, 0, 0, 0
.quad __llvm_profile_raw_version, __llvm_profile_filename
.quad __llvm_profile_counter_bias, __llvm_profile_bitmap_bias, __llvm_profile_runtime
.quad 0, 0

/* Touches each page of a frame of RAX bytes, in order. MinGW has it only under another name. */
.text
__chkstk:
    push rcx
    push rax
    lea rcx, [rsp + 24]
2:  cmp rax, 4096
    jb 3f
    sub rcx, 4096
    test [rcx], al
    sub rax, 4096
    jmp 2b
3:  sub rcx, rax
    test [rcx], al
    pop rax
    pop rcx
    ret
