//! Function timers, in programs from clang and GCC. `profmill times` reads what they write.

mod calls;
mod files;
mod jit;
mod linking;

use std::collections::BTreeMap;

use profmill_tests::Sandbox;
use profmill_tests::times::by_stack;
use serde_json::Value;

use crate::program::source;
use crate::tools;

/// A compiler, and its name for `profmill flags`.
type Compiler = (&'static str, &'static str);
const CLANG: Compiler = ("clang++-22", "clang");
const GCC: Compiler = ("g++", "gcc");

/// A folder in which `$CXX` compiles with timers, `$LINK` links them, and `$S` has the sources.
struct Rig {
    folder: Sandbox,
    variables: String,
}

impl Rig {
    fn new((compiler, name): Compiler, flags: &str) -> Self {
        let folder = Sandbox::default();
        let (link, sources) = (tools::flags(&[name]).join(" "), source("timers"));
        let variables = format!(
            "CXX='{compiler} {flags} -w -finstrument-functions' LINK='{link}' S='{}'\n",
            sources.display()
        );
        Self { folder, variables }
    }

    fn with_cases(self) -> Self {
        self.run("$CXX $S/cases.cpp $LINK -o cases");
        self
    }

    #[track_caller]
    fn run(&self, script: &str) -> profmill_tests::Outcome {
        self.folder.run(&format!("{}{script}", self.variables))
    }

    #[track_caller]
    fn read(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.run(&format!("profmill times --json {arguments}")).stdout)
            .unwrap()
    }

    /// The tree that `script` leaves under the default name, with nothing said on stderr.
    #[track_caller]
    fn tree(&self, script: &str) -> Value {
        assert_eq!(self.run(script).stderr, "");
        self.read("default.proftimes")
    }

    /// Checks the calls on every stack, given as lines of `outer;inner CALLS`.
    #[track_caller]
    fn expect(&self, script: &str, stacks: &str) -> Value {
        let tree = self.tree(script);
        let parse = |line: &str| {
            let (stack, calls) = line.trim().rsplit_once(' ')?;
            Some((stack.to_owned(), calls.parse().unwrap()))
        };
        let expected: BTreeMap<String, u64> = stacks.lines().filter_map(parse).collect();
        assert_eq!(by_stack(&tree, "calls"), expected, "{}{script}", self.variables);
        tree
    }
}
