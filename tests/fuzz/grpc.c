/* The input is the body of a call. It also serves as a message, and as the text of a header. */
#include "fuzz.h"

#include "support/kube/grpc_frame.h"

/* Low, so that inputs fall on both sides of it. */
#define LIMIT 300

static bool is_one_frame(const uint8_t *data, size_t size)
{
    if (size < GRPC_PREFIX_BYTES || size > GRPC_PREFIX_BYTES + LIMIT)
        return false;
    size_t length = size - GRPC_PREFIX_BYTES;
    const uint8_t prefix[] = {0, 0, 0, (uint8_t)(length >> 8), (uint8_t)length};
    return memcmp(data, prefix, sizeof(prefix)) == 0;
}

/* Feeds pieces of up to `longest` bytes, some of them empty; or for 0, all at once. */
static enum grpc_code read_body(const uint8_t *data, size_t size, int64_t longest)
{
    AUTO_GRPC_READER struct grpc_reader reader = {.limit = LIMIT};
    struct dice dice = dice_for(data, size);
    enum grpc_code fault = GRPC_OK;
    for (size_t done = 0; done < size;) {
        size_t piece = longest ? (size_t)roll(&dice, longest + 1) : size;
        piece = MIN(piece, size - done);
        enum grpc_code code = grpc_reader_feed(&reader, data + done, piece);
        REQUIRE(fault == GRPC_OK || code == fault);
        REQUIRE(reader.frame.length <= GRPC_PREFIX_BYTES + LIMIT);
        fault = code;
        done += piece;
    }

    const uint8_t *message = NULL;
    size_t length = 0;
    enum grpc_code code = grpc_reader_finish(&reader, &message, &length);
    REQUIRE((code == GRPC_OK) == is_one_frame(data, size));
    if (code == GRPC_OK)
        REQUIRE(length == size - GRPC_PREFIX_BYTES &&
                memcmp(message, data + GRPC_PREFIX_BYTES, length) == 0);
    else
        REQUIRE(!text_empty(reader.problem) && (fault == GRPC_OK || code == fault));
    return code;
}

static enum grpc_code read_however_split(const uint8_t *data, size_t size)
{
    enum grpc_code code = read_body(data, size, 0);
    for (int64_t longest = 1; longest <= 64; longest *= 8)
        REQUIRE(read_body(data, size, longest) == code);
    return code;
}

static void check_headers(const char *text)
{
    AUTO_BUFFER struct buffer header = {0};
    AUTO_BUFFER struct buffer decoded = {0};
    grpc_message_encode(&header, text);
    for (size_t i = 0; i < header.length; i++)
        REQUIRE(header.text[i] >= ' ' && header.text[i] <= '~');
    REQUIRE(!text_starts(header.text, " ") && !text_ends(header.text, " "));
    grpc_message_decode(&decoded, buffer_text(&header));
    REQUIRE(decoded.length == strlen(text) && text_equal(buffer_text(&decoded), text));

    buffer_clear(&decoded);
    grpc_message_decode(&decoded, text);
    REQUIRE(decoded.length <= strlen(text));

    enum grpc_code code = grpc_code_parse(text);
    REQUIRE(code <= GRPC_UNAUTHENTICATED && !text_empty(grpc_code_name(code)));
    REQUIRE(code != GRPC_OK || strchr(text, '0'));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_however_split(data, size);

    AUTO_FREE uint8_t *frame = grpc_frame_new(size);
    REQUIRE(frame);
    memcpy(frame + GRPC_PREFIX_BYTES, data, size);
    REQUIRE(read_however_split(frame, GRPC_PREFIX_BYTES + size) ==
            (size <= LIMIT ? GRPC_OK : GRPC_RESOURCE_EXHAUSTED));

    AUTO_FREE char *text = input_text(data, size);
    check_headers(text);
    return 0;
}
