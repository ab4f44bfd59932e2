//! What the command says on stderr. A closed stderr must not fail the job, so errors are dropped.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::Mutex;

pub use profmill_analyzer::words::{count, some_of};
use profmill_analyzer::{Error, Remedy};

fn say(prefix: &str, message: impl Display) {
    // One write, so that the lines of parallel jobs do not mix.
    let _ = io::stderr().write_all(format!("{prefix}: {message}\n").as_bytes());
}

pub fn status(message: impl Display) {
    say("profmill", message);
}

pub fn warning(message: impl Display) {
    say("warning", message);
}

/// For what a watch may meet in each of its rounds.
pub fn warning_once(message: String) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if SAID.lock().expect("no panic").insert(message.clone()) {
        warning(message);
    }
}

pub fn error(message: impl Display) {
    say("error", message);
}

/// What to put after an error of the analyzer, which knows no command line.
pub fn advice(error: &Error) -> &'static str {
    error.remedy().map_or("", |remedy| match remedy {
        Remedy::KeepBuildsApart => "; --by-build-id keeps builds apart",
        Remedy::ChooseFamily => {
            "; `merge --instr`, `merge --sample` and `times` each take one of them"
        }
        Remedy::DropCorruptRecords => "; --drop-corrupt-records leaves out such functions alone",
        Remedy::GiveBinary => "; give it with --binary-file or --debug-info, or its folder with --debug-file-directory",
        Remedy::GiveDebugInfo => "; give it with --debug-info, or its folder with --debug-file-directory",
        Remedy::NameTheBuild => "; `upload` takes a key for it with --build",
        Remedy::ReadAsCounters => "; `profmill top` and `merge` read those, without --sample",
        Remedy::ReadAsSamples => "; use --sample",
        Remedy::ReadAsTimers => "; `profmill times` reads those",
    })
}
