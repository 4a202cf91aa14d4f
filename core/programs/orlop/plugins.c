/* Finding and loading the plugins that add to the orlop command. */
#include "programs/orlop/plugins.h"

#include "programs/orlop/plugin_files.h"
#include "programs/orlop/pool_view.h"

struct plugins plugins;

/* Appends one list to another, as far as there is room. */
#define APPEND(all, added)                                                                         \
    do {                                                                                           \
        size_t count = 0;                                                                          \
        while ((all)[count])                                                                       \
            count++;                                                                               \
        for (size_t i = 0; (added) && (added)[i] && count < MOST_ADDED; i++)                       \
            (all)[count++] = (added)[i];                                                           \
    } while (0)

void plugins_load(struct client *client)
{
    static bool loaded;
    if (loaded)
        return;
    loaded = true;
    json_auto_t *version = client_peek(client, "/orlop/v1/version");
    const struct orlop_service_ops *const *services =
        plugin_files_load(json_at(version, "commandFiles"), &known_kinds);
    static const struct orlop_kind *kinds[MOST_ADDED + 1];
    const struct orlop_kind *const *own_kinds = (const struct orlop_kind *[]){&pool_kind, NULL};
    APPEND(kinds, known_kinds);
    APPEND(kinds, own_kinds);
    known_kinds = kinds;
    plugins.views[0] = &pool_view;
    for (; *services; services++) {
        APPEND(plugins.commands, (*services)->commands);
        APPEND(plugins.claim_options, (*services)->claim_options);
        APPEND(plugins.views, (*services)->views);
    }
}
