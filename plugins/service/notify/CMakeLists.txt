orlop_plugin_needs(NOTIFY_CURL libcurl)

# The decisions stand apart so that the unit tests can link them.
add_library(orlop_notify_rules STATIC ledger.c ledger_json.c message.c)
target_link_libraries(orlop_notify_rules PUBLIC orlop_support)

orlop_add_plugin(notify OPTIONAL
  SOURCES command_notify.c delivery.c deletions.c notify.c report.c state.c url_file.c
  LIBRARIES orlop_notify_rules)

# The plugin looks for it in its own folder. Only this program links libcurl.
add_executable(orlop-notify program/main.c program/post.c program/run.c url_file.c)
target_include_directories(orlop-notify PRIVATE .)
target_compile_definitions(orlop-notify PRIVATE USER_AGENT="orlop/${PROJECT_VERSION}")
target_link_libraries(orlop-notify PRIVATE orlop_support PkgConfig::NOTIFY_CURL)
set_target_properties(orlop-notify PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${ORLOP_PLUGIN_BUILD_DIR}/optional)
add_dependencies(orlop_plugin_notify orlop-notify)
install(TARGETS orlop-notify DESTINATION ${ORLOP_PLUGIN_INSTALL_DIR}/optional)
