/* What a YAML scalar without quotes means. */
#ifndef SUPPORT_YAML_SCALAR_H
#define SUPPORT_YAML_SCALAR_H

#include "support/base/json.h"

/* A new null, truth value, number or string, by the rules of YAML 1.1 as kubectl applies them. */
json_t *scalar_resolve(const char *text);

#endif
