//! Not a module of this crate: the project's own rustc compiles it, and it is linked into each
//! program on Linux. So it keeps to old Rust, and calls nothing but the C library.

#![no_std]

/// Continuous mode needs it, and a test binary with no function of its own would lack it.
#[no_mangle]
pub static mut __llvm_profile_counter_bias: i64 = 0;

/// Lets a test that nextest has started do what our runner would do for it, in the folder that
/// `runs.rs` describes. Starting the runner takes as long as a small test does.
///
/// Only glibc gives a constructor the arguments, and an exit handler the status.
#[cfg(target_env = "gnu")]
mod enrolment {
    type Text = *const u8;

    const LONGEST_PATH: usize = 4096;
    const FOLDER_VARIABLE: Text = b"PROFMILL_TEST_RUNS\0".as_ptr();
    const PATTERN_VARIABLE: Text = b"LLVM_PROFILE_FILE\0".as_ptr();

    /// The path of this try's file, and the process that made it.
    static mut TRY: [u8; LONGEST_PATH] = [0; LONGEST_PATH];
    static mut PROCESS: i32 = 0;

    /// Before the profile runtime's constructor, which reads the pattern.
    #[used]
    #[link_section = ".init_array.00001"]
    static CONSTRUCTOR: unsafe extern "C" fn(i32, *const Text) = enrol;

    extern "C" {
        fn basename(path: Text) -> Text;
        fn close(file: i32) -> i32;
        fn dprintf(file: i32, format: Text, ...) -> i32;
        fn fclose(stream: *mut u8) -> i32;
        fn fgets(line: *mut u8, size: i32, stream: *mut u8) -> Text;
        fn fopen(path: Text, mode: Text) -> *mut u8;
        fn fputc(byte: i32, stream: *mut u8) -> i32;
        fn getenv(name: Text) -> Text;
        fn getpid() -> i32;
        fn mkstemp(template: *mut u8) -> i32;
        fn on_exit(handler: unsafe extern "C" fn(i32), argument: usize) -> i32;
        fn setenv(name: Text, value: Text, replace: i32) -> i32;
        fn snprintf(text: *mut u8, size: usize, format: Text, ...) -> i32;
        fn strcmp(one: Text, other: Text) -> i32;
        fn unsetenv(name: Text) -> i32;
    }

    unsafe extern "C" fn enrol(_count: i32, words: *const Text) {
        let folder = getenv(FOLDER_VARIABLE);
        if folder.is_null() {
            return;
        }
        let mut text = [0; LONGEST_PATH];
        let text = text.as_mut_ptr();
        snprintf(text, LONGEST_PATH, b"%s/labels/%s\0".as_ptr(), folder, basename(*words));
        let labelled = fopen(text, b"r\0".as_ptr());
        if labelled.is_null() {
            return;
        }
        let label = fgets(text, LONGEST_PATH as i32, labelled);
        fclose(labelled);

        let mut word = words;
        while !(*word).is_null() {
            let next = word.add(1);
            if strcmp(*word, b"--list\0".as_ptr()) == 0 {
                setenv(PATTERN_VARIABLE, b"/dev/null\0".as_ptr(), 1);
            } else if strcmp(*word, b"--exact\0".as_ptr()) == 0 && !(*next).is_null() {
                return start(folder, label, *next);
            }
            word = next;
        }
    }

    unsafe fn start(folder: Text, label: Text, test: Text) {
        let path = core::ptr::addr_of_mut!(TRY).cast();
        snprintf(path, LONGEST_PATH, b"%s/tries/XXXXXX\0".as_ptr(), folder);
        let file = mkstemp(path);
        if file < 0 {
            return;
        }
        dprintf(file, b"%s %s\0".as_ptr(), label, test);
        close(file);

        let mut pattern = [0; LONGEST_PATH];
        let format = b"%s/profiles/%s-%%p-%%m%%c.profraw\0".as_ptr();
        snprintf(pattern.as_mut_ptr(), LONGEST_PATH, format, folder, basename(path));
        setenv(PATTERN_VARIABLE, pattern.as_ptr(), 1);
        unsetenv(FOLDER_VARIABLE);
        PROCESS = getpid();
        on_exit(end, 0);
    }

    unsafe extern "C" fn end(status: i32) {
        // A forked child inherits this handler.
        if status == 0 && getpid() == PROCESS {
            let file = fopen(core::ptr::addr_of!(TRY).cast(), b"a\0".as_ptr());
            if !file.is_null() {
                fputc(0, file);
                fclose(file);
            }
        }
    }
}
