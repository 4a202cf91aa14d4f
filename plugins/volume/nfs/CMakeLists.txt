orlop_add_plugin(nfs OPTIONAL SOURCES export.c folder.c link.c nfs.c
                 LIBRARIES orlop_support PkgConfig::MOUNT)
