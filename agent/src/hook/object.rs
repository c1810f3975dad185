//! A loaded ELF object, as the dynamic loader has it in memory.

use crate::sys::c::{Elf64_Dyn, Elf64_Phdr, Elf64_Rela, Elf64_Sym, dl_phdr_info};
use crate::sys::{self, Errno, c, syscall};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::{ControlFlow, Range};
use std::sync::atomic::AtomicU64;

/// The relocations that store a symbol's address.
const ADDRESS_RELOCATIONS: [u32; 3] = if cfg!(target_arch = "x86_64") {
    [c::R_X86_64_64, c::R_X86_64_GLOB_DAT, c::R_X86_64_JUMP_SLOT]
} else {
    [c::R_AARCH64_ABS64, c::R_AARCH64_GLOB_DAT, c::R_AARCH64_JUMP_SLOT]
};

/// An entry in the symbol table of an [`Object`].
#[derive(Clone, Copy)]
pub struct Symbol<'a>(*mut Elf64_Sym, std::marker::PhantomData<&'a Object>);

type Visitor<'a> = &'a mut dyn FnMut(Symbol);

/// It is only ever borrowed from the loader, so all that it points to is mapped.
#[repr(transparent)]
pub struct Object(dl_phdr_info);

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

/// The path of each loaded object.
pub fn loaded_libraries() -> Vec<Vec<u8>> {
    let mut paths = Vec::new();
    each_object(|object| {
        paths.push(object.path().to_vec());
        ControlFlow::Continue(())
    });
    paths
}

impl<'a> Symbol<'a> {
    /// Its address, less its object's base. Storing to it faults unless the table has been unlocked.
    pub(super) fn value(self) -> &'a AtomicU64 {
        // SAFETY: the field is aligned and mapped, and the loader only reads it.
        unsafe { AtomicU64::from_ptr(&raw mut (*self.0).st_value) }
    }

    fn entry(self) -> Elf64_Sym {
        // SAFETY: the entry is mapped.
        unsafe { self.0.read() }
    }

    fn is_defined(self) -> bool {
        u32::from(self.entry().st_shndx) != c::SHN_UNDEF
    }

    fn is_defined_function(self) -> bool {
        self.is_defined() && u32::from(self.entry().st_info & 0xf) == c::STT_FUNC
    }

    /// Its name's offset in the string table.
    fn name(self) -> usize {
        self.entry().st_name as usize
    }
}

impl Object {
    pub fn base(&self) -> usize {
        self.0.dlpi_addr as usize
    }

    /// How many objects the process has ever loaded.
    pub fn loads(&self) -> u64 {
        self.0.dlpi_adds
    }

    /// It is empty for the program itself.
    pub fn path(&self) -> &[u8] {
        // SAFETY: the loader gives a C string.
        unsafe { sys::bytes_of(self.0.dlpi_name) }
    }

    pub fn address_of(&self, symbol: Symbol) -> usize {
        // SAFETY: the entry is mapped, and only a scan changes it, of which the loader lets one run at a time.
        self.base().wrapping_add(unsafe { (*symbol.0).st_value } as usize)
    }

    fn segments(&self, kind: u32) -> impl Iterator<Item = (&Elf64_Phdr, Range<usize>)> {
        // SAFETY: the loader gives that many program headers.
        let all = unsafe { std::slice::from_raw_parts(self.0.dlpi_phdr, self.0.dlpi_phnum.into()) };
        all.iter().filter(move |segment| segment.p_type == kind).map(|segment| {
            let start = self.base().wrapping_add(segment.p_vaddr as usize);
            (segment, start..start + segment.p_memsz as usize)
        })
    }

    /// Where its code is.
    pub fn code(&self) -> Range<usize> {
        let code = self
            .segments(c::PT_LOAD)
            .filter(|(segment, _)| segment.p_flags & c::PF_X != 0)
            .map(|(_, range)| range);
        code.reduce(|low, high| low.start..high.end).unwrap_or(0..0)
    }

    fn dynamic(&self, tag: u32) -> Option<usize> {
        let (_, range) = self.segments(c::PT_DYNAMIC).next()?;
        // SAFETY: the dynamic segment is mapped, and is an array of these entries. Their union is one word either way.
        unsafe {
            let entries = std::slice::from_raw_parts(
                range.start as *const Elf64_Dyn,
                range.len() / size_of::<Elf64_Dyn>(),
            );
            let mut entries = entries.iter().take_while(|entry| entry.d_tag != c::DT_NULL.into());
            entries.find(|entry| entry.d_tag == tag.into()).map(|entry| entry.d_un.d_val as usize)
        }
    }

