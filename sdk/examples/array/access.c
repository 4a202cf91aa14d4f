/* Which nodes may use a disk. The array decides, since only it sees every agent's calls in order.
 *
 * It gives each node an NBD export of its own, and never uses an export's name twice. So once an
 * export is withdrawn, whatever was connected to it stays cut off. */
#include "array.h"

/* Steals `body`. */
static orlop_status ask(struct orlop_call *call, const struct orlop_volume *volume,
                        const char *action, json_t *body, json_t **reply)
{
    return rest_call(
        call, (struct request){"POST", "disks", volume->handle, action, body, volume->secrets},
        reply);
}

orlop_status array_publish(void *instance, struct orlop_call *call,
                           const struct orlop_volume *volume, const struct orlop_access *access,
                           struct orlop_grant *result)
{
    json_auto_t *disk = NULL;
    json_auto_t *host = NULL;
    orlop_status status = disk_get(call, volume, &disk);
    if (status == ORLOP_OK)
        status = ask(call, volume, "publish",
                     json_pack("{s:s, s:b, s:b}", "node", access->node, "shared",
                               (access->flags & ORLOP_ACCESS_SHARED) != 0, "readOnly",
                               (access->flags & ORLOP_ACCESS_READ_ONLY) != 0),
                     &host);
    if (status != ORLOP_OK)
        return status;
    const char *export = json_string_value(json_object_get(host, "export"));
    struct orlop_pair *values = call->host->allocate(call, 2 * sizeof(*values));
    if (!export || !values)
        return orlop_fail(call, ORLOP_UNCERTAIN, "cannot read which export the array gave");
    values[0] = (struct orlop_pair){"export", orlop_format(call, "%s", export)};
    result->values = values;
    return values->value ? ORLOP_OK : ORLOP_UNCERTAIN;
}

static orlop_status withdraw(struct orlop_call *call, const struct orlop_volume *volume,
                             const char *action, const char *node)
{
    json_auto_t *disk = NULL;
    orlop_status status = disk_get(call, volume, &disk);
    if (status == ORLOP_OK)
        status = ask(call, volume, action, json_pack("{s:s}", "node", node), NULL);
    return status == ORLOP_NOT_FOUND ? ORLOP_OK : status;
}

/* The array refuses while the node is connected. */
orlop_status array_unpublish(void *instance, struct orlop_call *call,
                             const struct orlop_volume *volume, const struct orlop_access *access)
{
    return withdraw(call, volume, "unpublish", access->node);
}

/* The array answers only once it fails every request on the node's connections, those that wait in
 * its buffers too. Removing the node from a list that is read at login would not be enough. */
orlop_status array_fence(void *instance, struct orlop_call *call, const struct orlop_volume *volume,
                         const struct orlop_access *access)
{
    return withdraw(call, volume, "fence", access->node);
}
