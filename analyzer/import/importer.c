#include "import/importer.h"

#include "import/file_reader.h"

static const struct importer *const importers[] = {
    &pack_importer, /* first, since a pack looks like a segment too */
    &zernel_importer,
    &kineto_importer,
    &nsys_importer,
};

/* Files that users pass in place of a trace, and what to tell them. */
static const struct {
    size_t offset;
    const char *magic, *advice;
} containers[] = {
    {0, "PK\3\4", "this is a zip archive; extract the trace from it"},
    {257, "ustar", "this is a tar archive; extract the trace from it"},
    {0, "\3757zXZ", "only gzip and zstd are undone; run `unxz` on it"},
    {0, "BZh", "only gzip and zstd are undone; run `bunzip2` on it"},
    {0, "\377\376", "this is UTF-16 text; convert it with `iconv -f utf-16 -t utf-8`"},
    {0, DIGEST_SIGNATURE, "this is a digest, which only `zernel analyze` reads; give the trace that it was made from"},
    {0, "version https://git-lfs", "this is a Git LFS pointer; fetch the file with `git lfs pull`"},
};

static const char *why_unsupported(const unsigned char *head, size_t size) {
    for (size_t i = 0; i < COUNT_OF(containers); i++) {
        if (file_head_has(head, size, containers[i].offset, containers[i].magic))
            return containers[i].advice;
    }
    return "not a Zernel trace, a torch.profiler (Kineto) JSON trace or an Nsight Systems SQLite export";
}

const struct importer *importer_for(const char *path, struct error *err) {
    unsigned char head[4096];
    struct file_reader *file = file_reader_open(path, err);
    ssize_t size = file ? file_reader_read(file, head, sizeof head, err) : -1;
    bool is_empty = file && !file_reader_stored_bytes(file), is_compressed = file && file_reader_plain_fd(file) < 0;
    file_reader_close(file);
    if (size == 0)
        error_set(err, "%s: %s", path, is_empty ? "the file is empty" : "the compressed data is empty or cut off");
    if (size <= 0)
        return NULL;

    if (is_compressed && zernel_importer.recognizes(head, (size_t)size)) {
        error_set(err, "%s: this Zernel trace has been compressed a second time; undo that", path);
        return NULL;
    }
    for (size_t i = 0; i < COUNT_OF(importers); i++)
        if (importers[i]->recognizes(head, (size_t)size))
            return importers[i];
    if (file_head_has(head, (size_t)size, 0, "NVIDIA Tegra Profiler Report")) /* a .nsys-rep or .qdrep */
        error_set(err,
                  "%s: only Nsight Systems reads its own reports; run `nsys export --type sqlite %s`, and "
                  "analyse the .sqlite file that it writes",
                  path, path);
    else
        error_set(err, "%s: %s", path, why_unsupported(head, (size_t)size));
    return NULL;
}

int importer_list_contents(const char *path, struct contents *contents, struct error *err) {
    const struct importer *importer = importer_for(path, err);
    if (!importer)
        return -1;
    if (importer->list_contents)
        return importer->list_contents(path, contents, err);
    array_push(&contents->parts, (struct part){0});
    return 0;
}

void contents_free(struct contents *contents) {
    array_free(&contents->parts);
    strtab_free(&contents->notes);
    strtab_free(&contents->losses);
}
