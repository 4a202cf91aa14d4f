# The decisions stand apart so that the unit tests and the simulation can link them.
add_library(orlop_autogrow_rules STATIC decide.c history.c policy.c)
target_link_libraries(orlop_autogrow_rules PUBLIC orlop_support)

orlop_add_plugin(autogrow DECLARES
  SOURCES autogrow.c command_top.c flusher.c grower.c holder.c report.c review.c sampler.c
          tripwire.c view.c
  LIBRARIES orlop_autogrow_rules orlop_cli_support)

# The plugin looks for it in its own folder.
add_executable(orlop-gate gate/call.c gate/ledger.c gate/main.c gate/marks.c)
target_include_directories(orlop-gate PRIVATE .)
target_link_libraries(orlop-gate PRIVATE orlop_support)
set_target_properties(orlop-gate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${ORLOP_PLUGIN_BUILD_DIR})
add_dependencies(orlop_plugin_autogrow orlop-gate)
install(TARGETS orlop-gate DESTINATION ${ORLOP_PLUGIN_INSTALL_DIR})
