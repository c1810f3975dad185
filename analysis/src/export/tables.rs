//! A table for each kind of event, as the Parquet export writes them and `trace query` reads them. Names, hosts and ranks
//! are plain columns and every table is always there, so any number of traces make one data set.

use crate::args::{Reading, args_of};
use crate::job::{Exchange, rank_of, read_exchanges};
use crate::selection::{Selection, read_segments};
use crate::stacks::functions_of;
use parquet::data_type::ByteArray;
use rustc_hash::FxHashMap;
use std::io;
use trace_format::*;
use trace_vocabulary::ArgKey;

/// What every table of events begins with.
const SHARED: &str = "host text, rank int?, pid int, tid int, source text, name text, \
                      start_ns long, end_ns long, duration_ns long, open bool";

const TABLES: [(Kind, &str); 9] = [
    (Kind::RANGE, "domain text?, style text, depth int, args text?"),
    (Kind::MARK, "domain text?, args text?"),
    (Kind::CALL, "correlation long?, stack text?, args text?"),
    (
        Kind::GPU,
        "work text, device int, device_name text, queue long, correlation long?, launch_ns long?, bytes long?, args text?",
    ),
    (Kind::FRAME, "surface long"),
    (Kind::SAMPLE, "module text, stack text, weight_ns long"),
    (Kind::SWITCH, "cpu int?, waker_tid int?"),
    (Kind::COUNTER, "value long?, args text?, float_value double?, unit text?, device int?"),
    (Kind::GAP, "lost long"),
];
const PROCESSES: &str =
    "host text, rank int?, pid int, name text, start_ns long, end_ns long, origin_utc_ns long?";

const COLLECTIVES: &str = "id long, communicator text?, ranks int?, root int?, bytes long?, entered_ns long";

/// Each table's name and columns. Those are like `name text, rank int?, start long, open bool`, where `?` allows null.
pub fn schemas() -> impl Iterator<Item = (&'static str, String)> {
    let of_events = TABLES.iter().map(|(kind, more)| (kind.name(), format!("{SHARED}, {more}")));
    of_events.chain([("process", PROCESSES.into()), ("collective", format!("{SHARED}, {COLLECTIVES}"))])
}

/// Takes the rows of one table.
pub trait RowSink {
    /// Begins a row, whose values must all follow, in order.
    fn row(&mut self) -> io::Result<&mut Self>;
    fn text(&mut self, value: impl Into<Option<ByteArray>>) -> &mut Self;
    fn int(&mut self, value: impl Into<Option<u32>>) -> &mut Self;
    fn long(&mut self, value: impl Into<Option<u64>>) -> &mut Self;
    fn double(&mut self, value: impl Into<Option<f64>>) -> &mut Self;
    fn bool(&mut self, value: impl Into<Option<bool>>) -> &mut Self;
}

/// Each string is made once, and shared by its rows.
struct Texts<'a> {
    catalog: &'a Catalog,
    texts: FxHashMap<TextId, ByteArray>,
    classes: Vec<ByteArray>,
    /// Its leaf, the leaf's module, and all of it from the root.
    stacks: FxHashMap<StackId, [ByteArray; 3]>,
}

/// A text that is never freed. Each row clones it, and a static one is cloned without an atomic reference count.
fn leaked(text: &str) -> ByteArray {
    bytes::Bytes::from_static(String::from(text).leak().as_bytes()).into()
}

impl Texts<'_> {
    /// Beyond this many, stacks are made afresh, since each is long.
    const MAX_STACKS: usize = 20_000;

    #[inline]
    fn get(&mut self, id: TextId) -> ByteArray {
        self.texts.entry(id).or_insert_with(|| leaked(&self.catalog[id])).clone()
    }

    fn stack(&mut self, id: StackId) -> [ByteArray; 3] {
        if self.stacks.len() > Self::MAX_STACKS {
            self.stacks.clear();
        }
        let make = || {
            let (mut functions, modules): (Vec<_>, Vec<_>) = functions_of(self.catalog, id).unzip();
            let leaf = ByteArray::from(functions.first().map_or("", |leaf| &**leaf));
            functions.reverse();
            [leaf, modules.first().copied().unwrap_or_default().into(), functions.join(";").as_str().into()]
        };
        self.stacks.entry(id).or_insert_with(make).clone()
    }
}

