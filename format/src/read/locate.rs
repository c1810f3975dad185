//! Finds a file's frames: from its index when that is whole, and otherwise by scanning.

use super::error::OpenError;
use super::mapping::Mapping;
use super::unpack::{Unpacker, verify};
use crate::frame::{self, Damage, Header};
use crate::model::Nanos;
use crate::payload::{ArchivedEndPayload, ArchivedIndexPayload, END_FRAME_BYTES};
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Frames {
    /// In file order.
    pub headers: Vec<Header>,
    /// `None` when the file lacks its end.
    pub duration: Option<Nanos>,
    /// By offset.
    pub damage: BTreeMap<usize, Damage>,
}

pub fn locate(file: &Mapping, unpacker: &mut Unpacker) -> Result<Frames, OpenError> {
    let mut frames = Frames::default();
    check_file_header(file.bytes(), &mut frames)?;
    let end = file.bytes().len().checked_sub(END_FRAME_BYTES).and_then(|offset| header_at(file, offset));
    let end = end.filter(|header| header.kind == frame::END).and_then(|header| {
        let read = |end: &ArchivedEndPayload| Ok((end.last_index.to_native(), end.duration.0.to_native()));
        unpacker.unpack(file, &header, read).ok()
    });
    frames.duration = end.map(|(_, duration)| Nanos(duration).min(Nanos::MAX));
    match end.and_then(|(last_index, _)| follow_index(file, unpacker, last_index as usize)) {
        Some(headers) => frames.headers = headers,
        None => scan(file, &mut frames),
    }
    Ok(frames)
}

fn header_at(file: &Mapping, offset: usize) -> Option<Header> {
    Header::parse(file.bytes().get(offset..)?, offset)
}

fn check_file_header(bytes: &[u8], frames: &mut Frames) -> Result<(), OpenError> {
    let found = &bytes[..bytes.len().min(frame::FILE_HEADER)];
    if frame::file_header(frame::VERSION).starts_with(found) {
        return Ok(());
    }
    let version = found.get(8..).and_then(|rest| rest.first_chunk()).map(|&bytes| u32::from_le_bytes(bytes));
    if let Some(version) =
        version.filter(|&version| version > frame::VERSION && frame::file_header(version) == found)
    {
        return Err(OpenError::Newer { found: version, supported: frame::VERSION });
    }
    if Header::parse(&bytes[found.len()..], frame::FILE_HEADER).is_none() {
        return Err(OpenError::NotATrace);
    }
    frames.damage.insert(0, Damage("the file's header fails its checksum"));
    Ok(())
}

/// `None` unless the chain of indexes accounts for every byte before the last of them.
fn follow_index(file: &Mapping, unpacker: &mut Unpacker, last: usize) -> Option<Vec<Header>> {
    let mut headers = Vec::new();
    let (mut offset, mut next) = (last, file.bytes().len() - END_FRAME_BYTES);
    while offset != 0 {
        let index =
            header_at(file, offset).filter(|index| index.kind == frame::INDEX && index.next() == next)?;
        next = offset;
        let read = |index: &ArchivedIndexPayload| {
            for entry in index.entries.iter().rev() {
                let header = Header::parse(&entry.header, entry.offset.to_native() as usize);
                let header =
                    header.filter(|header| header.next() == next).ok_or(Damage("the index has a hole"))?;
                next = header.offset;
                headers.push(header);
            }
            Ok(index.previous.to_native() as usize)
        };
        offset = unpacker.unpack(file, &index, read).ok()?;
    }
    headers.reverse();
    (next == frame::FILE_HEADER).then_some(headers)
}

fn scan(file: &Mapping, frames: &mut Frames) {
    let bytes = file.bytes();
    let (mut offset, mut released) = (frame::FILE_HEADER, 0);
    while offset + frame::HEADER <= bytes.len() {
        match header_at(file, offset) {
            Some(header) if header.next() > bytes.len() => break,
            Some(header) => {
                if matches!(header.kind, frame::INDEX | frame::END) {
                    if let Err(damage) = verify(file, &header) {
                        frames.damage.insert(offset, damage);
                    }
                } else {
                    frames.headers.push(header);
                }
                offset = header.next();
            }
            None => {
                frames.damage.insert(offset, Damage("a frame's header fails its checksum"));
                offset = resynchronise(file, offset + 1);
            }
        }
        if offset - released > 1 << 20 {
            file.release(released..offset);
            released = offset;
        }
    }
}

/// Where the next sound header is, or the end of the file.
fn resynchronise(file: &Mapping, from: usize) -> usize {
    const STRIDE: usize = 4 << 20;
    let bytes = file.bytes();
    let found = (from..bytes.len()).step_by(STRIDE).find_map(|start| {
        let end = bytes.len().min(start + STRIDE + frame::SYNC.len());
        let mut marks = memchr::memmem::find_iter(&bytes[start..end], &frame::SYNC).map(|at| start + at);
        let found = marks.find(|&offset| header_at(file, offset).is_some());
        file.release(start..end);
        found
    });
    found.unwrap_or(bytes.len())
}
