orlop_plugin_needs(JOBS_MOUNT mount)

# What the supervisor and the unit tests share with the plugin.
add_library(orlop_jobs STATIC field.c plan.c pod_claim.c record.c template.c)
target_include_directories(orlop_jobs PUBLIC ..)
target_link_libraries(orlop_jobs PUBLIC orlop_support)

orlop_add_plugin(jobs DECLARES
  SOURCES chores.c claims.c command_logs.c ephemeral.c jobs.c pods.c problems.c routes.c runs.c
          view.c
  LIBRARIES orlop_jobs orlop_cli_support)

# The plugin looks for it in its own folder.
file(GLOB sources CONFIGURE_DEPENDS supervisor/*.c)
add_executable(orlop-pod ${sources})
target_link_libraries(orlop-pod PRIVATE orlop_jobs PkgConfig::JOBS_MOUNT)
set_target_properties(orlop-pod PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${ORLOP_PLUGIN_BUILD_DIR})
add_dependencies(orlop_plugin_jobs orlop-pod)
install(TARGETS orlop-pod DESTINATION ${ORLOP_PLUGIN_INSTALL_DIR})
