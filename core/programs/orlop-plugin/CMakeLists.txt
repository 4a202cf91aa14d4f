# orlop-plugin does the work of `orlop plugin new`, `info`, `crd` and `check`. It is a program of its
# own, so that the orlop command does not grow by it.

# The templates are compiled in. So are the manifests that the volume template's overlay builds on.
set(table "")
function(embed source_dir prefix)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${source_dir} ${source_dir}/*)
  foreach(file IN LISTS files)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source_dir}/${file})
    file(READ ${source_dir}/${file} bytes HEX)
    string(REGEX REPLACE ".." "\\\\x\\0" bytes "${bytes}")
    string(APPEND table "{\"${prefix}${file}\", \"${bytes}\"},\n")
  endforeach()
  set(table "${table}" PARENT_SCOPE)
endfunction()
embed(${PROJECT_SOURCE_DIR}/sdk/templates "")
embed(${PROJECT_SOURCE_DIR}/etc/kubernetes/base volume/deploy/base/)
embed(${PROJECT_SOURCE_DIR}/etc/kubernetes/components/sharing volume/deploy/sharing/)
file(CONFIGURE OUTPUT templates.inc CONTENT "@table@" @ONLY)

add_executable(orlop-plugin check.c child.c crd.c info.c main.c new.c scratch.c)
target_include_directories(orlop-plugin PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(orlop-plugin PRIVATE orlop_contract)
install(TARGETS orlop-plugin COMPONENT development)
