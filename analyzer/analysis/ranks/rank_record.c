#include "analysis/ranks/rank_record.h"

static bool known(int64_t value) {
    return value >= 0 && value <= EVENT_VALUE_MAX;
}

static bool optional(int64_t value) {
    return value == UNKNOWN || known(value);
}

static bool is_text(const struct rank_record *record, uint32_t offset) {
    return !offset || offset < record->text.count;
}

static bool series_is_valid(const struct collective_series *series) {
    return optional(series->sender) && optional(series->receiver) && optional(series->size) && known(series->issued) &&
           known(series->finished) && optional(series->since_last_call_ns) && series->kind < COLLECTIVE_KIND_COUNT;
}

static bool arrival_is_valid(const struct rank_record *record, const struct arrival *arrival) {
    bool is_timed = known(arrival->start_ns) && known(arrival->end_ns) && arrival->start_ns <= arrival->end_ns;
    return (is_timed || (arrival->start_ns == UNKNOWN && arrival->end_ns == UNKNOWN)) && known(arrival->sequence) &&
           optional(arrival->bytes) && known(arrival->queued_ns) && known(arrival->exposed_ns) &&
           known(arrival->busy_ns) && known(arrival->idle_ns) && known(arrival->blocks) && known(arrival->gap_ns) &&
           arrival->series <= record->series_list.count && arrival->site <= record->sites.count &&
           arrival->gap_site <= record->sites.count && arrival->kind < COLLECTIVE_KIND_COUNT;
}

static bool total_is_valid(const struct size_total *total) {
    return known(total->kind) && total->kind < COLLECTIVE_KIND_COUNT && optional(total->size) &&
           optional(total->bucket_bytes) && known(total->count) && known(total->bytes) && known(total->total_ns) &&
           known(total->exposed_ns);
}

/* A site that is another's library has no library itself. */
static bool site_is_valid(const struct rank_record *record, const struct rank_site *site) {
    return optional(site->line) && site->label && is_text(record, site->label) && site->kind &&
           is_text(record, site->kind) && is_text(record, site->function) && is_text(record, site->file) &&
           is_text(record, site->module) && site->library <= site - record->sites.items &&
           (!site->library || !record->sites.items[site->library - 1].library);
}

static bool operation_is_valid(const struct rank_record *record, const struct rank_operation *operation) {
    return is_text(record, operation->name) && is_text(record, operation->stack) &&
           operation->site <= record->sites.count && operation->series <= record->series_list.count &&
           known(operation->sequence);
}

bool rank_record_is_valid(const struct rank_record *record) {
    const struct rank_ending *ending = &record->ending;
    bool is_valid = record->series_list.count <= RECORD_SERIES && record->arrivals.count <= RECORD_COLLECTIVES &&
                    record->sizes.count <= RECORD_SIZES && record->sites.count <= RECORD_SITES &&
                    (!record->text.count || !*array_last(&record->text)) && optional(ending->stalled_ns) &&
                    optional(ending->step_ns) && operation_is_valid(record, &ending->last_finished) &&
                    operation_is_valid(record, &ending->first_unfinished) &&
                    operation_is_valid(record, &ending->blocked_in);
    return is_valid && !array_find(series, &record->series_list, !series_is_valid(series)) &&
           !array_find(arrival, &record->arrivals, !arrival_is_valid(record, arrival)) &&
           !array_find(total, &record->sizes, !total_is_valid(total)) &&
           !array_find(site, &record->sites, !site_is_valid(record, site));
}

void rank_record_free(struct rank_record *record) {
#define FREE_LIST(list) array_free(&record->list);
    RANK_RECORD_LISTS(FREE_LIST)
}
