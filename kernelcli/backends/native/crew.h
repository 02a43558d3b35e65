/* Threads that share the pieces of one job after another. A solver's jobs last some 100 µs, which is about what
   waking a thread costs, so helpers poll. The leader takes pieces too, and so never waits for an absent helper. */

#include <sched.h>
#include <stdatomic.h>
#include <time.h>

#define POLLS_BEFORE_NAPS 20000
#define NAP_NANOSECONDS 100000

typedef int (*Work)(void *context, size_t piece);

typedef struct {
    Work work;
    void *context;
    _Atomic long unclaimed, unfinished, failed, dismissed;
} Jobs;

static double monotonic_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

/* Do one piece, if any is left. A job lasts until its pieces are finished, so a claim keeps `work` valid. */
static int take_piece(Jobs *jobs) {
    long left = jobs->unclaimed;
    while (left > 0 && !atomic_compare_exchange_weak(&jobs->unclaimed, &left, left - 1)) continue;
    if (left <= 0) return 0;
    if (jobs->work(jobs->context, left - 1) < 0) jobs->failed = 1;
    jobs->unfinished--;
    return 1;
}

/* Returns when every piece is done: -1 if one of them failed. */
static int lead_job(Jobs *jobs, Work work, void *context, size_t pieces) {
    jobs->work = work;
    jobs->context = context;
    jobs->unfinished = pieces;
    jobs->unclaimed = pieces;
    while (take_piece(jobs)) continue;
    while (jobs->unfinished) sched_yield();
    return -jobs->failed;
}

/* Returns when the crew is dismissed. */
static void help_with_jobs(Jobs *jobs) {
    const struct timespec nap = {0, NAP_NANOSECONDS};
    for (long idle = 0; !jobs->dismissed; idle++) {
        if (take_piece(jobs)) idle = 0;
        else if (idle < POLLS_BEFORE_NAPS) sched_yield();
        else nanosleep(&nap, NULL);
    }
}

/* The next number from a counter that threads share. */
static int64_t take_ticket(int64_t *counter) {
    return atomic_fetch_add((_Atomic int64_t *)counter, 1);
}
