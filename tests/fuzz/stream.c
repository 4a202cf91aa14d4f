/* The input is a stream to import; and the data of a raw volume to export and import. */
#include "fuzz.h"

#include "service/transfer/program/stream.h"
#include "support/base/file.h"

#include <sys/mman.h>
#include <sys/stat.h>

#define DEVICE_BYTES (64 * KIB)

static int file_with(const void *bytes, size_t length)
{
    int fd = memfd_create("fuzz", MFD_CLOEXEC);
    REQUIRE(fd >= 0 && file_write_all(fd, bytes, length));
    return fd;
}

static bool import(int input, int device)
{
    json_t *description = NULL;
    struct meter meter = meter_start("", 0);
    REQUIRE(lseek(input, 0, SEEK_SET) == 0 && ftruncate(device, DEVICE_BYTES) == 0);
    CLEANUP(stream_close) struct stream *stream = stream_open(input, &description);
    bool whole = stream && stream_read_image(stream, device, DEVICE_BYTES, &meter);
    struct stat status;
    REQUIRE(fstat(device, &status) == 0 && status.st_size == DEVICE_BYTES);
    return whole;
}

static void check_round_trip(const uint8_t *data, size_t size)
{
    static char image[DEVICE_BYTES];
    static char back[DEVICE_BYTES];
    struct dice dice = dice_for(data, size);
    struct range range = {(uint64_t)roll(&dice, 3) * (DEVICE_BYTES - size) / 2, size};
    memset(image, 0, sizeof(image));
    memcpy(image + range.offset, data, size);
    AUTO_CLOSE int source = file_with(image, sizeof(image));
    AUTO_CLOSE int stream = file_with("", 0);
    AUTO_CLOSE int device = file_with("", 0);
    json_auto_t *description = json_pack("{s:i}", "version", STREAM_FORMAT);
    struct meter meter = meter_start("", 0);
    REQUIRE(stream_write(stream, description, source,
                         &(struct raw_map){&range, size > 0, DEVICE_BYTES}, &meter));
    REQUIRE(import(stream, device));
    REQUIRE(raw_read(device, back, sizeof(back), 0) && memcmp(image, back, sizeof(back)) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_CLOSE int input = file_with(data, size);
    AUTO_CLOSE int device = file_with("", 0);
    import(input, device);
    check_round_trip(data, MIN(size, DEVICE_BYTES));
    return 0;
}
