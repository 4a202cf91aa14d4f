/* JSON values written as YAML. */
#ifndef SUPPORT_YAML_EMIT_H
#define SUPPORT_YAML_EMIT_H

#include "support/base/json.h"

/* One allocated document, with its keys in order, that reads back as the same value. Whatever is
 * not printable ASCII or a line end stands between double quotes. NULL if memory ran out. */
char *document_emit(json_t *value);

#endif
