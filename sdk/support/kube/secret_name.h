/* The secret that a class names for a use, by the parameters csi.storage.k8s.io/USE-secret-name and
 * -namespace. */
#ifndef SUPPORT_KUBE_SECRET_NAME_H
#define SUPPORT_KUBE_SECRET_NAME_H

#include "support/base/json.h"
#include "support/base/text.h"

#define SECRET_PARAMETER_PREFIX "csi.storage.k8s.io/"

/* PREFIX + "USE-secret-PART", or for an empty use PREFIX + "secret-PART". */
struct secret_key {
    char text[96];
};
struct secret_key secret_key(const char *prefix, const char *use, const char *part);
/* Whether the key is one of the use's two parameters; and whether the class has either. */
bool secret_key_is_for(const char *key, const char *use);
bool secret_is_named(json_t *parameters, const char *use);

/* What each ${TOKEN} stands for, and the tokens as a message lists them. A user must not be able to
 * choose the namespace, so it has fewer. */
struct secret_tokens {
    json_t *values;
    const char *listed;
};
/* Appends "NAMESPACE/NAME" to `name`; or else what is wrong to `problem`, and returns false. */
bool secret_name_fill(json_t *parameters, const char *use, struct secret_tokens for_namespace,
                      struct secret_tokens for_name, struct buffer *name, struct buffer *problem);
/* Whether it can be a secret's namespace or name, which on a lone host is part of a path. */
bool secret_part_is_plain(const char *text);

#endif
