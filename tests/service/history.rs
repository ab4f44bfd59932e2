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
