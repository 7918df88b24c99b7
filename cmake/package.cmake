# What is installed with the program, and the Debian package of it.
include(GNUInstallDirs)

# Debian 12's libstdc++ is older than GCC 16's. Sanitizer builds need the shared one, which their runtime intercepts.
if(CMAKE_BUILD_TYPE STREQUAL Release)
  target_link_options(rowtide PRIVATE -static-libstdc++ -static-libgcc)
endif()

install(TARGETS rowtide COMPONENT program)
install(FILES packaging/rowtide.1 DESTINATION "${CMAKE_INSTALL_MANDIR}/man1" COMPONENT program)
install(FILES packaging/completion.bash DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions"
        RENAME rowtide COMPONENT program)
install(FILES packaging/rowtide@.service DESTINATION lib/systemd/system COMPONENT program)
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC COMPONENT program)
install(FILES packaging/rowtide.rules.yml DESTINATION "${CMAKE_INSTALL_DOCDIR}/packaging" COMPONENT program)
install(DIRECTORY docs TYPE DOC COMPONENT program)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};rowtide;program;/")
  set(CPACK_PACKAGE_CONTACT "The rowtide authors")
  set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "keeps a current copy of a live SQLite or PostgreSQL database")
  set(CPACK_PACKAGE_DESCRIPTION "rowtide copies a database into PostgreSQL and follows its changes,\nor writes them as events.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION database)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  include(CPack)
endif()
