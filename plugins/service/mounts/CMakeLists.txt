orlop_add_plugin(mounts SOURCES mounts.c annotations.c validate.c LIBRARIES orlop_support)
