//! A loaded ELF object, as the dynamic loader has it in memory.

use crate::sys::{self, Number};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::{ControlFlow, Range};

const PT_LOAD: u32 = 1;
const PT_DYNAMIC: u32 = 2;
const PT_GNU_RELRO: u32 = 0x6474_e552;
const DT_PLTRELSZ: i64 = 2;
const DT_HASH: i64 = 4;
const DT_STRTAB: i64 = 5;
const DT_SYMTAB: i64 = 6;
const DT_RELA: i64 = 7;
const DT_RELASZ: i64 = 8;
const DT_SONAME: i64 = 14;
const DT_JMPREL: i64 = 23;
const DT_GNU_HASH: i64 = 0x6fff_fef5;
const DT_RELACOUNT: i64 = 0x6fff_fff9;
/// The relocations that hold a symbol's address: absolute, GLOB_DAT and JUMP_SLOT.
const ADDRESS_RELOCATIONS: [u32; 3] =
    if cfg!(target_arch = "x86_64") { [1, 6, 7] } else { [257, 1025, 1026] };

#[repr(C)]
struct Segment {
    kind: u32,
    flags: u32,
    offset: usize,
    address: usize,
    physical: usize,
    file_size: usize,
    size: usize,
    align: usize,
}

#[repr(C)]
pub struct Symbol {
    name: u32,
    info: u8,
    other: u8,
    section: u16,
    pub value: usize,
    size: usize,
}

pub type Named<'a> = (*mut Symbol, &'a [u8]);

#[repr(C)]
struct Relocation {
    offset: usize,
    kind: u32,
    symbol: u32,
    addend: isize,
}

/// `struct dl_phdr_info`. It is only ever borrowed from the loader, so all that it points to is mapped.
#[repr(C)]
pub struct Object {
    pub base: usize,
    path: *const c_char,
    segments: *const Segment,
    segment_count: u16,
    /// How many objects the process has ever loaded.
    pub loads: u64,
}

unsafe extern "C" {
    fn dl_iterate_phdr(
        visit: extern "C" fn(&Object, usize, *mut c_void) -> c_int,
        data: *mut c_void,
    ) -> c_int;
}

/// Visits the loaded objects. The loader keeps them from being unloaded meanwhile.
pub fn each_object(mut visit: impl FnMut(&Object) -> ControlFlow<()>) {
    type Visit<'a> = &'a mut dyn FnMut(&Object) -> ControlFlow<()>;
    extern "C" fn step(object: &Object, _size: usize, data: *mut c_void) -> c_int {
        // SAFETY: `data` is the pointer made below.
        unsafe { (*data.cast::<Visit>())(object) }.is_break().into()
    }
    let mut visit: Visit = &mut visit;
    // SAFETY: `step` has the callback's signature, and `visit` outlives the call.
    unsafe { dl_iterate_phdr(step, (&raw mut visit).cast()) };
}

impl Symbol {
    pub fn is_defined_function(&self) -> bool {
        const STT_FUNC: u8 = 2;
        self.section != 0 && self.info & 0xf == STT_FUNC
    }
}

impl Object {
    pub fn path(&self) -> &[u8] {
        // SAFETY: the loader gives a C string, which is empty for the program itself.
        if self.path.is_null() { &[] } else { unsafe { CStr::from_ptr(self.path) }.to_bytes() }
    }

    fn segments(&self, kind: u32) -> impl Iterator<Item = (&Segment, Range<usize>)> {
        // SAFETY: the loader gives that many program headers.
        let all = unsafe { std::slice::from_raw_parts(self.segments, self.segment_count.into()) };
        all.iter().filter(move |segment| segment.kind == kind).map(|segment| {
            let start = self.base.wrapping_add(segment.address);
            (segment, start..start + segment.size)
        })
    }

