//! The memory of a process, as a reader of its frames sees it.

/// Each method gives `None` for an address that cannot be read.
pub trait Memory {
    fn read(&mut self, address: u64, out: &mut [u8]) -> Option<()>;

    #[inline(always)]
    fn array<const N: usize>(&mut self, address: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.read(address, &mut bytes).map(|()| bytes)
    }

    #[inline(always)]
    fn word(&mut self, address: u64) -> Option<u64> {
        self.array(address).map(u64::from_ne_bytes)
    }

    #[inline(always)]
    fn int(&mut self, address: u64) -> Option<i32> {
        self.array(address).map(i32::from_ne_bytes)
    }

    #[inline(always)]
    fn byte(&mut self, address: u64) -> Option<u8> {
        self.array(address).map(u8::from_ne_bytes)
    }

    /// A word that is not null.
    #[inline(always)]
    fn pointer(&mut self, address: u64) -> Option<u64> {
        self.word(address).filter(|&pointer| pointer != 0)
    }
}
