orlop_add_plugin(statfs SOURCES statfs.c LIBRARIES orlop_support)
