# The libraries are static, so whoever links them also links what they use.
include(CMakeFindDependencyMacro)
find_dependency(fmt)
find_dependency(nlohmann_json)
find_dependency(PkgConfig)
find_dependency(PostgreSQL)
find_dependency(simdjson)
find_dependency(Threads)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

include("${CMAKE_CURRENT_LIST_DIR}/rowtide-targets.cmake")
