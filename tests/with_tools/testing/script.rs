use super::Project;

#[test]
fn any_command_is_built_with_counters_and_may_name_its_tests() {
    let project = Project::copy_of("shapes");
    project.run(
        r#"rm CMakeLists.txt; cat > check <<'END'
set -e
$CXX $CXXFLAGS $LDFLAGS shapes.cpp checks/check.cpp -o program
profmill test --as one -- ./program square
profmill test --as two -- sh -c './program triangle; ./program limit'
for _ in $(seq 40); do ./program set_up; done
# Profiles are taken in while the command is still running.
for _ in $(seq 200); do test -z "$(find . -name '*.profraw')" && exit 3; sleep 0.05; done
END"#,
    );
    project.fails("profmill test", &["profmill test -- make check"]);
    project.fails("profmill test -- true", &["ran no program with counters"]);
    let outcome = project.try_run("profmill test -o ../all.info -- sh check");
    assert_eq!(outcome.code, Some(3), "{outcome:?}");
    assert_eq!([4, 14].map(|line| project.count("all.info", "shapes.cpp", line)), [2, 40]);
    assert_eq!(project.who("square"), ["one", "two"]);
    assert_eq!(project.who("prepare"), ["(outside any test)"]);
    project.fails(
        "profmill test --changed -- sh check",
        &["cannot choose among the tests of a command"],
    );
}

#[test]
fn a_cargo_command_of_the_users_own_is_recorded_test_by_test() {
    let project = Project::copy_of("calc");
    project.run("profmill test -o ../all.info -- cargo nextest run -E 'test(big) | test(prints)'");
    assert_eq!(project.who("lib.rs:20-29"), ["calc tests::big", "calc::cli prints"]);
    assert_eq!([22, 24, 28].map(|line| project.count("all.info", "src/lib.rs", line)), [1, 0, 1]);
}

#[test]
fn objects_that_an_ordinary_build_left_are_not_silently_missing() {
    let project = Project::copy_of("shapes");
    project.run(
        r#"rm CMakeLists.txt
        printf 'check: program\n\t./program square\nprogram: shapes.o checks/check.o\n\t$(CXX) $(LDFLAGS) $^ -o $@\n' > Makefile
        make; mkdir release; cp shapes.o release; rm checks/check.o"#,
    );
    project.fails("profmill test -- make", &["shapes.o", "clean the build"]);
    project.run("profmill test --without-counters shapes.o --without-counters release -- make");
    project.run("rm shapes.o; profmill test -o ../all.info -- make");
    assert_eq!(project.count("all.info", "shapes.cpp", 4), 1);
}
