import itertools
import os
import pickle
import stat
import sys
import warnings
from collections.abc import Iterator
from multiprocessing.reduction import ForkingPickler
from typing import Any

from loading_check import LoadingCheck, open_descriptors
from stopping import report_fix_stopped


class Pickled:
    """Pickles a value early, since a DataLoader would wait for ever for one that its queue fails to pickle."""

    def __init__(self, value: object) -> None:
        self.data = bytes(ForkingPickler.dumps(value))

    def __reduce__(self) -> Any:
        return pickle.loads, (self.data,)


class WorkerBatches:
    """The rest of an epoch's batches, which a forked worker loads from its copies of the sampler and the dataset."""

    def __init__(self, fetcher: Any, order: Iterator[Any], check: LoadingCheck) -> None:
        self.fetcher, self.order, self.check, self.next_position = fetcher, order, check, 0

    @staticmethod
    def isolate(_: int) -> None:
        """Takes away the script's open files and sockets, so that a worker cannot disturb them."""
        sys.modules["torch.utils.data._utils.worker"].__dict__["_worker_info"] = None  # as in the script's process
        unusable = os.open("/", os.O_PATH)
        for descriptor, status in open_descriptors():
            if descriptor > 2 and (stat.S_ISREG(status.st_mode) or stat.S_ISSOCK(status.st_mode)):
                os.dup2(unusable, descriptor)

    def __getitem__(self, position: int) -> Pickled:
        """Returns any reason not to use the batch, checksums of its indices and (if first) its data, and the batch."""
        check = self.check
        try:
            indices = next(itertools.islice(self.order, position - self.next_position, None))
            self.next_position = position + 1
            batch = check.load(lambda: self.fetcher.fetch(indices))
            checksums = check.checksum(indices, "An index"), None if position else check.checksum(batch, "A batch")
            return Pickled((check.reason, *checksums, batch))
        except Exception as error:  # past the end too, but then nobody asks for it
            return Pickled((f"Loading failed in a worker ({error!r}).", None, None, None))


class PrefetchingFetcher:
    """Stands in for a DataLoader's fetcher. The script's own sampler still runs, and names each batch that is wanted.

    A worker's batch is used only if it has those indices, loading it changed nothing, and the dataset is as the worker
    saw it. So the first batch that fails a check can be loaded here, with the result it would have had anyway.
    """

    def __init__(self, loader: Any, order: Iterator[Any], workers: int) -> None:
        from torch.utils.data._utils.fetch import _MapDatasetFetcher

        self.loader, self.order, self.workers = loader, order, workers
        self.fetcher = _MapDatasetFetcher(loader.dataset, loader._auto_collation, loader.collate_fn, loader.drop_last)
        self.check, self.count = LoadingCheck(self.fetcher), 0
        self.batches: Any = None

    def fetch(self, indices: Any) -> Any:
        self.count += 1
        if self.count == 1 or self.check.reason:  # a script may want only one batch
            return self.fetcher.fetch(indices)
        is_ahead = self.batches is not None
        if is_ahead:
            batch = self.take(indices)
        else:
            batch = self.check.load(lambda: self.fetcher.fetch(indices))
            self.start(indices, batch)
        if not self.check.reason:
            return batch
        self.batches, self.loader.stays_in_process = None, True
        report_fix_stopped("input-stall", "A DataLoader goes on without workers.", self.check.reason)
        return self.fetcher.fetch(indices) if is_ahead else batch

    def start(self, indices: Any, batch: object) -> None:
        """The workers begin by loading this batch again, which shows samples that depend on their process."""
        import torch

        check = self.check
        check.checksum(self.loader._index_sampler, "The sampler")
        expected = check.checksum(batch, "A batch")
        if check.reason:
            return
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # workers that wait for storage may outnumber the CPUs
                ahead = torch.utils.data.DataLoader(
                    WorkerBatches(self.fetcher, itertools.chain([indices], self.order), check),
                    batch_size=None,
                    sampler=itertools.count(),
                    num_workers=self.workers,
                    collate_fn=lambda result: result,
                    pin_memory=self.loader.pin_memory,
                    timeout=max(60, 100 * check.load_s),  # a fork can inherit a lock that is never released
                    worker_init_fn=WorkerBatches.isolate,
                    multiprocessing_context="fork",  # only a fork can copy a running sampler
                    generator=torch.Generator(),  # or it would draw its seed from the script's
                )
                self.batches = iter(ahead)
        except Exception as error:
            check.add_risk(check.STATE, f"Workers could not start ({error!r}).")
            return
        self.take(indices, expected)

    def take(self, indices: Any, expected: object = None) -> Any:
        check = self.check
        check.check_unchanged()
        try:
            reason, their_indices, checksum, batch = next(self.batches)
        except Exception as error:
            reason, batch = f"The workers failed ({error!r}).", None
        if reason:
            check.add_risk(check.STATE, reason)
        elif their_indices != check.checksum(indices, "An index"):
            check.add_risk(check.STATE, "The sampler's order cannot be known in advance.")
        elif checksum != expected:
            check.add_risk(check.STATE, "The same indices gave other samples in a worker.")
        return batch


def load_ahead(workers: int) -> None:
    """Gives workers to each DataLoader that has none, for as long as they pass the checks above."""
    from torch.utils.data import DataLoader, IterableDataset

    get_iterator = DataLoader._get_iterator

    def get_iterator_ahead(loader: Any) -> Any:
        batches = get_iterator(loader)
        if not (
            loader.num_workers or isinstance(loader.dataset, IterableDataset) or "stays_in_process" in vars(loader)
        ):
            batches._dataset_fetcher = PrefetchingFetcher(loader, batches._sampler_iter, workers)
        return batches

    DataLoader._get_iterator = get_iterator_ahead
