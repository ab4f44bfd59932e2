use super::Project;

#[test]
fn a_cmake_project_is_built_with_clang_and_recorded_test_by_test() {
    let project = Project::copy_of("shapes");
    let outcome = project.run("unset CC CXX; export PATH=/usr/bin:$(dirname $(which profmill)); profmill test -o ../all.info");
    assert!(outcome.stdout.contains("0 tests failed out of 11"), "{outcome:?}");
    assert_eq!(
        [5, 6, 10, 18].map(|line| project.count("all.info", "shapes.cpp", line)),
        [1, 3, 1, 0]
    );
    assert_eq!(project.who("shapes.cpp:6"), ["first", "second", "square"]);
    assert_eq!(project.who("larger"), ["odd [name]"]);
    assert_eq!(project.who("shapes.h:2"), ["triangle"]);

    // The two have one name and one hash.
    assert_eq!(project.who("checks/second.cpp:4"), ["second"]);
    project.run("profmill cov export --test first -o ../first.info");
    assert_eq!(
        ["first.cpp", "second.cpp"].map(|file| project.count("first.info", file, 4)),
        [1, 0]
    );

    let mut few = project.lines("profmill cov minimize shapes.cpp");
    few.sort();
    assert_eq!(few, ["first", "limit", "set_up", "triangle"]);
    assert_eq!(
        project.lines("ls; find . -name '*.profraw'"),
        ["CMakeLists.txt", "build-profmill", "checks", "shapes.cpp", "shapes.h"]
    );

    project.fails("CC=gcc CXX=g++ profmill test", &["needs clang"]);
    project.fails("profmill test --workspace", &["do not apply to a CMake project"]);
    assert_eq!(project.who("triangle"), ["triangle"]);
}
