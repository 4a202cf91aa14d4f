/* Apart from output.c, so that a plugin that prints no YAML does not link libyaml. */
#include "support/cli/output.h"
#include "support/yaml/emit.h"

void print_yaml(json_t *value)
{
    print_text(must(document_emit(value)));
}
