/* What gRPC adds to HTTP/2, for clients and servers of unary calls: the prefix of a message, the
 * status codes and the encoding of the status message. */
#ifndef SUPPORT_KUBE_GRPC_FRAME_H
#define SUPPORT_KUBE_GRPC_FRAME_H

#include "support/base/text.h"

#define GRPC_CONTENT_TYPE "application/grpc"
/* A flag byte, then the message's length in four bytes, the most significant first. */
#define GRPC_PREFIX_BYTES 5U
/* The longest message that gRPC's own libraries take by default. */
#define GRPC_MESSAGE_LIMIT (4 * MIB)

enum grpc_code {
    GRPC_OK = 0,
    GRPC_CANCELLED = 1,
    GRPC_UNKNOWN = 2,
    GRPC_INVALID_ARGUMENT = 3,
    GRPC_DEADLINE_EXCEEDED = 4,
    GRPC_NOT_FOUND = 5,
    GRPC_ALREADY_EXISTS = 6,
    GRPC_PERMISSION_DENIED = 7,
    GRPC_RESOURCE_EXHAUSTED = 8,
    GRPC_FAILED_PRECONDITION = 9,
    GRPC_ABORTED = 10,
    GRPC_OUT_OF_RANGE = 11,
    GRPC_UNIMPLEMENTED = 12,
    GRPC_INTERNAL = 13,
    GRPC_UNAVAILABLE = 14,
    GRPC_DATA_LOSS = 15,
    GRPC_UNAUTHENTICATED = 16
};

/* Such as "NotFound". */
const char *grpc_code_name(enum grpc_code code);
/* Reads a grpc-status header. Whatever is no known code, NULL too, is GRPC_UNKNOWN. */
enum grpc_code grpc_code_parse(const char *text);

/* Append text in the percent encoding of a grpc-message header, or out of it. */
void grpc_message_encode(struct buffer *out, const char *text);
void grpc_message_decode(struct buffer *out, const char *text);

/* An allocated frame of GRPC_PREFIX_BYTES + `length` bytes, or NULL. The prefix is written, and
 * the caller packs the message behind it. */
uint8_t *grpc_frame_new(size_t length);

/* Collects the one message of a request or a reply. Zero it, and set `limit`. It allocates for the
 * bytes that came, never for the length that the peer announced. */
struct grpc_reader {
    size_t limit;
    struct buffer frame;
    /* The first fault, and a constant text that describes it. Later bytes are dropped. */
    enum grpc_code code;
    const char *problem;
};
#define AUTO_GRPC_READER CLEANUP(grpc_reader_clear)

/* Takes the next piece of the body. Returns `code`. */
enum grpc_code grpc_reader_feed(struct grpc_reader *reader, const void *bytes, size_t length);
/* At the end of the body. Returns `code`; with GRPC_OK, the message lasts until the clearing. */
enum grpc_code grpc_reader_finish(struct grpc_reader *reader, const uint8_t **message,
                                  size_t *length);
/* Frees the bytes. */
void grpc_reader_clear(struct grpc_reader *reader);

#endif
