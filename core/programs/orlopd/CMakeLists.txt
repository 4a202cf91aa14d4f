add_executable(orlopd main.c output.c)
target_link_libraries(orlopd PRIVATE orlop_library PkgConfig::JANSSON)
set_target_properties(orlopd PROPERTIES INSTALL_RPATH "$ORIGIN/${ORLOP_BIN_TO_LIB}")
install(TARGETS orlopd)
