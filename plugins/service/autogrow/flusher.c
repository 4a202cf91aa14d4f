/* Until a new file is written back, xfs sets aside several blocks for it that it will never need.
 * So a flood of small files seems to take five times its size. A held volume has the time to flush
 * them before it grows for good. */
#include "autogrow.h"

#include "support/base/file.h"
#include "support/base/text.h"
#include "support/time/clock.h"

/* Enough to set aside some tens of MiB. */
#define FILES_FOR_A_FLUSH 2048

struct flush {
    struct autogrow *autogrow;
    char *id;
    char *path;
};

static void flush_free(struct flush *flush)
{
    free(flush->id);
    free(flush->path);
    free(flush);
}

static orlop_status run_flush(void *data, UNUSED struct orlop_call *call)
{
    const struct flush *flush = data;
    dev_t device = 0;
    AUTO_CLOSE int fd = mount_open_root(flush->path, O_RDONLY, &device);
    return fd >= 0 && syncfs(fd) == 0 ? ORLOP_OK : ORLOP_FINAL;
}

static void on_flushed(void *data, UNUSED const struct orlop_reply *reply)
{
    struct flush *flush = data;
    struct volume *volume = map_get(&flush->autogrow->volumes, flush->id);
    if (volume) {
        volume->growth.flush_began = 0;
        sampler_wake(flush->autogrow, volume, clock_monotonic());
    }
    flush_free(flush);
}

bool flusher_goes_first(struct autogrow *autogrow, struct volume *volume, int64_t now)
{
    struct growth *growth = &volume->growth;
    const struct gauge *inodes = &volume->history.inodes;
    uint64_t files = inodes->total - inodes->available;
    if (growth->flush_began)
        return now - growth->flush_began < autogrow->hold_deadline / 4;
    growth->flushed_files = MIN(growth->flushed_files, files);
    struct flush *flush =
        files - growth->flushed_files >= FILES_FOR_A_FLUSH ? malloc(sizeof(*flush)) : NULL;
    if (!flush)
        return false;
    *flush = (struct flush){autogrow, strdup(volume->id), strdup(volume->path)};
    if (!flush->id || !flush->path ||
        autogrow->api->task(autogrow->client, run_flush, on_flushed, flush) != ORLOP_OK) {
        flush_free(flush);
        return false;
    }
    growth->flushed_files = files;
    growth->flush_began = now;
    return true;
}
