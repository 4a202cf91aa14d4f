orlop_add_test(cli SOURCES cli.c LIBRARIES orlop_cli)
orlop_add_test(cli_http SOURCES http.c LIBRARIES orlop_cli)
orlop_add_test(cli_manifests SOURCES manifests.c LIBRARIES orlop_cli)

# The tests' programs then find the plugins as the orlop command does.
file(CREATE_LINK ../lib ${PROJECT_BINARY_DIR}/tests/lib SYMBOLIC)
