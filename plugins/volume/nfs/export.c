#include "export.h"

#include "support/base/file.h"
#include "support/base/text.h"

#include <libmount.h>
#include <netdb.h>
#include <stdarg.h>
#include <sys/mount.h>
#include <sys/stat.h>

#define HOST_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789.-_:"
#define OTHER_OPERATIONS                                                                           \
    (MS_BIND | MS_MOVE | MS_REMOUNT | MS_SHARED | MS_SLAVE | MS_PRIVATE | MS_UNBINDABLE)

static unsigned long flags_of(const char *options)
{
    unsigned long flags = 0;
    mnt_optstr_get_flags(options, &flags, mnt_get_builtin_optmap(MNT_LINUX_MAP));
    return flags;
}

orlop_status export_init(struct export *export, struct orlop_call *call)
{
    const char *server = call->host->setting_text(call->context, "server");
    const char *path = call->host->setting_text(call->context, "path");
    const char *options = text_or(call->host->setting_text(call->context, "options"), "");
    if (text_empty(server) || server[strspn(server, HOST_CHARACTERS)])
        return orlop_fail(call, ORLOP_INVALID,
                          "server must be a host's name or address, with no path and no brackets");
    if (flags_of(options) & OTHER_OPERATIONS)
        return orlop_fail(call, ORLOP_INVALID,
                          "options cannot have bind, move, remount or a propagation mode such as "
                          "shared: remove it");
    *export = (struct export){
        .server = strdup(server),
        .source = text_format(strchr(server, ':') ? "[%s]:%s" : "%s:%s", server, path),
        .options = strdup(options),
        .mount_point = text_format("%s/export", call->context->state_dir),
        .note = text_format("%s/source", call->context->state_dir)};
    if (!export->server || !export->source || !export->options || !export->mount_point ||
        !export->note)
        return orlop_fail(call, ORLOP_TRANSIENT, "out of memory");
    return ORLOP_OK;
}

void export_clear(struct export *export)
{
    free(export->server);
    free(export->source);
    free(export->options);
    free(export->mount_point);
    free(export->note);
}

static ORLOP_PRINTF(2, 3) bool fail(struct export *export, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(export->problem, sizeof(export->problem), format, arguments);
    va_end(arguments);
    return false;
}

static bool has_option(const char *options, const char *name)
{
    return mnt_optstr_get_option(options, name, NULL, NULL) == 0;
}

/* Unless the options name a version, it takes the newest that the server has. Sets errno. */
static bool mount_from(const struct export *export, const char *address)
{
    bool chosen = has_option(export->options, "vers") || has_option(export->options, "nfsvers");
    AUTO_FREE char *own = NULL;
    errno = ENOMEM;
    if (mnt_split_optstr(export->options, NULL, NULL, &own, 0, 0) != 0)
        return false;
    static const char *const versions[] = {",vers=4.2", ",vers=4.1", ",vers=4.0"};
    for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
        AUTO_FREE char *data = text_format("addr=%s%s%s%s", address, chosen ? "" : versions[i],
                                           own ? "," : "", text_or(own, ""));
        if (data &&
            mount(export->source, export->mount_point, "nfs", flags_of(export->options), data) == 0)
            return true;
        /* EINVAL is from a kernel that was built without that version. */
        if (chosen || (errno != EPROTONOSUPPORT && errno != EINVAL))
            break;
    }
    return false;
}

static const char *mount_advice(int cause)
{
    switch (cause) {
    case ENODEV:
        return "this kernel lacks NFS: load the module nfs";
    case EINVAL:
        return "check the setting options; the kernel's log (dmesg) says more";
    case EPROTONOSUPPORT:
        return "name a version that the server has in the setting options, such as vers=3";
    case ENOENT:
    case EACCES:
    case EPERM:
    case ESTALE:
        return "check that the server exports that path to this host, and that orlopd is root";
    default:
        return "check the server and the network";
    }
}

