/* Kubernetes' rules for names. Each test is false for NULL. */
#ifndef SUPPORT_SCHEMA_NAMES_H
#define SUPPORT_SCHEMA_NAMES_H

#include "support/base/json.h"

#define LABEL_RULE                                                                                 \
    "use at most 63 lower-case letters, digits and '-', with a letter or digit at each end"
#define SUBDOMAIN_RULE                                                                             \
    "use at most 253 lower-case letters, digits, '-' and '.', with a letter or digit at each end " \
    "and beside each '.'"
#define VALUE_RULE                                                                                 \
    "use at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
#define QUALIFIED_RULE VALUE_RULE ", after an optional prefix such as example.com/"

bool is_label(const char *text);
bool is_subdomain(const char *text);
bool is_label_value(const char *text);
/* The key of a label. */
bool is_qualified(const char *text);
/* The same with capitals allowed in the prefix: an annotation's key, or a provisioner. */
bool is_qualified_any_case(const char *text);
/* Fit to be one part of a URL's path. */
bool is_path_segment(const char *text);

/* New strings, or NULL: a random UUID, and a prefix with a random end. */
json_t *uid_new(void);
json_t *name_generate(const char *prefix);

#endif
