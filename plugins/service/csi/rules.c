#include "rules.h"

#include "support/base/file.h"

#include <inttypes.h>
#include <stdarg.h>

#define ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
#define ID_CHARACTERS ALPHANUMERIC "._-"
/* The prefix of the ids that are hashed from a name. No other id starts with it. */
#define HASHED_PREFIX "csi."
#define CONTEXT_OPTION "context="

#define MOST_NAME_BYTES 128U
#define DEFAULT_BYTES GIB
/* Backends round a size up by less than this, LVM's usual extent. */
#define ROUNDING_BYTES (4 * MIB)

bool refuse(struct refusal *refusal, enum grpc_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(refusal->message, sizeof(refusal->message), format, arguments);
    va_end(arguments);
    refusal->code = code;
    return false;
}

/* The kubelet and the sidecars take Unavailable, Aborted and ResourceExhausted to mean that work
 * may be half done. After any other code they send no call to undo it. */
enum grpc_code code_for_status(orlop_status status)
{
    switch (status) {
    case ORLOP_OK:
        return GRPC_OK;
    case ORLOP_TRANSIENT:
    case ORLOP_UNCERTAIN:
        return GRPC_UNAVAILABLE;
    case ORLOP_CONFLICT:
    case ORLOP_CANCELLED:
        return GRPC_ABORTED;
    case ORLOP_INFEASIBLE:
    case ORLOP_IN_USE:
    case ORLOP_UNSUPPORTED:
    case ORLOP_FORBIDDEN:
        return GRPC_FAILED_PRECONDITION;
    case ORLOP_NO_SPACE:
        return GRPC_RESOURCE_EXHAUSTED;
    case ORLOP_NOT_FOUND:
        return GRPC_NOT_FOUND;
    case ORLOP_EXISTS:
        return GRPC_ALREADY_EXISTS;
    case ORLOP_INVALID:
        return GRPC_INVALID_ARGUMENT;
    default:
        return GRPC_INTERNAL;
    }
}

const char *wire_map_get(Csi__Pair *const *pairs, size_t count, const char *key)
{
    /* Of two entries with one key, protobuf takes the later. */
    for (size_t i = count; i > 0; i--) {
        if (text_equal(pairs[i - 1]->key, key))
            return pairs[i - 1]->value;
    }
    return NULL;
}

bool check_given(const char *field, const char *value, struct refusal *refusal)
{
    if (text_empty(value))
        return refuse(refusal, GRPC_INVALID_ARGUMENT, "%s is required", field);
    AUTO_FREE char *repaired = strdup(value);
    if (!repaired)
        return refuse(refusal, GRPC_RESOURCE_EXHAUSTED, "out of memory");
    text_make_utf8(repaired);
    return text_equal(repaired, value) ||
           refuse(refusal, GRPC_INVALID_ARGUMENT, "%s is not UTF-8", field);
}

void tidy_path(char *path)
{
    if (path[0] != '/')
        return;
    char *out = path;
    for (const char *part = path; *part;) {
        part += strspn(part, "/");
        size_t length = strcspn(part, "/");
        if (length > 1 || (length == 1 && part[0] != '.')) {
            *out++ = '/';
            memmove(out, part, length);
            out += length;
        }
        part += length;
    }
    out[out == path ? 1 : 0] = '\0';
}

bool check_path(const char *field, char *path, struct refusal *refusal)
{
    if (!check_given(field, path, refusal))
        return false;
    tidy_path(path);
    return (path_is_clean(path) && !text_equal(path, "/")) ||
           refuse(refusal, GRPC_INVALID_ARGUMENT,
                  "%s must be an absolute path below /, without \"..\" and shorter than %d bytes",
                  field, PATH_MAX);
}

bool check_name(const char *name, struct refusal *refusal)
{
    if (!check_given("name", name, refusal))
        return false;
    if (strlen(name) > MOST_NAME_BYTES)
        return refuse(refusal, GRPC_INVALID_ARGUMENT, "name is longer than %u bytes",
                      MOST_NAME_BYTES);
    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        bool low_control = (*at < ' ' && !strchr("\t\n\r", *at)) || *at == 0x7f;
        bool high_control = at[0] == 0xc2 && at[1] <= 0x9f;
        if (low_control || high_control)
            return refuse(refusal, GRPC_INVALID_ARGUMENT, "name has a control character");
    }
    return true;
}

bool check_range(const Csi__CapacityRange *range, struct refusal *refusal)
{
    if (!range)
        return true;
    if (range->required_bytes < 0 || range->limit_bytes < 0)
        return refuse(refusal, GRPC_INVALID_ARGUMENT, "capacity_range must not be negative");
    if (range->limit_bytes && range->limit_bytes < range->required_bytes)
        return refuse(refusal, GRPC_OUT_OF_RANGE,
                      "limit_bytes (%" PRId64 ") is less than required_bytes (%" PRId64 ")",
                      range->limit_bytes, range->required_bytes);
    return true;
}

