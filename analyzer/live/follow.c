#include "live/follow.h"

#include <sys/stat.h>

#include "base/alloc.h"
#include "base/clock.h"

/* An idle shim writes every ten seconds. */
static const int64_t SILENCE_NS = 15 * SECOND;

static int64_t change_time_ns(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode) ? timespec_ns(status.st_mtim) : 0;
}

/* Every new segment changes its folder. The path is a trace beside that folder, its parent, or the folder itself. */
static int64_t last_change_ns(const char *path) {
    struct arena arena = {0};
    int64_t beside_ns = change_time_ns(arena_printf(&arena, "%.*s" TRACE_FOLDER, (int)(basename(path) - path), path));
    int64_t inside_ns = change_time_ns(arena_printf(&arena, "%s/" TRACE_FOLDER, path));
    arena_free(&arena);
    return inside_ns ?: change_time_ns(path) ?: beside_ns;
}

/* A new segment may be empty at first, and a new rank joins the run only once the others have written after it. */
static bool needs_search(struct follower *follower) {
    int64_t changed_ns = last_change_ns(follower->path);
    if (follower->tails.count && changed_ns == follower->changed_ns && follower->searched_ns > changed_ns + SILENCE_NS)
        return false;
    follower->changed_ns = changed_ns;
    follower->searched_ns = clock_ns(CLOCK_REALTIME);
    return true;
}

static void delete_tail(struct tail *tail) {
    if (tail)
        tail_free(tail);
    free(tail);
}

void follower_free(struct follower *follower) {
    array_free_each(tail, &follower->tails, delete_tail(*tail));
}

static uint64_t process_key(const struct identity *identity) {
    return identity_key_add((uint64_t)identity->pid, identity->host, strlen(identity->host));
}

/* Takes the process's tail out of the follower's list, or makes one. `known` gives each one's index + 1. */
static struct tail *take_tail(struct follower *follower, const struct idmap *known, const struct identity *identity) {
    uint32_t position = idmap_get(known, process_key(identity));
    if (!position)
        return xcalloc(1, sizeof(struct tail));
    struct tail *tail = follower->tails.items[position - 1];
    follower->tails.items[position - 1] = NULL;
    return tail;
}

/* Goes from the latest start to the earliest. It skips a process's earlier recordings, and processes that
 * were gone when the latest began, so that a folder's old runs cost nothing. */
static int update_tails(struct follower *follower, const struct discovery *run, struct error *err) {
    struct idmap known = {0}, seen = {0};
    tail_list tails = {0};
    int64_t latest_start_ns = 0;
    for (size_t i = 0; i < follower->tails.count; i++)
        *idmap_slot(&known, process_key(&follower->tails.items[i]->identity)) = (uint32_t)i + 1;

    for (size_t i = run->processes.count; i-- > 0;) {
        const struct found_process *process = &run->processes.items[i];
        const struct identity *identity = process->identity;
        if (!identity) {
            error_set(err, "%s is not a trace that the shim writes", process->input.paths[0]);
            continue;
        }
        latest_start_ns = MAX(latest_start_ns, identity->started_ns);
        if (identity->last_seen_ns < latest_start_ns - SILENCE_NS || (*idmap_slot(&seen, process_key(identity)))++)
            continue;
        struct tail *tail = take_tail(follower, &known, identity);
        if (tail_extend(tail, process, follower->options.selection.last_ns, err) == 0)
            array_push(&tails, tail);
        else
            delete_tail(tail);
    }
    follower_free(follower);
    follower->tails = tails;
    idmap_free(&known);
    idmap_free(&seen);
    return tails.count ? 0 : -1;
}

static int search_for_segments(struct follower *follower, struct error *err) {
    struct discovery run = {.is_following = true};
    int rc = discover(&run, &follower->path, 1, err) ?: update_tails(follower, &run, err);
    discovery_free(&run);
    return rc;
}

static struct followed_process state_of_process(const struct live_progress *progress,
                                                const struct process_summary *summary, int64_t last_ns) {
    int64_t silent_ns = MAX(clock_ns(CLOCK_REALTIME) - progress->last_write_ns, 0);
    struct followed_process process = {
        .summary = summary,
        .state = progress->has_ended      ? PROCESS_ENDED
                 : silent_ns > SILENCE_NS ? PROCESS_SILENT
                                          : PROCESS_RECORDING,
        .silent_ns = silent_ns,
        .quiet_ns = progress->quiet_ns == UNKNOWN ? UNKNOWN : progress->quiet_ns + silent_ns,
    };
    process.is_current = process.state == PROCESS_RECORDING && process.quiet_ns != UNKNOWN &&
                         process.quiet_ns <= MAX(last_ns, 2 * SECOND);
    return process;
}

static int by_rank(const void *left, const void *right) {
    const struct followed_process *a = left, *b = right;
    return COMPARE(a->summary->index, b->summary->index);
}

int follower_refresh(struct follower *follower, struct live_status *status, struct error *err) {
    struct summary *summary = &status->summary;
    status->path = follower->path;
    status->last_ns = follower->options.selection.last_ns;
    /* Segments that are already open can still be read after they have been deleted. */
    if (needs_search(follower) && search_for_segments(follower, err) < 0 && !follower->tails.count)
        return -1;

    size_t kept = 0;
    array_each(entry, &follower->tails) {
        struct tail *tail = *entry;
        if (tail_analyze(tail, &follower->options, err) < 0) {
            array_push(&summary->notes,
                       (struct process_note){NOTE_LOSS, arena_printf(&summary->arena, "Left out %s.", err->message)});
            delete_tail(tail);
            follower->searched_ns = 0;
            continue;
        }
        process_analysis_finish(&tail->analysis, summary);
        array_push(&status->processes,
                   state_of_process(&tail->progress, *array_last(&summary->processes), status->last_ns));
        follower->tails.items[kept++] = tail;
    }
    follower->tails.count = kept;
    summary_complete(summary);
    array_sort(&status->processes, by_rank);
    if (!kept)
        return -1;
    status->tree = time_tree_of_run(summary);
    return 0;
}

void live_status_free(struct live_status *status) {
    time_tree_free(&status->tree);
    summary_free(&status->summary);
    array_free(&status->processes);
}
