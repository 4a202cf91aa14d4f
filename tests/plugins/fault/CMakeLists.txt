# One wrapper for each shipped storage plugin, under the same name: put this folder first in
# plugin_dirs, and they take the real ones' place.
foreach(name loop dir block lvm xfs ext btrfs)
  if(TARGET orlop_plugin_${name})
    orlop_add_plugin(fault_${name} NO_INSTALL SOURCES fault.c LIBRARIES orlop_support ${CMAKE_DL_LIBS}
                     DIRECTORY ${ORLOP_TEST_PLUGIN_DIR}/fault$<$<STREQUAL:${name},lvm>:/optional>)
    set_target_properties(orlop_plugin_fault_${name} PROPERTIES OUTPUT_NAME ${name})
    target_compile_definitions(orlop_plugin_fault_${name} PRIVATE
                               WRAPPED_FILE="$<TARGET_FILE:orlop_plugin_${name}>")
  endif()
endforeach()