fn add_segment(
    table: &mut impl RowSink,
    texts: &mut Texts,
    segment: &Segment,
    events: &[Event],
) -> io::Result<()> {
    let catalog = texts.catalog;
    let track = &catalog[segment.track];
    let (process, source) = (&catalog[track.process], texts.get(track.source));
    let (host, rank) = (texts.get(process.host), catalog[process.rank].parse::<u32>().ok());
    for event in events {
        let (label, args, launch) = (&catalog[event.label], segment.args(event), segment.launch(event));
        let stack = segment
            .stack(event)
            .or((track.kind == Kind::SAMPLE).then_some(StackId::NONE))
            .map(|id| texts.stack(id));
        let name = stack
            .as_ref()
            .filter(|_| track.kind == Kind::SAMPLE)
            .map_or_else(|| texts.get(label.name), |stack| stack[0].clone());
        let row = table.row()?;
        row.text(host.clone())
            .int(rank)
            .int(process.pid)
            .int(catalog[launch.map_or(track.thread, |launch| launch.thread)].tid);
        row.text(source.clone())
            .text(name)
            .long(event.start.0)
            .long(event.end.0)
            .long(event.duration())
            .bool(event.open);
        let domain = (label.domain != TextId::NONE).then(|| texts.get(label.domain));
        let json = || {
            let has_values =
                label.args.iter().chain(args).any(|arg| arg.value().is_some() || Link::of_arg(arg).is_some());
            has_values.then(|| {
                serde_json::Value::from(args_of(catalog, segment, event)).to_string().into_bytes().into()
            })
        };
        let (class, number) = (
            || texts.classes[usize::from(label.class.0)].clone(),
            |key: ArgKey| catalog.find_arg(args, key.name()),
        );
        match track.kind {
            Kind::RANGE => row.text(domain).text(class()).int(u32::from(event.depth)).text(json()),
            Kind::MARK => row.text(domain).text(json()),
            Kind::CALL => {
                row.long(segment.correlation(event)).text(stack.map(|[.., whole]| whole)).text(json())
            }
            Kind::GPU => {
                let device = &catalog[track.device];
                row.text(class()).int(device.number).text(texts.get(device.name)).long(track.number);
                row.long(segment.correlation(event))
                    .long(launch.map(|launch| launch.start.0))
                    .long(number(ArgKey::Bytes))
                    .text(json())
            }
            Kind::FRAME => row.long(track.number),
            Kind::SAMPLE => {
                let [_, module, whole] = stack.unwrap_or_default();
                row.text(module).text(whole).long(catalog.sample_weight(event.label))
            }
            Kind::SWITCH => {
                let cpu = catalog.find_arg(&label.args, ArgKey::Cpu.name()).map(|cpu| cpu as u32);
                row.int(cpu).int(segment.thread(event).map(|waker| catalog[waker].tid))
            }
            Kind::COUNTER => {
                // `float_value` has every reading, and `value` only those that are integers.
                let reading = Reading::of(catalog, args);
                let integer =
                    if let Some(Reading::Integer(value)) = reading { Some(value as u64) } else { None };
                row.long(integer).text(json()).double(reading.map(Reading::to_f64));
                row.text(catalog.counter_unit(segment.track).map(ByteArray::from))
                    .int((track.device != DeviceId::NONE).then(|| catalog[track.device].number))
            }
            _ => row.long(number(ArgKey::Lost).unwrap_or(0)),
        };
    }
    Ok(())
}

fn add_collectives(
    table: &mut impl RowSink,
    texts: &mut Texts,
    trace: &Trace,
    selection: &Selection,
) -> io::Result<()> {
    let (catalog, mut result) = (trace.catalog(), Ok(()));
    read_exchanges(trace, |exchange| {
        let Exchange::Collective(part) = exchange else { return };
        let (process, Window { from, to }) = (&catalog[part.process], part.wait);
        let is_selected =
            selection.has_process(catalog, part.process) && selection.has_thread(catalog, part.thread);
        if result.is_ok() && is_selected && selection.window.touches(from, to) {
            result = table.row().map(|row| {
                let small = |number: Option<u64>| number.map(|number| number as u32);
                row.text(texts.get(process.host)).int(small(rank_of(catalog, part.process)));
                row.int(process.pid).int(catalog[part.thread].tid);
                row.text(ByteArray::from(part.source)).text(ByteArray::from(part.operation));
                row.long(from.0).long(to.0).long(to.since(from)).bool(part.open);
                row.long(part.id).text(part.communicator.text().map(|name| name.into_bytes().into()));
                row.int(small(part.ranks)).int(small(part.root)).long(part.bytes).long(part.entered.0);
            });
        }
    });
    result
}

/// `sinks` are in the order of [`schemas`], with `None` for a table that is not wanted. `progress` hears how far into the
/// recording it has got.
pub fn fill(
    trace: &Trace,
    selection: &Selection,
    progress: &dyn Fn(Nanos),
    sinks: &mut [Option<impl RowSink>],
) -> io::Result<()> {
    let (catalog, mut result) = (trace.catalog(), Ok(()));
    let classes = (0..=u8::MAX).map(|code| leaked(Class(code).name())).collect();
    let mut texts = Texts { catalog, texts: FxHashMap::default(), classes, stacks: FxHashMap::default() };
    let place = |kind: Kind| TABLES.iter().position(|&(known, _)| known == kind);
    let wanted: Vec<_> = sinks.iter().map(Option::is_some).collect();
    read_segments(
        trace,
        selection,
        |track| place(track.kind).is_some_and(|place| wanted[place]),
        |segment, events| {
            events.last().into_iter().for_each(|event| progress(event.end));
            if let Some(sink) = place(catalog[segment.track].kind)
                .and_then(|place| sinks[place].as_mut())
                .filter(|_| result.is_ok())
            {
                result = add_segment(sink, &mut texts, segment, events);
            }
        },
    );
    result?;
    if let Some(sink) = &mut sinks[TABLES.len() + 1] {
        add_collectives(sink, &mut texts, trace, selection)?;
    }
    let Some(sink) = &mut sinks[TABLES.len()] else { return Ok(()) };
    let origin = catalog.anchors().first().map(|anchor| anchor.utc_ns.wrapping_sub(anchor.at.0));
    for (id, process) in catalog.processes().filter(|(id, _)| selection.has_process(catalog, *id)) {
        let row = sink.row()?.text(texts.get(process.host)).int(catalog[process.rank].parse::<u32>().ok());
        row.int(process.pid)
            .text(texts.get(process.name))
            .long(process.start.0)
            .long(trace.end_of(id).0)
            .long(origin);
    }
    Ok(())
}
