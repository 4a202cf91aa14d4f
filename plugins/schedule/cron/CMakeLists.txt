orlop_add_plugin(cron SOURCES cron.c parse.c LIBRARIES orlop_support)
