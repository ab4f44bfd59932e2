cmake_minimum_required(VERSION 3.19)
project(shapes CXX)
set(CMAKE_CXX_FLAGS "-std=c++17")
enable_testing()

add_library(shapes SHARED shapes.cpp)
add_subdirectory(checks)
