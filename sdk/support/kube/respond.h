/* Answering a request to a service's route. */
#ifndef SUPPORT_KUBE_RESPOND_H
#define SUPPORT_KUBE_RESPOND_H

#include "support/base/json.h"

#include <orlop/api.h>

/* With the body after ORLOP_OK, and otherwise with the message under the code for that status. */
void respond_with(const struct orlop_api *api, const struct orlop_http_request *request,
                  orlop_status status, const char *message, json_t *body);

#endif
