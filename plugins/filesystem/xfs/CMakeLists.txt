orlop_add_plugin(xfs SOURCES xfs.c xfs_layout.c LIBRARIES orlop_support)
