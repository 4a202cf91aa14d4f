/* The data path: as much of NBD as libnbd needs. It is served by the thread that serves the API and
 * looks its export up for each request, so no write can land after a fence. */
#include "array.h"

#include <endian.h>
#include <event2/bufferevent.h>

#define EXPORTED_BYTES (1024 * GIB)
#define LONGEST_REQUEST (64 * MIB)

enum {
    OPTION_GO = 7,
    REPLY_ACK = 1,
    REPLY_INFO = 3,
    /* With the top bit set. */
    ERROR_UNSUPPORTED = 1,
    ERROR_UNKNOWN = 6,
    HAS_FLAGS = 1 << 0,
    IS_READ_ONLY = 1 << 1,
    HAS_FLUSH = 1 << 2,
    HAS_TRIM = 1 << 5,
    HAS_ZEROES = 1 << 6,
    COMMAND_READ = 0,
    COMMAND_WRITE = 1,
    COMMAND_DISCONNECT = 2,
    COMMAND_FLUSH = 3
};

struct connection {
    struct array *array;
    struct evbuffer *input;
    struct evbuffer *output;
    bool greeted;
    /* Both are set once an export is chosen. */
    json_t *host;
    int file;
};

enum outcome {
    SERVED,
    INCOMPLETE,
    ENDED
};

static uint64_t get(const uint8_t *bytes, size_t width)
{
    uint64_t value = 0;
    for (size_t i = 0; i < width; i++)
        value = value << 8 | bytes[i];
    return value;
}

static void put(struct connection *connection, uint64_t value, size_t width)
{
    uint64_t bytes = htobe64(value);
    evbuffer_add(connection->output, (uint8_t *)&bytes + sizeof(bytes) - width, width);
}

static void count_connection(json_t *host, int change)
{
    json_object_set_new(host, "connections",
                        json_integer(json_integer_at(host, "connections", 0) + change));
}

static void answer_option(struct connection *connection, uint64_t option, uint32_t type,
                          size_t length)
{
    put(connection, 0x3e889045565a9, 8);
    put(connection, option, 4);
    put(connection, type, 4);
    put(connection, length, 4);
}

static bool open_export(struct connection *connection, const uint8_t *data, size_t length)
{
    if (length < 4 || get(data, 4) > length - 4)
        return false;
    json_t *host =
        json_object_getn(connection->array->exports, (const char *)data + 4, get(data, 4));
    AUTO_FREE char *path = host ? text_format("disks/%s", json_text_at(host, "disk")) : NULL;
    if (!path || (connection->file = open(path, O_RDWR | O_CLOEXEC)) < 0)
        return false;
    connection->host = json_incref(host);
    count_connection(host, 1);
    bool read_only = json_is_true(json_object_get(host, "readOnly"));
    answer_option(connection, OPTION_GO, REPLY_INFO, 12);
    put(connection, 0, 2);
    put(connection, EXPORTED_BYTES, 8);
    put(connection, HAS_FLAGS | HAS_FLUSH | (read_only ? IS_READ_ONLY : HAS_TRIM | HAS_ZEROES), 2);
    return true;
}

static enum outcome serve_option(struct connection *connection)
{
    const uint8_t *head = evbuffer_pullup(connection->input, 16);
    size_t length = head ? get(head + 12, 4) : 0;
    if (length > LONGEST_REQUEST)
        return ENDED;
    if (!(head = evbuffer_pullup(connection->input, (ssize_t)(16 + length))))
        return INCOMPLETE;
    uint64_t option = get(head + 8, 4);
    uint32_t type = option != OPTION_GO                          ? 1U << 31 | ERROR_UNSUPPORTED
                    : open_export(connection, head + 16, length) ? REPLY_ACK
                                                                 : 1U << 31 | ERROR_UNKNOWN;
    answer_option(connection, option, type, 0);
    evbuffer_drain(connection->input, 16 + length);
    return SERVED;
}

