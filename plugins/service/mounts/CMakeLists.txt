orlop_add_plugin(mounts DECLARES SOURCES mounts.c annotations.c commands.c owners.c validate.c
                 LIBRARIES orlop_cli_support)
