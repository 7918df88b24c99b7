# Parsing these headers is most of the time that a source file takes to compile or lint, so all layers share one parse.
set(rowtide_precompiled_headers <algorithm> <chrono> <condition_variable> <deque> <filesystem> <functional> <map>
    <memory> <mutex> <optional> <ranges> <set> <span> <string> <thread> <unordered_map> <variant> <vector>
    <fmt/chrono.h> <fmt/format.h> <fmt/ranges.h> <nlohmann/json.hpp>)
target_precompile_headers(rowtide_change PRIVATE ${rowtide_precompiled_headers})
foreach(target IN LISTS rowtide_layers ITEMS rowtide)
  if(NOT target STREQUAL rowtide_change)
    target_precompile_headers(${target} REUSE_FROM rowtide_change)
  endif()
endforeach()
