/* Label and field selectors. Each is held as a LabelSelector object. */
#ifndef SUPPORT_SCHEMA_SELECTOR_H
#define SUPPORT_SCHEMA_SELECTOR_H

#include "support/base/json.h"

/* New values, or NULL if the text is no selector. NULL text selects everything. */
json_t *selector_parse_labels(const char *text);
json_t *selector_parse_fields(const char *text);

/* Either may be NULL. */
bool selector_object_matches(json_t *selector, json_t *labels);
bool selector_fields_match(json_t *selector, json_t *object);

#endif
