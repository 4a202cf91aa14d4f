pkg_check_modules(CHECK IMPORTED_TARGET GLOBAL check)
if(NOT CHECK_FOUND)
  message(WARNING "Leaving out the tests: they need the Check library")
  return()
endif()

# Test programs stay out of bin/, which holds only what is shipped.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
set(ORLOP_TEST_PLUGIN_DIR ${PROJECT_BINARY_DIR}/tests/plugins)

add_library(orlop_testing STATIC support/main.c)
target_include_directories(orlop_testing PUBLIC . ../plugins)
target_compile_definitions(orlop_testing PUBLIC TEST_DATA_DIR="${CMAKE_CURRENT_SOURCE_DIR}/data"
                           TEST_BUILD_DIR="${PROJECT_BINARY_DIR}")
# Check's macros pass one argument more than their formats use.
target_compile_options(orlop_testing PUBLIC -Wno-format-extra-args)
target_link_libraries(orlop_testing PUBLIC orlop_support PkgConfig::CHECK)

# orlop_add_test(NAME [TIER unit|contract] SOURCES file... [LIBRARIES lib...])
function(orlop_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "TIER" "SOURCES;LIBRARIES")
  if(NOT arg_TIER)
    set(arg_TIER unit)
  endif()
  add_executable(test_${name} ${arg_SOURCES})
  target_link_libraries(test_${name} PRIVATE orlop_testing ${arg_LIBRARIES})
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES LABELS ${arg_TIER} SKIP_RETURN_CODE 77 TIMEOUT 600)
endfunction()

file(GLOB lists CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
     */CMakeLists.txt */*/CMakeLists.txt)
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
