//! What an agent tells the recorder over the Unix socket.

use crate::Obstacle;

/// The one packet that an agent sends on a connection. The kernel says which process sent it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hello<'a> {
    /// The sender's arena is attached, as a sealed memfd. It is running the program at `path`.
    Arena { path: &'a [u8] },
    /// The sender is about to run a program that the agent cannot enter, or has spawned it as `child`.
    Untraced { child: Option<Child>, obstacle: Obstacle, path: &'a [u8] },
}

/// A spawned process and the sender, by their pids in the sender's own namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Child {
    pub pid: u32,
    pub parent: u32,
}

impl<'a> Hello<'a> {
    /// The packet, in two pieces.
    pub fn to_bytes(self) -> ([u8; 9], &'a [u8]) {
        match self {
            Self::Arena { path } => ([0; 9], path),
            Self::Untraced { child, obstacle, path } => {
                let mut head = [1 + obstacle as u8; 9];
                let pids = child.map_or([0; 2], |child| [child.pid, child.parent]);
                head[1..].copy_from_slice(pids.map(u32::to_ne_bytes).as_flattened());
                (head, path)
            }
        }
    }

    pub fn parse(packet: &'a [u8]) -> Option<Self> {
        let (&[kind, ref pids @ ..], path) = packet.split_first_chunk::<9>()?;
        let Some(obstacle) = kind.checked_sub(1) else { return Some(Self::Arena { path }) };
        let [pid, parent] = [0, 1].map(|index| u32::from_ne_bytes(pids.as_chunks().0[index]));
        let child = (pid != 0).then_some(Child { pid, parent });
        Some(Self::Untraced { child, obstacle: *Obstacle::ALL.get(usize::from(obstacle))?, path })
    }
}
