orlop_plugin_needs(ARCHIVE libarchive>=3.6 libxxhash>=0.8)

orlop_add_plugin(transfer SOURCES commands.c commit.c folder.c routes.c service.c transfer.c volumes.c
                 LIBRARIES orlop_support)

# The fuzzer links all of the program but its main function.
file(GLOB sources CONFIGURE_DEPENDS program/*.c)
list(FILTER sources EXCLUDE REGEX main.c$)
add_library(orlop_transfer STATIC ${sources})
target_include_directories(orlop_transfer PUBLIC . program)
target_link_libraries(orlop_transfer PUBLIC orlop_cli_support PkgConfig::ARCHIVE)

# The plugin looks for it in its own folder.
add_executable(orlop-transfer program/main.c)
target_link_libraries(orlop-transfer PRIVATE orlop_transfer)
set_target_properties(orlop-transfer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${ORLOP_PLUGIN_BUILD_DIR})
add_dependencies(orlop_plugin_transfer orlop-transfer)
install(TARGETS orlop-transfer DESTINATION ${ORLOP_PLUGIN_INSTALL_DIR})
