orlop_plugin_needs(BLOCK_LIBRARIES blkid fdisk)
orlop_add_plugin(block SOURCES block.c content.c identity.c partition.c
                 LIBRARIES orlop_support PkgConfig::BLOCK_LIBRARIES)
