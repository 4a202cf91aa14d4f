#include "support/time/zone.h"

#include "support/base/file.h"
#include "support/base/text.h"
#include "support/time/civil.h"

#include <ctype.h>
#include <endian.h>
#include <strings.h>

#define HOST_ZONE_FILE "/etc/localtime"
#define LARGEST_FILE (256 * KIB)

enum {
    HEADER_BYTES = 44,
    TYPE_BYTES = 6,
    LARGEST_OFFSET = 26 * SECONDS_PER_HOUR
};

struct header {
    uint64_t leap_count;
    uint64_t change_count;
    uint64_t type_count;
    /* Of the header and its tables. */
    uint64_t bytes;
};

static uint32_t read_32(const unsigned char *bytes)
{
    uint32_t number = 0;
    memcpy(&number, bytes, sizeof(number));
    return be32toh(number);
}

static int64_t change_time(const struct zone *zone, size_t index)
{
    uint64_t number = 0;
    memcpy(&number, zone->change_times + index * sizeof(number), sizeof(number));
    return (int64_t)be64toh(number);
}

static int type_offset(const struct zone *zone, size_t type)
{
    return (int32_t)read_32(zone->types + type * TYPE_BYTES);
}

static bool read_header(const unsigned char *at, size_t left, uint64_t time_bytes,
                        struct header *header)
{
    if (left < HEADER_BYTES || memcmp(at, "TZif", 4) != 0 || at[4] < '2')
        return false;
    header->leap_count = read_32(at + 28);
    header->change_count = read_32(at + 32);
    header->type_count = read_32(at + 36);
    uint64_t unused_bytes = (uint64_t)read_32(at + 20) + read_32(at + 24) + read_32(at + 40);
    header->bytes = HEADER_BYTES + header->change_count * (time_bytes + 1) +
                    header->type_count * TYPE_BYTES + header->leap_count * (time_bytes + 4) +
                    unused_bytes;
    return header->bytes <= left;
}

static bool tables_are_sound(const struct zone *zone, size_t type_count)
{
    for (size_t i = 0; i < type_count; i++) {
        if (type_offset(zone, i) < -LARGEST_OFFSET || type_offset(zone, i) > LARGEST_OFFSET)
            return false;
    }
    for (size_t i = 0; i < zone->change_count; i++) {
        if (zone->change_types[i] >= type_count ||
            (i > 0 && change_time(zone, i) <= change_time(zone, i - 1)))
            return false;
    }
    return type_count > 0;
}

bool zone_parse(char *file, size_t length, struct zone *zone)
{
    *zone = (struct zone){.file = file};
    const unsigned char *bytes = (const unsigned char *)file;
    /* Skip the 32-bit tables, which come first for old readers. Refuse a zone that counts leap
     * seconds, since Linux's clock does not. */
    struct header old;
    struct header header;
    if (!read_header(bytes, length, 4, &old) ||
        !read_header(bytes + old.bytes, length - (size_t)old.bytes, 8, &header) ||
        header.leap_count > 0)
        return false;
    zone->change_count = (size_t)header.change_count;
    zone->change_times = bytes + old.bytes + HEADER_BYTES;
    zone->change_types = zone->change_times + zone->change_count * 8;
    zone->types = zone->change_types + zone->change_count;

    char *footer = file + old.bytes + header.bytes;
    char *end = *footer == '\n' ? strchr(footer + 1, '\n') : NULL;
    if (!end || !tables_are_sound(zone, (size_t)header.type_count))
        return false;
    *end = '\0';
    zone->has_rule = footer[1] != '\0';
    return !zone->has_rule || zone_rule_parse(footer + 1, &zone->rule);
}

void zone_clear(struct zone *zone)
{
    free(zone->file);
    *zone = (struct zone){0};
}

struct zone_period zone_period_at(const struct zone *zone, int64_t time)
{
    size_t past = 0;
    for (size_t future = zone->change_count; past < future;) {
        size_t middle = past + (future - past) / 2;
        if (change_time(zone, middle) <= time)
            past = middle + 1;
        else
            future = middle;
    }
    int64_t start = past > 0 ? change_time(zone, past - 1) : INT64_MIN;
    if (past == zone->change_count && (zone->has_rule || !zone->types)) {
        struct zone_period period = zone_rule_period(&zone->rule, time);
        period.start = MAX(period.start, start);
        return period;
    }
    return (struct zone_period){
        .start = start,
        .end = past < zone->change_count ? change_time(zone, past) : INT64_MAX,
        .offset = type_offset(zone, past > 0 ? zone->change_types[past - 1] : 0)};
}

