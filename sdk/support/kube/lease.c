#include "support/kube/lease.h"

#include "support/base/text.h"
#include "support/time/agenda.h"
#include "support/time/clock.h"

const char *lease_holder(json_t *seen)
{
    return text_or(json_text_at(seen, "spec.holderIdentity"), NULL);
}

int64_t lease_held_until(json_t *seen, int64_t seen_at, const char *self)
{
    if (!lease_holder(seen) || text_equal(lease_holder(seen), self))
        return 0;
    return seconds_after(seen_at, json_integer_at(seen, "spec.leaseDurationSeconds", 0));
}

/* Kubernetes insists on six decimals here. */
static json_t *micro_time(int64_t time)
{
    return json_sprintf("%.19s.%06dZ", timestamp_format(time).text,
                        (int)(time % ORLOP_SECOND / 1000));
}

json_t *lease_claim(json_t *seen, const char *namespace_name, const char *name, const char *self,
                    int64_t duration)
{
    json_auto_t *now = micro_time(clock_wall());
    json_auto_t *claim = json_pack(
        "{ss ss s{ss ss ss*} s{ss sI sO}}", "apiVersion", API_COORDINATION, "kind", KIND_LEASE,
        "metadata", "namespace", namespace_name, "name", name, "resourceVersion",
        object_version(seen), "spec", "holderIdentity", self, "leaseDurationSeconds",
        (json_int_t)howmany(duration, ORLOP_SECOND), "renewTime", now);
    int64_t transitions = seen ? json_integer_at(seen, "spec.leaseTransitions", 0) : -1;
    if (claim && !text_equal(lease_holder(seen), self) &&
        (!json_put_at(claim, "spec.acquireTime", json_incref(now)) ||
         !json_put_at(claim, "spec.leaseTransitions", json_integer(transitions + 1))))
        return NULL;
    return TAKE(claim);
}
