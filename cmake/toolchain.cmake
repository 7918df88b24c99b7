# The language standard, and the compilers that can build it.
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# No source file is a module, and the scan would preprocess each one a second time.
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

# Each translation unit instantiates the same library templates again, so a unity build takes a quarter of the time.
option(CMAKE_UNITY_BUILD "Compile the source files of each directory as one translation unit" ON)
if(CMAKE_UNITY_BUILD)
  # GCC takes each source file that a unity file includes for a header.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endif()

# File-local names must therefore be unique within a directory.
function(rowtide_group_sources_by_directory target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH directory)
    cmake_path(GET directory FILENAME group)
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP "${group}")
  endforeach()
endfunction()

# Clang builds the sanitizer, fuzzer and lint presets, so the check is on GCC's standard library, which both use.
include(CheckSourceCompiles)
check_source_compiles(CXX [[
#include <version>
static_assert(_GLIBCXX_RELEASE >= 16);
int main() {}
]] ROWTIDE_HAS_GCC_16)
if(NOT ROWTIDE_HAS_GCC_16)
  unset(ROWTIDE_HAS_GCC_16 CACHE)
  message(FATAL_ERROR "rowtide requires GCC 16 or later, or Clang with that version's libstdc++. ${CMAKE_CXX_COMPILER} is "
                      "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}. Delete ${PROJECT_BINARY_DIR}, and set CXX to a newer g++.")
endif()
