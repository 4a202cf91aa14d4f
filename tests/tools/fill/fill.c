/* A writer that keeps a steady pace and stops at the first error.
 *
 *   fill bytes FILE SIZE [RATE]      appends with write(2)
 *   fill mapped FILE SIZE [RATE]     stores into a mapping, which no notification reveals
 *   fill files FOLDER COUNT [RATE]   makes empty files, with long names to fill btrfs sooner
 *   fill check FILE SIZE             compares a file with what "bytes" or "mapped" wrote
 *
 * RATE is per second; without it, or with 0, there is no pause. On success it prints the rate that
 * it reached, not counting the final sync. It exits with 3 if space ran out. */
#include "support/base/file.h"
#include "support/base/text.h"
#include "support/kube/quantity.h"
#include "support/time/clock.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>

#define CHUNK (256 * KIB)
#define FILES_PER_FOLDER 10000
#define EXIT_USAGE 2
#define EXIT_NO_SPACE 3

struct job {
    const char *path;
    uint64_t total;
    uint64_t rate;
    uint64_t done;
    int64_t began;
    int64_t ended;
};

static void advance(struct job *job, uint64_t amount)
{
    job->done += amount;
    job->ended = clock_monotonic();
    if (job->rate == 0)
        return;
    int64_t due = job->began + (int64_t)((double)job->done / (double)job->rate * ORLOP_SECOND);
    if (due - job->ended > ORLOP_MILLISECOND) {
        struct timespec until = {.tv_sec = due / ORLOP_SECOND, .tv_nsec = due % ORLOP_SECOND};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
    }
}

/* Each page names its own offset, so that a lost or misplaced one shows. */
static const void *next_chunk(const struct job *job, size_t *length)
{
    static uint64_t words[CHUNK / sizeof(uint64_t)];
    for (size_t at = 0; at < CHUNK; at += 4 * KIB)
        words[at / sizeof(uint64_t)] = ~(job->done + at);
    *length = (size_t)MIN(CHUNK, job->total - job->done);
    return words;
}

static bool write_bytes(struct job *job)
{
    AUTO_CLOSE int fd = open(job->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    while (fd >= 0 && job->done < job->total) {
        size_t length = 0;
        const void *chunk = next_chunk(job, &length);
        if (!file_write_all(fd, chunk, length))
            return false;
        advance(job, length);
    }
    return fd >= 0 && fsync(fd) == 0;
}

/* A full filesystem ends this one with SIGBUS. */
static bool write_mapped(struct job *job)
{
    AUTO_CLOSE int fd = open(job->path, O_RDWR | O_CREAT | O_CLOEXEC, 0644);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 ||
        ((uint64_t)status.st_size != job->total && ftruncate(fd, (off_t)job->total) < 0))
        return false;
    char *mapping = mmap(NULL, (size_t)job->total, PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapping == MAP_FAILED)
        return false;
    while (job->done < job->total) {
        size_t length = 0;
        const void *chunk = next_chunk(job, &length);
        memcpy(mapping + job->done, chunk, length);
        advance(job, length);
    }
    return munmap(mapping, (size_t)job->total) == 0 && fsync(fd) == 0;
}

static bool make_files(struct job *job)
{
    AUTO_CLOSE int top = open(job->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    while (top >= 0 && job->done < job->total) {
        char name[256];
        snprintf(name, sizeof(name), "%" PRIu64, job->done / FILES_PER_FOLDER);
        if (job->done % FILES_PER_FOLDER == 0 && mkdirat(top, name, 0755) < 0)
            return false;
        snprintf(name, sizeof(name), "%" PRIu64 "/%0200" PRIu64, job->done / FILES_PER_FOLDER,
                 job->done);
        if (mknodat(top, name, S_IFREG | 0644, 0) < 0)
            return false;
        advance(job, 1);
    }
    return top >= 0 && syncfs(top) == 0;
}

static bool check_bytes(struct job *job)
{
    static char found[CHUNK];
    AUTO_CLOSE int fd = open(job->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    while (job->done < job->total) {
        size_t length = 0;
        const void *chunk = next_chunk(job, &length);
        errno = EBADMSG;
        if (read(fd, found, length) != (ssize_t)length || memcmp(found, chunk, length) != 0)
            return false;
        advance(job, length);
    }
    return true;
}

static bool read_amount(const char *text, uint64_t *amount)
{
    struct size_problem problem;
    if (size_parse(text, amount, &problem))
        return true;
    fprintf(stderr, "fill: %s\n", problem.text);
    return false;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        bool (*run)(struct job *job);
    } modes[] = {{"bytes", write_bytes},
                 {"mapped", write_mapped},
                 {"files", make_files},
                 {"check", check_bytes}};

    for (size_t i = 0; (argc == 4 || argc == 5) && i < ARRAY_SIZE(modes); i++) {
        if (!text_equal(argv[1], modes[i].name))
            continue;
        struct job job = {.path = argv[2], .began = clock_monotonic()};
        if (!read_amount(argv[3], &job.total) || (argc == 5 && !read_amount(argv[4], &job.rate)))
            return EXIT_USAGE;
        if (!modes[i].run(&job)) {
            bool full = errno == ENOSPC || errno == EDQUOT;
            fprintf(stderr, "fill: %s, after %" PRIu64 ": %m\n", job.path, job.done);
            return full ? EXIT_NO_SPACE : EXIT_FAILURE;
        }
        printf("%.0f\n", (double)job.done * ORLOP_SECOND / (double)MAX(job.ended - job.began, 1));
        return EXIT_SUCCESS;
    }
    fputs("usage: fill bytes|mapped|files|check PATH AMOUNT [RATE]\n", stderr);
    return EXIT_USAGE;
}