    /// glibc adds the base to these entries in place, except where the dynamic segment is read-only.
    fn table(&self, tag: u32) -> Option<usize> {
        let mapped = |address: &usize| self.segments(c::PT_LOAD).any(|(_, range)| range.contains(address));
        let value = self.dynamic(tag)?;
        [value, value.wrapping_add(self.base())].into_iter().find(mapped)
    }

    /// Looks up strings by their offset in the string table.
    fn strings<'a>(&'a self) -> Option<impl Fn(usize) -> &'a [u8]> {
        let table = self.table(c::DT_STRTAB)?;
        // SAFETY: the offsets come from this object's own tables, which the loader has relied on too.
        Some(move |offset| unsafe { CStr::from_ptr((table + offset) as *const c_char) }.to_bytes())
    }

    pub fn soname(&self) -> Option<&[u8]> {
        Some(self.strings()?(self.dynamic(c::DT_SONAME)?))
    }

    /// ELF states the number of symbols nowhere but in the hash tables.
    fn symbol_count(&self) -> Option<usize> {
        // SAFETY: every read is inside a hash table, by that table's own header.
        unsafe {
            if let Some(table) = self.table(c::DT_HASH) {
                return Some(*(table as *const u32).add(1) as usize);
            }
            let table = self.table(c::DT_GNU_HASH)? as *const u32;
            let [bucket_count, first, filter_words, _] =
                (*table.cast::<[u32; 4]>()).map(|field| field as usize);
            let buckets = std::slice::from_raw_parts(table.add(4 + 2 * filter_words), bucket_count);
            let last_chain =
                buckets.iter().max().map(|&start| start as usize).filter(|&start| start >= first)?;
            let chains = buckets.as_ptr_range().end;
            (last_chain..).find(|&symbol| *chains.add(symbol - first) & 1 != 0).map(|last| last + 1)
        }
    }

    pub(super) fn symbol_table(&self) -> Option<Range<usize>> {
        let first = self.table(c::DT_SYMTAB)?;
        Some(first..first + self.symbol_count()? * size_of::<Elf64_Sym>())
    }

    /// Each function that it defines, with its name.
    pub(super) fn functions(&self) -> Option<impl Iterator<Item = (Symbol<'_>, &[u8])>> {
        let (table, string) = (self.symbol_table()?, self.strings()?);
        let symbols =
            table.step_by(size_of::<Elf64_Sym>()).map(|address| Symbol(address as _, Default::default()));
        Some(
            symbols
                .filter(|symbol| symbol.is_defined_function())
                .map(move |symbol| (symbol, string(symbol.name()))),
        )
    }

    /// Finds every version of a function by its name, without going through the rest of the table.
    pub fn finder(&self) -> Option<impl Fn(&str, Visitor)> {
        self.finder_of(|symbol| symbol.is_defined_function())
    }

    /// The addresses that one of its functions or variables covers.
    pub fn symbol(&self, name: &str) -> Option<Range<usize>> {
        let mut found = None;
        self.finder_of(|symbol| symbol.is_defined())?(name, &mut |symbol| {
            found = Some(self.address_of(symbol)..self.address_of(symbol) + symbol.entry().st_size as usize);
        });
        found
    }

    fn finder_of(&self, is_wanted: fn(Symbol) -> bool) -> Option<impl Fn(&str, Visitor)> {
        let (symbols, string) = (self.table(c::DT_SYMTAB)? as *mut Elf64_Sym, self.strings()?);
        let table = self.table(c::DT_GNU_HASH)? as *const u32;
        // SAFETY: every read is inside the hash table, by its own header, or is of a symbol that it lists.
        Some(move |name: &str, visit: Visitor| unsafe {
            let [bucket_count, first, filter_words, _] =
                (*table.cast::<[u32; 4]>()).map(|field| field as usize);
            let hash =
                name.bytes().fold(5381_u32, |hash, byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
            let buckets = table.add(4 + 2 * filter_words);
            let start = *buckets.add(hash as usize % bucket_count) as usize;
            for number in (start..).take_while(|_| start >= first) {
                let (link, symbol) = (
                    *buckets.add(bucket_count + number - first),
                    Symbol(symbols.add(number), Default::default()),
                );
                if link | 1 == hash | 1 && is_wanted(symbol) && string(symbol.name()) == name.as_bytes() {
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
        let (symbols, string) = (self.table(c::DT_SYMTAB)? as *const Elf64_Sym, self.strings()?);
        // A relocation's `r_info` has its symbol's number above its type. The relative ones come first,
        // name no symbol, and can number in the millions.
        let relative = self.dynamic(c::DT_RELACOUNT).unwrap_or(0);
        for (table, size, skip) in [(c::DT_RELA, c::DT_RELASZ, relative), (c::DT_JMPREL, c::DT_PLTRELSZ, 0)] {
            let Some((table, bytes)) = self.table(table).zip(self.dynamic(size)) else { continue };
            // SAFETY: the loader has applied these same relocations, so they, their slots and their symbols are mapped.
            unsafe {
                let all =
                    std::slice::from_raw_parts(table as *const Elf64_Rela, bytes / size_of::<Elf64_Rela>());
                for relocation in
                    all.iter().skip(skip).filter(|entry| ADDRESS_RELOCATIONS.contains(&(entry.r_info as u32)))
                {
                    let slot = self.base().wrapping_add(relocation.r_offset as usize) as *mut usize;
                    if slot.is_aligned() && target.contains(&slot.read()) {
                        visit(
                            slot,
                            string((*symbols.add((relocation.r_info >> 32) as usize)).st_name as usize),
                        );
                    }
                }
            }
        }
        Some(())
    }

    /// Makes `range`, which lies in one segment, writable until the result is dropped.
    pub fn unlock(&self, range: Range<usize>) -> Result<Unlocked, Errno> {
        let page = sys::page_size();
        let floor = |address: usize| address / page * page;
        let segment = self.segments(c::PT_LOAD).find(|(_, mapped)| mapped.contains(&range.start));
        let flags = segment.map_or(0, |(segment, _)| segment.p_flags);
        let bits = [(c::PF_R, c::PROT_READ), (c::PF_W, c::PROT_WRITE), (c::PF_X, c::PROT_EXEC)];
        let mut protection =
            bits.into_iter().filter(|(flag, _)| flags & flag != 0).map(|(_, bit)| bit).sum::<u32>();
        let mut pages = floor(range.start)..range.end.next_multiple_of(page);
        // The loader protects only the whole pages of the RELRO segment.
        let mut relro = self.segments(c::PT_GNU_RELRO).map(|(_, relro)| floor(relro.start)..floor(relro.end));
        if let Some(relro) = relro.find(|relro| relro.contains(&range.start)) {
            (pages, protection) = (relro, c::PROT_READ);
        }
        let unlocked = Unlocked { pages, protection };
        unlocked.protect(protection | c::PROT_WRITE).map(|()| unlocked)
    }
}

pub struct Unlocked {
    pub pages: Range<usize>,
    protection: u32,
}

impl Unlocked {
    fn protect(&self, protection: u32) -> Result<(), Errno> {
        if self.protection & c::PROT_WRITE != 0 {
            return Ok(());
        }
        // SAFETY: the pages keep every right that the loader gave them.
        unsafe { syscall!(SYS_mprotect, self.pages.start, self.pages.len(), protection) }.map(drop)
    }
}

impl Drop for Unlocked {
    fn drop(&mut self) {
        let _ = self.protect(self.protection);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn libc_has_a_function_where_the_loader_finds_it() {
        // SAFETY: the name is a C string, and a null handle searches every library.
        let expected = unsafe { sys::dlsym(0, c"getppid".as_ptr()) };
        let (mut by_hash, mut by_walk) = (Vec::new(), Vec::new());
        each_object(|object| {
            if object.soname() == Some(b"libc.so.6") {
                assert!(object.code().contains(&expected));
                for name in ["getppid", "environ", "no_such_function"] {
                    object.finder().unwrap()(name, &mut |symbol| by_hash.push(object.address_of(symbol)));
                }
                let named = object.functions().unwrap().filter(|(_, name)| *name == b"getppid");
                by_walk.extend(named.map(|(symbol, _)| object.address_of(symbol)));
            }
            ControlFlow::Continue(())
        });
        assert_eq!((by_hash, by_walk), (vec![expected], vec![expected]));
    }
}
