orlop_add_plugin(mounts SOURCES mounts.c annotations.c commands.c validate.c
                 LIBRARIES orlop_cli_support)
