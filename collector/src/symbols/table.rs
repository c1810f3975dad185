//! The function symbols of an ELF file or of the kernel, by offset.

use super::Code;
use crate::cpu::maps;
use object::read::elf::ElfFile64;
use object::{Object, ObjectSegment, ObjectSymbol, ReadCache, ReadRef, SymbolKind};
use std::ops::Range;
use std::os::unix::fs::FileExt;

struct Function {
    offsets: Range<u64>,
    name: Range<usize>,
}

#[derive(Default)]
pub struct SymbolTable {
    /// By rising start.
    functions: Vec<Function>,
    names: String,
    pub build_id: Option<String>,
}

impl SymbolTable {
    pub fn read(code: Code) -> Option<Self> {
        let mut table = match code {
            // Read rather than mapped, since a build may truncate the file under us.
            Code::File(file) => Self::of_elf(&ReadCache::new(file))?,
            Code::Vdso => Self::of_elf(&own_vdso()?[..])?,
            Code::Kernel => Self::of_kernel()?,
        };
        // Of several names for one function, the plainest: `read`, not `__libc_read`.
        let underscores = |function: &Function| {
            table.names[function.name.clone()].bytes().take_while(|&b| b == b'_').count()
        };
        table
            .functions
            .sort_by_key(|function| (function.offsets.start, underscores(function), function.name.len()));
        table.functions.dedup_by_key(|function| function.offsets.start);
        Some(table)
    }

    fn add(&mut self, offsets: Range<u64>, name: &str) {
        self.functions.push(Function { offsets, name: self.names.len()..self.names.len() + name.len() });
        self.names.push_str(name);
    }

    fn of_elf<'a>(data: impl ReadRef<'a>) -> Option<Self> {
        let elf = ElfFile64::<object::Endianness, _>::parse(data).ok()?;
        let segments: Vec<_> =
            elf.segments().map(|segment| (segment.address(), segment.file_range())).collect();
        let offset_of = |address: u64| {
            segments.iter().find_map(|&(start, (offset, size))| {
                address.checked_sub(start).filter(|&into| into < size)?.checked_add(offset)
            })
        };
        let mut table =
            Self { build_id: elf.build_id().ok().flatten().map(crate::timeline::hex), ..Self::default() };
        for (symbols, listing) in
            [(elf.symbols(), elf.elf_symbol_table()), (elf.dynamic_symbols(), elf.elf_dynamic_symbol_table())]
        {
            // One read for all the names, rather than one for each.
            let section = elf.elf_section_table().section(listing.string_section()).ok();
            let strings = section
                .and_then(|section| object::read::elf::SectionHeader::data(section, elf.endian(), data).ok());
            for symbol in symbols.filter(|symbol| symbol.kind() == SymbolKind::Text && !symbol.is_undefined())
            {
                let name = strings.and_then(|strings| {
                    strings.get(symbol.elf_symbol().st_name.get(elf.endian()) as usize..)
                });
                let name = name
                    .and_then(|name| name.split(|&byte| byte == 0 || byte == b'@').next())
                    .filter(|name| !name.is_empty());
                if let Some((start, name)) =
                    offset_of(symbol.address()).zip(name).filter(|_| symbol.size() > 0)
                {
                    table.add(start..start.saturating_add(symbol.size()), &String::from_utf8_lossy(name));
                }
            }
        }
        Some(table)
    }

    /// A reader without the privilege sees every address as 0.
    fn of_kernel() -> Option<Self> {
        let mut table = Self::default();
        for line in std::fs::read_to_string("/proc/kallsyms").ok()?.lines() {
            let mut fields = line.split_ascii_whitespace();
            let (address, kind, name) =
                (u64::from_str_radix(fields.next()?, 16).ok()?, fields.next()?, fields.next()?);
            if address != 0 && matches!(kind, "t" | "T" | "w" | "W") {
                table.add(address..u64::MAX, name);
            }
        }
        Some(table)
    }

    pub fn function_at(&self, offset: u64) -> Option<&str> {
        let before = self.functions.partition_point(|function| function.offsets.start <= offset);
        let function =
            self.functions[..before].last().filter(|function| function.offsets.contains(&offset))?;
        Some(&self.names[function.name.clone()])
    }
}

/// Every 64-bit process has the same one.
fn own_vdso() -> Option<Vec<u8>> {
    let mapped = maps::read_from_proc(std::process::id())
        .into_iter()
        .find(|mapped| mapped.path.as_os_str() == "[vdso]")?;
    let mut image = vec![0; (mapped.addresses.end - mapped.addresses.start) as usize];
    std::fs::File::open("/proc/self/mem")
        .and_then(|memory| memory.read_exact_at(&mut image, mapped.addresses.start))
        .ok()?;
    Some(image)
}
