/* Where the API server is, how to trust it, and who we are to it. */
#ifndef KUBERNETES_CREDENTIALS_H
#define KUBERNETES_CREDENTIALS_H

#include "support/base/util.h"

#include <orlop/host.h>

/* Any of these may be NULL. */
struct credential_source {
    /* Files joined by ':'. Without any, a pod's service account is used. */
    const char *kubeconfig;
    const char *context;
    /* Replaces the URL that either gives. */
    const char *server;
    const char *service_account_dir;
    const char *service_host;
    const char *service_port;
};

/* Allocated text, or NULL. Certificates and the key are PEM. */
struct credentials {
    /* With no '/' at its end. */
    char *server;
    /* The name in its certificate, if that is not the one in the URL. */
    char *server_name;
    char *proxy;
    /* NULL for the system's. */
    char *authority;
    char *token;
    char *certificate;
    char *key;
    /* The kubeconfig context that these came from. */
    char *context;
};

/* Reads files, so it blocks. Clear the result even after a failure. */
orlop_status credentials_load(struct orlop_call *call, const struct credential_source *source,
                              struct credentials *credentials);
void credentials_clear(struct credentials *credentials);
bool credentials_equal(const struct credentials *left, const struct credentials *right);

/* Between credentials.c and kubeconfig.c. */
orlop_status kubeconfig_load(struct orlop_call *call, const struct credential_source *source,
                             struct credentials *credentials);
orlop_status credential_read(struct orlop_call *call, const char *folder, const char *path,
                             char **text);

#endif
