"""read_exports.py PERFETTO CHROME: prints each export's slices, checking that those of a lane nest."""

import collections
import json
import sys
from decimal import Decimal
from pathlib import Path

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent


def from_perfetto(path):
    names, open_slices, flows = {}, collections.defaultdict(list), collections.Counter()
    for packet in Trace.FromString(Path(path).read_bytes()).packet:
        names.update((name.iid, name.name) for name in packet.interned_data.event_names)
        event, now = packet.track_event, packet.timestamp
        flows.update(event.flow_ids)
        if event.type == TrackEvent.TYPE_SLICE_BEGIN:
            open_slices[event.track_uuid].append((now, names[event.name_iid]))
        if event.type == TrackEvent.TYPE_SLICE_END:
            start, name = open_slices[event.track_uuid].pop()
            yield event.track_uuid, start, now, name
        if event.type == TrackEvent.TYPE_INSTANT:
            yield event.track_uuid, now, now, names[event.name_iid]
    assert not any(open_slices.values())
    print(sum(count - 1 for count in flows.values()))


def from_chrome(path):
    events = json.loads(Path(path).read_text(), parse_float=Decimal)["traceEvents"]
    for event in events:
        if event["ph"] in "Xi":
            start, end = int(event["ts"] * 1000), int((event["ts"] + event["dur"]) * 1000)
            yield (event["pid"], event["tid"]), start, end, event["name"]
    launches = {event["bind_id"] for event in events if "flow_out" in event}
    print(sum(event["bind_id"] in launches for event in events if "flow_in" in event))


for reader, path in zip([from_perfetto, from_chrome], sys.argv[1:], strict=True):
    slices = sorted(reader(path), key=lambda one: (one[0], one[1], -one[2]))
    ends = collections.defaultdict(list)
    for lane, start, end, _ in slices:
        ends[lane] = [other for other in ends[lane] if other > start]
        assert all(end <= other for other in ends[lane])
        ends[lane].append(end)
    print(json.dumps([one[1:] for one in slices]))
