#include "inventory.h"

#include "convert.h"
#include "support/base/map.h"
#include "support/base/text.h"

#define SWAP(left, right)                                                                          \
    do {                                                                                           \
        __typeof__(left) swapped_ = (left);                                                        \
        (left) = (right);                                                                          \
        (right) = swapped_;                                                                        \
    } while (0)

static int newest_first(int64_t left, int64_t right)
{
    return (left < right) - (left > right);
}

static int compare_pod_names(const Cri__Sandbox *left, const Cri__Sandbox *right)
{
    int order = strcmp(left->metadata->namespace_name, right->metadata->namespace_name);
    return order ? order : strcmp(left->metadata->name, right->metadata->name);
}

static bool is_ready(const Cri__Sandbox *sandbox)
{
    return sandbox->state == CRI__SANDBOX_STATE__READY;
}

static int compare_sandboxes(const void *left_pointer, const void *right_pointer)
{
    const Cri__Sandbox *left = *(Cri__Sandbox *const *)left_pointer;
    const Cri__Sandbox *right = *(Cri__Sandbox *const *)right_pointer;
    int order = compare_pod_names(left, right);
    if (order == 0)
        order = is_ready(right) - is_ready(left);
    return order ? order : newest_first(left->created_at, right->created_at);
}

/* `kept` is sorted, and ends with the better sandboxes of this name, if there are any. */
static bool is_superseded(const Cri__Sandbox *sandbox, Cri__Sandbox *const *kept, size_t count)
{
    for (; count > 0 && compare_pod_names(kept[count - 1], sandbox) == 0; count--) {
        if (!is_ready(sandbox) ||
            text_equal(kept[count - 1]->metadata->uid, sandbox->metadata->uid))
            return true;
    }
    return false;
}

size_t keep_live_sandboxes(Cri__Sandbox **items, size_t count)
{
    size_t named = 0;
    for (size_t i = 0; i < count; i++) {
        const Cri__SandboxMetadata *metadata = items[i]->metadata;
        if (*items[i]->id && metadata && *metadata->name && *metadata->uid) {
            SWAP(items[named], items[i]);
            named++;
        }
    }
    if (named > 1)
        qsort(items, named, sizeof(Cri__Sandbox *), compare_sandboxes);
    size_t kept = 0;
    for (size_t i = 0; i < named; i++) {
        if (!is_superseded(items[i], items, kept)) {
            SWAP(items[kept], items[i]);
            kept++;
        }
    }
    return kept;
}

static int compare_container_names(const Cri__Container *left, const Cri__Container *right)
{
    int order = strcmp(left->sandbox_id, right->sandbox_id);
    return order ? order : strcmp(left->metadata->name, right->metadata->name);
}

static int compare_containers(const void *left_pointer, const void *right_pointer)
{
    const Cri__Container *left = *(Cri__Container *const *)left_pointer;
    const Cri__Container *right = *(Cri__Container *const *)right_pointer;
    int order = compare_container_names(left, right);
    return order ? order : newest_first(left->created_at, right->created_at);
}

size_t keep_live_containers(Cri__Container **items, size_t count)
{
    size_t running = 0;
    for (size_t i = 0; i < count; i++) {
        const Cri__Container *item = items[i];
        if (item->state == CRI__CONTAINER_STATE__RUNNING && *item->id && item->metadata &&
            *item->metadata->name) {
            SWAP(items[running], items[i]);
            running++;
        }
    }
    if (running > 1)
        qsort(items, running, sizeof(Cri__Container *), compare_containers);
    size_t kept = 0;
    for (size_t i = 0; i < running; i++) {
        if (kept == 0 || compare_container_names(items[kept - 1], items[i]) != 0) {
            SWAP(items[kept], items[i]);
            kept++;
        }
    }
    return kept;
}

/* What the runtime measured in strict mode, by id. */
struct measured {
    struct map sandboxes;
    struct map containers;
};

static void measured_clear(struct measured *measured)
{
    map_clear(&measured->sandboxes, NULL);
    map_clear(&measured->containers, NULL);
}

static bool measured_fill(struct measured *measured, const Cri__SandboxStatsList *list)
{
    for (size_t i = 0; i < list->n_items; i++) {
        Cri__SandboxUsage *usage = list->items[i]->usage;
        const Cri__Attributes *attributes = list->items[i]->attributes;
        if (!usage || !attributes)
            continue;
        if (!map_put(&measured->sandboxes, attributes->id, usage))
            return false;
        for (size_t j = 0; j < usage->n_containers; j++) {
            Cri__ContainerStats *stats = usage->containers[j];
            if (stats->attributes && !map_put(&measured->containers, stats->attributes->id, stats))
                return false;
        }
    }
    return true;
}

