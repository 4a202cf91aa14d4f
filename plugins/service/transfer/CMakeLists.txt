orlop_plugin_needs(ARCHIVE libarchive>=3.6 libxxhash>=0.8)

orlop_add_plugin(transfer SOURCES commands.c commit.c folder.c routes.c service.c transfer.c volumes.c
                 LIBRARIES orlop_support)

# The plugin looks for it in its own folder.
file(GLOB sources CONFIGURE_DEPENDS program/*.c)
add_executable(orlop-transfer ${sources})
target_include_directories(orlop-transfer PRIVATE .)
target_link_libraries(orlop-transfer PRIVATE orlop_cli_support PkgConfig::ARCHIVE)
set_target_properties(orlop-transfer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${ORLOP_PLUGIN_BUILD_DIR})
add_dependencies(orlop_plugin_transfer orlop-transfer)
install(TARGETS orlop-transfer DESTINATION ${ORLOP_PLUGIN_INSTALL_DIR})
