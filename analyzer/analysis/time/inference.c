/* A decode step has one token for each sequence, and the number of sequences changes slowly. A step that reads a
 * prompt has many more, and so stands out from the steps around it. Where kernels' names or the use of graphs tell the
 * kind, they decide instead. */
#include "analysis/time/inference.h"

#include "analysis/steps/roles.h"

enum {
    LOOK_AHEAD = 16, /* past the chunks of a long prompt */
    FAR_LARGER = 32, /* times the median step, which is a decode step */
};

struct classifier {
    const struct step_log *step_log;
    const struct steps *steps;
    uint32_t roles;
    uint64_t median_size, decode_size; /* the second is that of the last decode step so far, or 0 */
    bool is_autoregressive;            /* most steps sample, and upload nothing new */
    bool after_prompt;
    bool has_decode_kernels; /* decode steps have kernels of their own */
    bool uses_graphs;        /* some steps are replayed from a graph */
    bool mostly_alike;       /* most steps launch the same kernels as the one before */
};

static const struct step *step_of(const struct classifier *classifier, size_t entry) {
    return &classifier->steps->list.items[classifier->step_log->entries.items[entry].summary.index];
}

static uint64_t size_of(const struct classifier *classifier, size_t entry) {
    return entry < classifier->step_log->entries.count ? classifier->step_log->entries.items[entry].size : 0;
}

/* Returns the smallest size among the next few steps, up to a wait for requests; 0 after the last step. */
static uint64_t size_ahead(const struct classifier *classifier, size_t entry) {
    uint64_t smallest = size_of(classifier, entry + 1);
    for (size_t i = entry + 2; i <= entry + LOOK_AHEAD && size_of(classifier, i) && !step_of(classifier, i)->awaited;
         i++)
        smallest = MIN(smallest, size_of(classifier, i));
    return smallest;
}

static bool has_more_tokens(const struct classifier *classifier, size_t entry) {
    const struct step *step = step_of(classifier, entry);
    uint64_t size = size_of(classifier, entry), ahead = size_ahead(classifier, entry), before = classifier->decode_size;
    if (size == before)
        return false;
    if (step->awaited && (size != size_of(classifier, entry + 1) || step_of(classifier, entry + 1)->awaited))
        return true;
    /* A fixed batch decodes at one size throughout, and may be smaller or larger than the batch before. */
    if (!(step->roles & ROLE_PAGED) && ahead)
        return size > size_of(classifier, entry + 1) && 2 * size > 3 * ahead &&
               (step->differs || 2 * size > 3 * before);
    /* Prompts that have just been read join the batch. */
    before = classifier->after_prompt ? MAX(before, classifier->median_size) : before;
    return (before || ahead) && (2 * size > 3 * MAX(before, ahead) || size > FAR_LARGER * classifier->median_size);
}

static bool reads_prompt(const struct classifier *classifier, size_t entry) {
    const struct step *step = step_of(classifier, entry);
    if (classifier->has_decode_kernels)
        return step->roles & ROLE_PREFILL || !(step->roles & (ROLE_DECODE | ROLE_GRAPH));
    if (classifier->uses_graphs && !(step->roles & ROLE_GRAPH))
        return true;
    if (size_of(classifier, entry))
        return has_more_tokens(classifier, entry);
    if (classifier->is_autoregressive)
        return !entry || step->awaited || step->roles & ROLE_NEW_INPUT;
    bool next_differs = entry + 1 < classifier->step_log->entries.count && step_of(classifier, entry + 1)->differs;
    return step->awaited || (classifier->mostly_alike && step->differs && next_differs);
}

static enum step_kind kind_of_prompt(const struct classifier *classifier, const struct step *step, bool decoding) {
    if (classifier->has_decode_kernels)
        return step->roles & ROLE_DECODE ? STEP_MIXED : STEP_PREFILL;
    /* An engine with one kernel for both puts the running sequences into the same step. */
    return decoding && step->roles & ROLE_PAGED ? STEP_MIXED : STEP_PREFILL;
}

/* Returns whether the steps can be those of generation at all. A classifier's batches vary in size too, but each of
 * them is uploaded. */
static bool may_be_generation(struct classifier *classifier) {
    struct histogram sizes = {0};
    int64_t alike = 0, autoregressive = 0, replayed = 0;
    for (size_t entry = 0; entry < classifier->step_log->entries.count; entry++) {
        const struct step *step = step_of(classifier, entry);
        if (step->kind != STEP_OTHER)
            continue;
        histogram_add(&sizes, (int64_t)size_of(classifier, entry));
        classifier->roles |= step->roles;
        alike += !step->differs;
        autoregressive += step_is_autoregressive(step);
        replayed += step->roles & ROLE_GRAPH && step->roles & ROLE_WAIT;
    }
    classifier->has_decode_kernels = classifier->roles & ROLE_DECODE;
    classifier->uses_graphs = replayed * 2 > sizes.count;
    classifier->is_autoregressive = autoregressive * 2 > sizes.count;
    classifier->mostly_alike = alike * 2 >= sizes.count;
    classifier->median_size = (uint64_t)MAX(histogram_percentile(&sizes, 50), 1);
    histogram_free(&sizes);
    return classifier->roles & ROLE_GENERATION || classifier->is_autoregressive || classifier->uses_graphs;
}

void inference_classify(const struct step_log *step_log, const struct steps *steps, uint8_t *kinds) {
    struct classifier classifier = {.step_log = step_log, .steps = steps};
    if (!may_be_generation(&classifier))
        return;
    bool decoding = false, generates = classifier.roles & ROLE_GENERATION;
    for (size_t entry = 0; entry < step_log->entries.count; entry++) {
        const struct step *step = step_of(&classifier, entry);
        if (step->kind != STEP_OTHER)
            continue;
        bool prompt = reads_prompt(&classifier, entry);
        /* Any program may run a few steps eagerly before it captures its graph. */
        generates |= prompt && (classifier.roles & ROLE_SAMPLER ? size_of(&classifier, entry) : decoding);
        decoding &= !step->awaited;
        kinds[step - steps->list.items] = prompt ? kind_of_prompt(&classifier, step, decoding) : STEP_DECODE;
        classifier.decode_size = prompt ? classifier.decode_size : size_of(&classifier, entry);
        classifier.after_prompt = prompt;
        decoding |= !prompt;
    }
    for (size_t entry = 0; entry < step_log->entries.count && !generates; entry++)
        kinds[step_log->entries.items[entry].summary.index] = step_of(&classifier, entry)->kind;
}
