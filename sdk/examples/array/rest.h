/* One request to the array, with its outcome as a status that the agent can act on. */
#ifndef REST_H
#define REST_H

#include <jansson.h>
#include <orlop/host.h>
#include <stdbool.h>

/* METHOD /KIND[/NAME[/ACTION]] */
struct request {
    const char *method;
    const char *kind;
    const char *name;
    const char *action;
    /* For all but GET and DELETE. rest_call() steals it. */
    json_t *body;
    /* The call's. Their `token` is used in place of the setting. */
    const struct orlop_pair *secrets;
};

/* After ORLOP_OK the caller owns `*reply`, unless `reply` is NULL. */
orlop_status rest_call(struct orlop_call *call, struct request request, json_t **reply);

/* Whether the text is safe in a URL, and as the name of a file. */
bool rest_is_name(const char *text);

#endif