    /// Where its code is.
    pub fn code(&self) -> Range<usize> {
        let code =
            self.segments(PT_LOAD).filter(|(segment, _)| segment.flags & 1 != 0).map(|(_, range)| range);
        code.reduce(|low, high| low.start..high.end).unwrap_or(0..0)
    }

    fn dynamic(&self, tag: i64) -> Option<usize> {
        let (_, range) = self.segments(PT_DYNAMIC).next()?;
        // SAFETY: the dynamic segment is mapped, and is an array of (tag, value) pairs.
        let entries = unsafe { std::slice::from_raw_parts(range.start as *const [i64; 2], range.len() / 16) };
        entries
            .iter()
            .take_while(|entry| entry[0] != 0)
            .find(|entry| entry[0] == tag)
            .map(|entry| entry[1] as usize)
    }

    /// glibc adds the base to these entries in place, except where the dynamic segment is read-only.
    fn table(&self, tag: i64) -> Option<usize> {
        let mapped = |address: &usize| self.segments(PT_LOAD).any(|(_, range)| range.contains(address));
        let value = self.dynamic(tag)?;
        [value, value.wrapping_add(self.base)].into_iter().find(mapped)
    }

    /// Looks up strings by their offset in the string table.
    fn strings<'a>(&'a self) -> Option<impl Fn(usize) -> &'a [u8]> {
        let table = self.table(DT_STRTAB)?;
        // SAFETY: the offsets come from this object's own tables, which the loader has relied on too.
        Some(move |offset| unsafe { CStr::from_ptr((table + offset) as *const c_char) }.to_bytes())
    }

    pub fn soname(&self) -> Option<&[u8]> {
        Some(self.strings()?(self.dynamic(DT_SONAME)?))
    }

    /// ELF states the number of symbols nowhere but in the hash tables.
    fn symbol_count(&self) -> Option<usize> {
        // SAFETY: every read is inside a hash table, by that table's own header.
        unsafe {
            if let Some(table) = self.table(DT_HASH) {
                return Some(*(table as *const u32).add(1) as usize);
            }
            let table = self.table(DT_GNU_HASH)? as *const u32;
            let [bucket_count, first, filter_words, _] =
                (*table.cast::<[u32; 4]>()).map(|field| field as usize);
            let buckets = std::slice::from_raw_parts(table.add(4 + 2 * filter_words), bucket_count);
            let last_chain =
                buckets.iter().max().map(|&start| start as usize).filter(|&start| start >= first)?;
            let chains = buckets.as_ptr_range().end;
            (last_chain..).find(|&symbol| *chains.add(symbol - first) & 1 != 0).map(|last| last + 1)
        }
    }

    /// Where the symbol table is, and each symbol with its name.
    pub fn symbols(&self) -> Option<(Range<usize>, impl Iterator<Item = Named<'_>>)> {
        let (first, count, string) = (self.table(DT_SYMTAB)?, self.symbol_count()?, self.strings()?);
        let table = first..first + count * size_of::<Symbol>();
        let symbols = table.clone().step_by(size_of::<Symbol>()).map(|address| address as *mut Symbol);
        // SAFETY: each pointer is inside the symbol table.
        Some((table, symbols.map(move |symbol| (symbol, string(unsafe { (*symbol).name } as usize)))))
    }

    /// Finds every version of a function by its name, without going through the rest of the table.
    pub fn finder(&self) -> Option<impl Fn(&str, &mut dyn FnMut(*mut Symbol))> {
        let (symbols, string) = (self.table(DT_SYMTAB)? as *mut Symbol, self.strings()?);
        let table = self.table(DT_GNU_HASH)? as *const u32;
        // SAFETY: every read is inside the hash table, by its own header, or is of a symbol that it lists.
        Some(move |name: &str, visit: &mut dyn FnMut(*mut Symbol)| unsafe {
            let [bucket_count, first, filter_words, _] =
                (*table.cast::<[u32; 4]>()).map(|field| field as usize);
            let hash =
                name.bytes().fold(5381_u32, |hash, byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
            let buckets = table.add(4 + 2 * filter_words);
            let start = *buckets.add(hash as usize % bucket_count) as usize;
            for number in (start..).take_while(|_| start >= first) {
                let (link, symbol) = (*buckets.add(bucket_count + number - first), symbols.add(number));
                if link | 1 == hash | 1
                    && (*symbol).is_defined_function()
                    && string((*symbol).name as usize) == name.as_bytes()
                {
                    visit(symbol);
                }
                if link & 1 != 0 {
                    break;
                }
            }
        })
    }

    /// Visits each word where the loader has stored an address in `target`, with the symbol's name.
    pub fn each_bound_slot(
        &self,
        target: &Range<usize>,
        mut visit: impl FnMut(*mut usize, &[u8]),
    ) -> Option<()> {
        let (symbols, string) = (self.table(DT_SYMTAB)? as *const Symbol, self.strings()?);
        // The relative relocations come first, name no symbol, and can number in the millions.
        let relative = self.dynamic(DT_RELACOUNT).unwrap_or(0);
        for (table, size, skip) in [(DT_RELA, DT_RELASZ, relative), (DT_JMPREL, DT_PLTRELSZ, 0)] {
            let Some((table, bytes)) = self.table(table).zip(self.dynamic(size)) else { continue };
            // SAFETY: the loader has applied these same relocations, so they, their slots and their symbols are mapped.
            unsafe {
                let all =
                    std::slice::from_raw_parts(table as *const Relocation, bytes / size_of::<Relocation>());
                for relocation in
                    all.iter().skip(skip).filter(|entry| ADDRESS_RELOCATIONS.contains(&entry.kind))
                {
                    let slot = self.base.wrapping_add(relocation.offset) as *mut usize;
                    if slot.is_aligned() && target.contains(&slot.read()) {
                        visit(slot, string((*symbols.add(relocation.symbol as usize)).name as usize));
                    }
                }
            }
        }
        Some(())
    }

    /// Makes `range`, which lies in one segment, writable until the result is dropped.
    pub fn unlock(&self, range: Range<usize>) -> Result<Unlocked, c_int> {
        let page = sys::page_size();
        let floor = |address: usize| address / page * page;
        let segment = self.segments(PT_LOAD).find(|(_, mapped)| mapped.contains(&range.start));
        let flags = segment.map_or(0, |(segment, _)| segment.flags);
        let bits = [(4, sys::PROT_READ), (2, sys::PROT_WRITE), (1, sys::PROT_EXEC)];
        let mut protection =
            bits.into_iter().filter(|(flag, _)| flags & flag != 0).map(|(_, bit)| bit).sum::<usize>();
        let mut pages = floor(range.start)..range.end.next_multiple_of(page);
        // The loader protects only the whole pages of the RELRO segment.
        let mut relro = self.segments(PT_GNU_RELRO).map(|(_, relro)| floor(relro.start)..floor(relro.end));
        if let Some(relro) = relro.find(|relro| relro.contains(&range.start)) {
            (pages, protection) = (relro, sys::PROT_READ);
        }
        let unlocked = Unlocked { pages, protection };
        unlocked.protect(protection | sys::PROT_WRITE).map(|()| unlocked)
    }
}

pub struct Unlocked {
    pub pages: Range<usize>,
    protection: usize,
}

impl Unlocked {
    fn protect(&self, protection: usize) -> Result<(), c_int> {
        if self.protection & sys::PROT_WRITE != 0 {
            return Ok(());
        }
        // SAFETY: the pages keep every right that the loader gave them.
        unsafe { sys::syscall(Number::Mprotect, [self.pages.start, self.pages.len(), protection]) }.map(drop)
    }
}

impl Drop for Unlocked {
    fn drop(&mut self) {
        let _ = self.protect(self.protection);
    }
}
