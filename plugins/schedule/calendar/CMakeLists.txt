orlop_add_plugin(calendar SOURCES calendar.c parse.c LIBRARIES orlop_support)