/* Returns 0 or an errno. The array is not meant to outlast the machine, so a flush does nothing. */
static int transfer(struct connection *connection, uint64_t command, uint64_t offset, size_t length,
                    uint8_t *data)
{
    const struct array *array = connection->array;
    json_t *host = json_object_get(array->exports, json_text_at(connection->host, "export"));
    if (!host)
        return EIO;
    json_t *disk = json_object_get(array->disks, json_text_at(host, "disk"));
    uint64_t bytes = (uint64_t)json_integer_at(disk, "bytes", 0);
    if (command == COMMAND_FLUSH)
        return 0;
    if (offset > bytes || length > bytes - offset)
        return command == COMMAND_WRITE ? ENOSPC : EINVAL;
    if (command == COMMAND_READ)
        return pread(connection->file, data, length, (off_t)offset) == (ssize_t)length ? 0 : EIO;
    if (json_is_true(json_object_get(host, "readOnly")))
        return EPERM;
    if (command == COMMAND_WRITE)
        return pwrite(connection->file, data, length, (off_t)offset) == (ssize_t)length ? 0 : EIO;
    return fallocate(connection->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset,
                     (off_t)length) == 0
               ? 0
               : EIO;
}

static enum outcome serve_command(struct connection *connection)
{
    uint8_t *head = evbuffer_pullup(connection->input, 28);
    if (!head)
        return INCOMPLETE;
    uint64_t command = get(head + 6, 2);
    size_t length = get(head + 24, 4);
    size_t whole = 28 + (command == COMMAND_WRITE ? length : 0);
    if (command == COMMAND_DISCONNECT || (command <= COMMAND_WRITE && length > LONGEST_REQUEST))
        return ENDED;
    if (!(head = evbuffer_pullup(connection->input, (ssize_t)whole)))
        return INCOMPLETE;
    AUTO_FREE uint8_t *found = command == COMMAND_READ ? malloc(length + 1) : NULL;
    if (command == COMMAND_READ && !found)
        return ENDED;
    int error = transfer(connection, command, get(head + 16, 8), length, found ? found : head + 28);
    put(connection, 0x67446698, 4);
    put(connection, (uint64_t)error, 4);
    put(connection, get(head + 8, 8), 8);
    if (found && !error)
        evbuffer_add(connection->output, found, length);
    evbuffer_drain(connection->input, whole);
    return SERVED;
}

static void on_end(struct bufferevent *stream, UNUSED short what, void *data)
{
    struct connection *connection = data;
    if (connection->host) {
        count_connection(connection->host, -1);
        json_decref(connection->host);
        close(connection->file);
    }
    bufferevent_free(stream);
    free(connection);
}

static void on_input(struct bufferevent *stream, void *data)
{
    struct connection *connection = data;
    if (!connection->greeted && evbuffer_get_length(connection->input) >= 4)
        connection->greeted = evbuffer_drain(connection->input, 4) == 0;
    enum outcome outcome = connection->greeted ? SERVED : INCOMPLETE;
    while (outcome == SERVED)
        outcome = connection->host ? serve_command(connection) : serve_option(connection);
    if (outcome == ENDED)
        on_end(stream, 0, connection);
}

void nbd_serve(struct array *array, int socket)
{
    struct connection *connection = calloc(1, sizeof(*connection));
    struct bufferevent *stream = bufferevent_socket_new(array->loop, socket, BEV_OPT_CLOSE_ON_FREE);
    if (!connection || !stream)
        abort();
    *connection = (struct connection){.array = array,
                                      .input = bufferevent_get_input(stream),
                                      .output = bufferevent_get_output(stream)};
    bufferevent_setcb(stream, on_input, NULL, on_end, connection);
    bufferevent_set_max_single_write(stream, MIB);
    bufferevent_enable(stream, EV_READ);
    evbuffer_add(connection->output, "NBDMAGICIHAVEOPT", 16);
    /* The fixed form of the handshake, with no padding. */
    put(connection, 3, 2);
}
