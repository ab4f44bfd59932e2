//! Real compilers' profiles, through the service and back into their compilers.

use profmill_tests::{comparable, root};

use crate::Site;

#[test]
fn a_download_equals_a_local_merge_and_suits_its_compiler() {
    for (release, generate, consume) in [
        (14, "-fprofile-generate", "-fprofile-use"),
        (19, "-fprofile-instr-generate", "-fprofile-instr-use"),
        (22, "-fprofile-instr-generate", "-fprofile-instr-use"),
    ] {
        Site::new().run(&format!(
            "clang++-{release} {generate} -Wl,--build-id $PROGRAMS/shapes.cpp -o program
             for n in 7 40 300; do
               LLVM_PROFILE_FILE=runs/$n.profraw ./program $n
               build=$(profmill upload runs)
             done
             readelf -n program | grep -q $build
             profmill download $build --llvm 22 | cmp - <(profmill merge runs --llvm 22)
             profmill download $build -o out
             profmill merge runs | cmp - out
             clang++-{release} {consume}=out -Werror -c $PROGRAMS/shapes.cpp"
        ));
    }
}

#[test]
fn a_real_pool_file_is_counted_once_as_it_grows() {
    let site = Site::new();
    site.run(
        "clang++-22 -fprofile-generate -no-pie $PROGRAMS/shapes.cpp -o program
         for n in 7 40 300 7; do
           LLVM_PROFILE_FILE=runs/%m.profraw ./program $n
           profmill upload runs --build app --rewritten grown
         done
         profmill download app -o ours
         llvm-profdata-22 merge runs/* -o theirs",
    );
    let [ours, theirs] =
        ["ours", "theirs"].map(|file| comparable(site.sandbox.profile(file).profile));
    assert!(ours.iter().any(|function| function.extras.is_some()));
    assert_eq!(ours, theirs);
}

#[test]
fn a_report_uploads_its_line_coverage_for_a_later_baseline() {
    let site = Site::new();
    site.sandbox
        .write("a.c", "int main(int count) {\n  if (count > 1)\n    return 0;\n  return 0;\n}\n");
    site.run(
        "git init -qb main; git add a.c; git -c user.name=test -c user.email=test@example.com commit -qm first
         clang-22 -w -fprofile-instr-generate -fcoverage-mapping a.c -o program; ./program
         for n in 1 2; do profmill cov report program default.profraw --upload -o lcov.info; done
         rm program; profmill download --commit main | cmp - lcov.info",
    );
    assert_eq!(site.get("builds").json()["builds"][0]["coverage"]["covered"], 4);
}

#[test]
fn tests_upload_their_shards_and_a_branch_is_compared_with_its_base() {
    let site = Site::new();
    site.sandbox.write(
        "a.c",
        "int main(int count) {\n  if (count > 2)\n    return 0;\n  if (count > 1)\n    return 0;\n  return 0;\n}\n",
    );
    let tested = "test() { profmill test --upload \"${@:2}\" -- sh -c \"\\$CC -w \\$CFLAGS a.c -o program && ./program $1\"; }
                  export CC=clang-22 GIT_{AUTHOR,COMMITTER}_NAME=test GIT_{AUTHOR,COMMITTER}_EMAIL=test@example.com";
    site.run(&format!(
        "{tested}; git init -qb main; git add a.c; git commit -qm first
         test 'x y' --shard 1/2; test '' --shard 1/2; test x --shard 2/2 --with-source
         git checkout -qb feature; git commit -q --allow-empty -m second
         profmill download --base --expect-uploads 2 -o base.info
         test '' --baseline base.info"
    ));
    let rows = site.get("builds").json()["builds"].clone();
    let covered = |row: usize| rows[row]["coverage"]["covered"].clone();
    assert_eq!([covered(0), covered(1)], [5, 6]);
    let base = format!("coverage-{}", rows[0]["base"].as_str().unwrap());
    assert_eq!(rows[1]["build"], base);
    assert_eq!(site.get(&format!("builds/{base}/source?path=a.c")).body, site.sandbox.read("a.c"));
}

#[test]
fn the_curl_lines_in_the_manual_work() {
    let manual = std::fs::read_to_string(root().join("docs/service.md")).unwrap();
    let script = manual.split("```sh\n").find(|block| block.starts_with("curl")).unwrap();
    let site = Site::new();
    site.sandbox.write("default.profraw", crate::raw(crate::A, &[3]));
    let script = script.split("```").next().unwrap();
    site.run(&format!("PROFMILL_TOKEN=unused RUN=1 JOB=2\n{script}\n{script}"));
    assert_eq!(crate::counters(&site.sandbox.read("app.profdata")), [3]);
}
