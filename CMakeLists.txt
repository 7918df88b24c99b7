cmake_minimum_required(VERSION 3.25)
project(rowtide VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
option(ROWTIDE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})

find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(PostgreSQL REQUIRED)
find_package(simdjson REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(Threads REQUIRED)
find_package(yaml-cpp REQUIRED)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wsign-conversion -Wshadow -Wold-style-cast
                    -Wnon-virtual-dtor -Woverloaded-virtual -Wimplicit-fallthrough -Wno-missing-field-initializers)

# One static library for each folder of src/; its arguments are all that the folder may use.
function(rowtide_layer folder)
  string(REPLACE "/" "_" name "rowtide_${folder}")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "src/${folder}/*.cpp")
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
                                            "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>")
  target_link_libraries(${name} PUBLIC ${ARGN})
  set(rowtide_layers ${rowtide_layers} ${name} PARENT_SCOPE)
endfunction()

rowtide_layer(change fmt::fmt simdjson::simdjson nlohmann_json::nlohmann_json PkgConfig::xxhash)
rowtide_layer(observe fmt::fmt Threads::Threads PkgConfig::httplib)
rowtide_layer(pg rowtide_change PostgreSQL::PostgreSQL)
rowtide_layer(catalog rowtide_change yaml-cpp)
rowtide_layer(config rowtide_catalog)
rowtide_layer(pipeline rowtide_config rowtide_observe)
rowtide_layer(sources/sqlite rowtide_pipeline SQLite::SQLite3)
rowtide_layer(sinks/postgres rowtide_pipeline rowtide_pg)
include(cmake/built_in_catalogs.cmake)

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
add_executable(rowtide ${cli_sources})
target_link_libraries(rowtide PRIVATE rowtide_sources_sqlite rowtide_sinks_postgres CLI11::CLI11)
set_source_files_properties(src/cli/main.cpp PROPERTIES COMPILE_DEFINITIONS ROWTIDE_VERSION="${PROJECT_VERSION}")
install(TARGETS rowtide)

if(ROWTIDE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
