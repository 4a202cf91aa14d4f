#include "support/kube/respond.h"

#include "support/base/text.h"

void respond_with(const struct orlop_api *api, const struct orlop_http_request *request,
                  orlop_status status, const char *message, json_t *body)
{
    AUTO_FREE char *text = status == ORLOP_OK ? json_print(body) : NULL;
    if (text) {
        api->respond(request, 200, "application/json", text, strlen(text));
        return;
    }
    int32_t code = status == ORLOP_NOT_FOUND ? 404
                   : status == ORLOP_INVALID ? 422
                   : status == ORLOP_IN_USE  ? 409
                                             : 500;
    message = text_or(message, "out of memory");
    api->respond(request, code, NULL, message, strlen(message));
}
