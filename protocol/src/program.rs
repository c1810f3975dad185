//! Whether the agent can be loaded into a program, judged from its file without allocating.

use crate::generated::*;
use std::mem::offset_of;

/// Why the agent cannot enter a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Obstacle {
    Static,
    WrongArch,
    /// Its dynamic loader is not glibc's.
    OtherLibc,
    /// Its glibc is older than the one that the agent was built for.
    OldLibc,
    /// It runs with other privileges, so the loader ignores preloads.
    Setuid,
    /// The process cannot read the agent's file, having changed its user or its root.
    AgentOutOfReach,
    /// It starts under a seccomp filter that may forbid what the agent does.
    Seccomp,
    /// Another `trace record` launched it, and its agent reports to that one.
    OtherRecorder,
}

impl Obstacle {
    pub const ALL: [Self; 8] = [
        Self::Static,
        Self::WrongArch,
        Self::OtherLibc,
        Self::OldLibc,
        Self::Setuid,
        Self::AgentOutOfReach,
        Self::Seccomp,
        Self::OtherRecorder,
    ];

    /// Whether the program's loader would complain of the preload, or die of it.
    pub fn forbids_preload(self) -> bool {
        !matches!(self, Self::Static | Self::Setuid | Self::OtherRecorder)
    }
}

/// What the start of an executable file says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program<'a> {
    /// It is run by the dynamic loader at this path. That is empty when there is no telling.
    Loadable(&'a [u8]),
    /// It is run by the program at this path.
    Script(&'a [u8]),
    Blocked(Obstacle),
}

const MACHINE: u32 = if cfg!(target_arch = "x86_64") { EM_X86_64 } else { EM_AARCH64 };

/// Reads a field from the bytes of a little-endian ELF struct.
macro_rules! field {
    ($bytes:expr, $type:ident.$field:ident) => {{
        let size = size_of_val(&$type::default().$field);
        $bytes[offset_of!($type, $field)..][..size].iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte))
    }};
}

impl<'a> Program<'a> {
    /// `read_at` fills a buffer from an offset in the file, and says how many bytes it got.
    pub fn inspect(head: &'a mut [u8; 256], read_at: impl Fn(&mut [u8], u64) -> usize) -> Self {
        let length = read_at(head, 0);
        if head[..length].starts_with(b"#!") {
            let mut words =
                head[2..length].split(|byte| byte.is_ascii_whitespace()).filter(|word| !word.is_empty());
            return words.next().map_or(Self::Loadable(b""), Self::Script);
        }
        if length < size_of::<Elf32_Ehdr>() || !head.starts_with(b"\x7fELF") {
            return Self::Loadable(b"");
        }
        let is_ours = u32::from(head[EI_CLASS as usize]) == ELFCLASS64
            && u32::from(head[EI_DATA as usize]) == ELFDATA2LSB
            && length >= size_of::<Elf64_Ehdr>()
            && field!(head, Elf64_Ehdr.e_machine) == MACHINE.into();
        if !is_ours {
            return Self::Blocked(Obstacle::WrongArch);
        }
        let mut dynamic = 0..0;
        for number in 0..field!(head, Elf64_Ehdr.e_phnum) {
            let mut segment = [0; size_of::<Elf64_Phdr>()];
            let at = field!(head, Elf64_Ehdr.e_phoff).wrapping_add(segment.len() as u64 * number);
            if read_at(&mut segment, at) < segment.len() {
                return Self::Loadable(b"");
            }
            let (offset, size) = (field!(segment, Elf64_Phdr.p_offset), field!(segment, Elf64_Phdr.p_filesz));
            match field!(segment, Elf64_Phdr.p_type) as u32 {
                PT_INTERP => {
                    let length = read_at(&mut head[..size.min(256) as usize], offset);
                    let path = head[..length].split(|&byte| byte == 0).next().unwrap_or_default();
                    let other = path.windows(8).any(|name| name == b"ld-musl-" || name == b"linker64");
                    return if other { Self::Blocked(Obstacle::OtherLibc) } else { Self::Loadable(path) };
                }
                PT_DYNAMIC => dynamic = offset..offset.saturating_add(size.min(4096)),
                _ => {}
            }
        }
        // The dynamic loader can be run as a program. It needs no interpreter, but unlike a static PIE it has a name.
        let mut entry = [0; size_of::<Elf64_Dyn>()];
        let has_name = dynamic.step_by(entry.len()).any(|at| {
            read_at(&mut entry, at) == entry.len() && field!(entry, Elf64_Dyn.d_tag) == DT_SONAME.into()
        });
        if has_name { Self::Loadable(b"") } else { Self::Blocked(Obstacle::Static) }
    }
}
