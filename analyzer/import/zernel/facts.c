#include "import/zernel/facts.h"

#include <ctype.h>

#include "runs/identity.h"

enum { MAX_FACTS = 2048 }; /* many times what the shim writes; the model's lists are not made for more */

/* Ids mean something else in another process, so files that were joined end to end cannot be read as one. */
static bool identifies_process(const char *key) {
    return strcmp(key, "pid") == 0 || strcmp(key, "started_ns") == 0;
}

/* A segment that was concatenated with itself, or after a later one, would count twice. */
static bool repeats_segment(const struct trace *trace, const struct property *known, const struct property *fact) {
    return strcmp(trace_text(trace, fact->name), "segment") == 0 &&
           fact_number(trace_text(trace, fact->value), 0) <= fact_number(trace_text(trace, known->value), -1);
}

void facts_add(struct facts *facts, const struct names *names, struct chunk_table *table) {
    table_each(struct trace_fact, row, table) {
        struct property fact = {names_string(names, table, row->key), names_string(names, table, row->value)};
        if (strcmp(trace_text(names->trace, fact.name), "note.device_times") == 0)
            facts->no_ops_since_ns = fact.value ? (int64_t)row->time_ns : 0;
        uint32_t position = idmap_get(&facts->positions, fact.name);
        if (position) {
            struct property *known = &facts->list.items[position - 1];
            if (known->value != fact.value && identifies_process(trace_text(names->trace, fact.name)))
                table_fault(table, "it comes from another process; pass each file by itself");
            if (repeats_segment(names->trace, known, &fact))
                table_fault(table, "it repeats a segment that has been read already; pass each file by itself");
            *known = fact;
        } else if (facts->list.count < MAX_FACTS) {
            array_push(&facts->list, fact);
            *idmap_slot(&facts->positions, fact.name) = (uint32_t)facts->list.count;
        }
    }
}

uint32_t facts_get(const struct facts *facts, struct trace *trace, const char *key) {
    uint32_t position = idmap_get(&facts->positions, strtab_id(&trace->strings, key));
    return position ? facts->list.items[position - 1].value : 0;
}

static int64_t get_count(const struct facts *facts, struct trace *trace, const char *key) {
    int64_t count = fact_number(trace_text(trace, facts_get(facts, trace, key)), UNKNOWN);
    return count <= INT32_MAX ? count : UNKNOWN;
}

/* What follows the prefix, or NULL. */
static const char *after(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

/* Turns one of the shim's messages into a sentence. One that starts with a file's name keeps its case. */
static void add_note(struct trace *trace, enum note_level kind, const char *text) {
    bool starts_with_word = text[strspn(text, "abcdefghijklmnopqrstuvwxyz")] == ' ';
    trace_note(trace, kind, "%c%s%s", starts_with_word ? toupper((unsigned char)*text) : *text, text + 1,
               text[strlen(text) - 1] == '.' ? "" : ".");
}

uint32_t facts_why_no_ops(const struct facts *facts, struct trace *trace) {
    const char *note = trace_text(trace, facts_get(facts, trace, "note.device_times"));
    return strtab_id(&trace->strings, after(note, "no GPU times: ") ?: note);
}

void facts_apply(const struct facts *facts, struct trace *trace) {
    trace->host = facts_get(facts, trace, "host");
    trace->program = facts_get(facts, trace, "script") ?: facts_get(facts, trace, "program");
    trace->pid = get_count(facts, trace, "pid");
    trace->rank = get_count(facts, trace, "rank");
    trace->world_size = get_count(facts, trace, "world_size");
    trace->health.was_stopped = facts_get(facts, trace, "stopped");

    array_each(fact, &facts->list) {
        const char *key = trace_text(trace, fact->name), *value = trace_text(trace, fact->value), *name;
        if ((name = after(key, "version.")))
            trace_set_property(trace, &trace->versions, strcmp(name, "torch") == 0 ? "pytorch" : name, value);
        else if ((name = after(key, "env.")))
            trace_set_property(trace, &trace->environment, name, value);
        else if ((name = after(key, "binary.")))
            trace_set_property(trace, &trace->binaries, name, value);
        else if ((name = after(key, "note.")) && *value && strcmp(name, "device_times") != 0)
            add_note(trace, NOTE_INFO, value);
        else if (after(key, "loss.") && *value)
            add_note(trace, NOTE_LOSS, value);
    }
}

void facts_free(struct facts *facts) {
    array_free(&facts->list);
    idmap_free(&facts->positions);
}
