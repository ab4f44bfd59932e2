; Linked with a program's bitcode, this hands its sections to the runtime. lli gives the bounds of
; a section only to the module that has it.

@__start___llvm_prf_data = extern_weak global i8
@__stop___llvm_prf_data = extern_weak global i8
@__start___llvm_prf_cnts = extern_weak global i8
@__stop___llvm_prf_cnts = extern_weak global i8
@__start___llvm_prf_bits = extern_weak global i8
@__stop___llvm_prf_bits = extern_weak global i8
@__start___llvm_prf_names = extern_weak global i8
@__stop___llvm_prf_names = extern_weak global i8
@__start___llvm_prf_vtab = extern_weak global i8
@__stop___llvm_prf_vtab = extern_weak global i8
@__start___llvm_prf_vns = extern_weak global i8
@__stop___llvm_prf_vns = extern_weak global i8

@__llvm_profile_raw_version = weak hidden constant i64 0
@__llvm_profile_filename = weak hidden constant i8 0

; A `struct profmill_sections`.
@profmill.sections = private constant [16 x ptr] [
  ptr @__start___llvm_prf_data, ptr @__stop___llvm_prf_data,
  ptr @__start___llvm_prf_cnts, ptr @__stop___llvm_prf_cnts,
  ptr @__start___llvm_prf_bits, ptr @__stop___llvm_prf_bits,
  ptr @__start___llvm_prf_names, ptr @__stop___llvm_prf_names,
  ptr null, ptr null,
  ptr @__start___llvm_prf_vtab, ptr @__stop___llvm_prf_vtab,
  ptr @__start___llvm_prf_vns, ptr @__stop___llvm_prf_vns,
  ptr @__llvm_profile_raw_version, ptr @__llvm_profile_filename
]

@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [
  { i32, ptr, ptr } { i32 0, ptr @profmill.register, ptr null }
]

; When `main` returns, the code is unmapped before the runtime's exit handler runs. When the
; program calls `exit`, only that handler runs.
@llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [
  { i32, ptr, ptr } { i32 0, ptr @profmill.unregister, ptr null }
]

; Defined once the modules are linked: see timers.rs.
declare void @profmill.start_timers()
declare i32 @__llvm_profile_register_sections(ptr)
declare i32 @__llvm_profile_unregister_sections(ptr)

define private void @profmill.register() {
  call void @profmill.start_timers()
  call i32 @__llvm_profile_register_sections(ptr @profmill.sections)
  ret void
}

define private void @profmill.unregister() {
  call i32 @__llvm_profile_unregister_sections(ptr @profmill.sections)
  ret void
}
