#include "support/kube/grpc_frame.h"

#include <ctype.h>
#include <endian.h>

static const char *const code_names[] = {
    [GRPC_OK] = "OK",
    [GRPC_CANCELLED] = "Canceled",
    [GRPC_UNKNOWN] = "Unknown",
    [GRPC_INVALID_ARGUMENT] = "InvalidArgument",
    [GRPC_DEADLINE_EXCEEDED] = "DeadlineExceeded",
    [GRPC_NOT_FOUND] = "NotFound",
    [GRPC_ALREADY_EXISTS] = "AlreadyExists",
    [GRPC_PERMISSION_DENIED] = "PermissionDenied",
    [GRPC_RESOURCE_EXHAUSTED] = "ResourceExhausted",
    [GRPC_FAILED_PRECONDITION] = "FailedPrecondition",
    [GRPC_ABORTED] = "Aborted",
    [GRPC_OUT_OF_RANGE] = "OutOfRange",
    [GRPC_UNIMPLEMENTED] = "Unimplemented",
    [GRPC_INTERNAL] = "Internal",
    [GRPC_UNAVAILABLE] = "Unavailable",
    [GRPC_DATA_LOSS] = "DataLoss",
    [GRPC_UNAUTHENTICATED] = "Unauthenticated",
};

const char *grpc_code_name(enum grpc_code code)
{
    return code_names[(size_t)code < ARRAY_SIZE(code_names) ? code : GRPC_UNKNOWN];
}

enum grpc_code grpc_code_parse(const char *text)
{
    int64_t number = 0;
    if (!text || !text_to_integer(text, &number) || (uint64_t)number >= ARRAY_SIZE(code_names))
        return GRPC_UNKNOWN;
    return (enum grpc_code)number;
}

void grpc_message_encode(struct buffer *out, const char *text)
{
    for (const char *at = text; *at; at++) {
        unsigned char byte = (unsigned char)*at;
        /* HTTP/2 forbids white space at either end of a header's value. */
        bool outer_space = byte == ' ' && (at == text || !at[1]);
        if (byte < ' ' || byte > '~' || byte == '%' || outer_space)
            buffer_printf(out, "%%%02X", byte);
        else
            buffer_append(out, at, 1);
    }
}

void grpc_message_decode(struct buffer *out, const char *text)
{
    for (; *text; text++) {
        char byte = *text;
        if (byte == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2])) {
            byte = (char)strtol((const char[]){text[1], text[2], '\0'}, NULL, 16);
            text += 2;
        }
        buffer_append(out, &byte, 1);
    }
}

uint8_t *grpc_frame_new(size_t length)
{
    if (length > UINT32_MAX - GRPC_PREFIX_BYTES)
        return NULL;
    uint8_t *frame = malloc(GRPC_PREFIX_BYTES + length);
    if (!frame)
        return NULL;
    uint32_t announced = htobe32((uint32_t)length);
    frame[0] = 0;
    memcpy(frame + 1, &announced, sizeof(announced));
    return frame;
}

static size_t announced_length(const struct grpc_reader *reader)
{
    uint32_t announced = 0;
    memcpy(&announced, reader->frame.text + 1, sizeof(announced));
    return be32toh(announced);
}

static enum grpc_code refuse(struct grpc_reader *reader, enum grpc_code code, const char *problem)
{
    grpc_reader_clear(reader);
    reader->code = code;
    reader->problem = problem;
    return code;
}

enum grpc_code grpc_reader_feed(struct grpc_reader *reader, const void *bytes, size_t length)
{
    if (reader->code != GRPC_OK || length == 0)
        return reader->code;
    buffer_append(&reader->frame, bytes, length);
    if (reader->frame.failed)
        return refuse(reader, GRPC_RESOURCE_EXHAUSTED, "out of memory");
    if (reader->frame.length < GRPC_PREFIX_BYTES)
        return GRPC_OK;

    if (reader->frame.text[0] == 1)
        return refuse(reader, GRPC_UNIMPLEMENTED, "compressed messages are not supported");
    if (reader->frame.text[0] != 0)
        return refuse(reader, GRPC_INTERNAL, "the body does not begin with a gRPC prefix");
    if (announced_length(reader) > reader->limit)
        return refuse(reader, GRPC_RESOURCE_EXHAUSTED, "the message is too large");
    if (reader->frame.length - GRPC_PREFIX_BYTES > announced_length(reader))
        return refuse(reader, GRPC_INTERNAL, "the body goes on after its one message");
    return GRPC_OK;
}

enum grpc_code grpc_reader_finish(struct grpc_reader *reader, const uint8_t **message,
                                  size_t *length)
{
    if (reader->code != GRPC_OK)
        return reader->code;
    if (reader->frame.length == 0)
        return refuse(reader, GRPC_INTERNAL, "the body holds no message");
    if (reader->frame.length < GRPC_PREFIX_BYTES ||
        reader->frame.length - GRPC_PREFIX_BYTES < announced_length(reader))
        return refuse(reader, GRPC_INTERNAL, "the message is cut short");
    *message = (const uint8_t *)reader->frame.text + GRPC_PREFIX_BYTES;
    *length = reader->frame.length - GRPC_PREFIX_BYTES;
    return GRPC_OK;
}

void grpc_reader_clear(struct grpc_reader *reader)
{
    buffer_clear(&reader->frame);
}
