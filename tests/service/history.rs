//! Line coverage, commit by commit.

use serde_json::{Value, json};

use crate::{A, Site, raw};

fn lcov(counts: [u64; 4]) -> String {
    let lines = String::from_iter((1..).zip(counts).map(|(line, n)| format!("DA:{line},{n}\n")));
    format!("SF:src/a.c\n{lines}end_of_record\n")
}

fn repository() -> Site {
    let site = Site::new();
    site.sandbox.write("src/a.c", "1\n2\n3\n4\n");
    site.run(
        "git init -qb main; git config user.name test; git config user.email test@example.com
         git config commit.gpgsign false; git add src; git commit -qm first",
    );
    site
}

impl Site {
    fn send_lines(&self, counts: [u64; 4], options: &str) {
        self.sandbox.write("lcov.info", lcov(counts));
        self.run(&format!("profmill upload lcov.info {options}"));
    }

    #[track_caller]
    fn line_counts(&self, script: &str) -> String {
        self.run(&format!("{script} | sed -n 's/^DA:.*,//p' | xargs")).stdout.trim().into()
    }
}

#[test]
fn shards_add_up_to_a_row_for_each_commit_and_a_branch_gets_its_base() {
    let site = repository();
    site.send_lines([9, 9, 9, 9], "--shard 1/2");
    site.send_lines([1, 0, 0, 0], "--shard 1/2");
    site.send_lines([2, 1, 0, 0], "--shard 2/2");
    site.run("git checkout -qb feature; git commit -q --allow-empty -m second");
    for _ in 0..2 {
        site.send_lines([1, 1, 1, 0], "");
    }
    site.run("git checkout -q main; git commit -q --allow-empty -m third");
    site.send_lines([0, 0, 0, 7], "");
    site.run("git checkout -q feature");

    assert_eq!(site.line_counts("profmill download --commit HEAD"), "1 1 1 0");
    assert_eq!(
        site.line_counts("PROFMILL_LABEL=commit=own profmill download --base --expect-uploads 2"),
        "3 1 0 0"
    );
    let rows: Value =
        serde_json::from_str(&site.run("profmill builds --label branch=main --json").stdout)
            .unwrap();
    let totals =
        Value::from_iter(rows.as_array().unwrap().iter().map(|row| row["coverage"].clone()));
    assert_eq!(totals, json!([{ "lines": 4, "covered": 1 }, { "lines": 4, "covered": 2 }]));
    let table = site.run("profmill builds").stdout;
    assert!(table.contains(" 75.00%  commit=") && table.contains(",branch=feature\n"), "{table}");

    // GitHub gives a pull request's job only the commit that merges it into its target.
    site.run(
        "git checkout -q --detach main; git merge -q --no-ff -m merge feature; git branch merge",
    );
    let job = "git clone -q --depth 1 -b merge file://$PWD job; cd job
               export GITHUB_REF=refs/pull/1/merge GITHUB_SHA=$(git rev-parse HEAD) GITHUB_HEAD_REF=feature
               profmill upload ../lcov.info > /dev/null; profmill download --base";
    assert_eq!(site.line_counts(job), "0 0 0 7");
    assert_eq!(
        site.get("builds?label=branch=feature").json()["builds"].as_array().unwrap().len(),
        2
    );
}

#[test]
fn coverage_is_never_filed_under_a_guessed_commit_or_added_to_counts() {
    let site = repository();
    site.sandbox.write("lcov.info", lcov([1, 0, 0, 0]));
    site.fails("touch none.info; profmill upload none.info", &["none.info: it is empty"]);
    site.fails("echo 5 >> src/a.c; profmill upload lcov.info", &["tracked files have changed"]);
    site.fails("profmill download --commit HEAD -o out", &["no line coverage of commit"]);
    site.fails(
        "rm -rf .git; GIT_CEILING_DIRECTORIES=$PWD/.. profmill upload lcov.info",
        &["--label commit="],
    );
    site.run("CI_COMMIT_SHA=abc CI_COMMIT_BRANCH=main GIT_CEILING_DIRECTORIES=$PWD/.. profmill upload lcov.info");
    site.post("key", "", lcov([0, 1, 0, 0]).as_bytes()).says(422, "the label `commit`");
    site.post("key", "label=commit=abc", lcov([0, 1, 0, 0]).as_bytes()).is(200);
    assert_eq!(
        site.get("builds/coverage-abc").json()["labels"],
        json!(["commit=abc", "branch=main"])
    );
    site.fails(
        "profmill download --label commit=abc -o out",
        &["only line coverage", "--coverage"],
    );

    site.post("counts", "label=commit=abc", &raw(A, &[7])).is(200);
    assert_eq!(site.line_counts("profmill download --label commit=abc --coverage"), "1 1 0 0");
    assert_eq!(site.downloaded("--label commit=abc"), [7]);
    site.get("profile?label=commit=abc&expect_uploads=2").says(503, "1 of 2");
}

