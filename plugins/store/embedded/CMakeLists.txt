orlop_plugin_needs(SQLITE sqlite3>=3.31)
orlop_add_plugin(embedded
  SOURCES admission.c batch.c binder.c collector.c database.c database_file.c embedded.c links.c
          transaction.c verbs.c
  LIBRARIES orlop_support orlop_private_sdk PkgConfig::SQLITE)
