# The public library, rowtide::rowtide, and what find_package(rowtide) needs.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

add_library(rowtide_library INTERFACE)
add_library(rowtide::rowtide ALIAS rowtide_library)
set_target_properties(rowtide_library PROPERTIES EXPORT_NAME rowtide)
target_link_libraries(rowtide_library INTERFACE rowtide_pg rowtide_pgoutput rowtide_change Threads::Threads)
target_compile_features(rowtide_library INTERFACE cxx_std_23)

set(package_directory "${CMAKE_INSTALL_LIBDIR}/cmake/rowtide")
write_basic_package_version_file(rowtide-config-version.cmake COMPATIBILITY SameMinorVersion)
install(TARGETS rowtide_library rowtide_pg rowtide_pgoutput rowtide_change EXPORT rowtide-targets
        ARCHIVE COMPONENT library INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY include/rowtide TYPE INCLUDE COMPONENT library)
install(EXPORT rowtide-targets NAMESPACE rowtide:: DESTINATION "${package_directory}" COMPONENT library)
install(FILES cmake/rowtide-config.cmake "${PROJECT_BINARY_DIR}/rowtide-config-version.cmake"
        DESTINATION "${package_directory}" COMPONENT library)
