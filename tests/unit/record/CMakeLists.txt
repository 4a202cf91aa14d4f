orlop_add_test(record SOURCES record.c LIBRARIES orlop_core failing)
