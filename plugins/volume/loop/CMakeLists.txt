orlop_add_plugin(loop SOURCES loop.c devices.c image.c refiller.c shortfalls.c slot.c strays.c
                 LIBRARIES orlop_support)
