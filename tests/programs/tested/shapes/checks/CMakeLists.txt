foreach(program check first second)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} shapes)
endforeach()

foreach(case square triangle limit folded "odd [name]")
  add_test(NAME "${case}" COMMAND check "${case}")
endforeach()
add_test(NAME first COMMAND first)
add_test(NAME second COMMAND second)

add_test(NAME environment COMMAND check environment)
set_tests_properties(environment PROPERTIES ENVIRONMENT SIDES=4)

add_test(NAME refuses COMMAND check nothing)
set_tests_properties(refuses PROPERTIES WILL_FAIL ON)

add_test(NAME set_up COMMAND check set_up)
set_tests_properties(set_up PROPERTIES FIXTURES_SETUP state)
add_test(NAME after COMMAND check after)
set_tests_properties(after PROPERTIES FIXTURES_REQUIRED state)
