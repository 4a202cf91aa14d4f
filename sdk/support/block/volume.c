#include "support/block/volume.h"

#include "support/base/text.h"

#define ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

bool volume_name_valid(const char *name)
{
    return !text_empty(name) && strlen(name) <= VOLUME_NAME_MAX && strchr(ALPHANUMERIC, name[0]) &&
           strspn(name, ALPHANUMERIC "._-") == strlen(name);
}

orlop_status volume_check_name(struct orlop_call *call, const char *name)
{
    if (volume_name_valid(name))
        return ORLOP_OK;
    return orlop_fail(call, ORLOP_INVALID,
                      "\"%s\" is not a volume's name: that is at most %d letters, digits, '.', '_' "
                      "and '-', and starts with a letter or a digit",
                      text_or(name, ""), VOLUME_NAME_MAX);
}

orlop_status volume_round_size(struct orlop_call *call, uint64_t bytes, uint64_t unit,
                               uint64_t *rounded)
{
    if (bytes > INT64_MAX - unit)
        return orlop_fail(call, ORLOP_INFEASIBLE, "no volume can be that large: ask for less");
    *rounded = MAX(unit, (bytes + unit - 1) / unit * unit);
    return ORLOP_OK;
}

bool volume_spec_says(const struct orlop_volume_spec *spec, const char *parameter)
{
    return spec && text_equal(orlop_pair_get(spec->parameters, parameter), "true");
}

orlop_status volume_report_broken(struct orlop_call *call, const char *reason,
                                  struct orlop_health *health)
{
    health->flags = ORLOP_HEALTH_BROKEN;
    health->reason = reason;
    health->message = orlop_format(call, "%s", call->host->error(call));
    return health->message ? ORLOP_OK : ORLOP_TRANSIENT;
}

orlop_status volume_add_attribute(struct orlop_call *call, struct orlop_volume_result *result,
                                  const char *key, const char *value)
{
    size_t count = 0;
    while (result->attributes && result->attributes[count].key)
        count++;
    struct orlop_pair *pairs = call->host->allocate(call, (count + 2) * sizeof(*pairs));
    if (!pairs || !value)
        return ORLOP_FINAL;
    if (count > 0)
        memcpy(pairs, result->attributes, count * sizeof(*pairs));
    pairs[count] = (struct orlop_pair){key, value};
    result->attributes = pairs;
    return ORLOP_OK;
}
