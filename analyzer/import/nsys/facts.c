#include <stdio.h>

#include "base/text.h"
#include "import/nsys/export.h"
#include "model/bounds.h"

enum { MAX_WARNINGS = 5 };

/* From ENUM_DIAGNOSTIC_SEVERITY_LEVEL. */
enum { SEVERITY_WARNING = 2, SEVERITY_ERROR = 3 };

static uint32_t intern(struct export *export, const char *text) {
    return export_intern(export, text, strlen(text));
}

/* The job's environment is in the export too, secrets and all, and stays there. */
static void read_identity(struct export *export) {
    struct trace *trace = export->trace;
    trace->pid = global_low_bits(export->process) ?: UNKNOWN;
    export_each(export, "PROCESSES", "globalPid", row, name) {
        trace->program = intern(export, row.name.text);
    }
    export_each(export, "MPI_RANKS", "globalTid", row, rank) {
        if (row.rank.number >= 0 && row.rank.number <= INT32_MAX)
            trace->rank = row.rank.number;
    }
    database_each(export->database, "TARGET_INFO_SYSTEM_ENV", row, name, value) {
        if (strcmp(row.name.text, "Hostname") == 0) {
            trace->host = intern(export, row.value.text);
        } else if (strcmp(row.name.text, "CudaDriverVersion") == 0) {
            recording_set_cuda_version(export->recording, "driver", strtol(row.value.text, NULL, 10));
        }
    }
    static const char *const tables[] = {"META_DATA_EXPORT", "EXPORT_META_DATA" /* up to 2023 */};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        database_each(export->database, tables[i], row, name, value) {
            if (strcmp(row.name.text, "EXPORT_PRODUCT_VERSION") == 0)
                recording_set_version(export->recording, "nsys", row.value.text);
        }
    }
}

/* Ops number devices as CUDA does in their process, and TARGET_INFO_GPU as Nsight does. Only newer exports relate the
 * two, and without that they are taken to be the same. */
static void read_devices(struct export *export) {
    struct idmap ordinals = {0}; /* + 1 */
    bool related = false;
    database_each(export->database, "TARGET_INFO_CUDA_DEVICE", row, gpuId, cudaId, pid) {
        if (row.pid.number == export->trace->pid && row.cudaId.number >= 0 && row.cudaId.number <= MAX_DEVICE_ID) {
            *idmap_slot(&ordinals, (uint64_t)row.gpuId.number) = (uint32_t)row.cudaId.number + 1;
            related = true;
        }
    }
    database_each(export->database, "TARGET_INFO_GPU", row, id, name, uuid, totalMemory, smCount, computeMajor,
                  computeMinor, clockRate, memoryBandwidth) {
        int64_t id = related ? (int64_t)idmap_get(&ordinals, (uint64_t)row.id.number) - 1 : row.id.number;
        if (id < 0 || id > MAX_DEVICE_ID)
            continue;
        struct device *device = trace_device(export->trace, (int32_t)id);
        device->name = intern(export, row.name.text);
        if (row.uuid.text[strspn(row.uuid.text, "0-")]) { /* all zeros in 2021 */
            char uuid[64];
            snprintf(uuid, sizeof uuid, "GPU-%s", row.uuid.text);
            device->uuid = intern(export, uuid);
        }
        if (row.totalMemory.number > 0 && row.totalMemory.number <= EVENT_VALUE_MAX)
            device->memory_bytes = row.totalMemory.number;
        device->clock_hz = MAX(row.clockRate.number, 0);
        device->memory_bytes_per_second = MAX(row.memoryBandwidth.number, 0);
        device->sm_count = (int32_t)cell_or(row.smCount, 0);
        device->compute_major = (int32_t)cell_or(row.computeMajor, 0);
        device->compute_minor = (int32_t)cell_or(row.computeMinor, 0);
    }
    idmap_free(&ordinals);
}

/* Nsight says in words alone that it lost events. Most of its warnings are about other collectors. */
static void read_warnings(struct export *export) {
    size_t limit = export->trace->health.notes.count + MAX_WARNINGS;
    database_each(export->database, "DIAGNOSTIC_EVENT", row, severity, text, globalPid) {
        int64_t process = global_process(row.globalPid);
        bool is_ours = process == export->process || !global_low_bits(process);
        bool is_grave = row.severity.number == SEVERITY_WARNING || row.severity.number == SEVERITY_ERROR;
        if (is_ours && is_grave && text_contains_any(row.text.text, "CUDA CUPTI") &&
            export->trace->health.notes.count < limit)
            trace_note(export->trace, text_contains_any(row.text.text, "dropped lost") ? NOTE_LOSS : NOTE_INFO,
                       "Nsight Systems warned: %s", row.text.text);
    }
}

void export_read_facts(struct export *export) {
    read_identity(export);
    read_devices(export);
    read_warnings(export);
}