bool check_source(const Csi__VolumeContentSource *source, struct refusal *refusal)
{
    if (!source)
        return true;
    if (!source->snapshot == !source->volume)
        return refuse(refusal, GRPC_INVALID_ARGUMENT,
                      "volume_content_source must be one snapshot or one volume");
    return check_given("the id in volume_content_source",
                       (source->snapshot ? source->snapshot : source->volume)->id, refusal);
}

bool check_capability(const Csi__VolumeCapability *capability, struct refusal *refusal)
{
    if (!capability)
        return refuse(refusal, GRPC_INVALID_ARGUMENT, "volume_capability is required");
    if (!capability->block == !capability->mount)
        return refuse(refusal, GRPC_INVALID_ARGUMENT,
                      "a volume capability needs one of block and mount");
    if (!capability->access_mode || capability->access_mode->mode == CSI__MODE__UNKNOWN)
        return refuse(refusal, GRPC_INVALID_ARGUMENT, "a volume capability needs an access_mode");
    return true;
}

bool check_capabilities(Csi__VolumeCapability *const *capabilities, size_t count,
                        struct refusal *refusal)
{
    if (count == 0)
        return refuse(refusal, GRPC_INVALID_ARGUMENT, "volume_capabilities is required");
    for (size_t i = 0; i < count; i++) {
        if (!check_capability(capabilities[i], refusal))
            return false;
    }
    return true;
}

static bool check_fs_type(const char *wanted, const struct orlop_volume_info *volume,
                          enum grpc_code code, struct refusal *refusal)
{
    return text_empty(wanted) || !volume->fs_type || text_equal(wanted, volume->fs_type) ||
           refuse(refusal, code, "volume %s has the filesystem %s, not %s", volume->id,
                  volume->fs_type, wanted);
}

bool mode_spans_nodes(Csi__Mode mode)
{
    return mode != CSI__MODE__SINGLE_NODE_WRITER && mode != CSI__MODE__SINGLE_NODE_READER_ONLY &&
           mode != CSI__MODE__SINGLE_NODE_SINGLE_WRITER &&
           mode != CSI__MODE__SINGLE_NODE_MULTI_WRITER;
}

bool check_mode(const Csi__VolumeCapability *capability, uint32_t modes, enum grpc_code code,
                struct refusal *refusal)
{
    Csi__Mode mode = capability->access_mode->mode;
    uint32_t needed = mode == CSI__MODE__MULTI_NODE_READER_ONLY    ? ORLOP_MODE_MANY_READERS
                      : mode == CSI__MODE__MULTI_NODE_MULTI_WRITER ? ORLOP_MODE_MANY_WRITERS
                                                                   : 0U;
    return !mode_spans_nodes(mode) || (modes & needed) ||
           refuse(refusal, code,
                  "the volume can be on one node only: use a SINGLE_NODE access mode, such as "
                  "Kubernetes' ReadWriteOnce");
}

bool check_fit(const Csi__VolumeCapability *capability, const struct orlop_volume_info *volume,
               enum grpc_code code, struct refusal *refusal)
{
    uint32_t modes = (volume->flags & ORLOP_INFO_MANY_READERS ? ORLOP_MODE_MANY_READERS : 0U) |
                     (volume->flags & ORLOP_INFO_MANY_WRITERS ? ORLOP_MODE_MANY_WRITERS : 0U);
    if (!check_mode(capability, modes, code, refusal))
        return false;
    bool is_block = volume->flags & ORLOP_INFO_BLOCK;
    if (is_block != (capability->block != NULL))
        return refuse(refusal, code, "volume %s is %s", volume->id,
                      is_block ? "a raw device, and has no filesystem to mount"
                               : "a filesystem, and cannot be used as a raw device");
    return is_block || check_fs_type(capability->mount->fs_type, volume, code, refusal);
}

const char *parameters_fs_type(Csi__Pair *const *parameters, size_t count)
{
    return text_or(wire_map_get(parameters, count, "fsType"),
                   wire_map_get(parameters, count, "csi.storage.k8s.io/fstype"));
}

bool check_parameters(Csi__Pair *const *parameters, size_t count,
                      const struct orlop_volume_info *volume, enum grpc_code code,
                      struct refusal *refusal)
{
    const char *pool = wire_map_get(parameters, count, "pool");
    if (!text_empty(pool) && !text_equal(pool, volume->pool))
        return refuse(refusal, code, "volume %s lies in the pool %s, not %s", volume->id,
                      volume->pool, pool);
    return check_fs_type(parameters_fs_type(parameters, count), volume, code, refusal);
}

struct volume_id volume_id_for(const char *name)
{
    struct volume_id id;
    size_t plain = strspn(name, ID_CHARACTERS);
    if (!name[plain] && plain < sizeof(id.text) && strspn(name, ALPHANUMERIC) > 0 &&
        !text_starts(name, HASHED_PREFIX))
        snprintf(id.text, sizeof(id.text), "%s", name);
    else
        snprintf(id.text, sizeof(id.text), HASHED_PREFIX "%016" PRIx64 ".%.*s", text_hash(name),
                 (int)MIN(plain, 40), name);
    return id;
}

