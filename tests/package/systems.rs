//! The package on other Linux systems, each of which is a root folder with only its C library.

use profmill_tests::servers::Server;
use profmill_tests::tools_dir;

use crate::installation::unpacked;

/// `set_up` fills `root`, and sets `CC` to a command that links programs for it.
fn main_job_works_on(set_up: &str) {
    let sandbox = unpacked();
    let server = Server::profmill(&mut sandbox.command("exec profmill serve"));
    let url = server.url.replace("127.0.0.1", "localhost");
    sandbox.run(&format!(
        r#". ./use; mkdir -p root/{{bin,dev,etc,lib,lib64,tmp}}; cp "$PREFIX/bin/profmill" root/bin
        {set_up}
        cp "$PROGRAMS"/../runtime/programs/{{work,library}}.c root; cd root
        $CC -w -fprofile-instr-generate -fcoverage-mapping -fcoverage-compilation-dir=/ \
            work.c library.c $(profmill flags clang) -o bin/app
        inside() {{ unshare -rm sh -ec 'mount --rbind /dev dev; exec unshare --root=. "$@"' sh "$@"; }}
        for pattern in %p %m %m%c; do
            LLVM_PROFILE_FILE=runs/$pattern.profraw LLVM_PROFILE_VERBOSE=1 inside /bin/app 2>&1 |
                grep 'profmill: profiling'
        done
        inside /bin/profmill cov report bin/app runs -o lcov.info
        grep -x FNDA:2700,library_work lcov.info

        echo 127.0.0.1 localhost > etc/hosts
        echo 'hosts: plug_in [UNAVAIL=return] files' > etc/nsswitch.conf
        export PROFMILL_URL={url} NO_PROXY=localhost; unset ACTIONS_ID_TOKEN_REQUEST_URL
        inside /bin/profmill upload runs --build app --journal /
        inside /bin/profmill download app -o merged
        profmill show merged --function library_work | grep -F 'count: 2700'"#
    ));
}

#[test]
fn glibc_2_17() {
    let system = tools_dir().join("glibc-2.17/x86_64-conda-linux-gnu/sysroot");
    main_job_works_on(&format!(
        r#"SYSTEM={system:?}; cp -L "$SYSTEM"/lib64/{{ld-linux-x86-64.so.2,libc.so.6,libpthread.so.0}} root/lib64
        ln -s "$SYSTEM" system; gcc=$(dirname "$(gcc -print-libgcc-file-name)")
        CC="clang-22 --sysroot=../system --gcc-install-dir=$gcc -static-libgcc -unwindlib=none""#
    ));
}

#[test]
fn musl() {
    main_job_works_on(
        r#"cp -L /lib/ld-musl-x86_64.so.1 root/lib; musl=/usr/lib/x86_64-linux-musl
        CC="clang-22 --target=x86_64-linux-musl -nostdlibinc -isystem ${musl/lib/include} -B$musl -L$musl
            --gcc-install-dir=$(dirname "$(gcc -print-libgcc-file-name)") -static-libgcc -unwindlib=none""#,
    );
}
