/* Service plugins: features built on the agent API. */
#ifndef ORLOP_SERVICE_H
#define ORLOP_SERVICE_H

#include <orlop/api.h>
#include <orlop/command.h>
#include <orlop/plugin.h>

struct orlop_service_ops {
    uint32_t size;
    uint32_t reserved;

    /* Required. Follows the plugin's `start`. Node records are loaded; objects may not be yet.
     *   Thread:  the loop.
     *   Memory:  `client` is valid until the plugin's `destroy` returns.
     *   Returns: any failure stops the agent.
     *   Again:   never on one instance. The next run finds the consumers and objects that this
     *            one left. */
    orlop_status (*open)(void *instance, struct orlop_call *call,
                         const struct orlop_client *client);

    /* Optional. The agent is stopping. From here on, no timer, descriptor, watch or route calls
     * back and new requests are refused, but each `done` that is owed still comes. Release no
     * consumer: stopping unmounts nothing.
     *   Thread:  the loop.
     *   Memory:  free the instance's memory in `destroy`, not here.
     *   Returns: nothing.
     *   Again:   never on one instance; and after a crash, not at all. */
    void (*close)(void *instance);

    /* Since level 2: what the service adds. Each may be NULL, and a list of pointers ends with
     * NULL. They hold even while the service is turned off, if the empty file NAME.declares lies
     * beside NAME.so. */

    /* Several plugins may declare one kind, if they agree on its names. */
    const struct orlop_kind *const *kinds;
    /* Of a StorageClass, for any pool. The service reads them from the class. */
    const struct orlop_setting *parameters;
    /* Of a claim, by their whole keys. */
    const struct orlop_setting *annotations;
    const struct orlop_command *const *commands;
    const struct orlop_claim_option *const *claim_options;
    const struct orlop_view *const *views;
};

#endif
