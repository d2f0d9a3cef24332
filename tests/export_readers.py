"""Runs `zernel export`, and reads its files back with the formats' own readers."""

import csv
import io
from collections import defaultdict

from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as perfetto

import support

ZERNEL = support.ANALYZER.with_name("zernel")


def export(form, *arguments, **options):
    return support.run(ZERNEL, "export", "--format", form, *arguments, **options)


def read_perfetto(path):
    """Pairs the events as Perfetto does: in order of time, each end with the last start on its track."""
    packets = perfetto.Trace.FromString(path.read_bytes()).packet
    assert packets[0].sequence_flags == perfetto.TracePacket.SEQ_INCREMENTAL_STATE_CLEARED
    tracks = {packet.track_descriptor.uuid: packet.track_descriptor for packet in packets}
    names = {entry.iid: entry.name for packet in packets for entry in packet.interned_data.event_names}
    categories = {entry.iid: entry.name for packet in packets for entry in packet.interned_data.event_categories}

    def interned(table):
        return {entry.iid: entry for packet in packets for entry in getattr(packet.interned_data, table)}

    keys, texts = interned("debug_annotation_names"), interned("debug_annotation_string_values")
    functions, files = interned("function_names"), interned("source_paths")
    frames, stacks = interned("frames"), interned("callstacks")

    def arguments_of(event):
        return {
            keys[each.name_iid].name: texts[each.string_value_iid].str.decode()
            if each.string_value_iid
            else each.int_value
            for each in event.debug_annotations
        }

    def stack_of(event):
        """The outermost frame comes first."""
        ids = stacks[event.callstack_iid].frame_ids if event.callstack_iid else []
        return tuple(
            (
                functions[frame.function_name_id].str.decode(),
                files[frame.source_path_iid].str.decode() if frame.HasField("source_path_iid") else "",
                frame.line_number,
            )
            for frame in map(frames.get, ids)
        )

    spans, counters, opened = [], defaultdict(list), defaultdict(list)
    for packet in sorted((packet for packet in packets if packet.HasField("track_event")), key=lambda p: p.timestamp):
        event, track = packet.track_event, tracks[packet.track_event.track_uuid]
        if event.type == event.TYPE_SLICE_BEGIN:
            opened[track.uuid].append(packet)
        elif event.type == event.TYPE_COUNTER:
            assert track.HasField("counter")
            counters[track.name].append(event.double_counter_value)
        else:
            begin = opened[track.uuid].pop()
            spans.append(
                {
                    "name": names[begin.track_event.name_iid],
                    "category": categories[begin.track_event.category_iids[0]],
                    "duration_ns": packet.timestamp - begin.timestamp,
                    "group": tracks[track.parent_uuid].process.process_name,
                    "track": track.name,
                    "arguments": arguments_of(begin.track_event),
                    "stack": stack_of(begin.track_event),
                    "event": begin.track_event,
                }
            )
    assert not any(opened.values())
    return spans, counters


def pprof(path, *options):
    (program,) = support.cached("go-1.22", support.WITH_CONDA).glob("go/pkg/tool/*/pprof")
    return support.run(program, "-symbolize=none", *options, path).stdout


def read_csv(*arguments):
    return list(csv.DictReader(io.StringIO(export("csv", *arguments).stdout)))
