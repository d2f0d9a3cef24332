#include "run/overlap.h"

#include "base/inputs.h"
#include "import/pack/pack.h"
#include "run/discover.h"

/* A segment, in a file of its own or in a pack. */
struct segment_id {
    uint64_t key; /* of its first chunk, which names the process and the segment */
    struct file_region region;
};

struct run_files {
    struct discovery discovery;
    ARRAY(struct segment_id) segments; /* sorted by key */
    path_list files;                   /* of other formats */
};

static int open_segment(struct segment *file, const struct file_region *region) {
    struct input input = {(const char *const[]){""}, 1, .regions = region};
    return segment_open_nth(file, &input, 0, &(struct error){0});
}

/* Damage is left for the analysis to report. */
static void add_segment(struct run_files *run, const struct file_region *region) {
    struct segment file = {0};
    struct chunk first;
    struct error ignored;
    if (open_segment(&file, region) == 0 && segment_chunk_at(&file, 0, &first, &ignored) == CHUNK_WHOLE &&
        segment_load(&file, &first, &ignored) == 0)
        array_push(&run->segments,
                   (struct segment_id){identity_key_add(0, file.content.items, file.content.count), *region});
    segment_close(&file);
}

static int compare_segments(const void *left, const void *right) {
    return COMPARE(((const struct segment_id *)left)->key, ((const struct segment_id *)right)->key);
}

static int run_files_open(struct run_files *run, const char *path, struct error *err) {
    region_list regions = {0};
    int rc = discover(&run->discovery, &path, 1, err);
    array_each(process, &run->discovery.processes) {
        const struct input *input = &process->input;
        for (size_t i = 0; input->regions && i < input->path_count; i++)
            array_push(&regions, input->regions[i]);
        if (rc < 0 || input->regions)
            continue;
        if (importer_for(input->paths[0], err) == &pack_importer)
            rc = pack_list_segments(input->paths[0], input->part, &regions, err);
        else
            array_push(&run->files, input->paths[0]);
    }
    array_each(region, &regions) {
        add_segment(run, region);
    }
    array_sort(&run->segments, compare_segments);
    array_free(&regions);
    return rc;
}

static void run_files_close(struct run_files *run) {
    array_free(&run->segments);
    array_free(&run->files);
    discovery_free(&run->discovery);
}

/* A copy that was taken while the job ran is a prefix of its original. */
static bool is_prefix_of_other(const struct segment_id *a, const struct segment_id *b) {
    char ends[2][4096];
    struct segment file = {0};
    int64_t common_bytes = MIN(a->region.size_bytes, b->region.size_bytes);
    size_t size = (size_t)MIN(common_bytes, (int64_t)sizeof *ends);
    int rc = 0;
    for (int i = 0; i < 2 && rc == 0; i++)
        rc = open_segment(&file, &(i ? b : a)->region)
                 ?: segment_read(&file, ends[i], size, common_bytes - (int64_t)size, &(struct error){0});
    segment_close(&file);
    return rc == 0 && memcmp(ends[0], ends[1], size) == 0;
}

static bool runs_overlap(const struct run_files *a, const struct run_files *b) {
    array_each(segment, &a->segments) {
        const struct segment_id *other = b->segments.count ? bsearch(segment, b->segments.items, b->segments.count,
                                                                     sizeof *segment, compare_segments)
                                                           : NULL;
        if (other && is_prefix_of_other(segment, other))
            return true;
    }
    array_each(file, &a->files) {
        if (array_find(other, &b->files, is_same_file(*file, *other)))
            return true;
    }
    return false;
}

static int check_pair(const struct run_files *run, const char *path, const char *other_path, struct error *err) {
    struct run_files other = {0};
    int rc = run_files_open(&other, other_path, err);
    if (rc == 0 && runs_overlap(run, &other))
        rc = error_set(err,
                       "%s and %s are not two runs: both hold the same trace of a process. Copy, rename or pack the "
                       "trace after each job has ended, and check that the second was traced",
                       path, other_path);
    run_files_close(&other);
    return rc;
}

int runs_check_distinct(const char *const *paths, size_t count, struct error *err) {
    int rc = 0;
    for (size_t i = 0; i + 1 < count && rc == 0; i++) {
        struct run_files run = {0};
        rc = run_files_open(&run, paths[i], err);
        for (size_t k = i + 1; k < count && rc == 0; k++)
            rc = check_pair(&run, paths[i], paths[k], err);
        run_files_close(&run);
    }
    return rc;
}
