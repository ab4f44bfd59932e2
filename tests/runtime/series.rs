//! The series, which tells a profile that has grown from a new one.

use std::fs;

use profmill_analyzer::{Series, raw_series};

use crate::counts::Counts;
use crate::program::{FRONT_END, IR, Project, paused, succeed};
use crate::tools;

/// Of each profile in the only file.
fn series(project: &Project) -> Vec<Series> {
    let spans = raw_series(&fs::read(project.only_file()).unwrap()).unwrap();
    spans.iter().map(|span| span.series.unwrap()).collect()
}

#[test]
fn a_pool_keeps_its_series_and_a_new_pool_has_another() {
    let correlated = [IR, "-mllvm", "-profile-correlate=binary", "-mllvm", "-disable-vp"];
    for (llvm, flags) in [(14, &[FRONT_END][..]), (22, &[IR]), (22, &correlated)] {
        let project = Project::new(llvm, flags).with_driver();
        let binary = format!("--binary-file={}", project.path("driver").display());
        let options = Vec::from_iter((flags == correlated).then_some(&*binary));
        let [pooled, again, mapped] = ["%m", "%m", "%m%c"].map(|pattern| {
            let after_each_run = [0, 1, 2].map(|target| {
                project.run(pattern, &format!("tick 1 call {target}"));
                series(&project)
            });
            assert!(after_each_run.iter().all(|it| *it == after_each_run[0]));
            assert_eq!(Counts::read_with(llvm, &project.path("out"), &options).of("tick"), 3);
            project.clear();
            after_each_run[0][0]
        });
        assert!(pooled != again && again != mapped && mapped != pooled);
    }
}

#[test]
fn later_dumps_keep_the_series_and_each_module_and_run_has_its_own() {
    let project = Project::new(22, &[IR]).with_driver().with_library();
    let words = "tick 1 write open ./library raise 10 pause tick 20 call 0";
    let mut service = paused(project.driver("plain", words).env("PROFMILL_DUMP_SIGNAL", "USR1"));
    let early = series(&project);
    assert!(service.wait().unwrap().success());
    assert_eq!(series(&project)[0], early[0]);
    assert_ne!(early[0], early[1]);

    let bytes = fs::read(project.only_file()).unwrap();
    fs::write(project.path("part"), &bytes[raw_series(&bytes).unwrap()[0].bytes.clone()]).unwrap();
    let part = project.counts_in("part");
    assert_eq!([part.of("tick"), part.of("library_work")], [21, 0]);

    project.run("plain", "tick 1");
    assert!(!early.contains(&series(&project)[0]));
}

#[test]
fn no_merge_carries_it_and_compiler_rt_writes_none() {
    let project = Project::new(22, &[FRONT_END]).with_driver();
    let [one, other] = ["one", "other"].map(|name| {
        project.run(name, "tick 1");
        let mut merge = tools::profmill();
        merge.args(["merge", "-q", "-o", "-"]).arg(project.path("out").join(name));
        merge.output().unwrap().stdout
    });
    assert!(!one.is_empty() && one == other);

    succeed(project.clang().args([project.compile("work.c"), project.compile("library.c")]));
    succeed(&mut project.command("a.out", "theirs"));
    let spans = raw_series(&fs::read(project.path("out/theirs")).unwrap()).unwrap();
    assert_eq!(Vec::from_iter(spans.iter().map(|span| span.series)), [None]);
}
