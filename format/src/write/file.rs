//! Puts frames into a file, and indexes them.

use super::batch::{Batch, Contents, Sink};
use super::encode::{Compression, Encoded, EncodedPart, Encoder, Frame};
use crate::frame::{self, Extent, Header};
use crate::model::Nanos;
use crate::payload::{CatalogPayload, EndPayload, IndexEntry, IndexPayload};
use std::io::{self, Write};

/// Appends to a file, and never seeks. As a [`Sink`], it encodes on the writer's own thread.
///
/// After an error it writes nothing more, which leaves a truncated file that still opens.
pub struct FileSink<W: Write> {
    out: W,
    encoder: Encoder,
    offset: usize,
    epoch: u32,
    entries: Vec<IndexEntry>,
    last_index: u64,
    error: Option<io::Error>,
}

impl<W: Write> FileSink<W> {
    /// Writes the header at once.
    pub fn new(mut out: W, compression: Compression) -> io::Result<Self> {
        out.write_all(&frame::file_header(frame::VERSION))?;
        let encoder = Encoder::new(compression)?;
        Ok(Self {
            out,
            encoder,
            offset: frame::FILE_HEADER,
            epoch: 0,
            entries: Vec::new(),
            last_index: 0,
            error: None,
        })
    }

    /// Switches to a new output, and leaves the old one without its end frame. It clears any error.
    #[doc(hidden)]
    pub fn start_again(&mut self, out: W) {
        (self.out, self.offset, self.last_index) = (out, frame::FILE_HEADER, 0);
        self.entries.clear();
        self.error = self.out.write_all(&frame::file_header(frame::VERSION)).err();
    }

    /// Appends what an [`Encoder`] made of the next batch.
    #[doc(hidden)]
    pub fn append(&mut self, encoded: io::Result<Encoded>) {
        if self.error.is_none() {
            self.error = encoded.and_then(|encoded| self.write_part(encoded.0)).err();
        }
    }

    /// Appends a frame of another file, in the same epoch as it was there.
    pub(crate) fn copy(&mut self, header: Header, payload: &[u8]) {
        if header.epoch > self.epoch {
            self.append(Ok(Encoded(EncodedPart::EndOfEpoch(header.extent.end))));
            self.epoch = header.epoch;
        }
        self.append(Ok(Encoded(EncodedPart::Frames(vec![Frame { header, payload: payload.into() }]))));
    }

    pub(crate) fn define(&mut self, payload: CatalogPayload, now: Nanos) {
        self.submit(Batch(Contents::Catalog(Box::new(payload), now)));
    }

    pub(crate) fn end(&mut self, duration: Nanos) {
        self.submit(Batch(Contents::EndOfFile(duration)));
    }

    /// How many bytes have been written. That leaves out events that the writer has not flushed.
    pub fn bytes_written(&self) -> u64 {
        self.offset as u64
    }

    /// Why it has stopped writing, if it has.
    pub fn error(&self) -> Option<&io::Error> {
        self.error.as_ref()
    }

    /// The output, or the first error in writing to it.
    pub fn close(mut self) -> io::Result<W> {
        self.error.map_or_else(|| self.out.flush(), Err)?;
        Ok(self.out)
    }

    fn write_part(&mut self, piece: EncodedPart) -> io::Result<()> {
        match piece {
            EncodedPart::Frames(frames) => frames.into_iter().try_for_each(|frame| {
                let entry = self.write_frame(frame)?;
                self.entries.push(entry);
                Ok(())
            }),
            EncodedPart::EndOfEpoch(now) => self.write_index(now),
            EncodedPart::EndOfFile(duration) => {
                self.write_index(duration)?;
                let end = EndPayload { last_index: self.last_index, duration };
                let frame = self.encoder.frame(frame::END, Extent::moment(duration), &end)?;
                self.write_frame(frame).map(drop)
            }
        }
    }

    fn write_index(&mut self, now: Nanos) -> io::Result<()> {
        let index = IndexPayload { previous: self.last_index, entries: std::mem::take(&mut self.entries) };
        let frame = self.encoder.frame(frame::INDEX, Extent::moment(now), &index)?;
        self.last_index = self.write_frame(frame)?.offset;
        self.epoch = self.epoch.saturating_add(1);
        Ok(())
    }

    fn write_frame(&mut self, mut frame: Frame) -> io::Result<IndexEntry> {
        (frame.header.offset, frame.header.epoch) = (self.offset, self.epoch);
        let header = frame.header.to_bytes();
        self.out.write_all(&header)?;
        self.out.write_all(&frame.payload)?;
        self.offset = frame.header.next();
        Ok(IndexEntry { offset: frame.header.offset as u64, header })
    }
}

impl<W: Write> Sink for FileSink<W> {
    fn submit(&mut self, batch: Batch) {
        let encoded = self.encoder.encode(batch);
        self.append(encoded);
    }
}