static orlop_status add_interface(struct orlop_collector *collector, const char *uid,
                                  const Cri__InterfaceUsage *usage)
{
    if (!usage || !*usage->name)
        return ORLOP_OK;
    struct figures figures = {0};
    convert_interface(usage, &figures);
    return figures_add_sample(collector, ORLOP_SUBJECT_INVENTORY, uid,
                              LABELS(SAMPLE_INTERFACE, {"name", usage->name}), &figures);
}

static orlop_status add_network(struct orlop_collector *collector, const char *uid,
                                const Cri__NetworkUsage *network)
{
    const Cri__InterfaceUsage *first = network->default_interface;
    orlop_status status = add_interface(collector, uid, first);
    for (size_t i = 0; i < network->n_interfaces && status == ORLOP_OK; i++) {
        if (!first || !text_equal(first->name, network->interfaces[i]->name))
            status = add_interface(collector, uid, network->interfaces[i]);
    }
    return status;
}

static orlop_status add_sandbox(struct orlop_collector *collector, const Cri__Sandbox *sandbox,
                                const Cri__SandboxUsage *usage)
{
    const Cri__SandboxMetadata *pod = sandbox->metadata;
    struct figures figures = {0};
    convert_time(sandbox->created_at, FIGURE_START_TIME, &figures);
    convert_sandbox(usage, &figures);
    orlop_status status =
        figures_add_sample(collector, ORLOP_SUBJECT_INVENTORY, sandbox->id,
                           LABELS(SAMPLE_SANDBOX, {"namespace", pod->namespace_name},
                                  {"name", pod->name}, {"uid", pod->uid}),
                           &figures);
    if (status == ORLOP_OK && usage && usage->network)
        status = add_network(collector, pod->uid, usage->network);
    return status;
}

static orlop_status add_container(struct orlop_collector *collector,
                                  const Cri__Container *container, const Cri__ContainerStats *stats)
{
    struct figures figures = {0};
    convert_time(container->created_at, FIGURE_START_TIME, &figures);
    convert_container(stats, &figures);
    return figures_add_sample(collector, ORLOP_SUBJECT_INVENTORY, container->id,
                              LABELS(SAMPLE_CONTAINER, {"sandbox", container->sandbox_id},
                                     {"name", container->metadata->name}),
                              &figures);
}

static orlop_status add_all(struct orlop_collector *collector, Cri__SandboxList *sandboxes,
                            Cri__ContainerList *containers, const struct measured *measured)
{
    orlop_status status =
        figures_add_sample(collector, ORLOP_SUBJECT_INVENTORY, NULL, LABELS(SAMPLE_RUNTIME), NULL);
    size_t count = keep_live_sandboxes(sandboxes->items, sandboxes->n_items);
    for (size_t i = 0; i < count && status == ORLOP_OK; i++) {
        const Cri__Sandbox *sandbox = sandboxes->items[i];
        status = add_sandbox(collector, sandbox, map_get(&measured->sandboxes, sandbox->id));
    }
    count = keep_live_containers(containers->items, containers->n_items);
    for (size_t i = 0; i < count && status == ORLOP_OK; i++) {
        const Cri__Container *container = containers->items[i];
        status = add_container(collector, container, map_get(&measured->containers, container->id));
    }
    return status;
}

orlop_status collect_inventory(const struct runtime *runtime, struct orlop_call *call,
                               struct orlop_collector *collector)
{
    /* Containers first, so that the sandbox of each is in the later list. */
    orlop_status status = ORLOP_OK;
    AUTO_REPLY Cri__ContainerList *containers =
        rpc_call(runtime, call, RPC_LIST_CONTAINERS, &status);
    AUTO_REPLY Cri__SandboxList *sandboxes =
        containers ? rpc_call(runtime, call, RPC_LIST_SANDBOXES, &status) : NULL;
    if (!sandboxes)
        return status;

    /* If the runtime lacks this call, go on: pods without figures get them from their cgroups. */
    AUTO_REPLY Cri__SandboxStatsList *stats =
        runtime->strict ? rpc_call(runtime, call, RPC_LIST_SANDBOX_STATS, &status) : NULL;
    if (status == ORLOP_UNSUPPORTED)
        status = ORLOP_OK;
    CLEANUP(measured_clear) struct measured measured = {0};
    if (stats && !measured_fill(&measured, stats))
        return orlop_fail(call, ORLOP_TRANSIENT, "out of memory");
    orlop_status added = add_all(collector, sandboxes, containers, &measured);
    return added == ORLOP_OK ? status : added;
}
