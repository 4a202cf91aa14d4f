/* Preloaded, it fails a process's allocations. The programs that the process runs are left alone.
 *
 *   FAIL_ALLOC_AT      the first that fails, from 1; 0 for none
 *   FAIL_ALLOC_TIMES   how many fail in a row
 *   FAIL_ALLOC_COUNT   a file in which the number of allocations is kept, as 8 bytes
 */
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

/* glibc's own, which need no dlsym(): that would allocate. */
void *plain_malloc(size_t size) __asm__("__libc_malloc");
void *plain_calloc(size_t items, size_t size) __asm__("__libc_calloc");
void *plain_realloc(void *old, size_t size) __asm__("__libc_realloc");

static _Atomic uint64_t *count;
static uint64_t first;
static uint64_t times;

static uint64_t number_in(const char *variable)
{
    const char *text = getenv(variable);
    return text ? strtoull(text, NULL, 10) : 0;
}

__attribute__((constructor)) static void begin(void)
{
    const char *path = getenv("FAIL_ALLOC_COUNT");
    int fd = path ? open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600) : -1;
    if (fd < 0 || ftruncate(fd, sizeof(*count)) != 0)
        abort();
    void *shared = mmap(NULL, sizeof(*count), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (shared == MAP_FAILED)
        abort();
    close(fd);
    unsetenv("LD_PRELOAD");
    first = number_in("FAIL_ALLOC_AT");
    times = number_in("FAIL_ALLOC_TIMES");
    count = shared;
}

static bool fails(void)
{
    uint64_t number = count ? ++*count : 0;
    if (!first || number < first || number - first >= times)
        return false;
    errno = ENOMEM;
    return true;
}

EXPORTED void *malloc(size_t size)
{
    return fails() ? NULL : plain_malloc(size);
}

EXPORTED void *calloc(size_t nmemb, size_t size)
{
    return fails() ? NULL : plain_calloc(nmemb, size);
}

EXPORTED void *realloc(void *ptr, size_t size)
{
    return size && fails() ? NULL : plain_realloc(ptr, size);
}
