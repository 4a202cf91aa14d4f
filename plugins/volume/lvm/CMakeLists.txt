orlop_add_plugin(lvm OPTIONAL
                 SOURCES lvm.c copy.c cut.c group.c logical.c lookup.c lvm_space.c lvm_tags.c
                         repair.c request.c restore.c snapshots.c survey.c tools.c zeroing.c
                 LIBRARIES orlop_support PkgConfig::MOUNT)
