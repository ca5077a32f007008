/* Built together with wallclock.c. A Python built for an old glibc, as conda-forge's are, gives its locks a
 * deadline on the wall clock. This makes such a wait end when the moved clock reaches that deadline. */
#define _GNU_SOURCE
#include <errno.h>
#include <semaphore.h>
#include <stdint.h>
#include <time.h>

#define SECOND 1000000000LL
#define SLICE (SECOND / 20)

static int64_t now(clockid_t id) {
    struct timespec ts;
    clock_gettime(id, &ts);
    return ts.tv_sec * SECOND + ts.tv_nsec;
}

int sem_timedwait(sem_t *restrict semaphore, const struct timespec *restrict deadline) {
    for (;;) {
        int64_t left = deadline->tv_sec * SECOND + deadline->tv_nsec - now(CLOCK_REALTIME);
        int64_t end = now(CLOCK_MONOTONIC) + (left < 0 ? 0 : left < SLICE ? left : SLICE);
        struct timespec until = {end / SECOND, end % SECOND};
        int rc = sem_clockwait(semaphore, CLOCK_MONOTONIC, &until);
        if (rc == 0 || errno != ETIMEDOUT || left <= 0) return rc;
    }
}
