//! Cobertura and HTML, which have no oracle but must agree with lcov and keep text as text.

use super::{COVERAGE, built};

const ODD_NAME: &str = "a&b <i>\"é#?%20'.c";

#[test]
fn cobertura_has_the_lines_and_branches_of_lcov() {
    let compile = format!(
        "cp decide.c \"$(cat <<'END'\n{ODD_NAME}\nEND\n)\"; clang-22 {COVERAGE} main.c a*.c"
    );
    let sandbox = built(&compile, 22);
    sandbox.run("profmill cov export program runs -o out.xml");
    let lcov = sandbox.run("llvm-cov-22 export -format=lcov program -instr-profile merged").stdout;
    let query = |path: &str| {
        sandbox.run(&format!("xmllint --xpath '{path}' out.xml")).stdout.trim().to_owned()
    };
    let values = |tag: &str| -> Vec<&str> {
        lcov.lines()
            .filter(|line| line.starts_with(tag))
            .flat_map(|line| line.rsplit(',').next())
            .collect()
    };
    let taken = |values: &[&str]| values.iter().filter(|value| !["0", "-"].contains(value)).count();
    for (tag, measure) in [("DA:", "lines"), ("BRDA:", "branches")] {
        let values = values(tag);
        assert_eq!(query(&format!("string(/coverage/@{measure}-valid)")), values.len().to_string());
        assert_eq!(
            query(&format!("string(/coverage/@{measure}-covered)")),
            taken(&values).to_string()
        );
    }
    assert_eq!(query("string(//class[1]/@filename)"), ODD_NAME);
    assert_eq!(query("string(//source)"), sandbox.run("pwd").stdout.trim());
    let line = |number| format!("//class[@filename=\"main.c\"]/lines/line[@number={number}]");
    assert_eq!(
        query(&format!("string({}/@hits)", line(14))),
        (7 * 7 + 40 * 40 + 300 * 300).to_string()
    );
    assert_eq!(query(&format!("string({}/@condition-coverage)", line(29))), "50% (1/2)");
    assert_eq!(query("string(//method[@name=\"walk\"]//@hits)"), "3");

    sandbox.run("profmill cov html program runs -o site --project-title '<u>'");
    let index = String::from_utf8(sandbox.read("site/index.html")).unwrap();
    assert!(index.contains("/a%26b%20%3Ci%3E%22%C3%A9%23%3F%2520%27.c.html\""), "{index}");
    let pages = sandbox.run("find site -name '*.html' -exec cat {} +").stdout;
    assert!(pages.contains("&lt;script&gt;alert(&quot;naïve &amp; 日本語"));
    assert!(["<script", "<i>\"", "<u>"].iter().all(|markup| !pages.contains(markup)));
}
