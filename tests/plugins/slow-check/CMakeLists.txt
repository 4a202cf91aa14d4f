orlop_add_plugin(slow-check NO_INSTALL DIRECTORY ${ORLOP_TEST_PLUGIN_DIR}/slow-check
                 SOURCES slow_check.c LIBRARIES orlop_support)
