find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS support/*.cpp faults/proxy.cpp faults/trial.cpp jetstream/*.cpp *_test.cpp)
if(NOT ROWTIDE_NATS)
  list(FILTER sources EXCLUDE REGEX "/tests/(jetstream|manual)/")
endif()
if(NOT ROWTIDE_KAFKA)
  list(FILTER sources EXCLUDE REGEX "/tests/(kafka|manual)/")
endif()
add_executable(rowtide_tests ${sources})
rowtide_group_sources_by_directory(rowtide_tests)
target_include_directories(rowtide_tests PRIVATE .)
target_link_libraries(rowtide_tests PRIVATE ${rowtide_layers} GTest::gmock_main)
# The tests' own code gains nothing from the optimiser, and takes three times as long to build with it.
target_compile_options(rowtide_tests PRIVATE -O0)
target_precompile_headers(rowtide_tests PRIVATE ${rowtide_precompiled_headers} <random> <sstream> <gmock/gmock.h>)
set_source_files_properties(support/process.cpp PROPERTIES COMPILE_DEFINITIONS
                            "ROWTIDE_ROOT=\"${PROJECT_SOURCE_DIR}\";ROWTIDE_BUILD=\"${PROJECT_BINARY_DIR}\"")
add_library(disk_shim MODULE faults/disk_shim.cpp)
target_compile_options(disk_shim PRIVATE -fno-sanitize=all)
add_dependencies(rowtide_tests rowtide disk_shim)
gtest_discover_tests(rowtide_tests NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 300)

# A library that was built with sanitizers links only into a program that has them too.
set_source_files_properties(library/example_test.cpp PROPERTIES COMPILE_DEFINITIONS
                            "ROWTIDE_CXX_FLAGS=\"${CMAKE_CXX_FLAGS}\"")

# The tests of the library's layers on their own, which scripts/coverage can build quickly.
file(GLOB pgoutput_sources CONFIGURE_DEPENDS pgoutput/*_test.cpp)
add_executable(rowtide_pgoutput_tests EXCLUDE_FROM_ALL ${pgoutput_sources} support/postgres.cpp support/process.cpp)
target_include_directories(rowtide_pgoutput_tests PRIVATE .)
target_link_libraries(rowtide_pgoutput_tests PRIVATE rowtide_pgoutput PostgreSQL::PostgreSQL GTest::gmock_main)
rowtide_group_sources_by_directory(rowtide_pgoutput_tests)
# The linter would otherwise read each of its files twice.
set_target_properties(rowtide_pgoutput_tests PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
