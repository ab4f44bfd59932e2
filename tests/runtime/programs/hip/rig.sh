# Shell functions that build HIP programs for the stand-in, in the current folder. Needs clang 23,
# LLVM 22's linker and bundler, and profmill on the PATH. KIND is how to instrument.

HIP=$(dirname "${BASH_SOURCE[0]}")
DEVICE_LIBRARY=$HIP/../../../../runtime-rt/device/profmill_device.c
KIND=-fprofile-generate
PATH=$PATH:/usr/lib/llvm-22/bin
export LD_LIBRARY_PATH=$PWD
unset __LLVM_PROFILE_RT_INIT_ONCE __PROFMILL_HIP_RUN

# As docs/hip.md has it.
device_library() {
    [ -f profmill_device.bc ] ||
        clang-23 --target=amdgcn-amd-amdhsa -nogpulib -ffreestanding -O2 -emit-llvm -c "$DEVICE_LIBRARY"
}

hip_compiler() {
    clang++-23 -x hip -nogpulib -nogpuinc --no-offload-new-driver -O1 -Qunused-arguments $KIND "$@"
}

# for_both FLAG...: compiles for two architectures, with the device library.
for_both() {
    device_library
    hip_compiler --offload-arch=gfx90a --offload-arch=gfx1100 -Xoffload-linker profmill_device.bc "$@"
}

# kernels NAME FLAG...: makes NAME.o.
kernels() {
    for_both -fPIC -DKERNEL="$1" -c "$HIP/kernels.hip" -o "$1.o" "${@:2}"
}

# many_kernels COUNT: makes first.o, with that many more kernels.
many_kernels() {
    {
        echo '#include "kernels.hip"'
        seq -f 'extern "C" __global__ void kernel%g(int bound) { if (bound) SINK = 1; }' "$1"
    } >many.hip
    for_both -fPIC -DKERNEL=first -DLEAF -I"$HIP" -c many.hip -o first.o
}

# module FILE FLAG...: makes an image with the kernel `loaded`.
module() {
    for_both -DKERNEL=loaded --cuda-device-only "$HIP/kernels.hip" -o "$@"
}

# stand_in FILE FLAG...
stand_in() {
    clang-22 -shared -fPIC -O1 -w "$HIP/stand_in.c" -Wl,-soname,"$1" -o "$@"
}

# link_ours PROGRAM INPUT...
link_ours() {
    clang-23 $KIND -w -o "$@" $(profmill flags hip)
}

# link_llvm PROGRAM INPUT...
link_llvm() {
    # Keeps it from the system's HSA library, which takes time to load and knows nothing of the stand-in.
    touch libhsa-runtime64.so libhsa-runtime64.so.1
    clang-23 $KIND -w -o "$@" -noprofilelib -Wl,-u,__llvm_profile_runtime \
        -Wl,-u,__llvm_profile_offload_register_dynamic_module \
        "$(clang-23 -print-resource-dir)"/lib/linux/libclang_rt.profile_rocm-*.a -ldl -lpthread
}

# programs INPUT...: links the driver and the stand-in as `ours` and as `llvm`.
programs() {
    [ -f libamdhip64.so ] || stand_in libamdhip64.so
    clang-23 $KIND -w -fPIC -c "$HIP/driver.c"
    link_ours ours driver.o "$@" -L. -lamdhip64
    link_llvm llvm driver.o "$@" -L. -lamdhip64
}

# relocatable_kernels NAME...: makes each NAME.o with -fgpu-rdc, and their code in fat.o. clang's
# driver would do it through LTO, but no linker that reads clang 23's summaries is packaged.
relocatable_kernels() {
    device_library
    for name; do
        local flags=(-fgpu-rdc -cuid="$name" --offload-arch=gfx90a -DKERNEL="$name" -c "$HIP/kernels.hip")
        hip_compiler "${flags[@]}" -fPIC --cuda-host-only -o "$name.o"
        hip_compiler "${flags[@]}" --cuda-device-only --no-gpu-bundle-output -o "$name.bc"
        clang-23 --target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -c "$name.bc" -o "$name.device"
    done
    ld.lld -shared --no-undefined -plugin-opt=mcpu=gfx90a "${@/%/.device}" profmill_device.bc -o linked.elf
    clang-offload-bundler -type=o -bundle-align=4096 -input=/dev/null -input=linked.elf -output=linked.bundle \
        -targets=host-x86_64-unknown-linux-gnu,hipv4-amdgcn-amd-amdhsa--gfx90a
    labels() { nm -u "${@:2}" | sed -n "s/.* \($1.*\)/.globl \1; .hidden \1; \1:/p"; }
    {
        echo '.data; .p2align 12'
        labels __hip_fatbin_ "${@/%/.o}"
        echo '.incbin "linked.bundle"; .p2align 3'
        labels __hip_gpubin_handle_ "${@/%/.o}"
        echo '.quad 0'
    } | clang-23 -Qunused-arguments -x assembler -Wa,--noexecstack -c - -o fat.o
}

# lanes NAME FLAG...: makes lanes.so, which runs that kernel's device code on the host.
lanes() {
    hip_compiler --offload-arch=gfx90a --cuda-device-only --no-gpu-bundle-output -S -emit-llvm \
        -DKERNEL="$1" "$HIP/kernels.hip" -o - "${@:2}" |
        sed -E -e '/^target |^attributes |^@llvm\.|^@__(llvm_profile_sections|start|stop)_/d' \
            -e 's/ addrspace\([0-9]\)| amdgpu_kernel| #[0-9]+//g' -e 's/addrspacecast/bitcast/g' \
            -e 's/llvm\.amdgcn\.workgroup\.id\.x/block_index/; s/llvm\.amdgcn\.workitem\.id\.x/thread_index/' >lanes.ll
    clang-23 -shared -fPIC -w -I"$HIP/lanes" -I"${DEVICE_LIBRARY%/*}" lanes.ll "$HIP/lanes/lanes.c" -ldl -o lanes.so
}
