orlop_add_plugin(ext SOURCES ext.c ext_layout.c LIBRARIES orlop_support)
