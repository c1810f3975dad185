//! What an agent tells the recorder over the Unix socket.

use crate::Obstacle;

/// The one packet that an agent sends on a connection. The kernel says which process sent it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hello<'a> {
    /// The sender's arena is attached, as a sealed memfd. It is running the program at `path`.
    Arena { path: &'a [u8] },
    /// The sender is about to run a program that the agent cannot enter, or has spawned it as `child`.
    Untraced { child: Option<u32>, obstacle: Obstacle, path: &'a [u8] },
}

impl<'a> Hello<'a> {
    /// The packet, in two pieces.
    pub fn to_bytes(self) -> ([u8; 5], &'a [u8]) {
        match self {
            Self::Arena { path } => ([0; 5], path),
            Self::Untraced { child, obstacle, path } => {
                let [a, b, c, d] = child.unwrap_or(0).to_ne_bytes();
                ([a, b, c, d, 1 + obstacle as u8], path)
            }
        }
    }

    pub fn parse(packet: &'a [u8]) -> Option<Self> {
        let (&[a, b, c, d, kind], path) = packet.split_first_chunk()?;
        let Some(obstacle) = kind.checked_sub(1) else { return Some(Self::Arena { path }) };
        let child = Some(u32::from_ne_bytes([a, b, c, d])).filter(|&pid| pid != 0);
        Some(Self::Untraced { child, obstacle: *Obstacle::ALL.get(usize::from(obstacle))?, path })
    }
}
