/* Each hook passes on the stack pointer, which points at its return address. They are protected:
   this module always reaches its own, and so do libraries that were linked without the runtime. */
.macro profmill_hook name, target
.globl \name
.protected \name
.type \name, @function
.p2align 4
\name:
mov rdx, rsp
jmp qword ptr [rip + \target]
.size \name, . - \name
.endm

.pushsection .text.profmill_timers, "ax", @progbits
profmill_hook __cyg_profile_func_enter, {enter}
profmill_hook __cyg_profile_func_exit, {exit}

/* What `profmill flags --timers` asks the linker for. */
.globl __profmill_timers
.hidden __profmill_timers
__profmill_timers:
ret
.popsection

.pushsection .data.rel.ro.profmill_dlsym, "aw", @progbits
.p2align 3
.weak dlsym
.globl __profmill_dlsym
.hidden __profmill_dlsym
__profmill_dlsym:
.quad dlsym
.popsection

/* By this the copies find each other, whatever their modules export. */
.pushsection .note.profmill, "a", @note
.p2align 2
.long 9, 4, {note_type}
.asciz "profmill"
.p2align 2
.long {interface} - .
.popsection
