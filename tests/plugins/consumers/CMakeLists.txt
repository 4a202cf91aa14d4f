orlop_add_plugin(consumers NO_INSTALL DIRECTORY ${ORLOP_TEST_PLUGIN_DIR}/consumers
                 SOURCES consumers.c LIBRARIES orlop_support)