static bool mount_export(struct export *export)
{
    struct addrinfo *addresses = NULL;
    int result = getaddrinfo(export->server, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM},
                             &addresses);
    if (result != 0)
        return fail(export, "cannot find the server %s: %s", export->server, gai_strerror(result));
    bool mounted = false;
    for (const struct addrinfo *at = addresses; at && !mounted; at = at->ai_next) {
        char address[NI_MAXHOST] = "";
        getnameinfo(at->ai_addr, at->ai_addrlen, address, sizeof(address), NULL, 0, NI_NUMERICHOST);
        mounted = mount_from(export, address) ||
                  fail(export, "cannot mount %s: %m; %s", export->source, mount_advice(errno));
    }
    freeaddrinfo(addresses);
    return mounted;
}

static void unref_table(struct libmnt_table **table)
{
    mnt_unref_table(*table);
}

/* Whether a folder within the export is mounted somewhere, which has a source of its own. */
static bool has_users(struct libmnt_table *table, struct libmnt_fs *whole)
{
    struct libmnt_iter *cursor = mnt_new_iter(MNT_ITER_FORWARD);
    bool used = !cursor;
    for (struct libmnt_fs *other = NULL; !used && mnt_table_next_fs(table, cursor, &other) == 0;)
        used = mnt_fs_get_devno(other) == mnt_fs_get_devno(whole) &&
               !text_equal(mnt_fs_get_source(other), mnt_fs_get_source(whole));
    mnt_free_iter(cursor);
    return used;
}

bool export_release(struct export *export)
{
    AUTO_FREE char *target = realpath(export->mount_point, NULL);
    CLEANUP(unref_table)
    struct libmnt_table *table = mnt_new_table_from_file("/proc/self/mountinfo");
    struct libmnt_fs *whole =
        table && target ? mnt_table_find_target(table, target, MNT_ITER_BACKWARD) : NULL;
    return table && (!whole || (!has_users(table, whole) && umount2(target, MNT_DETACH) == 0));
}

/* A mount that volumes hang on is kept, since a new one could be another device to the kernel. */
static bool establish(struct export *export)
{
    if (!export_release(export)) {
        AUTO_FREE char *earlier = file_read(AT_FDCWD, export->note, 8 * KIB, NULL);
        return !earlier || text_equal(earlier, export->source) ||
               fail(export,
                    "volumes of %s are still mounted, and the settings now name %s: unmount "
                    "them, or change the settings back",
                    earlier, export->source);
    }
    AUTO_CLOSE int note = open(export->note, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (note < 0 || !file_write_all(note, export->source, strlen(export->source)))
        unlink(export->note);
    if (!folder_make(export->mount_point, 0700))
        return fail(export, "cannot make %s: %m", export->mount_point);
    return mount_export(export);
}

int export_open(const struct export *export)
{
    AUTO_CLOSE int fd = open(export->mount_point, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct statx root;
    if (fd < 0 || statx(fd, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_MTIME, &root) < 0)
        return -1;
    errno = ENOENT;
    return root.stx_attributes & STATX_ATTR_MOUNT_ROOT ? TAKE_FD(fd) : -1;
}

/* A server that has just restarted answers all but the opening of a file, for its grace period. */
static bool answers(const struct export *export)
{
    AUTO_CLOSE int fd = export_open(export);
    if (fd < 0)
        return false;
    AUTO_CLOSE int marker = openat(fd, POOL_MARKER, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return marker >= 0 || errno == ENOENT;
}

bool export_check(struct export *export)
{
    if (export->mounted && answers(export))
        return true;
    /* Only a new mount mends a stale root. The volumes' own mounts do not depend on this one. */
    if (export->mounted && errno == ESTALE)
        umount2(export->mount_point, MNT_DETACH);
    export->mounted = establish(export);
    return export->mounted && (answers(export) || fail(export, "cannot use %s: %m; %s",
                                                       export->source, mount_advice(errno)));
}
