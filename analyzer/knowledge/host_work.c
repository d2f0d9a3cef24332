#include "knowledge/host_work.h"

#include "base/text.h"
#include "knowledge/code_owner.h"

/* A frame matches if its file has one of the words, and its function is among those listed, if any are. */
static const struct {
    enum host_work work;
    const char *files, *functions;
} libraries[] = {
    {WORK_TASK, "concurrent/futures/thread.py", "run"},
    {WORK_TASK, "concurrent/futures/process.py", "_process_worker"},
    {WORK_SENDING, "queue.py multiprocessing/queues.py", "put"},
    {WORK_AWAITING, "concurrent/futures/_base.py", "result wait as_completed"},
    {WORK_RECEIVING, "queue.py multiprocessing/queues.py", "get empty qsize"},
    {WORK_RECEIVING, "multiprocessing/connection.py zmq/", "recv recv_bytes recv_multipart recv_pyobj poll"},
    {WORK_RECEIVING, "multiprocessing/pool.py", "next"},

    {WORK_COMMAND, "subprocess.py", NULL},

    {WORK_DECODING, "PIL/Image.py PIL/ImageFile.py", "open load"},
    {WORK_DECODING, "numpy/lib/npyio.py numpy/lib/_npyio_impl.py", "load loadtxt genfromtxt __getitem__"},
    {WORK_DECODING, "transformers/tokenization_utils transformers/image_processing transformers/processing_utils.py",
     "__call__ encode"},
    {WORK_DECODING, "h5py/_hl/dataset.py zarr/core", "__getitem__"},
    {WORK_DECODING, "soundfile.py", "read"},
    {WORK_DECODING,
     "pandas/io/parsers/ pyarrow/parquet/ torchvision/io/ torchvision/transforms/ albumentations/ librosa/ decord/",
     NULL},

    {WORK_LOGGING, "logging/__init__.py tensorboard wandb/ mlflow/ comet_ml/ neptune/ clearml/ loguru/ /loggers/",
     NULL},
    {WORK_LOGGING, "tqdm/std.py", "update refresh write"},

    {WORK_SAVING, "torch/serialization.py", "save"},
    {WORK_SAVING, "safetensors/", "save_file save_model"},
    {WORK_SAVING, "torch/distributed/checkpoint/state_dict_saver.py", NULL},
    {WORK_SAVING, "transformers/ accelerate/ lightning/ deepspeed/ megatron/",
     "_save_checkpoint save_checkpoint save_pretrained save_model save_state"},

    {WORK_LOADING,
     "torch/utils/data/ torchdata/ accelerate/data_loader.py loops/fetchers.py datasets/arrow_dataset.py "
     "datasets/iterable_dataset.py transformers/data/data_collator.py torchvision/datasets/ timm/data/ monai/data/ "
     "webdataset/ litdata/ streaming/base/ nvidia/dali/ ray/data/ grain/_src/ ffcv/ tensorflow/python/data/",
     NULL},

    {WORK_RESTARTING, "torch/utils/data/dataloader.py", "_get_iterator _shutdown_workers"},

    {WORK_COMPILING, "torch/_dynamo/convert_frame.py", "_compile"},
    {WORK_COMPILING, "torch/_inductor/compile_fx.py torch/_inductor/async_compile.py triton/compiler/compiler.py",
     "compile compile_fx compile_fx_inner triton wait"},
    {WORK_COMPILING, "jax/_src/compiler.py cupy/cuda/compiler.py numba/core/compiler.py", NULL},
    {WORK_COMPILING, "jax/_src/interpreters/", "trace_to_jaxpr trace_to_jaxpr_dynamic lower_jaxpr_to_module"},
};

/* People name their own loaders alike: get_batch, load_next_shard, collate_fn, TokenDataset.__iter__. */
static const char LOADING_VERBS[] = "get next load read fetch iter";
static const char LOADING_NOUNS[] = "batch batches minibatch shard";
static const char LOADING_WORDS[] = "collate prefetch preload augment tokenize";
static const char *const LOADING_CLASSES[] = {"Dataset", "Loader", "Prefetcher", "Collator"};

