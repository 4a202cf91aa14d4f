/* The methods that change nothing. They ask no pool, so they answer while one is down or hangs. */
#include "docker.h"

void serve_activate(struct call *call)
{
    call_answer(call, json_pack("{s:[s]}", "Implements", "VolumeDriver"));
}

void serve_capabilities(struct call *call)
{
    call_answer(call, json_pack("{s:{s:s}}", "Capabilities", "Scope", "local"));
}

/* Where one of its containers gets it from, or "". */
static json_t *mountpoint_of(const struct docker *docker, json_t *progress)
{
    const char *volume = progress_volume(progress);
    json_auto_t *mounts = volume ? mounts_list(docker, volume) : NULL;
    size_t index = 0;
    json_t *mount = NULL;
    json_array_foreach (mounts, index, mount) {
        if (json_true_at(mount, "mounted"))
            return json_incref(json_at(mount, "path"));
    }
    return json_string("");
}

/* What holds now. The options that `inspect` shows beside it are those of the volume's creation. */
static json_t *status_of(const struct docker *docker, json_t *claim, json_t *progress)
{
    json_t *status =
        json_pack("{s:s, s:s*, s:s*, s:s*, s:s*}", "claim", object_name(claim), "class",
                  object_class(claim), "size", json_text_at(claim, CLAIM_CAPACITY), "state",
                  json_text_of(progress, "state"), "message", json_text_of(progress, "message"));
    for (const struct orlop_claim_option *const *at = docker->api->claim_options(docker->client);
         *at; at++) {
        const char *value =
            option_is_shared(*at) ? object_annotation(claim, (*at)->annotation) : NULL;
        if (value)
            json_object_set_new(status, (*at)->name, json_string(value));
    }
    return status;
}

void serve_get(struct call *call)
{
    const struct docker *docker = call->docker;
    json_auto_t *claim = claim_for(docker, call->name);
    json_auto_t *progress = claim ? claim_progress(docker, claim) : NULL;
    if (claim)
        call_answer(call, json_pack("{s:{s:s, s:o, s:s*, s:o}}", "Volume", "Name", call->name,
                                    "Mountpoint", mountpoint_of(docker, progress), "CreatedAt",
                                    json_text_at(claim, "metadata.creationTimestamp"), "Status",
                                    status_of(docker, claim, progress)));
    else if (claim_is_lost(docker, call->name))
        call_answer(call, json_pack("{s:{s:s, s:{s:s, s:s}}}", "Volume", "Name", call->name,
                                    "Status", "state", "Lost", "message", LOST_CLAIM));
    else
        call_fail(call, "no such volume");
}

void serve_path(struct call *call)
{
    json_auto_t *claim = claim_for(call->docker, call->name);
    json_auto_t *progress = claim ? claim_progress(call->docker, claim) : NULL;
    call_answer(call, json_pack("{s:o}", "Mountpoint", mountpoint_of(call->docker, progress)));
}

void serve_list(struct call *call)
{
    const struct docker *docker = call->docker;
    json_t *volumes = json_array();
    const char *claim_name = NULL;
    json_t *present = NULL;
    json_object_foreach (docker->marked, claim_name, present) {
        json_auto_t *claim = claim_named(docker, claim_name);
        const char *name = claim_shown_as(claim);
        json_auto_t *chosen = name ? claim_for(docker, name) : NULL;
        if (text_equal(object_name(chosen), claim_name))
            json_array_append_new(volumes, json_pack("{s:s}", "Name", name));
    }
    call_answer(call, json_pack("{s:o}", "Volumes", volumes));
}
