//! Which of LLVM's tools the command stands in for, going by the name that it was started under.

use std::path::Path;
use std::sync::LazyLock;

static NAME: LazyLock<String> = LazyLock::new(|| {
    let program = std::env::args_os().next().unwrap_or_default();
    Path::new(&program).file_name().unwrap_or_default().to_string_lossy().into_owned()
});

pub fn is_llvm_profdata() -> bool {
    NAME.starts_with("llvm-profdata")
}

pub fn is_llvm_cov() -> bool {
    NAME.starts_with("llvm-cov")
}
