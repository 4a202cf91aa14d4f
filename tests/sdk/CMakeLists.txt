orlop_add_plugin(broken NO_INSTALL DIRECTORY ${ORLOP_TEST_PLUGIN_DIR}/kit
                 SOURCES broken.c broken_volume.c LIBRARIES orlop_support)
target_compile_options(orlop_plugin_broken PRIVATE -Wno-unused-parameter)
orlop_add_plugin(broken-snapshots NO_INSTALL DIRECTORY ${ORLOP_TEST_PLUGIN_DIR}/kit
                 SOURCES broken_snapshots.c LIBRARIES orlop_support)
target_compile_options(orlop_plugin_broken-snapshots PRIVATE -Wno-unused-parameter)

add_executable(fake-array array/api.c array/main.c array/nbd.c)
target_link_libraries(fake-array PRIVATE orlop_support PkgConfig::CORE_LIBRARIES)

# The tests build the templates and examples as a vendor does. This holds them to our warnings too.
pkg_check_modules(EXAMPLE_CURL QUIET IMPORTED_TARGET libcurl)
if(EXAMPLE_CURL_FOUND)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/sdk/templates/*/*.c
       ${PROJECT_SOURCE_DIR}/sdk/examples/*/*.c)
  set(array_sources ${sources})
  list(FILTER array_sources INCLUDE REGEX /examples/array/)
  list(FILTER sources EXCLUDE REGEX /examples/array/)
  orlop_add_plugin(array NO_INSTALL DIRECTORY ${ORLOP_TEST_PLUGIN_DIR}/array
                   SOURCES ${array_sources} LIBRARIES PkgConfig::EXAMPLE_CURL PkgConfig::JANSSON)
  target_compile_options(orlop_plugin_array PRIVATE -Wno-unused-parameter)
  add_library(vendor_sources OBJECT ${sources})
  target_compile_options(vendor_sources PRIVATE -Wno-unused-parameter)
  target_link_libraries(vendor_sources PRIVATE Orlop::sdk PkgConfig::EXAMPLE_CURL
                        PkgConfig::JANSSON)
endif()
