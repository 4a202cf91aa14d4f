# In a plugin's CMakeLists.txt: finds libraries as PkgConfig::PREFIX, or leaves the plugin out.
macro(orlop_plugin_needs prefix)
  pkg_check_modules(${prefix} QUIET IMPORTED_TARGET GLOBAL ${ARGN})
  if(NOT ${prefix}_FOUND)
    message(WARNING "Leaving out ${CMAKE_CURRENT_SOURCE_DIR}: it needs ${ARGN}")
    return()
  endif()
endmacro()

# In a plugin's CMakeLists.txt: builds NAME.proto as the library orlop_NAME_messages, or leaves the
# plugin out. protoc-c is deprecated, and serves only where protoc is missing.
macro(orlop_plugin_messages name)
  orlop_plugin_needs(PROTOBUF_C libprotobuf-c)
  find_program(PROTOC NAMES protoc protoc-c)
  find_program(PROTOC_GEN_C protoc-gen-c)
  if(NOT PROTOC OR NOT PROTOC_GEN_C)
    message(WARNING "Leaving out ${CMAKE_CURRENT_SOURCE_DIR}: it needs protoc and protoc-gen-c")
    return()
  endif()
  add_custom_command(OUTPUT ${name}.pb-c.c ${name}.pb-c.h DEPENDS ${name}.proto VERBATIM
    COMMAND ${PROTOC} --proto_path=${CMAKE_CURRENT_SOURCE_DIR} --c_out=. ${name}.proto)
  add_library(orlop_${name}_messages STATIC ${name}.pb-c.c)
  # Generated code is not held to our warnings. clang blames its macros' casts on their users.
  target_compile_options(orlop_${name}_messages PRIVATE -w
                         INTERFACE $<$<C_COMPILER_ID:Clang>:-Wno-cast-qual>)
  target_include_directories(orlop_${name}_messages SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(orlop_${name}_messages PUBLIC PkgConfig::PROTOBUF_C)
endmacro()

file(GLOB lists CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*/CMakeLists.txt)
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  cmake_path(GET folder FILENAME name)
  string(TOUPPER ${name} upper)
  option(ORLOP_PLUGIN_${upper} "Build the ${name} plugin" ON)
  set(component agent)
  if(name MATCHES "^(kubernetes|csi|cri|notify)$")
    string(REGEX REPLACE "^(csi|cri)$" kubernetes component ${name})
  endif()
  set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME ${component})
  if(ORLOP_PLUGIN_${upper})
    add_subdirectory(${folder})
  endif()
  # The agent's package says where the others' plugins are, for the message when one is missing.
  if(TARGET orlop_plugin_${name} AND NOT component STREQUAL "agent")
    file(CONFIGURE OUTPUT ${name}.package CONTENT "orlop-${component}\n")
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.package DESTINATION ${ORLOP_PLUGIN_INSTALL_DIR}
            COMPONENT agent)
  endif()
endforeach()
