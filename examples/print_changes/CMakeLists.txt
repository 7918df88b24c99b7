cmake_minimum_required(VERSION 4.4)
project(print_changes LANGUAGES CXX)

find_package(rowtide 0.1 REQUIRED)
add_executable(print_changes print_changes.cpp)
target_link_libraries(print_changes PRIVATE rowtide::rowtide)