uint64_t size_to_create(const Csi__CapacityRange *range, uint64_t usual)
{
    if (range && range->required_bytes)
        return (uint64_t)range->required_bytes;
    uint64_t bytes = usual ? usual : DEFAULT_BYTES;
    if (!range || !range->limit_bytes || bytes <= (uint64_t)range->limit_bytes)
        return bytes;
    uint64_t limit = (uint64_t)range->limit_bytes;
    return limit < ROUNDING_BYTES ? limit : limit - limit % ROUNDING_BYTES;
}

/* A volume that is reported larger than its claim asked confuses the kubelet's next expansion. So
 * an excess that comes only from rounding is not reported. */
uint64_t size_to_report(uint64_t target, uint64_t real)
{
    return real - target < ROUNDING_BYTES ? target : real;
}

/* A pod's author chooses the label, so it must not be able to end its option and begin another. */
static bool take_context(const char *quoted, struct mounting *mounting, struct refusal *refusal)
{
    bool has_quotes = quoted[0] == '"';
    const char *label = quoted + has_quotes;
    size_t length = strspn(label, has_quotes ? ID_CHARACTERS ":," : ID_CHARACTERS ":");
    if (length == 0 || length >= sizeof(mounting->selinux_context) ||
        !text_equal(label + length, has_quotes ? "\"" : ""))
        return refuse(refusal, GRPC_INVALID_ARGUMENT,
                      "the mount flag " CONTEXT_OPTION " must hold one SELinux label");
    snprintf(mounting->selinux_context, sizeof(mounting->selinux_context), "%.*s", (int)length,
             label);
    return true;
}

/* Mount flags may hold secrets, so no message quotes them. */
static bool take_mount_flags(const Csi__MountVolume *mount, struct mounting *mounting,
                             struct refusal *refusal)
{
    size_t used = 0;
    for (size_t i = 0; mount && i < mount->n_mount_flags; i++) {
        const char *flag = mount->mount_flags[i];
        if (text_empty(flag))
            continue;
        if (!check_given("mount_flags", flag, refusal))
            return false;
        if (text_starts(flag, CONTEXT_OPTION)) {
            if (!take_context(flag + strlen(CONTEXT_OPTION), mounting, refusal))
                return false;
            continue;
        }
        size_t room = sizeof(mounting->options) - used;
        size_t length =
            (size_t)snprintf(mounting->options + used, room, "%s%s", used ? "," : "", flag);
        if (length >= room)
            return refuse(refusal, GRPC_INVALID_ARGUMENT, "mount_flags is longer than 4 KiB");
        used += length;
    }
    return true;
}

bool mounting_for_stage(const Csi__VolumeCapability *capability, struct mounting *mounting,
                        struct refusal *refusal)
{
    /* The group is left to publishing: each pod that shares the volume brings its own. */
    *mounting = (struct mounting){.flags = ORLOP_CONSUMER_STAGE};
    return take_mount_flags(capability->mount, mounting, refusal);
}

bool mounting_for_publish(const Csi__VolumeCapability *capability, bool read_only,
                          struct mounting *mounting, struct refusal *refusal)
{
    Csi__Mode mode = capability->access_mode->mode;
    *mounting = (struct mounting){0};
    if (read_only || mode == CSI__MODE__SINGLE_NODE_READER_ONLY ||
        mode == CSI__MODE__MULTI_NODE_READER_ONLY)
        mounting->flags |= ORLOP_CONSUMER_READ_ONLY;
    if (mode != CSI__MODE__SINGLE_NODE_MULTI_WRITER && !mode_spans_nodes(mode))
        mounting->flags |= ORLOP_CONSUMER_EXCLUSIVE;

    const char *group_text = capability->mount ? capability->mount->volume_mount_group : NULL;
    if (!text_empty(group_text)) {
        int64_t group = 0;
        if (!text_to_integer(group_text, &group) || group < 0 || group >= UINT32_MAX)
            return refuse(refusal, GRPC_INVALID_ARGUMENT,
                          "volume_mount_group must be the number of a group");
        /* As with the kubelet's own fsGroup, a reader changes nothing. */
        if (!(mounting->flags & ORLOP_CONSUMER_READ_ONLY)) {
            mounting->flags |= ORLOP_CONSUMER_FS_GROUP;
            mounting->group = (uint32_t)group;
        }
    }
    return take_mount_flags(capability->mount, mounting, refusal);
}

const char *mounting_difference(const struct mounting *mounting,
                                const struct orlop_consumer *consumer)
{
    uint32_t differing = mounting->flags ^ consumer->flags;
    if (differing & ORLOP_CONSUMER_STAGE)
        return "purpose";
    if (differing & ORLOP_CONSUMER_READ_ONLY)
        return "readonly flag";
    if (differing & ORLOP_CONSUMER_EXCLUSIVE)
        return "access mode";
    if ((differing & ORLOP_CONSUMER_FS_GROUP) ||
        ((mounting->flags & ORLOP_CONSUMER_FS_GROUP) && mounting->group != consumer->group))
        return "volume_mount_group";
    if (!text_equal(mounting->selinux_context, text_or(consumer->selinux_context, "")))
        return "SELinux context";
    return NULL;
}
