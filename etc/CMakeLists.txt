# What is installed beside the programs.

install(FILES completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME orlop)

install(FILES ../README.md TYPE DOC)
install(DIRECTORY ../docs ../plugins TYPE DOC FILES_MATCHING PATTERN "*.md" PATTERN man EXCLUDE
        REGEX "/(gate|program|supervisor)$" EXCLUDE)
# grafana and prometheus hold links into the chart, which is in another package.
install(DIRECTORY examples helm/orlop/files/grafana helm/orlop/files/prometheus
        DESTINATION ${CMAKE_INSTALL_DOCDIR}/etc)
install(DIRECTORY helm kubernetes DESTINATION ${CMAKE_INSTALL_DOCDIR}/etc COMPONENT kubernetes)
install(DIRECTORY ../sdk/embedding DESTINATION ${CMAKE_INSTALL_DOCDIR}/sdk COMPONENT development)

find_program(SCDOC scdoc)
if(SCDOC)
  set(pages orlop.1 orlopd.8 orlop-plugin.1)
  foreach(page IN LISTS pages)
    set(source ${PROJECT_SOURCE_DIR}/docs/man/${page}.scd)
    add_custom_command(OUTPUT ${page} COMMAND ${SCDOC} < ${source} > ${page} DEPENDS ${source})
  endforeach()
  add_custom_target(manual_pages ALL DEPENDS ${pages})
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/orlop-plugin.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1
          COMPONENT development)
else()
  message(STATUS "Leaving out the manual pages: they need scdoc")
endif()

configure_file(cmake/install.cmake.in install-paths.cmake @ONLY)
install(SCRIPT ${CMAKE_CURRENT_BINARY_DIR}/install-paths.cmake)

orlop_folders("${CMAKE_INSTALL_PREFIX}" FALSE)
include(cmake/packages.cmake)
