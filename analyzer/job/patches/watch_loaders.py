import time
from typing import Any

from loading_check import LoadingCheck
from note import note


def watch_loaders() -> None:
    """Notes each epoch of a DataLoader and each batch, in whichever process loads it, for loader_stats.c."""
    from torch.utils.data import DataLoader, IterableDataset
    from torch.utils.data._utils.fetch import _MapDatasetFetcher

    iterate, fetch = DataLoader.__iter__, _MapDatasetFetcher.fetch

    def iterate_watched(loader: Any) -> Any:
        batches = iterate(loader)
        settings = loader.num_workers, loader.pin_memory, loader.persistent_workers, loader.prefetch_factor or 0
        note("loader", *map(int, (isinstance(loader.dataset, IterableDataset), *settings)))
        return batches

    def fetch_watched(fetcher: Any, indices: Any) -> Any:
        times_ns: list[int] = []

        def fetch_timed() -> Any:
            start_ns, start_cpu_ns = time.monotonic_ns(), time.thread_time_ns()
            batch = fetch(fetcher, indices)
            times_ns.extend((time.monotonic_ns() - start_ns, time.thread_time_ns() - start_cpu_ns))
            return batch

        is_first = "check" not in vars(fetcher)
        check = fetcher.check = LoadingCheck(fetcher) if is_first else fetcher.check
        is_cheap = check.cost_s < 0.002 and check.risk < check.STATE  # or checking would distort the step
        batch = check.load(fetch_timed) if is_first or is_cheap else fetch_timed()
        note("batch", *times_ns, check.risk, check.reason)
        return batch

    DataLoader.__iter__, _MapDatasetFetcher.fetch = iterate_watched, fetch_watched
