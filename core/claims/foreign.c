/* PersistentVolumes in a cluster that this node does not serve: another's, or as yet nobody's. */
#include "claims/facts.h"
#include "node/query.h"

#define LONGEST_NODE_CHECK (20 * ORLOP_SECOND)

static void on_node_read(void *data, const struct reply *reply)
{
    struct task *task = data;
    json_auto_t *pv = task_object(task);
    task->destroyed = reply->status == ORLOP_NOT_FOUND && pv;
    if (task->destroyed)
        recorder_note(task->claims->recorder, pv, ORLOP_EVENT_WARNING, "NodeDeleted",
                      "The node %s no longer exists, so the volume is released with its storage "
                      "left there; if the node returns, orlop doctor lists that as an orphan",
                      pv_node(task->claims, pv));
    task_finish(task, task->destroyed ? ORLOP_OK : ORLOP_FINAL, reply->message);
    task->due = MIN(task->due, clock_monotonic() + LONGEST_NODE_CHECK);
}

static void explain_unplaced(const struct claims *claims, json_t *pv)
{
    json_auto_t *claim =
        json_pack("{s:s, s:O?}", "kind", KIND_CLAIM, "metadata", json_at(pv, "spec.claimRef"));
    recorder_note(claims->recorder, object_in_phase(pv, "Bound") ? claim : pv, ORLOP_EVENT_WARNING,
                  "NoNodeAffinity",
                  "No agent serves the volume %s: its nodeAffinity must name the node that has it, "
                  "by the label %s",
                  object_name(pv), claims->topology_key);
}

static void on_inspected(void *data, const struct answer *answer)
{
    struct task *task = data;
    json_auto_t *pv = task_object(task);
    if (answer->status != ORLOP_OK || !pv || pv_node(task->claims, pv))
        task_finish_warning(task, answer->status, "AdoptionFailed", answer->message);
    else
        task_patch(task, pv, 0,
                   json_pack("{s:{s:{s:s}}}", "metadata", "annotations", ANNOTATION_SERVED_BY,
                             task->claims->runtime->node_name),
                   NULL);
}

/* A volume lives on one node. Of several that are named, the first to find the storage takes it. */
static void volunteer(struct task *task, json_t *pv)
{
    CLEANUP(adoption_clear) struct volume_request request = pv_adoption(pv);
    struct error error;
    task->busy = true;
    task->waiting = true;
    /* This node has the volume already. Inspecting its mounted disk would fail as "in use". */
    if (node_volume(task->claims->node, pv_handle(pv))) {
        on_inspected(task, &(struct answer){.status = ORLOP_OK, .message = ""});
        return;
    }
    orlop_status status = query_inspect(task->claims->node, &request, on_inspected, task, &error);
    if (status != ORLOP_OK)
        task_finish_warning(task, status, "AdoptionFailed", error.text);
}

/* The volume's own node gets time to release it. Others step in only if that Node was deleted. */
void volume_sync_foreign(struct task *task, json_t *pv)
{
    const char *node = pv_node(task->claims, pv);
    if (!node && pv_names_this_node(task->claims, pv)) {
        if (!task_is_held(task))
            volunteer(task, pv);
        return;
    }
    struct volume *lost = node_volume(task->claims->node, pv_handle(pv));
    if (lost && pv_names_this_node(task->claims, pv) &&
        !pv_named_by_handle(task->claims, lost->record.id, NULL)) {
        node_bind(lost, &(struct binding){0});
        volume_forget_if_returned(task->claims, lost->record.id);
    }
    if (!node && !object_is_deleting(pv) && !pv_claim_is_gone(pv))
        explain_unplaced(task->claims, pv);
    if (!node || !(object_is_deleting(pv) || pv_deletes_storage(pv)) ||
        object_in_phase(pv, "Bound") || !object_has_finalizer(pv, FINALIZER_PROVISIONER))
        return;
    if (!task->deleting) {
        task->deleting = true;
        task->due = clock_monotonic() + 2 * ORLOP_SECOND;
    }
    if (task_is_held(task))
        return;
    if (task->destroyed)
        volume_remove_object(task, pv);
    else
        task_get(task, KIND_NODE, NULL, node, on_node_read);
}