/* These are names of loaders too, but also of other things: sample_images, get_batch_metrics, Rows.__getitem__. */
static const char DATA_VERBS[] = "get next load read fetch iter make build prepare sample draw produce decode generate";
static const char DATA_NOUNS[] = "batch batches minibatch data sample samples example examples shard image images";
static const char DATA_NAMES[] = "__getitem__ __getitems__ __iter__ __next__";
static const char DATA_ENDINGS[] = "batches minibatches loader dataloader dataset";

/* Whether one of the words of a snake_case name is among these. */
static bool has_word(const char *name, const char *words) {
    for (size_t length; *(name += strspn(name, "_")); name += length) {
        length = strcspn(name, "_");
        if (text_is_among(name, length, words))
            return true;
    }
    return false;
}

static bool starts_with_word(const char *name, const char *words) {
    name += strspn(name, "_");
    return text_is_among(name, strcspn(name, "_"), words);
}

static bool ends_with_word(const char *name, const char *words) {
    const char *underscore = strrchr(name, '_');
    return name_is_among(underscore ? underscore + 1 : name, words);
}

/* `method` points to the last part of the qualified name. */
static bool is_method_of(const char *qualified, const char *method, const char *suffix) {
    size_t length = strlen(suffix);
    return (size_t)(method - qualified) > length && strncmp(method - 1 - length, suffix, length) == 0;
}

static enum host_work work_of_user_function(const char *qualified, const char *name) {
    if (array_find(suffix, array_of(LOADING_CLASSES), is_method_of(qualified, name, *suffix)) ||
        starts_with_word(name, LOADING_WORDS) || text_ends_with(name, "collate") ||
        (starts_with_word(name, LOADING_VERBS) && ends_with_word(name, LOADING_NOUNS)))
        return WORK_LOADING;
    if (starts_with_word(name, "save"))
        return WORK_SAVING;
    bool makes_data = starts_with_word(name, DATA_VERBS) && has_word(name, DATA_NOUNS) &&
                      !has_word(name, "loss logps metrics size stats");
    return makes_data || name_is_among(name, DATA_NAMES) || ends_with_word(name, DATA_ENDINGS) ? WORK_DECODING
                                                                                               : WORK_OTHER;
}

uint32_t location_host_work(const struct trace *trace, const struct location *location) {
    uint32_t found = WORK_BIT(WORK_OTHER);
    if (location->kind != LOCATION_PYTHON)
        return found;
    const char *path = trace_text(trace, location->file), *qualified = trace_text(trace, location->function);
    const char *dot = strrchr(qualified, '.'), *name = dot ? dot + 1 : qualified;
    const char *file = path_within_environment(path);
    if (strcmp(name, "_bootstrap") == 0 && strstr(file, "multiprocessing/process.py"))
        return 0;
    /* A script's own folder may be named after a library. torch.profiler gives a library's files as relative paths. */
    bool is_users = owner_of_python_file(path) == OWNER_USER;
    if (is_users)
        found |= WORK_BIT(work_of_user_function(qualified, name));
    for (size_t i = 0; i < COUNT_OF(libraries) && !(is_users && *path == '/'); i++)
        if (text_contains_any(file, libraries[i].files) &&
            (!libraries[i].functions || name_is_among(name, libraries[i].functions)))
            found |= WORK_BIT(libraries[i].work);
    return found;
}

const char *host_work_in_words(enum host_work work) {
    static const char *const words[HOST_WORK_COUNT] = {
        [WORK_COMMAND] = "running a command",
        [WORK_LOGGING] = "logging",
        [WORK_SAVING] = "saving",
        [WORK_LOADING] = "loading input",
        [WORK_RESTARTING] = "starting or stopping workers",
        [WORK_COMPILING] = "compiling",
    };
    return words[work];
}
