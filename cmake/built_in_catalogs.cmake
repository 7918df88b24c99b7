# Compiles the text of each file in catalogs/ into the catalog layer.
file(GLOB catalog_files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/catalogs/*.yaml")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${catalog_files})
set(catalog_texts "")
foreach(catalog_file IN LISTS catalog_files)
  file(READ "${catalog_file}" catalog_text)
  string(APPEND catalog_texts "R\"catalog(${catalog_text})catalog\",")
endforeach()
file(CONFIGURE OUTPUT built_in_catalogs.cpp @ONLY CONTENT [[
#include "catalog/built_in.hpp"
std::vector<std::string_view> rowtide::built_in_catalog_texts() { return {@catalog_texts@}; }
]])
target_sources(rowtide_catalog PRIVATE "${PROJECT_BINARY_DIR}/built_in_catalogs.cpp")
