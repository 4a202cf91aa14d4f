# orlop_add_plugin(NAME [OPTIONAL] [DECLARES] [NO_INSTALL] [DIRECTORY dir] SOURCES file...
#                  [LIBRARIES lib...])
#
# Builds NAME.so as the target orlop_plugin_NAME. An OPTIONAL plugin goes into the folder
# "optional", from which a file is loaded only when the configuration names it. DECLARES puts the
# empty file NAME.declares beside it, so that its kinds and parameters hold while it is turned off.
function(orlop_add_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "OPTIONAL;DECLARES;NO_INSTALL" "DIRECTORY" "SOURCES;LIBRARIES")
  if(arg_UNPARSED_ARGUMENTS OR NOT arg_SOURCES)
    message(FATAL_ERROR "Write orlop_add_plugin(${name} SOURCES file... [LIBRARIES lib...])")
  endif()
  set(target orlop_plugin_${name})
  set(subfolder "")
  if(arg_OPTIONAL)
    set(subfolder /optional)
  endif()
  if(NOT arg_DIRECTORY)
    set(arg_DIRECTORY ${ORLOP_PLUGIN_BUILD_DIR}${subfolder})
  endif()

  add_library(${target} MODULE ${arg_SOURCES})
  target_link_libraries(${target} PRIVATE Orlop::sdk ${arg_LIBRARIES})
  # One symbol goes out, even from C++, and none is taken from the program that loads it.
  target_link_options(${target} PRIVATE LINKER:-z,defs
                      "LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin.map")
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
    C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${arg_DIRECTORY})
  set(marker "")
  if(arg_DECLARES)
    set(marker ${arg_DIRECTORY}/${name}.declares)
    file(CONFIGURE OUTPUT ${marker} CONTENT "")
  endif()
  if(NOT arg_NO_INSTALL)
    install(TARGETS ${target} DESTINATION ${ORLOP_PLUGIN_INSTALL_DIR}${subfolder})
    install(FILES ${marker} DESTINATION ${ORLOP_PLUGIN_INSTALL_DIR}${subfolder})
  endif()
endfunction()
