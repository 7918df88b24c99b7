# NAME_fuzzer.cpp, and the layers that it tries. Only the `fuzz` preset can link it: see scripts/fuzz.
function(rowtide_fuzzer name)
  add_executable(${name}_fuzzer EXCLUDE_FROM_ALL ${name}_fuzzer.cpp)
  target_link_libraries(${name}_fuzzer PRIVATE ${ARGN})
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
endfunction()

rowtide_fuzzer(pgoutput rowtide_pgoutput)

# The two readers alone, which spares building the rest of their layer.
set(sqlite_source "${PROJECT_SOURCE_DIR}/src/sources/sqlite")
rowtide_fuzzer(btree rowtide_change)
target_sources(btree_fuzzer PRIVATE "${sqlite_source}/pages/btree_page.cpp")
rowtide_fuzzer(wal rowtide_change)
target_sources(wal_fuzzer PRIVATE "${sqlite_source}/snapshot/wal_format.cpp")
