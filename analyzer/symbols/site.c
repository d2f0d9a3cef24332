#include "symbols/site.h"

#include "base/numbers.h"
#include "base/symbol_name.h"

const char *site_place_text(struct arena *arena, const struct site *site) {
    if (site->file && site->line != UNKNOWN)
        return arena_printf(arena, "%s:%ld in %s", site->file, site->line, site->function ?: "");
    if (site->file || (site->module && site->function))
        return arena_printf(arena, "%s in %s", site->function ?: "", site->file ?: basename(site->module));
    return NULL;
}

/* One folder is enough to tell most files apart. */
static const char *last_two_components(const char *path) {
    const char *slash = strrchr(path, '/');
    const char *before = slash ? memrchr(path, '/', (size_t)(slash - path)) : NULL;
    return before ? before + 1 : path;
}

static const char *brief_of(struct arena *arena, struct site site) {
    if (site.library && site.file && site.line != UNKNOWN)
        return arena_printf(arena, "%s:%ld > %s", basename(site.file), site.line, site.library->brief);
    site.file = site.file ? last_two_components(site.file) : NULL;
    if (site.module && site.function)
        site.function = symbol_qualified_name(arena, site.function);
    const char *place = site.function ? site_place_text(arena, &site) : NULL;
    if (!place)
        return site.label;
    return site.library ? arena_printf(arena, "%s > %s", place, site.library->brief) : place;
}

static const char *copy_of(struct arena *arena, const char *text) {
    return text && *text ? arena_strdup(arena, text) : NULL;
}

const struct site *site_table_keep(struct site_table *table, struct site site) {
    site.id = strtab_id(&table->labels, *site.label ? site.label : "(unnamed)") - 1;
    const struct site **kept = array_at(&table->sites, site.id);
    if (!*kept) {
        site.label = strtab_text(&table->labels, site.id + 1);
        site.kind = arena_strdup(&table->arena, site.kind);
        site.function = copy_of(&table->arena, site.function);
        site.file = copy_of(&table->arena, site.file);
        site.module = copy_of(&table->arena, site.module);
        site.brief = brief_of(&table->arena, site);
        *kept = arena_copy(&table->arena, &site, sizeof site);
    }
    return *kept;
}

void site_table_free(struct site_table *table) {
    array_free(&table->sites);
    strtab_free(&table->labels);
    arena_free(&table->arena);
}
