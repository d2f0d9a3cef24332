#include <stdio.h>

#include "base/text.h"
#include "import/nsys/loader.h"
#include "model/bounds.h"

enum { MAX_WARNINGS = 5 };

/* From ENUM_DIAGNOSTIC_SEVERITY_LEVEL. */
enum { SEVERITY_WARNING = 2, SEVERITY_ERROR = 3 };

static uint32_t intern(struct nsys_loader *loader, const char *text) {
    return nsys_intern(loader, text, strlen(text));
}

/* The export also holds the job's environment, which is not read since it may contain secrets. */
static void read_identity(struct nsys_loader *loader) {
    struct trace *trace = loader->trace;
    trace->pid = global_low_bits(loader->process) ?: UNKNOWN;
    nsys_each(loader, "PROCESSES", "globalPid", row, name) {
        trace->program = intern(loader, row.name.text);
    }
    nsys_each(loader, "MPI_RANKS", "globalTid", row, rank) {
        if (row.rank.number >= 0 && row.rank.number <= INT32_MAX)
            trace->rank = row.rank.number;
    }
    database_each(loader->database, "TARGET_INFO_SYSTEM_ENV", row, name, value) {
        if (strcmp(row.name.text, "Hostname") == 0) {
            trace->host = intern(loader, row.value.text);
        } else if (strcmp(row.name.text, "CudaDriverVersion") == 0) {
            recording_set_cuda_version(loader->recording, "driver", strtol(row.value.text, NULL, 10));
        }
    }
    static const char *const tables[] = {"META_DATA_EXPORT", "EXPORT_META_DATA" /* up to 2023 */};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        database_each(loader->database, tables[i], row, name, value) {
            if (strcmp(row.name.text, "EXPORT_PRODUCT_VERSION") == 0)
                recording_set_version(loader->recording, "nsys", row.value.text);
        }
    }
}

/* Ops use CUDA's device ordinals, and TARGET_INFO_GPU uses Nsight's ids. Only newer exports map one to the other, and
 * in older ones they are taken to be the same. */
static void read_devices(struct nsys_loader *loader) {
    struct idmap ordinals = {0}; /* by Nsight's id: the ordinal + 1 */
    bool has_ordinals = false;
    database_each(loader->database, "TARGET_INFO_CUDA_DEVICE", row, gpuId, cudaId, pid) {
        if (row.pid.number == loader->trace->pid && row.cudaId.number >= 0 && row.cudaId.number <= MAX_DEVICE_ID) {
            *idmap_slot(&ordinals, (uint64_t)row.gpuId.number) = (uint32_t)row.cudaId.number + 1;
            has_ordinals = true;
        }
    }
    database_each(loader->database, "TARGET_INFO_GPU", row, id, name, uuid, totalMemory, smCount, computeMajor,
                  computeMinor, clockRate, memoryBandwidth) {
        int64_t id = has_ordinals ? (int64_t)idmap_get(&ordinals, (uint64_t)row.id.number) - 1 : row.id.number;
        if (id < 0 || id > MAX_DEVICE_ID)
            continue;
        struct device *device = trace_device(loader->trace, (int32_t)id);
        device->name = intern(loader, row.name.text);
        if (row.uuid.text[strspn(row.uuid.text, "0-")]) { /* all zeros in 2021 */
            char uuid[64];
            snprintf(uuid, sizeof uuid, "GPU-%s", row.uuid.text);
            device->uuid = intern(loader, uuid);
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

/* Nsight reports lost events only in the text of its warnings, most of which are not about CUDA. */
static void read_warnings(struct nsys_loader *loader) {
    size_t limit = loader->trace->health.notes.count + MAX_WARNINGS;
    database_each(loader->database, "DIAGNOSTIC_EVENT", row, severity, text, globalPid) {
        int64_t process = global_process(row.globalPid);
        bool is_ours = process == loader->process || !global_low_bits(process);
        bool is_serious = row.severity.number == SEVERITY_WARNING || row.severity.number == SEVERITY_ERROR;
        if (is_ours && is_serious && text_contains_any(row.text.text, "CUDA CUPTI") &&
            loader->trace->health.notes.count < limit)
            trace_note(loader->trace, text_contains_any(row.text.text, "dropped lost") ? NOTE_LOSS : NOTE_INFO,
                       "Nsight Systems warned: %s", row.text.text);
    }
}

void nsys_read_facts(struct nsys_loader *loader) {
    read_identity(loader);
    read_devices(loader);
    read_warnings(loader);
}
