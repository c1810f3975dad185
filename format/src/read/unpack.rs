//! Checks a frame and gives access to its payload.

use super::mapping::Mapping;
use crate::frame::{self, Damage, Header};
use rkyv::api::high::HighValidator;
use rkyv::bytecheck::CheckBytes;
use rkyv::rancor::Failure;
use rkyv::util::AlignedVec;

/// The buffers for decompression, kept from one frame to the next.
#[derive(Default)]
pub struct Unpacker {
    zstd: zstd::bulk::Decompressor<'static>,
    plain: AlignedVec,
}

/// A frame's stored payload, if it and its header are as they were written.
fn stored<'a>(file: &'a [u8], header: &Header) -> Result<&'a [u8], Damage> {
    let bytes =
        file.get(header.offset..header.next()).ok_or(Damage("a frame runs past the end of the file"))?;
    if Header::parse(bytes, header.offset) != Some(*header) {
        return Err(Damage("a frame's header fails its checksum"));
    }
    if crc32fast::hash(&bytes[frame::HEADER..]) != header.checksum {
        return Err(Damage("a frame's contents fail their checksum"));
    }
    Ok(&bytes[frame::HEADER..][..header.stored_bytes as usize])
}

pub fn verify(file: &Mapping, header: &Header) -> Result<(), Damage> {
    let checked = stored(file.bytes(), header).map(drop);
    file.release(header.offset..header.next());
    checked
}

impl Unpacker {
    /// Calls `read` on the frame's validated root. A plain payload is used where it lies in the file.
    pub fn unpack<T, R>(
        &mut self,
        file: &Mapping,
        header: &Header,
        read: impl FnOnce(&T) -> Result<R, Damage>,
    ) -> Result<R, Damage>
    where
        T: rkyv::Portable + for<'a> CheckBytes<HighValidator<'a, Failure>>,
    {
        let result = self.plain(file.bytes(), header).and_then(|plain| {
            read(rkyv::access::<T, Failure>(plain).map_err(|_| Damage("a frame's contents are malformed"))?)
        });
        file.release(header.offset..header.next());
        result
    }

    fn plain<'a>(&'a mut self, file: &'a [u8], header: &Header) -> Result<&'a [u8], Damage> {
        let stored = stored(file, header)?;
        match (header.version, header.codec) {
            (frame::PAYLOAD_VERSION, frame::PLAIN) => Ok(stored),
            (frame::PAYLOAD_VERSION, frame::ZSTD) => {
                let length = header.plain_bytes as usize;
                self.plain.resize(length.max(self.plain.len()), 0);
                match self.zstd.decompress_to_buffer(stored, &mut self.plain[..length]) {
                    Ok(written) if written == length => Ok(&self.plain[..length]),
                    _ => Err(Damage("a frame does not decompress to its stated size")),
                }
            }
            _ => Err(Damage("a frame needs a newer version of trace")),
        }
    }
}
