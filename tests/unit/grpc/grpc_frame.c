#include "support/kube/grpc_frame.h"

#include "support/testing.h"

START_TEST(a_message_survives_any_split)
{
    enum {
        LENGTH = 300
    };
    AUTO_FREE uint8_t *frame = grpc_frame_new(LENGTH);
    ck_assert_mem_eq(frame, "\0\0\0\1\x2c", GRPC_PREFIX_BYTES);
    for (size_t i = 0; i < LENGTH; i++)
        frame[GRPC_PREFIX_BYTES + i] = (uint8_t)i;

    for (size_t split = 0; split <= GRPC_PREFIX_BYTES + LENGTH; split++) {
        AUTO_GRPC_READER struct grpc_reader reader = {.limit = LENGTH};
        grpc_reader_feed(&reader, frame, split);
        grpc_reader_feed(&reader, frame + split, GRPC_PREFIX_BYTES + LENGTH - split);
        const uint8_t *message = NULL;
        size_t length = 0;
        ck_assert_int_eq(grpc_reader_finish(&reader, &message, &length), GRPC_OK);
        ck_assert_uint_eq(length, LENGTH);
        ck_assert_mem_eq(message, frame + GRPC_PREFIX_BYTES, LENGTH);
    }
}

START_TEST(bad_bodies_are_refused)
{
    static const struct {
        const char *body;
        size_t length;
        enum grpc_code code;
    } cases[] = {
        {"\0\0\0\0\0", 5, GRPC_OK},
        {"", 0, GRPC_INTERNAL},
        {"\0\0\0", 3, GRPC_INTERNAL},
        {"\0\0\0\0\2x", 6, GRPC_INTERNAL},
        {"\0\0\0\0\1xy", 7, GRPC_INTERNAL},
        {"\2\0\0\0\0", 5, GRPC_INTERNAL},
        {"\1\0\0\0\0", 5, GRPC_UNIMPLEMENTED},
        {"\0\0\0\0\x11", 5, GRPC_RESOURCE_EXHAUSTED},
        {"\0\xff\xff\xff\xff", 5, GRPC_RESOURCE_EXHAUSTED},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_GRPC_READER struct grpc_reader reader = {.limit = 16};
        const uint8_t *message = NULL;
        size_t length = 0;
        grpc_reader_feed(&reader, cases[i].body, cases[i].length);
        ck_assert_msg(grpc_reader_finish(&reader, &message, &length) == cases[i].code,
                      "case %zu gave %s", i, grpc_code_name(reader.code));
        ck_assert((reader.problem != NULL) == (cases[i].code != GRPC_OK));
    }
}

START_TEST(status_headers)
{
    ck_assert_int_eq(grpc_code_parse("0"), GRPC_OK);
    ck_assert_str_eq(grpc_code_name(grpc_code_parse("5")), "NotFound");
    ck_assert_int_eq(grpc_code_parse("17"), GRPC_UNKNOWN);
    ck_assert_int_eq(grpc_code_parse("-1"), GRPC_UNKNOWN);
    ck_assert_int_eq(grpc_code_parse(""), GRPC_UNKNOWN);
    ck_assert_int_eq(grpc_code_parse(NULL), GRPC_UNKNOWN);

    const char *text = " 9% of\n\xc3\xa9 ";
    AUTO_BUFFER struct buffer encoded = {0};
    AUTO_BUFFER struct buffer decoded = {0};
    grpc_message_encode(&encoded, text);
    ck_assert_str_eq(buffer_text(&encoded), "%209%25 of%0A%C3%A9%20");
    grpc_message_decode(&decoded, buffer_text(&encoded));
    ck_assert_str_eq(buffer_text(&decoded), text);

    buffer_clear(&decoded);
    grpc_message_decode(&decoded, "%zz 100%");
    ck_assert_str_eq(buffer_text(&decoded), "%zz 100%");
}

TEST_SUITE("grpc_frame", a_message_survives_any_split, bad_bodies_are_refused, status_headers)
