# liborlop.a. Its objects are joined into one, in which every symbol but the public ones is then
# made local, so that none can clash with a name in the embedder's program.

# What an embedder must link beside it.
set(static_needs ${CORE_LIBRARIES_LDFLAGS} ${JANSSON_LDFLAGS} -pthread -lm)
list(TRANSFORM CMAKE_DL_LIBS PREPEND -l OUTPUT_VARIABLE dl_flags)
list(APPEND static_needs ${dl_flags})
if(ORLOP_SANITIZE)
  list(APPEND static_needs -fsanitize=${ORLOP_SANITIZE})
endif()
list(JOIN static_needs " " static_needs_text)

separate_arguments(join_options NATIVE_COMMAND "${CMAKE_C_FLAGS}")
if(CMAKE_C_COMPILER_TARGET AND CMAKE_C_COMPILER_ID MATCHES Clang)
  list(APPEND join_options --target=${CMAKE_C_COMPILER_TARGET})
endif()
# With link-time optimisation, objcopy needs machine code.
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND (CMAKE_C_FLAGS MATCHES -flto OR CMAKE_INTERPROCEDURAL_OPTIMIZATION))
  list(APPEND join_options -flinker-output=nolto-rel)
endif()
# Otherwise the embedder's link could discard a section group that a local symbol refers to.
include(CheckLinkerFlag)
check_linker_flag(C LINKER:--force-group-allocation ORLOP_LINKER_ALLOCATES_GROUPS)
if(ORLOP_LINKER_ALLOCATES_GROUPS)
  list(APPEND join_options -Wl,--force-group-allocation)
endif()

add_custom_command(OUTPUT orlop.o
  COMMAND ${CMAKE_C_COMPILER} ${join_options} -r -nostdlib -Wl,--build-id=none -o orlop-joined.o
          $<TARGET_OBJECTS:orlop_core_objects> $<TARGET_FILE:orlop_support>
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden --strip-debug orlop-joined.o orlop.o
  DEPENDS orlop_core_objects $<TARGET_OBJECTS:orlop_core_objects> orlop_support
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(orlop_static STATIC orlop.o)
set_target_properties(orlop_static PROPERTIES OUTPUT_NAME orlop LINKER_LANGUAGE C
                      ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
install(TARGETS orlop_static ARCHIVE COMPONENT development)

get_directory_property(lib_to_include DIRECTORY ${PROJECT_SOURCE_DIR}/sdk DEFINITION lib_to_include)
configure_file(../sdk/cmake/OrlopStatic.cmake.in OrlopStatic.cmake @ONLY)
configure_file(../sdk/cmake/orlop-static.pc.in orlop-static.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/OrlopStatic.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/Orlop COMPONENT development)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/orlop-static.pc
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT development)
