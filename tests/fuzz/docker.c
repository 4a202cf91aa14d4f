/* The input's first line is a volume's name, and each further line is an option, KEY=VALUE. */
#include "fuzz.h"

#include "service/docker/names.h"
#include "service/docker/options.h"
#include "support/schema/names.h"

#define LIMIT "orlop.io/grow-limit"

static const struct orlop_claim_option limit = {
    .flags = ORLOP_CLAIM_OPTION_CREATE, .name = "limit", .annotation = LIMIT};
static const struct orlop_claim_option mount = {
    .flags = ORLOP_CLAIM_OPTION_CREATE, .name = "mount", .annotation = ANNOTATION_MOUNT_PATH};
static const struct orlop_claim_option *const declared[] = {&limit, &mount, NULL};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = input_text(data, size);
    text_make_utf8(text);
    char *rest = text;
    const char *name = strsep(&rest, "\n");
    REQUIRE(is_subdomain(name_plain(name).text) && is_subdomain(name_hashed(name).text));
    REQUIRE(text_equal(name_plain(name).text, name) == is_subdomain(name));

    json_auto_t *given = json_object();
    for (char *value; (value = strsep(&rest, "\n"));) {
        const char *key = strsep(&value, "=");
        json_object_set_new(given, key, json_from_text(value));
    }
    AUTO_BUFFER struct buffer problem = {0};
    CLEANUP(options_clear) struct options options;
    bool read = options_read(given, declared, &options, &problem);
    REQUIRE(read == (problem.length == 0));
    REQUIRE(!json_object_get(options.annotations, ANNOTATION_MOUNT_PATH));
    if (!read)
        return 0;
    REQUIRE(text_equal(json_text_of(options.annotations, LIMIT), json_text_of(given, "limit")));
    REQUIRE(options.root.mode <= 07777);
    REQUIRE(options.root.owner < UINT32_MAX && options.root.group < UINT32_MAX);
    return 0;
}
