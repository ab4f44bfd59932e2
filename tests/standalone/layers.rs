//! The folders show the design: each uses only those below it, and no files import in a circle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use profmill_tests::root;

/// From the bottom up. Those on one line are level, and use nothing of each other.
const ANALYZER: &[&str] = &[
    "error words threads",
    "limits",
    "support",
    "symbols",
    "binary",
    "account",
    "counters",
    "samples timers",
    "input",
    "merge",
    "report coverage",
    "record",
    "explore",
];
const COMMAND: &[&str] = &["io", "args", "upload watch test wasm_host", "commands"];

type Module = Vec<String>;

/// Each module of a crate, with the paths that its `use` lines name, made absolute.
struct Imports(BTreeMap<Module, Vec<Module>>);

impl Imports {
    fn of(source: &str) -> Self {
        let source = root().join(source);
        let read = |file: PathBuf| {
            let steps = file.strip_prefix(&source).unwrap().with_extension("");
            let mut module =
                Vec::from_iter(steps.iter().map(|step| step.to_str().unwrap().to_owned()));
            module.pop_if(|last| matches!(last.as_str(), "mod" | "lib" | "main"));
            let text = fs::read_to_string(file).unwrap();
            let paths = used_paths(text.split("#[cfg(test)]").next().unwrap());
            (module.clone(), paths.iter().map(|path| absolute(&module, path)).collect())
        };
        Self(files_under(&source).into_iter().map(read).collect())
    }

    /// The module that defines what `path` names, through any `pub use`.
    fn definition(&self, path: &[String]) -> Module {
        let known = (0..=path.len()).rev().find(|&end| self.0.contains_key(&path[..end])).unwrap();
        let (module, name) = (&path[..known], path.get(known));
        let is_passed_on = |used: &&Module| {
            used.last() == name
                && used.len() > known + 1
                && used.starts_with(module)
                && self.0.contains_key(&used[..=known])
        };
        self.0[module]
            .iter()
            .find(is_passed_on)
            .map_or(module.to_vec(), |used| self.definition(used))
    }

    /// A folder's `mod.rs` and the files in it are one whole, so their use of each other is not here.
    fn uses(&self, module: &Module) -> BTreeSet<Module> {
        let used = self.0[module].iter().map(|path| self.definition(path));
        used.filter(|used| !used.starts_with(module) && !module.starts_with(used)).collect()
    }

    fn circle_from(&self, trail: &mut Vec<Module>, seen: &mut BTreeSet<Module>) -> bool {
        for used in self.uses(trail.last().unwrap()) {
            trail.push(used.clone());
            if used == trail[0] || seen.insert(used) && self.circle_from(trail, seen) {
                return true;
            }
            trail.pop();
        }
        false
    }
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files =
        entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] });
    files.filter(|file| file.extension().is_some_and(|extension| extension == "rs")).collect()
}

/// Those of `use` lines, with one level of braces opened, and those that start at `crate` elsewhere.
fn used_paths(text: &str) -> Vec<String> {
    let lines = Vec::from_iter(text.lines().map(str::trim).filter(|line| !line.starts_with("//")));
    let code = lines.join(" ");
    let mut paths = Vec::new();
    for statement in code.split("use ").skip(1).filter_map(|rest| rest.split(';').next()) {
        let (stem, names) = statement.split_once('{').unwrap_or(("", statement));
        let names = names.split([',', '}']).filter_map(|name| name.split_whitespace().next());
        paths.extend(names.map(|name| format!("{stem}{name}")));
    }
    let words = code.split(|letter: char| !letter.is_alphanumeric() && !"_:".contains(letter));
    paths.extend(
        words.filter(|word| word.starts_with("crate::") && !word.ends_with(':')).map(String::from),
    );
    paths
}

fn absolute(module: &Module, path: &str) -> Module {
    let mut absolute = module.clone();
    for step in path.split("::") {
        match step {
            "crate" => absolute.clear(),
            "super" => _ = absolute.pop(),
            "self" => {}
            _ => absolute.push(step.into()),
        }
    }
    absolute
}

#[test]
fn each_folder_uses_only_those_below_it() {
    let mut faults = Vec::new();
    for (source, layers) in [("analyzer/src", ANALYZER), ("cli/src", COMMAND)] {
        let imports = Imports::of(source);
        let level = |folder: &str| {
            let level = layers.iter().position(|layer| layer.split(' ').any(|it| it == folder));
            level.unwrap_or_else(|| panic!("give {source}/{folder} a place among the layers"))
        };
        for module in imports.0.keys().filter(|module| !module.is_empty()) {
            for used in imports.uses(module) {
                if used[0] != module[0] && level(&used[0]) >= level(&module[0]) {
                    faults.push(format!("{source}: {} uses {}", module.join("/"), used.join("/")));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let mut circles = BTreeMap::new();
    for source in ["analyzer/src", "cli/src", "service/src"] {
        let imports = Imports::of(source);
        assert!(
            imports.0.keys().any(|module| !imports.uses(module).is_empty()),
            "{source} was not understood"
        );
        for module in imports.0.keys() {
            let mut trail = vec![module.clone()];
            if imports.circle_from(&mut trail, &mut BTreeSet::new()) {
                let names = Vec::from_iter(trail.iter().map(|module| module.join("/")));
                circles
                    .insert(BTreeSet::from_iter(trail), format!("{source}: {}", names.join(" > ")));
            }
        }
    }
    assert!(circles.is_empty(), "{:#?}", circles.values());
}

/// The command is a client of the service and a host of the page, and takes nothing else of them.
#[test]
fn only_the_commands_for_the_service_and_the_viewer_name_them() {
    let source = root().join("cli/src");
    for file in ["io", "watch", "args"].iter().flat_map(|folder| files_under(&source.join(folder)))
    {
        let text = fs::read_to_string(&file).unwrap();
        let is_client = file.ends_with("args/remote.rs") || file.ends_with("io/debuginfod.rs");
        assert!(is_client || !text.contains("profmill_service"), "{}", file.display());
        assert!(!text.contains("profmill_viewer"), "{}", file.display());
    }
}
