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
    let lcov = sandbox.run("profmill cov export --format lcov program runs").stdout;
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

#[test]
fn pages_have_colours_and_links_to_gaps_and_old_ones_go() {
    let sandbox = super::c_program();
    let text = |name: &str| String::from_utf8(sandbox.read(name)).unwrap();
    sandbox.run("git init -q; profmill cov report program runs -o site/; echo mine > site/coverage/notes.html");
    let page = text("site/coverage/main.c.html");
    assert!(page.contains("<span class=\"k\">static</span> <span class=\"k\">int</span> walk("));
    assert!(page.contains("class=\"first-gap\" href=\"#L") && page.contains("class=\"next-gap\""));

    let index = text("site/index.html");
    assert!(index.contains("value=\"by-lines\" checked"));
    let list =
        index.split("class=\"by-lines list\"").nth(1).unwrap().split("by-missed").next().unwrap();
    let percent = |meter: &str| meter.split('"').next().unwrap().parse::<f64>().unwrap();
    let percents: Vec<f64> = list.split(" value=\"").skip(1).map(percent).collect();
    assert!(
        percents.len() == 5 && percents.is_sorted() && percents[0] < percents[4],
        "{percents:?}"
    );

    let left =
        sandbox.run("profmill cov html program runs main.c -o site; cd site; find coverage | sort");
    assert_eq!(left.stdout, "coverage\ncoverage/main.c.html\ncoverage/notes.html\n");

    sandbox.write("bin/xdg-open", "#!/bin/sh\necho \"$1\" > \"$OPENED\"\n");
    let opened = sandbox.run(
        "chmod +x bin/xdg-open; mkfifo opened
         OPENED=$PWD/opened PATH=$PWD/bin:$PATH profmill cov html program runs --open; timeout 20 cat opened",
    );
    assert!(opened.stdout.ends_with("/coverage/index.html\n"), "{}", opened.stdout);
}

#[test]
fn json_grows_in_step_with_the_uses_of_a_macro() {
    let sandbox = super::sources();
    let size = |uses: usize| {
        let body: String = (0..uses).map(|case| format!("C({case});\n")).collect();
        let head = "volatile int s;\n#define C(x) do { if (c == x) s++; } while (0)\n";
        sandbox.write("s.c", format!("{head}int main(int c, char **v) {{\n{body}}}\n"));
        sandbox.run(&format!(
            "clang-22 {COVERAGE} s.c -o s; ./s; profmill cov export s default.profraw -o s.json"
        ));
        sandbox.read("s.json").len()
    };
    assert!(size(100) * 5 > size(400));
    let second = &sandbox.json("s.json")["data"][0]["files"][0]["expansions"][1];
    assert_eq!((&second["source_region"][0], &second["source_region"][6]), (&5.into(), &1.into()));
    assert_eq!(second["filenames"].as_array().unwrap().len(), 2);
    assert_eq!(second["branches"][0].to_string(), "[2,23,2,29,1,0,1,0,4]");
}
