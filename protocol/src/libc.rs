//! Whether a program's glibc is new enough for the agent. The loader would refuse to start it otherwise.

const TRIPLET_FOLDER: &[u8] =
    if cfg!(target_arch = "x86_64") { b"/lib/x86_64-linux-gnu" } else { b"/lib/aarch64-linux-gnu" };
const PREFIX: &[u8] = b"GLIBC_2.";
/// The names of versions are among the dynamic strings, which come early in a file.
const SEARCHED_BYTES: u64 = 512 << 10;

/// What the agent needs of glibc.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LibcNeed {
    /// The N of 2.N.
    pub minor: u32,
    /// The inode of a libc that is known to do, which spares nearly every exec the search.
    pub good_inode: u64,
}

impl LibcNeed {
    /// Where the libc of the dynamic loader at `loader` may be, each in two pieces.
    pub fn places(loader: &[u8]) -> [[&[u8]; 2]; 2] {
        let folder = &loader[..loader.iter().rposition(|&byte| byte == b'/').unwrap_or(0)];
        [folder, TRIPLET_FOLDER].map(|folder| [folder, b"/libc.so.6"])
    }

    /// The newest version that a library names. `read_at` is as for [`Program::inspect`](crate::Program::inspect).
    pub fn newest_in(read_at: impl Fn(&mut [u8], u64) -> usize) -> u32 {
        const OVERLAP: usize = 16;
        let mut piece = [0; 2048];
        let offsets = (0..SEARCHED_BYTES).step_by(piece.len() - OVERLAP);
        let newest = offsets.map_while(|offset| {
            let length = Some(read_at(&mut piece, offset)).filter(|&length| length > 0)?;
            let versions =
                piece[..length].split(|&byte| byte == 0).filter_map(|name| name.strip_prefix(PREFIX));
            Some(versions.filter_map(|minor| str::from_utf8(minor).ok()?.parse().ok()).max().unwrap_or(0))
        });
        newest.max().unwrap_or(0)
    }
}
