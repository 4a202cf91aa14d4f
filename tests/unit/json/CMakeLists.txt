orlop_add_test(json SOURCES json.c LIBRARIES failing)
