/* A database's kind of writer: 4 KiB at random places of a file or a device, around the cache.
 *
 *   scribble FILE COUNT RATE
 *
 * It makes COUNT writes, or with 0 goes on until SIGTERM. RATE is per second, or 0 for no pause. It
 * prints "writing" after the first write, and at the end the milliseconds that the slowest took. */
#include "support/base/file.h"
#include "support/base/text.h"
#include "support/time/clock.h"

#include <signal.h>

#define BLOCK 4096

static volatile sig_atomic_t stopping;

static void stop(UNUSED int signal_number)
{
    stopping = 1;
}

int main(int count, char **words)
{
    int64_t total = 0;
    int64_t rate = 0;
    if (count != 4 || !text_to_integer(words[2], &total) || !text_to_integer(words[3], &rate)) {
        fputs("usage: scribble FILE COUNT RATE\n", stderr);
        return 2;
    }
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = stop, .sa_flags = SA_RESTART}, NULL);
    AUTO_CLOSE int fd = open(words[1], O_WRONLY | O_DIRECT | O_CLOEXEC);
    off_t blocks = fd < 0 ? 0 : lseek(fd, 0, SEEK_END) / BLOCK;
    static _Alignas(BLOCK) int64_t block[BLOCK / sizeof(int64_t)];
    unsigned short seed[3] = {(unsigned short)total, 1, 2};
    int64_t longest = 0;
    bool whole = blocks > 0;
    for (int64_t done = 0; whole && !stopping && (total == 0 || done < total); done++) {
        int64_t began = clock_monotonic();
        block[0] = began;
        whole = pwrite(fd, block, BLOCK, nrand48(seed) % blocks * BLOCK) == BLOCK;
        longest = MAX(longest, clock_monotonic() - began);
        if (done == 0 && whole)
            dprintf(STDOUT_FILENO, "writing\n");
        if (rate > 0)
            usleep((useconds_t)(1000000 / rate));
    }
    if (!whole) {
        perror(words[1]);
        return 1;
    }
    printf("%.1f\n", (double)longest / (double)ORLOP_MILLISECOND);
    return 0;
}
