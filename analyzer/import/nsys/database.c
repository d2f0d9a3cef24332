#include "import/nsys/database.h"

#include <endian.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/strtab.h"
#include "import/file_reader.h"
#include "model/bounds.h"

/* Pages that point at one another can make a small file yield endless rows, so each table has a budget of SQLite's
 * steps and bytes of text. A valid table takes under 2 for each byte of the file. */
enum { BUDGET_PER_BYTE = 16, STEPS_PER_CHARGE = 1024 };

/* https://www.sqlite.org/fileformat.html#the_database_header */
struct __attribute__((packed)) header {
    char magic[sizeof DATABASE_MAGIC];
    uint16_t page_bytes; /* 1 stands for 65,536 */
    uint8_t write_version, read_version;
    uint8_t unused[8];
    uint32_t page_count;
};

struct database {
    const char *path;
    struct error *err;
    bool failed;
    void *image;
    int64_t size_bytes, budget;
    sqlite3 *sqlite;
    sqlite3_stmt *query; /* NULL if there are no more rows */
};

void database_fail(struct database *database, const char *format, ...) {
    char cause[sizeof(struct error)];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    if (!database->failed)
        error_set(database->err, "%s: %s", database->path, cause);
    database->failed = true;
}

static bool check(struct database *database, int status) {
    if (status != SQLITE_OK && status != SQLITE_ROW && status != SQLITE_DONE)
        database_fail(database, "the SQLite file is damaged: %s",
                      status == SQLITE_INTERRUPT ? "it holds more than its size allows"
                                                 : sqlite3_errmsg(database->sqlite));
    return !database->failed;
}

static int cut_off(const struct database *database) {
    return error_set(database->err,
                     "%s: the SQLite file is cut off, and a part of one cannot be read; copy or export it again",
                     database->path);
}

/* The header gives the size, so one that is over the limit is refused before anything is decompressed. */
static int load_image(struct database *database, struct file_reader *file) {
    struct header header = {0};
    ssize_t got = file_reader_read(file, &header, sizeof header, database->err);
    if (got < (ssize_t)sizeof header)
        return got < 0 ? -1 : cut_off(database);
    int64_t page_bytes = be16toh(header.page_bytes) == 1 ? 1 << 16 : be16toh(header.page_bytes);
    int64_t size = page_bytes * be32toh(header.page_count);
    if (size > MAX_LOADED_BYTES)
        return error_set(database->err, "%s: over the limit of %d GiB; export a part with `nsys export --times`",
                         database->path, MAX_LOADED_GIB);
    if (size < (int64_t)sizeof header)
        return error_set(database->err, "%s: the SQLite file is damaged: its header gives no size", database->path);

    int fd = file_reader_plain_fd(file);
    if (fd >= 0 && file_reader_stored_bytes(file) < size)
        return cut_off(database);
    int flags = MAP_PRIVATE | MAP_NORESERVE | (fd < 0 ? MAP_ANONYMOUS : 0);
    void *image = mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, flags, fd, 0);
    if (image == MAP_FAILED)
        return error_set(database->err, "%s: %m", database->path);
    database->image = image;
    database->size_bytes = size;

    header.write_version = header.read_version = 1; /* an image cannot have a write-ahead log */
    void *rest = mempcpy(image, &header, sizeof header);
    if (fd >= 0)
        return 0;
    got = file_reader_read(file, rest, (size_t)size - sizeof header, database->err);
    if (got < size - (ssize_t)sizeof header)
        return got < 0 ? -1 : cut_off(database);
    char beyond; /* reading past the end makes the decompressor verify its checksum */
    return file_reader_read(file, &beyond, 1, database->err) < 0 ? -1 : 0;
}

static int charge_steps(void *user_data) {
    struct database *database = user_data;
    return (database->budget -= STEPS_PER_CHARGE) < 0;
}

