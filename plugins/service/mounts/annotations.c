#include "mounts.h"
#include "support/base/file.h"
#include "support/base/owner.h"

#include <ctype.h>
#include <stdarg.h>

/* Adds a line. Returns false. */
ORLOP_PRINTF(2, 3)
static bool complain(struct complaint *complaint, const char *format, ...)
{
    size_t length = strlen(complaint->text);
    if (length > 0 && length + 1 < sizeof(complaint->text))
        complaint->text[length++] = '\n';
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(complaint->text + length, sizeof(complaint->text) - length, format, arguments);
    va_end(arguments);
    return false;
}

static bool read_mode(const char *text, uint32_t *mode)
{
    char *end = NULL;
    unsigned long long value = isdigit((unsigned char)*text) ? strtoull(text, &end, 8) : 0;
    *mode = (uint32_t)value;
    return value <= 07777 && end && !*end;
}

bool consumer_set_owner(struct orlop_consumer *consumer, const char *text,
                        struct complaint *complaint)
{
    struct owner owner;
    if (!owner_read(text, &owner))
        return complain(complaint,
                        ANNOTATION_MOUNT_OWNER " must be USER, USER:GROUP or :GROUP, and %s",
                        owner.problem);
    consumer->owner = owner.user;
    consumer->group = owner.group;
    consumer->flags |= (owner.has_user ? ORLOP_CONSUMER_SET_OWNER : 0U) |
                       (owner.has_group ? ORLOP_CONSUMER_SET_GROUP : 0U);
    return true;
}

const char *annotations_owner_names(json_t *claim)
{
    const char *owner = text_or(object_annotation(claim, ANNOTATION_MOUNT_OWNER), "");
    return owner_has_names(owner) ? owner : NULL;
}

bool path_is_mountable(const char *path, struct complaint *complaint)
{
    static const char *const kernel_folders[] = {"/proc", "/sys", "/dev"};
    if (!path_is_clean(path) || text_equal(path, "/"))
        return complain(complaint,
                        ANNOTATION_MOUNT_PATH
                        " must be an absolute path below /, with no \"..\" and "
                        "no / at its end, not \"%.200s\"",
                        path);
    for (size_t i = 0; i < ARRAY_SIZE(kernel_folders); i++) {
        if (path_within(path, kernel_folders[i]) && !path_within(path, "/dev/shm"))
            return complain(complaint,
                            "cannot mount at %.200s: %s is the kernel's; use another path", path,
                            kernel_folders[i]);
    }
    return true;
}

bool annotations_read(json_t *claim, struct orlop_consumer *consumer, struct complaint *complaint)
{
    const char *path = text_or(object_annotation(claim, ANNOTATION_MOUNT_PATH), NULL);
    const char *read_only = text_or(object_annotation(claim, ANNOTATION_MOUNT_READ_ONLY), "false");
    const char *owner = object_annotation(claim, ANNOTATION_MOUNT_OWNER);
    const char *mode = object_annotation(claim, ANNOTATION_MOUNT_MODE);
    bool raw = text_equal(json_text_at(claim, "spec.volumeMode"), "Block");
    /* The alias tells the agent that this is the mount which that annotation asks for. */
    *consumer = (struct orlop_consumer){.size = sizeof(*consumer),
                                        .flags = ORLOP_CONSUMER_PERSISTENT | ORLOP_CONSUMER_GUARDED,
                                        .path = path,
                                        .name = "host",
                                        .alias = ANNOTATION_MOUNT_PATH};
    complaint->text[0] = '\0';
    if (path)
        path_is_mountable(path, complaint);
    if (text_equal(read_only, "true"))
        consumer->flags |= ORLOP_CONSUMER_READ_ONLY;
    else if (!text_equal(read_only, "false"))
        complain(complaint,
                 ANNOTATION_MOUNT_READ_ONLY " must be \"true\" or \"false\", not \"%.40s\"",
                 read_only);
    if (!text_empty(owner) && !owner_has_names(owner))
        consumer_set_owner(consumer, owner, complaint);
    if (!text_empty(mode) && !read_mode(mode, &consumer->mode))
        complain(complaint, ANNOTATION_MOUNT_MODE " must be octal, such as \"0750\", not \"%.40s\"",
                 mode);
    consumer->flags |= text_empty(mode) ? 0U : ORLOP_CONSUMER_SET_MODE;
    /* A read-only mount does not keep a device from being written. */
    if (raw && path &&
        (!text_empty(owner) || !text_empty(mode) || (consumer->flags & ORLOP_CONSUMER_READ_ONLY)))
        complain(complaint, "a raw device takes no owner or mode, and cannot be read-only: "
                            "remove those annotations");
    return !complaint->text[0];
}
