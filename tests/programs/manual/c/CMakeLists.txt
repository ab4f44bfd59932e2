cmake_minimum_required(VERSION 3.19)
project(app C)
enable_testing()

add_executable(app src/main.c src/parser.c)
add_test(NAME brackets COMMAND app "(1 + 2) * 3")
add_test(NAME division COMMAND app "6 / 2")
