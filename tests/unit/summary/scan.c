#include "stats/kubelet/scan.h"

#include "scratch.h"
#include "support/base/file.h"
#include "support/base/text.h"
#include "support/testing.h"

static uint64_t bytes_of(const char *path)
{
    struct stat status;
    ck_assert_int_eq(lstat(path, &status), 0);
    return (uint64_t)status.st_blocks * 512;
}

static void check_result(const struct scan *scan, uint64_t bytes, uint64_t inodes)
{
    struct figures figures = {0};
    scan_result(scan, &figures);
    ck_assert_uint_eq(figures.value[FIGURE_FS_USED], bytes);
    ck_assert_uint_eq(figures.value[FIGURE_INODES_USED], inodes);
}

START_TEST(links_count_once_and_lead_nowhere)
{
    scratch_enter();
    scratch_write("outside/secret", "not the volume's");
    scratch_write("volume/file", "data");
    scratch_write("volume/folder/other", "more");
    ck_assert_int_eq(link("volume/file", "volume/second"), 0);
    ck_assert_int_eq(link("volume/file", "volume/folder/third"), 0);
    ck_assert_int_eq(symlink("../outside", "volume/escape"), 0);
    ck_assert_int_eq(truncate("volume/folder/other", 1 << 30), 0);

    struct scan scan = {.deadline = INT64_MAX};
    ck_assert(scan_tree(&scan, AT_FDCWD, "volume"));
    check_result(&scan,
                 bytes_of("volume") + bytes_of("volume/file") + bytes_of("volume/escape") +
                     bytes_of("volume/folder") + bytes_of("volume/folder/other"),
                 5);
    ck_assert(!scan_tree(&scan, AT_FDCWD, "volume/escape"));
}

START_TEST(logs_are_only_the_files_at_the_top)
{
    scratch_enter();
    scratch_write("logs/0.log", "line");
    scratch_write("logs/below/1.log", "line");
    struct scan scan = {.deadline = INT64_MAX};
    ck_assert(scan_files(&scan, AT_FDCWD, "logs"));
    check_result(&scan, bytes_of("logs/0.log"), 1);
}

START_TEST(a_scan_ends_at_its_deadline_and_its_depth)
{
    scratch_enter();
    AUTO_BUFFER struct buffer path = {0};
    for (int i = 0; i <= SCAN_DEPTH_LIMIT + 1; i++)
        buffer_join(&path, "/", "d");
    scratch_write(path.text, "");

    ck_assert(!scan_tree(&(struct scan){.deadline = 0}, AT_FDCWD, "d"));
    ck_assert_int_eq(errno, ETIMEDOUT);
    ck_assert(!scan_tree(&(struct scan){.deadline = INT64_MAX}, AT_FDCWD, "d"));
    ck_assert_int_eq(errno, ELOOP);
    ck_assert(scan_tree(&(struct scan){.deadline = INT64_MAX}, AT_FDCWD, "d/d"));
}

TEST_SUITE("scan", links_count_once_and_lead_nowhere, logs_are_only_the_files_at_the_top,
           a_scan_ends_at_its_deadline_and_its_depth)
