/* Apart from output.c, so that a plugin that prints no YAML does not link libyaml. */
#include "support/cli/output.h"
#include "support/yaml/emit.h"

void print_yaml(json_t *value)
{
    print_text(must(document_emit(value)));
}

void print_document(const char *format, json_t *value)
{
    if (text_equal(format, "json"))
        print_json(value);
    else
        print_yaml(value);
}
