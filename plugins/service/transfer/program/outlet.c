#include "outlet.h"

#include "support/base/file.h"
#include "support/cli/output.h"

#define PIECE_BYTES MIB
#define WRITEBACK_PIECES 32

void outlet_open(struct outlet *outlet, int fd)
{
    *outlet = (struct outlet){
        .fd = fd, .filling = must(malloc(PIECE_BYTES)), .writing = must(malloc(PIECE_BYTES))};
    fcntl(fd, F_SETPIPE_SZ, (int)MIB);
}

static void *write_piece(void *data)
{
    struct outlet *outlet = data;
    if (!file_write_all(outlet->fd, outlet->writing, PIECE_BYTES))
        outlet->error = errno;
    /* Starts writing a file out, so that its last sync has little left to do. */
    if (++outlet->pieces % WRITEBACK_PIECES == 0)
        sync_file_range(outlet->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    return NULL;
}

static bool await_piece(struct outlet *outlet)
{
    if (outlet->has_thread)
        pthread_join(outlet->thread, NULL);
    outlet->has_thread = false;
    return !outlet->error;
}

static bool send_piece(struct outlet *outlet)
{
    if (!await_piece(outlet))
        return false;
    char *full = outlet->filling;
    outlet->filling = outlet->writing;
    outlet->writing = full;
    outlet->held = 0;
    int error = pthread_create(&outlet->thread, NULL, write_piece, outlet);
    outlet->has_thread = !error;
    if (error)
        outlet->error = error;
    return !error;
}

bool outlet_add(struct outlet *outlet, const char *bytes, size_t length)
{
    for (size_t at = 0; at < length;) {
        size_t part = MIN(length - at, PIECE_BYTES - outlet->held);
        memcpy(outlet->filling + outlet->held, bytes + at, part);
        outlet->held += part;
        at += part;
        if (outlet->held == PIECE_BYTES && !send_piece(outlet))
            return false;
    }
    return true;
}

bool outlet_finish(struct outlet *outlet)
{
    if (!await_piece(outlet))
        return false;
    if (!file_write_all(outlet->fd, outlet->filling, outlet->held))
        outlet->error = errno;
    return !outlet->error;
}

void outlet_close(struct outlet *outlet)
{
    await_piece(outlet);
    free(outlet->filling);
    free(outlet->writing);
}
