#include "request.h"

#include "lookup.h"

#include "support/block/volume.h"
#include "support/kube/quantity.h"

orlop_status request_find(struct group *group, struct orlop_call *call,
                          const struct orlop_volume_create *request, struct logical *logical)
{
    orlop_status status = lookup_name(group, call, request->name, LEFTOVERS_MUST_GO, logical);
    if (status == ORLOP_OK && logical->bytes < request->bytes)
        return orlop_fail(call, ORLOP_EXISTS, "%s exists already, with only %s", logical->full_name,
                          quantity_approximate(logical->bytes).text);
    return status;
}

orlop_status request_choose_pool(const struct group *group, struct orlop_call *call,
                                 const struct orlop_volume_spec *spec, const char **thin_pool)
{
    bool thin = volume_spec_says(spec, "thin");
    *thin_pool = thin ? group->thin_pool : NULL;
    if (thin && !group->thin_pool)
        return orlop_fail(call, ORLOP_INFEASIBLE,
                          "a thin volume needs a thin pool: name one in plugins.%s.thin_pool",
                          call->context->name);
    return ORLOP_OK;
}

void request_add_tags(const struct group *group, struct orlop_call *call,
                      const struct orlop_volume_create *request, struct command *command)
{
    command_add_all(command,
                    WORDS("--addtag", group->tag, "--addtag", (TAG_FORMAT FORMAT_VERSION)));
    if (request->spec->flags & ORLOP_SPEC_BLOCK)
        command_add(command, "--addtag=" TAG_RAW);
    logical_add_label(call, request->label, command);
}

orlop_status request_describe(const struct group *group, struct orlop_call *call,
                              const struct logical *logical, struct orlop_volume_result *result)
{
    AUTO_FREE char *label = label_of_tags(logical->tags);
    result->handle = lookup_handle(call, logical->name);
    if (!label || !result->handle)
        return orlop_fail(call, ORLOP_TRANSIENT, "out of memory");
    result->bytes = logical->bytes;
    result->label = *label ? orlop_format(call, "%s", label) : NULL;
    result->flags = tags_have(logical->tags, TAG_UNUSED) ? ORLOP_VOLUME_MAY_FORMAT : 0;
    orlop_status status =
        volume_add_attribute(call, result, "volumeGroup", orlop_format(call, "%s", group->name));
    if (status != ORLOP_OK)
        return status;
    return volume_add_attribute(call, result, "thin", logical->thin_pool ? "true" : "false");
}
