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

#[test]
fn a_target_that_a_test_builds_is_in_the_report_as_it_was_when_it_ran() {
    let project = Project::copy_of("shapes");
    project.run(
        r#"printf 'int main(int count, char **) {\n  if (count > 1)\n    return 1;\n  return 0;\n}\n' > late.cpp
        cat >> CMakeLists.txt <<'END'
add_executable(late EXCLUDE_FROM_ALL late.cpp)
add_test(NAME make_late COMMAND ${CMAKE_COMMAND} --build . --target late)
add_test(NAME late COMMAND late)
set_tests_properties(late PROPERTIES DEPENDS make_late)
END"#,
    );
    let counts = |lines: [u32; 2]| lines.map(|line| project.count("all.info", "late.cpp", line));
    project.run("profmill test -o ../all.info");
    assert_eq!(counts([3, 4]), [0, 1]);
    for (options, lines) in [("", [4, 5]), ("--changed", [5, 6])] {
        project.run(&format!("sed -i '1i //' late.cpp; profmill test {options} -o ../all.info"));
        assert_eq!(counts(lines), [0, 1]);
        assert_eq!(project.who(&format!("late.cpp:{}", lines[1])), ["late"]);
    }
}
