//! Runs a page's commands in order, as a reader would type them.
//!
//! A block that is fenced as `sh run=c` or `sh run=rust` runs in that project of `programs/manual`.
//! So do the commands in a table's column headed "Run", in the project of the block before it.

use std::path::Path;
use std::sync::Once;

use profmill_tests::{Sandbox, build_program};
use pulldown_cmark::{CodeBlockKind, Event, Tag};

use crate::{events, text_at};

/// A reader's machine: plain names for LLVM's tools, a home of its own, and none of the settings of
/// the cargo that runs these tests.
const MACHINE: &str = "
    unset CC CXX $(compgen -e | grep -E '^(CARGO_(TARGET|BUILD|ENCODED|PROFILE)|RUSTC_W|RUST(DOC)?FLAGS|NEXTEST|XDG_)')
    export CARGO_HOME=${CARGO_HOME:-~/.cargo} RUSTUP_HOME=${RUSTUP_HOME:-~/.rustup}
    export HOME=$PWD PATH=/usr/lib/llvm-22/bin:$PATH
    ulimit -c 0";

/// Makes each project a repository with one edit since `origin/main`.
const CHECK_OUT: &str = r"
    cp -r $PROGRAMS/manual/* .
    for project in c rust; do
        git -C $project init --quiet
        git -C $project add .
        git -C $project -c user.name=a -c user.email=a@example.com commit --quiet --message first
        git -C $project update-ref refs/remotes/origin/main HEAD
    done
    sed -i 's/long inner = sum/long inner = +sum/' c/src/parser.c";

/// Each script of the page, with the project that it runs in.
fn examples(page: &str) -> Vec<(String, String)> {
    let events = events(Path::new(page));
    let mut examples: Vec<(String, String)> = Vec::new();
    let (mut column, mut run_column) = (0, None);
    for (at, event) in events.iter().enumerate() {
        let text = || text_at(&events[at + 1..]);
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(fence))) => {
                examples
                    .extend(fence.strip_prefix("sh run=").map(|project| (project.into(), text())));
            }
            Event::Start(Tag::TableHead) => (column, run_column) = (0, None),
            Event::Start(Tag::TableRow) => column = 0,
            Event::Start(Tag::TableCell) => {
                column += 1;
                if run_column == Some(column) {
                    let (project, _) = examples.last().expect("a block before the table");
                    examples.push((project.clone(), text()));
                } else if text() == "Run" {
                    run_column = Some(column);
                }
            }
            _ => {}
        }
    }
    examples
}

struct Reader(Sandbox);

impl Reader {
    fn new() -> Self {
        let sandbox = Sandbox::default();
        sandbox.run(&format!("{MACHINE}\n{CHECK_OUT}"));
        Self(sandbox)
    }

    /// One who has the runtime's libraries too.
    fn with_runtime() -> Self {
        static BUILD: Once = Once::new();
        BUILD.call_once(|| {
            build_program("xtask");
            Sandbox::default().run("xtask runtime");
        });
        Self::new()
    }

    /// Runs every example of `page`, of which none may fail or warn. Returns all that they printed.
    fn follow(&self, page: &str) -> String {
        let run = |(project, script): &(String, String)| {
            let outcome = self.0.run(&format!("{MACHINE}\ncd {project}\n{script}"));
            let warns = |line: &str| line.starts_with("warning:");
            assert!(!outcome.stderr.lines().any(warns), "{script}\n{}", outcome.stderr);
            outcome.stdout
        };
        examples(page).iter().map(run).collect()
    }

    fn text(&self, file: &str) -> String {
        String::from_utf8(self.0.read(file)).unwrap()
    }
}

#[track_caller]
fn assert_has(text: &str, expected: &[&str]) {
    for words in expected {
        assert!(text.contains(words), "{words:?} is not in:\n{text}");
    }
}

#[test]
fn readme() {
    let reader = Reader::new();
    assert_has(
        &reader.follow("README.md"),
        &["\napp::evaluate multiplies\n", "factor [src/parser.c]"],
    );
    assert_has(&reader.text("rust/lcov.info"), &["SF:src/parser.rs", "DA:12,1\n"]);
    assert_has(&reader.text("rust/coverage/index.html"), &["parser.rs"]);
}

#[test]
fn moving() {
    let reader = Reader::new();
    reader.follow("docs/moving.md");
    // The sum of the two runs with different features.
    assert_has(&reader.text("rust/lcov.info"), &["DA:12,2\n"]);
    assert_has(&reader.text("rust/coverage.xml"), &[r#"filename="src/parser.rs""#]);
    assert_has(&reader.text("c/sonar.xml"), &[r#"<file path="src/parser.c">"#]);
}

#[test]
fn inputs() {
    let printed = Reader::new().follow("docs/inputs.md");
    assert_eq!(printed.matches("take [parser.c]").count(), 2, "{printed}");
}

#[test]
fn coverage() {
    let reader = Reader::new();
    reader.0.write("c/main.info", "SF:src/parser.c\nDA:18,0\nend_of_record\n");
    assert_has(&reader.follow("docs/coverage.md"), &["src/parser.c", "src/parser.rs"]);
    assert_has(&reader.text("c/comment.md"), &["100.0% (1/1)"]);
    assert_has(&reader.text("rust/target/llvm-cov/html/index.html"), &["parser.rs"]);
}

#[test]
fn runtime() {
    let reader = Reader::with_runtime();
    assert_has(&reader.follow("docs/runtime.md"), &["That one crashed."]);
    let report = reader.0.run("cd c; profmill cov export app runs/ --format lcov").stdout;
    // The call of `abort`, and the addition of the other run.
    assert_has(&report, &["DA:37,1\n", "DA:48,1\n"]);
    reader.0.run("LLVM_PROFILE_VERBOSE=1 c/build/app 1").says(&["profmill: profiling to"]);
}

#[test]
fn timers() {
    let reader = Reader::with_runtime();
    assert_has(&reader.follow("docs/timers.md"), &["evaluate"]);
    assert_has(
        &reader.0.run("c/build/app 1; profmill times default.proftimes").stdout,
        &["evaluate"],
    );
}

#[test]
fn jit() {
    let printed = Reader::with_runtime().follow("docs/jit.md");
    assert_eq!(printed.matches("evaluate").count(), 2, "{printed}");
}