/* https://www.sqlite.org/security.html */
static void attach_image(struct database *database) {
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    if (!check(database, sqlite3_open_v2(":memory:", &database->sqlite, flags, NULL)))
        return;
    sqlite3 *sqlite = database->sqlite;
    sqlite3_db_config(sqlite, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(sqlite, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(sqlite, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(sqlite, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_drop_modules(sqlite, NULL);
    sqlite3_limit(sqlite, SQLITE_LIMIT_SQL_LENGTH, 1 << 20);
    sqlite3_progress_handler(sqlite, STEPS_PER_CHARGE, charge_steps, database);
    check(database, sqlite3_exec(sqlite, "PRAGMA cell_size_check = ON", NULL, NULL, NULL));
    check(database, sqlite3_deserialize(sqlite, "main", database->image, database->size_bytes, database->size_bytes,
                                        SQLITE_DESERIALIZE_READONLY));
}

struct database *database_open(const char *path, struct error *err) {
    struct database *database = xcalloc(1, sizeof *database);
    *database = (struct database){.path = path, .err = err};
    struct file_reader *file = file_reader_open(path, err);
    database->failed = !file || load_image(database, file) < 0;
    file_reader_close(file);
    if (!database->failed)
        attach_image(database);
    if (!database->failed)
        return database;
    database_close(database);
    return NULL;
}

int database_close(struct database *database) {
    int rc = database->failed ? -1 : 0;
    sqlite3_finalize(database->query);
    sqlite3_close(database->sqlite);
    if (database->image)
        munmap(database->image, (size_t)database->size_bytes);
    free(database);
    return rc;
}

/* Takes over the SQL, which SQLite allocated. */
static void start_query(struct database *database, char *sql) {
    sqlite3_finalize(database->query);
    database->query = NULL;
    if (!database->failed)
        check(database, sqlite3_prepare_v2(database->sqlite, must_have(sql), -1, &database->query, NULL));
    sqlite3_free(sql);
}

bool database_next(struct database *database, struct cell *cells) {
    sqlite3_stmt *query = database->query;
    if (!query || database->failed)
        return false;
    int status = database->budget < 0 ? SQLITE_INTERRUPT : sqlite3_step(query);
    if (!check(database, status) || status == SQLITE_DONE)
        return false;
    for (int i = 0, count = sqlite3_column_count(query); i < count; i++) {
        sqlite3_value *value = sqlite3_column_value(query, i);
        int type = sqlite3_value_type(value);
        cells[i].number = type == SQLITE_INTEGER ? sqlite3_value_int64(value) : UNKNOWN;
        cells[i].text = type == SQLITE_TEXT ? must_have((void *)sqlite3_value_text(value)) : "";
        cells[i].blob = type == SQLITE_BLOB ? sqlite3_value_blob(value) : NULL;
        cells[i].blob_bytes = cells[i].blob ? (size_t)sqlite3_value_bytes(value) : 0;
        if (type == SQLITE_TEXT || type == SQLITE_BLOB)
            database->budget -= sqlite3_value_bytes(value);
    }
    return true;
}

/* Returns a table's stored columns, and no computed ones. A view has none, as even listing them would expand it. */
static struct strtab stored_columns(struct database *database, const char *table) {
    struct strtab names = {0};
    database->budget = BUDGET_PER_BYTE * database->size_bytes;
    int status = sqlite3_table_column_metadata(database->sqlite, "main", table, NULL, NULL, NULL, NULL, NULL, NULL);
    if (status == SQLITE_ERROR || !check(database, status))
        return names;
    start_query(database, sqlite3_mprintf("PRAGMA table_info(%Q)", table));
    while (database->query && sqlite3_step(database->query) == SQLITE_ROW)
        strtab_id(&names, must_have((void *)sqlite3_column_text(database->query, 1)));
    check(database, sqlite3_reset(database->query));
    return names;
}

bool database_has_table(struct database *database, const char *table) {
    struct strtab stored = stored_columns(database, table);
    bool found = stored.texts.count > 0;
    strtab_free(&stored);
    return found;
}

static void append_column(sqlite3_str *sql, const struct strtab *stored, const char *name, size_t length) {
    sqlite3_str_appendf(sql, strtab_find(stored, name, length) ? "[%.*s]" : "NULL", (int)length, name);
}

void database_select(struct database *database, const char *table, const char *columns, const char *owner,
                     int64_t process) {
    struct strtab stored = stored_columns(database, table);
    sqlite3_str *sql = sqlite3_str_new(database->sqlite);
    for (const char *name = columns; *name; name += strspn(name, ", ")) {
        size_t length = strcspn(name, ", ");
        sqlite3_str_appendall(sql, name == columns ? "SELECT " : ", ");
        append_column(sql, &stored, name, length);
        name += length;
    }
    if (!stored.texts.count) {
        sqlite3_str_appendall(sql, " LIMIT 0");
    } else {
        sqlite3_str_appendf(sql, " FROM [%s] NOT INDEXED", table);
        if (owner) {
            sqlite3_str_appendall(sql, " WHERE ifnull(");
            append_column(sql, &stored, owner, strlen(owner));
            sqlite3_str_appendf(sql, ", 0) >> 24 = %lld", (long long)process);
        }
    }
    start_query(database, sqlite3_str_finish(sql));
    strtab_free(&stored);
}