static const char *zone_folder(void)
{
    return text_or(secure_getenv("TZDIR"), "/usr/share/zoneinfo");
}

/* Kubernetes' rule, which also keeps a tenant's name inside the folder. */
static bool is_zone_name(const char *name)
{
    for (const char *part = name;; part++) {
        size_t length = 0;
        while (isalnum((unsigned char)part[length]) ||
               (part[length] && strchr("._+-", part[length])))
            length++;
        if (length == 0 || length > 14 || *part == '-' || *part == '.')
            return false;
        part += length;
        if (*part != '/')
            return !*part && strcasecmp(name, "Local") != 0;
    }
}

static bool load_file(const char *path, struct zone *zone)
{
    size_t length = 0;
    char *file = file_read(AT_FDCWD, path, LARGEST_FILE, &length);
    if (!file)
        return false;
    if (zone_parse(file, length, zone))
        return true;
    zone_clear(zone);
    errno = EBADMSG;
    return false;
}

/* Looks through the list of zones for one that the name may have meant. */
static const char *suggest_zone(struct orlop_call *call, const char *name)
{
    const char *path = orlop_format(call, "%s/zone.tab", zone_folder());
    AUTO_FREE char *list = path ? file_read(AT_FDCWD, path, LARGEST_FILE, NULL) : NULL;
    struct nearest nearest = {.word = name};
    char *rest = list;
    for (char *line; (line = strsep(&rest, "\n"));) {
        const char *column = NULL;
        for (int i = 0; i < 3 && line && *line != '#'; i++)
            column = strsep(&line, "\t");
        const char *city = column ? strrchr(column, '/') : NULL;
        if (!city)
            continue;
        if (strcasecmp(column, name) == 0 || strcasecmp(city + 1, name) == 0)
            return orlop_format(call, "%s", column);
        nearest_offer(&nearest, column);
    }
    return nearest.best ? orlop_format(call, "%s", nearest.best) : NULL;
}

static orlop_status refuse_name(struct orlop_call *call, const char *name)
{
    if (access(zone_folder(), F_OK) != 0)
        return orlop_fail(call, ORLOP_INVALID,
                          "unknown time zone \"%s\": %s is missing; install "
                          "tzdata",
                          name, zone_folder());
    const char *meant = suggest_zone(call, name);
    if (meant)
        return orlop_fail(call, ORLOP_INVALID, "unknown time zone \"%s\"; did you mean %s?", name,
                          meant);
    return orlop_fail(call, ORLOP_INVALID,
                      "unknown time zone \"%s\"; use an IANA name such as Europe/Berlin or UTC",
                      name);
}

static orlop_status load_named(struct orlop_call *call, const char *name, struct zone *zone)
{
    if (text_equal(name, "UTC") || text_equal(name, "Etc/UTC"))
        return ORLOP_OK;
    if (!is_zone_name(name))
        return refuse_name(call, name);
    const char *path = orlop_format(call, "%s/%s", zone_folder(), name);
    if (!path)
        return ORLOP_TRANSIENT;
    if (load_file(path, zone))
        return ORLOP_OK;
    if (errno == ENOENT || errno == ENOTDIR || errno == EISDIR || errno == EBADMSG ||
        errno == EFBIG || errno == ENAMETOOLONG)
        return refuse_name(call, name);
    return orlop_fail(call, ORLOP_TRANSIENT, "cannot read %s: %m", path);
}

/* As the C library finds it, except that a mistake is an error instead of UTC. */
static orlop_status load_host_zone(struct orlop_call *call, struct zone *zone)
{
    const char *setting = secure_getenv("TZ");
    const char *name = setting ? setting + (*setting == ':') : HOST_ZONE_FILE;
    if (!*name)
        return ORLOP_OK;
    if (*name == '/') {
        if (load_file(name, zone) || (errno == ENOENT && text_equal(name, HOST_ZONE_FILE)))
            return ORLOP_OK;
        return orlop_fail(call, ORLOP_TRANSIENT, "cannot read the host's time zone, %s: %m", name);
    }
    orlop_status status = load_named(call, name, zone);
    if (status != ORLOP_INVALID)
        return status;
    if (zone_rule_parse(name, &zone->rule))
        return ORLOP_OK;
    return orlop_fail(call, status, "the variable TZ: %s", call->host->error(call));
}

orlop_status zone_load(struct orlop_call *call, const char *name, struct zone *zone)
{
    *zone = (struct zone){0};
    return name ? load_named(call, name, zone) : load_host_zone(call, zone);
}
