/* The shipped plugins under their contracts. block needs a disk and is in tests/e2e/block.bats; lvm
 * and quotas need the kernel of tests/guest. */
#include "contract.h"

#include "support/base/file.h"
#include "support/testing.h"

#include <sched.h>
#include <sys/mount.h>

#define PLUGIN(name) TEST_BUILD_DIR "/lib/orlop/" name ".so"

static const struct orlop_pair thin[] = {{"thin", "true"}, {NULL}};
static char scratch[] = "/tmp/orlop-contract.XXXXXX";

/* `skips` is how many clauses do not apply, so that a lost slot cannot pass for a skip. */
static void hold_to(const struct clause *contract, struct contract_terms terms, unsigned skips)
{
    ck_assert_int_eq(unshare(CLONE_NEWNS), 0);
    ck_assert_int_eq(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), 0);
    ck_assert_int_eq(mount("scratch", scratch, "tmpfs", 0, "size=1g,mode=700"), 0);
    terms.scratch = scratch;
    for (const struct clause *clause = contract; clause->name; clause++) {
        struct error error = {""};
        orlop_status status = clause_check(clause, &terms, &error);
        ck_assert_msg(status == ORLOP_OK || (status == ORLOP_UNSUPPORTED && skips-- > 0), "%s: %s",
                      clause->name, error.text);
    }
    ck_assert_msg(umount(scratch) == 0, "a device or a mount was left behind");
}

static void hold_filesystem(const char *file, const char *type, unsigned skips)
{
    const struct contract_terms terms = {
        .volume = {PLUGIN("loop"), NULL, thin}, .filesystem = {file}, .type = type};
    hold_to(filesystem_contract, terms, skips);
}

START_TEST(loop)
{
    hold_to(volume_contract, (struct contract_terms){.volume = {PLUGIN("loop")}}, 9);
}
END_TEST

START_TEST(thin_loop)
{
    hold_to(volume_contract, (struct contract_terms){.volume = {PLUGIN("loop"), NULL, thin}}, 9);
}
END_TEST

START_TEST(dir)
{
    hold_to(volume_contract, (struct contract_terms){.volume = {PLUGIN("dir")}}, 12);
}
END_TEST

START_TEST(loop_snapshots)
{
    hold_to(snapshot_contract, (struct contract_terms){.volume = {PLUGIN("loop")}}, 1);
}
END_TEST

START_TEST(dir_snapshots)
{
    hold_to(snapshot_contract, (struct contract_terms){.volume = {PLUGIN("dir")}}, 1);
}
END_TEST

START_TEST(xfs)
{
    hold_filesystem(PLUGIN("xfs"), "xfs", 1);
}
END_TEST

START_TEST(ext4)
{
    hold_filesystem(PLUGIN("ext"), "ext4", 0);
}
END_TEST

START_TEST(ext3)
{
    hold_filesystem(PLUGIN("ext"), "ext3", 1);
}
END_TEST

START_TEST(btrfs)
{
    hold_filesystem(PLUGIN("btrfs"), "btrfs", 1);
}
END_TEST

static pid_t owner;

/* Check's children run the exit handlers too. */
static void remove_scratch(void)
{
    if (getpid() == owner)
        rmdir(scratch);
}

Suite *test_suite(void)
{
    if (geteuid() != 0)
        test_skip("needs root");
    if (access("/dev/loop-control", W_OK) < 0)
        test_skip("needs loop devices");
    owner = getpid();
    if (!mkdtemp(scratch) || atexit(remove_scratch) != 0)
        test_skip("needs a writable /tmp");
    return test_suite_of("storage contracts",
                         (const TTest *const[]){loop, thin_loop, dir, loop_snapshots, dir_snapshots,
                                                xfs, ext4, ext3, btrfs, NULL});
}
