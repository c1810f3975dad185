//! What a call did with other ranks, in three words.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExchangeKind {
    Sent,
    Received,
    /// It has posted a receive.
    Expected,
    /// It is about to enter a collective. This comes before the call, so that one which never returns has it.
    Entered,
    /// It has begun a collective, which a later call completes.
    Posted,
    /// It has completed a collective.
    Finished,
    /// It has made a communicator.
    Joined,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exchange {
    pub kind: ExchangeKind,
    /// The same on every rank that had a part in it, or else 0. It is below 2^56.
    pub link: u64,
    pub communicator: u32,
    /// A message's tag or, for `Entered` and `Joined`, the communicator's size.
    pub number: Option<u32>,
    /// A message's other rank, or a collective's root. One of 2^24 or more is not kept.
    pub peer: Option<u32>,
    /// A terabyte or more is not kept.
    pub bytes: Option<u64>,
}

const NO_PEER: u64 = (1 << 24) - 1;
const NO_BYTES: u64 = (1 << 40) - 1;

impl Exchange {
    #[inline(always)]
    pub fn new(kind: ExchangeKind, communicator: u32) -> Self {
        Self { kind, link: 0, communicator, number: None, peer: None, bytes: None }
    }

    #[inline(always)]
    pub(crate) fn pack(self) -> [u64; 3] {
        let peer = self.peer.map_or(NO_PEER, u64::from).min(NO_PEER);
        [
            self.link << 8 | self.kind as u64,
            u64::from(self.communicator) << 32 | u64::from(self.number.unwrap_or(u32::MAX)),
            peer << 40 | self.bytes.unwrap_or(NO_BYTES).min(NO_BYTES),
        ]
    }

    #[inline]
    pub(crate) fn unpack([first, second, third]: [u64; 3]) -> Option<Self> {
        use ExchangeKind::*;
        Some(Self {
            kind: *[Sent, Received, Expected, Entered, Posted, Finished, Joined]
                .get(usize::from(first as u8))?,
            link: first >> 8,
            communicator: (second >> 32) as u32,
            number: Some(second as u32).filter(|&number| number != u32::MAX),
            peer: (third >> 40 != NO_PEER).then_some((third >> 40) as u32),
            bytes: Some(third & NO_BYTES).filter(|&bytes| bytes != NO_BYTES),
        })
    }
}