#[test]
fn source_is_sent_only_on_request_and_only_if_git_tracks_it() {
    let site = repository();
    site.run("echo hush > secret; ln -s ../secret src/link.c; git add src; git commit -qm link");
    let section = |path: &str| format!("SF:{path}\nDA:1,1\nend_of_record\n");
    site.sandbox.write("lcov.info", ["src/a.c", "secret", "src/link.c"].map(section).concat());
    let build = site.run("profmill upload lcov.info").stdout;
    let source = |path: &str| site.get(&format!("builds/{}/source?path={path}", build.trim()));
    let row = || site.get("builds").json()["builds"][0].clone();
    source("src/a.c").says(404, "was not sent");
    assert_eq!(row()["has_source"], false);

    for _ in 0..2 {
        site.run("profmill upload lcov.info --with-source").says(&["source of 1 file", "secret"]);
    }
    assert_eq!(source("src/a.c").is(200).body, b"1\n2\n3\n4\n");
    ["secret", "src/link.c"].into_iter().for_each(|path| source(path).says(404, "was not sent"));
    assert_eq!(
        json!([row()["has_source"], row()["merged"], row()["kind"]]),
        json!([true, 1, "lines"])
    );
    assert_eq!(site.get("uploads").json()["uploads"].as_array().unwrap().len(), 2);
    assert_eq!(site.line_counts("profmill download --commit HEAD"), "2 1");
    site.fails("profmill download --commit HEAD --expect-uploads 2 --wait 0", &["1 of 2"]);

    site.run(&format!("profmill builds --delete {build}"));
    source("src/a.c").is(404);
    site.run("test -z \"$(ls profmill-store/uploads)\"");
}

#[test]
fn a_source_file_is_found_in_a_long_list_and_a_damaged_list_is_refused() {
    use profmill_service::source::{PackedSource, write};
    let site = Site::new();
    let path = |number: usize| format!("{number:0200}");
    let file = |number| PackedSource::new(path(number), number.to_string().as_bytes()).unwrap();
    let good = write((0..1300).map(file).collect());
    site.post("key", "build=k", &good[..good.len() - 1]).says(422, "do not add up");
    site.post("key", "build=k", &[&good[..good.len() - 1], b"x"].concat()).says(422, "damaged");
    site.post("key", "", &good).says(422, "need `build`");
    site.post("key", "build=k", &good).is(200);
    assert_eq!(site.get(&format!("builds/k/source?path={}", path(1299))).is(200).body, b"1299");
}

#[test]
fn shards_in_other_folders_add_up_and_each_commit_names_its_base() {
    let site = repository();
    let shard = |folder: &str, path: &str| {
        format!(
            "(git clone -q . {folder}; cd {folder}/src
             printf 'SF:%s\\nDA:1,1\\nend_of_record\\n' {path} | gzip > lcov.info.gz
             profmill upload lcov.info.gz --shard {folder})"
        )
    };
    for (folder, path) in [("one", "$PWD/a.c"), ("two", "./a.c"), ("three", "src/a.c")] {
        site.run(&shard(folder, path));
    }
    let sum = site.run("profmill download --commit HEAD").stdout;
    assert!(sum.starts_with("SF:src/a.c\n") && sum.contains("DA:1,3\n"), "{sum}");

    let (first, base) = (site.run("git rev-parse HEAD").stdout, || {
        site.send_lines([1, 0, 0, 0], "");
        site.get("builds").json()["builds"][0]["base"].as_str().map(|base| format!("{base}\n"))
    });
    assert_eq!(base(), None);
    site.run("git checkout -qb feature; for n in 1 2; do git commit -q --allow-empty -m $n; done");
    assert_eq!(base().as_ref(), Some(&first));
    site.run("git checkout -q main; git commit -q --allow-empty -m next");
    assert_eq!(base(), Some(first));
}
