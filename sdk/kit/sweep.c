/* Destroys what a clause has left in the trace. */
#include "specimen.h"

static void leave_second_node(const struct specimen *specimen)
{
    CLEANUP(peer_close) struct peer peer = {0};
    struct specimen there = *specimen;
    there.trial = &peer.trial;
    if (trial_reach(specimen->trial).scope != ORLOP_SCOPE_NODE &&
        peer_open(&peer, specimen->trial) == ORLOP_OK)
        specimen_detach_try(&there);
}

static bool sweep_volume(struct trial *trial, const struct traced_volume traced)
{
    json_auto_t *attributes = json_parse(traced.attributes);
    AUTO_FREE struct orlop_pair *pairs = json_to_pairs(attributes);
    struct specimen specimen = specimen_named(trial, "");
    memcpy(specimen.name, traced.name, sizeof(specimen.name));
    specimen.origin = *traced.origin ? traced.origin : NULL;
    specimen.result = (struct orlop_volume_result){
        .handle = traced.handle, .bytes = traced.bytes, .attributes = pairs};
    specimen_record(&specimen);
    /* As the agent does after an uncertain `create`: finish it, to learn what to destroy. */
    if (!*traced.handle &&
        specimen_create_try(&specimen, specimen.origin ? traced.bytes : MIB) != ORLOP_OK)
        return false;
    leave_second_node(&specimen);
    if (specimen_destroy(&specimen) != ORLOP_OK)
        return false;
    trace_drop_volume(trial->terms->trace, trial->number, specimen.name, specimen.volume.handle);
    return true;
}

static orlop_status sweep(struct trial *trial)
{
    struct trace *trace = trial->terms->trace;
    for (struct traced_volume *left = NULL; (left = trace_next_volume(trace, left));) {
        if (!left->is_snapshot && sweep_volume(trial, *left))
            memset(left, 0, sizeof(*left));
    }
    /* These go last, since a `restore` that is repeated needs its snapshot. */
    for (struct traced_volume *left = NULL; (left = trace_next_volume(trace, left));) {
        if (left->is_snapshot && CALL(trial, volume, snapshot_destroy, left->name) == ORLOP_OK)
            memset(left, 0, sizeof(*left));
    }
    return ORLOP_OK;
}

const struct clause sweep_clause = {"what was left can be destroyed", sweep};
