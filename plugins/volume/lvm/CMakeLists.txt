orlop_add_plugin(lvm OPTIONAL SOURCES lvm.c group.c lvm_space.c lvm_tags.c survey.c tools.c zeroing.c
                 LIBRARIES orlop_support)
