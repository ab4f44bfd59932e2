//! Reads the `.d` files in which rustc and clang say what they read. They are rules for make.

use std::path::{Path, PathBuf};

/// The files that the rules in `text` depend on. Relative ones start from `base`.
pub fn inputs(text: &str, base: &Path) -> Vec<PathBuf> {
    // No path has a zero byte, so that can stand for a space that is part of one.
    let text = text.replace("\\\r\n", " ").replace("\\\n", " ").replace("\\ ", "\0");
    let rules = text.lines().filter(|line| !line.starts_with('#'));
    let paths =
        rules.filter_map(|rule| rule.split_once(": ")).flat_map(|(_, it)| it.split_whitespace());
    paths
        .map(|path| base.join(path.replace('\0', " ").replace("\\#", "#").replace("$$", "$")))
        .collect()
}

/// The variables that `env!` and `option_env!` read, each with its value if it has one.
pub fn variables(text: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    let lines = text.lines().filter_map(|line| line.strip_prefix("# env-dep:"));
    lines.map(|line| line.split_once('=').map_or((line, None), |(name, value)| (name, Some(value))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_may_have_spaces_and_go_on_over_lines() {
        let text = "a.o: a\\ b.c \\\n  /usr/c.h\n\na\\ b.c:\n# env-dep:A=x: y\n# env-dep:B\n";
        assert_eq!(inputs(text, Path::new("/p")), ["/p/a b.c", "/usr/c.h"].map(PathBuf::from));
        assert_eq!(Vec::from_iter(variables(text)), [("A", Some("x: y")), ("B", None)]);
    }
}
