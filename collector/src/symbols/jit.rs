//! The names of generated code, from the `/tmp/perf-PID.map` that a runtime appends to.

use super::Code;
use crate::procfs;
use rustix::fs::{Mode, OFlags};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

const MOST_BYTES: u64 = 1 << 30;
const LONGEST_LINE: u64 = 64 << 10;

/// Where a process's map would be.
pub struct JitMap {
    /// Its own /tmp, which may not outlast it by any other name.
    folder: Option<File>,
    name: String,
    user: u32,
    /// An older file was left by an earlier process of the same pid.
    born: SystemTime,
    /// That of the process that it was forked from.
    pub parent: Option<Arc<Code>>,
}

impl JitMap {
    pub fn of(pid: u32, parent: Option<Arc<Code>>) -> Self {
        let folder = File::open(format!("/proc/{pid}/root/tmp/")).or_else(|_| File::open("/tmp/")).ok();
        let user = std::fs::metadata(format!("/proc/{pid}"))
            .map_or(rustix::process::getuid().as_raw(), |found| found.uid());
        let age = procfs::age(pid).unwrap_or_default() + Duration::from_secs(2);
        let name = format!("perf-{}.map", procfs::status(pid, pid, "NSpid").unwrap_or(pid));
        Self { folder, name, user, born: SystemTime::now() - age, parent }
    }

    /// Anyone can make a file of that name, so it must be the process's user's.
    fn open(&self) -> Option<File> {
        let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NOFOLLOW | OFlags::NONBLOCK;
        let file =
            File::from(rustix::fs::openat(self.folder.as_ref()?, &self.name, flags, Mode::empty()).ok()?);
        let found = file.metadata().ok()?;
        (found.is_file() && [0, self.user].contains(&found.uid()) && found.modified().ok()? >= self.born)
            .then_some(file)
    }
}

/// What has been read of a map so far.
#[derive(Default)]
pub struct JitNames {
    reader: Option<std::io::Take<BufReader<File>>>,
    /// The start of a line whose end has not been written yet.
    line: Vec<u8>,
    /// By start: the end and the name. A later line replaces an earlier.
    functions: BTreeMap<u64, (u64, String)>,
}

impl JitNames {
    pub fn function_at(&mut self, map: &JitMap, address: u64) -> Option<&str> {
        if self.reader.is_none() {
            self.reader = Some(BufReader::new(map.open()?).take(MOST_BYTES));
        }
        let reader = self.reader.as_mut()?;
        while reader
            .by_ref()
            .take(LONGEST_LINE)
            .read_until(b'\n', &mut self.line)
            .is_ok_and(|length| length > 0)
        {
            if self.line.ends_with(b"\n") || self.line.len() as u64 >= LONGEST_LINE {
                let Some((start, (end, name))) =
                    parse(&String::from_utf8_lossy(&std::mem::take(&mut self.line)))
                else {
                    continue;
                };
                self.functions.extract_if(start..end, |_, _| true).for_each(drop);
                self.functions.insert(start, (end, name));
            }
        }
        let (_, (end, name)) = self.functions.range(..=address).next_back()?;
        (address < *end).then_some(name)
    }
}

/// `START SIZE name`, in hexadecimal.
fn parse(line: &str) -> Option<(u64, (u64, String))> {
    let hex = |text: &str| u64::from_str_radix(text.trim_start_matches("0x"), 16).ok();
    let (start, rest) = line.trim().split_once(' ')?;
    let (size, name) = rest.trim_start().split_once(' ')?;
    Some((hex(start)?, (hex(start)?.checked_add(hex(size)?)?, name.trim_start().into())))
}
