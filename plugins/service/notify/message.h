/* What the receiver gets: one JSON object, allocated; or NULL if memory ran out. */
#ifndef NOTIFY_MESSAGE_H
#define NOTIFY_MESSAGE_H

#include "ledger.h"

struct voice {
    const char *node_name;
    /* Escape &, < and > in the member "text": to Slack, <...> is a link or a mention. */
    bool escapes;
};

char *message_about(const struct voice *voice, const struct warning *warning,
                    enum standing standing, int64_t now);
char *message_for_test(const struct voice *voice, int64_t now);

#endif
