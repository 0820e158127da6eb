include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# What is installed finds the library beside it, and the library finds its dependencies where they were.
set_target_properties(graft PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS graft EXPORT graft INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(TARGET graft_cli)
  file(RELATIVE_PATH to_library ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(graft_cli PROPERTIES INSTALL_RPATH $ORIGIN/${to_library} INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS graft_cli)
endif()

install(DIRECTORY ${GRAFT_INCLUDE_DIR}/graft TYPE INCLUDE)

# Every dependency is private, so the exported target is all the configuration that there is.
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/graft)
install(EXPORT graft NAMESPACE graft:: FILE graftConfig.cmake DESTINATION ${package_dir})
# Until 1.0, each minor version may break programs.
write_basic_package_version_file(graftConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/graftConfigVersion.cmake DESTINATION ${package_dir})
install(FILES LICENSE CHANGELOG.md TYPE DOC)
