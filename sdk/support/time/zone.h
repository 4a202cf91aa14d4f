/* Time zones from the system's zone files (RFC 8536). The C library can do this only by changing
 * the zone of the whole process. Times are in seconds. */
#ifndef SUPPORT_TIME_ZONE_H
#define SUPPORT_TIME_ZONE_H

#include "support/time/zone_rule.h"

#include <orlop/host.h>

/* A zeroed one is UTC. The tables are as in the file, and point into it. */
struct zone {
    char *file;
    size_t change_count;
    const unsigned char *change_times;
    const unsigned char *change_types;
    const unsigned char *types;
    bool has_rule;
    struct zone_rule rule;
};
#define AUTO_ZONE CLEANUP(zone_clear)

/* By IANA name, or the host's zone for NULL. The file is small and is read every time, so an update
 * of the zone files counts at once. ORLOP_INVALID if there is no such zone. */
orlop_status zone_load(struct orlop_call *call, const char *name, struct zone *zone);
/* Takes over `file`, which is allocated and followed by a NUL, even if it is no zone file. */
bool zone_parse(char *file, size_t length, struct zone *zone);
void zone_clear(struct zone *zone);

struct zone_period zone_period_at(const struct zone *zone, int64_t time);

#endif
