/* Imports the JSON that torch.profiler (Kineto) writes, plain or compressed, in every layout since 2020. Its events are
 * unsorted, so a file is loaded whole. */
#include <ctype.h>

#include "base/json_reader.h"
#include "import/kineto/loader.h"

static bool recognizes(const unsigned char *head, size_t size) {
    size_t at = byte_order_mark_size(head, size);
    while (at < size && isspace(head[at]))
        at++;
    return at < size && (head[at] == '{' || head[at] == '[');
}

static int load(struct loader *loader, const struct input *input, struct error *err) {
    struct trace *trace = loader->trace;
    bool cut_off;
    if (kineto_parse(input, &(struct object_sink){loader_collect, loader}, &cut_off, err))
        return -1;
    if (!loader->known_events)
        return error_set(err, "%s: %s", input->paths[0],
                         cut_off ? "the JSON is cut off before any torch.profiler event"
                                 : "this JSON holds no torch.profiler (Kineto) events");
    if (cut_off) {
        trace_note(trace, NOTE_LOSS,
                   "The file is cut off, and was read as far as it is whole. Its events are not in time order, so "
                   "work may be missing anywhere, and the cause of idle time is unknown.");
        interval_set_add(&trace->health.losses, ALL_TIME);
    }

    loader_pair_tensors(loader);
    recording_finish(loader->recording);
    if (cut_off && !loader->recording->events.ops.count)
        trace->health.no_device_times = strtab_id(&trace->strings, "the file ends before any GPU work");
    trace->program = idmap_get(&loader->program_of_pid, (uint64_t)trace->pid);
    return 0;
}

static void *open_reader(const struct input *input, struct trace *trace, struct error *err) {
    struct loader loader = {.trace = trace, .recording = recording_new(input, trace)};
    int rc = load(&loader, input, err);
    array_free(&loader.tensors);
    array_free(&loader.location_of_text);
    array_free(&loader.stack_of_text);
    strtab_free(&loader.texts);
    idmap_free(&loader.program_of_pid);
    if (rc == 0)
        return loader.recording;
    recording_free(loader.recording);
    return NULL;
}

const struct importer kineto_importer = {
    .format = "kineto",
    .recognizes = recognizes,
    .open = open_reader,
    .read = recording_read,
    .extent = recording_extent,
    .close = recording_free,
};
