//! The MPI library of this process, and the questions that we ask it.
//!
//! Handles are opaque. All that is assumed of an ABI is a handle's size, a few constants, and a status's public fields.

use crate::hook::{self, Object};
use std::sync::OnceLock;

/// A communicator, a datatype, a group or a request.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Handle(usize);

/// It has room for any ABI's `MPI_Status`.
pub type StatusRoom = [u64; 4];

#[derive(Clone, Copy, PartialEq)]
enum Abi {
    /// Handles are pointers.
    OpenMpi,
    /// Handles are `int`s.
    Mpich,
    /// That of MPI 5. Handles are pointers, and the predefined ones are small numbers.
    Standard,
}

type Query<T> = unsafe extern "C-unwind" fn(Handle, *mut T) -> i32;
type FromFortran = unsafe extern "C" fn(i32) -> Handle;

/// The places in `from_fortran`.
const COMMUNICATOR: usize = 0;
const DATATYPE: usize = 1;

pub struct Library {
    base: usize,
    abi: Abi,
    /// Open MPI's constants are addresses, which the program may have copies of. So they are had by their Fortran numbers.
    from_fortran: Option<[FromFortran; 2]>,
    byte: OnceLock<Handle>,
    query_thread: unsafe extern "C-unwind" fn(*mut i32) -> i32,
    type_size: Query<i64>,
    comm_rank: Query<i32>,
    is_inter: Query<i32>,
    group: Query<Handle>,
    remote_group: Query<Handle>,
    group_size: Query<i32>,
    group_free: unsafe extern "C-unwind" fn(*mut Handle) -> i32,
    translate: unsafe extern "C-unwind" fn(Handle, i32, *const i32, Handle, *mut i32) -> i32,
    get_elements: unsafe extern "C-unwind" fn(usize, Handle, *mut i64) -> i32,
    get_count: unsafe extern "C-unwind" fn(usize, Handle, *mut i32) -> i32,
    test_cancelled: unsafe extern "C-unwind" fn(usize, *mut i32) -> i32,
}

static LIBRARY: OnceLock<Library> = OnceLock::new();

/// What a function writes through its last argument, if it succeeds.
#[inline(always)]
fn answer<T>(mut room: T, ask: impl FnOnce(*mut T) -> i32) -> Option<T> {
    (ask(&raw mut room) == 0).then_some(room)
}

/// # Safety
/// `F` must be a pointer to a function with that one's signature.
unsafe fn function<F>(object: &Object, name: &str) -> Option<F> {
    // SAFETY: the caller vouches for it.
    object.symbol(name).map(|code| unsafe { std::mem::transmute_copy(&code.start) })
}

impl Library {
    fn read(object: &Object) -> Option<Self> {
        // SAFETY: the standard gives these signatures, and a handle is passed as an integer is.
        unsafe {
            let (abi, from_fortran) = if object.soname().is_some_and(|name| name.starts_with(b"libmpi_abi")) {
                (Abi::Standard, None)
            } else if object.symbol("ompi_mpi_comm_world").is_some() {
                (Abi::OpenMpi, Some([function(object, "PMPI_Comm_f2c")?, function(object, "PMPI_Type_f2c")?]))
            } else {
                // `MPI_DUP_FN` is a macro for this, so every library with MPICH's ABI has it.
                (object.symbol("MPIR_Dup_fn").map(|_| Abi::Mpich)?, None)
            };
            Some(Self {
                base: object.base(),
                abi,
                from_fortran,
                byte: OnceLock::new(),
                query_thread: function(object, "PMPI_Query_thread")?,
                type_size: function(object, "PMPI_Type_size_x")?,
                comm_rank: function(object, "PMPI_Comm_rank")?,
                is_inter: function(object, "PMPI_Comm_test_inter")?,
                group: function(object, "PMPI_Comm_group")?,
                remote_group: function(object, "PMPI_Comm_remote_group")?,
                group_size: function(object, "PMPI_Group_size")?,
                group_free: function(object, "PMPI_Group_free")?,
                translate: function(object, "PMPI_Group_translate_ranks")?,
                get_elements: function(object, "PMPI_Get_elements_x")?,
                get_count: function(object, "PMPI_Get_count")?,
                test_cancelled: function(object, "PMPI_Test_cancelled")?,
            })
        }
    }

    /// Makes it the process's library, unless there is one. Returns whether it is.
    pub fn adopt(object: &Object) -> bool {
        if LIBRARY.get().is_none() {
            Self::read(object).into_iter().for_each(|library| _ = LIBRARY.set(library));
        }
        Self::of(hook::Library(object.base())).is_some()
    }

    #[inline(always)]
    pub fn of(provider: hook::Library) -> Option<&'static Self> {
        LIBRARY.get().filter(|library| library.base == provider.0)
    }

    /// The handle in an argument, whose upper half may be rubbish.
    #[inline(always)]
    pub fn handle(&self, word: usize) -> Handle {
        Handle(if self.abi == Abi::Mpich { word as u32 as usize } else { word })
    }

    /// # Safety
    /// `array` must hold more than `index` handles.
    #[inline(always)]
    pub unsafe fn handle_at(&self, array: usize, index: usize) -> Handle {
        // SAFETY: the caller vouches for it.
        Handle(unsafe {
            match self.abi {
                Abi::OpenMpi | Abi::Standard => *(array as *const usize).add(index),
                Abi::Mpich => *(array as *const u32).add(index) as usize,
            }
        })
    }

    /// A predefined handle, by its values in MPICH and in the standard ABI, and by its kind and number in Open MPI's `mpif-handles.h`.
    fn constant(&self, [in_mpich, standard]: [usize; 2], (kind, number): (usize, i32)) -> Handle {
        // SAFETY: these are asked for only after a call has succeeded, so MPI is initialised.
        self.from_fortran
            .map_or(Handle(if self.abi == Abi::Mpich { in_mpich } else { standard }), |all| unsafe {
                all[kind](number)
            })
    }

    pub fn world(&self) -> Handle {
        self.constant([0x4400_0000, 0x101], (COMMUNICATOR, 0))
    }

    pub fn is_null(&self, comm: Handle) -> bool {
        comm == self.constant([0x0400_0000, 0x100], (COMMUNICATOR, 2))
    }

    /// Whether threads may not call it at the same time.
    ///
    /// # Safety
    /// MPI must have been initialised.
    pub unsafe fn is_serial(&self) -> bool {
        let serialized = if self.abi == Abi::Standard { 2048 } else { 2 };
        // SAFETY: the caller vouches for it.
        answer(0, |out| unsafe { (self.query_thread)(out) }).is_some_and(|level| level <= serialized)
    }

    pub fn is_in_place(&self, buffer: usize) -> bool {
        buffer == if self.abi == Abi::Mpich { usize::MAX } else { 1 }
    }

    #[inline(always)]
    pub fn is_ignored(&self, status: usize) -> bool {
        status == usize::from(self.abi == Abi::Mpich)
    }

    #[inline(always)]
    pub fn status_size(&self) -> usize {
        match self.abi {
            Abi::Mpich => 20,
            Abi::OpenMpi => 24,
            Abi::Standard => 32,
        }
    }

    /// A message's source in its communicator, and its tag. `None` if the status is of no message.
    ///
    /// # Safety
    /// For this and the next two, `status` must point to one that a receive has filled.
    #[inline(always)]
    pub unsafe fn envelope(&self, status: usize) -> Option<(usize, u32)> {
        let fields = status + if self.abi == Abi::Mpich { 8 } else { 0 };
        // SAFETY: these two fields are side by side.
        let [source, tag] = unsafe { *(fields as *const [i32; 2]) };
        usize::try_from(source).ok().zip(u32::try_from(tag).ok())
    }

    #[inline]
    pub unsafe fn received_bytes(&self, status: usize) -> Option<u64> {
        let byte = *self.byte.get_or_init(|| self.constant([0x4c00_010d, 0x247], (DATATYPE, 1)));
        // SAFETY: the caller vouches for it. The first is quicker, and gives a negative number past 2 GiB.
        unsafe {
            let small = answer(0, |out| (self.get_count)(status, byte, out))?.try_into().ok();
            small.or_else(|| answer(0, |out| (self.get_elements)(status, byte, out))?.try_into().ok())
        }
    }

    pub unsafe fn was_cancelled(&self, status: usize) -> bool {
        // SAFETY: the caller vouches for it.
        answer(0, |out| unsafe { (self.test_cancelled)(status, out) }) != Some(0)
    }

    /// # Safety
    /// Unless `count` is 0, a call must have just accepted the datatype. For a bad one, the library would end the job.
    #[inline]
    pub unsafe fn bytes(&self, count: u64, datatype: Handle) -> Option<u64> {
        if count == 0 {
            return Some(0);
        }
        // SAFETY: the caller vouches for it.
        count.checked_mul(answer(0, |out| unsafe { (self.type_size)(datatype, out) })?.try_into().ok()?)
    }

    /// This rank's number in a communicator, and the ranks in the whole job of its group and of any remote group.
    ///
    /// # Safety
    /// A call must have just accepted the communicator, or made it.
    pub unsafe fn members(&self, comm: Handle) -> Option<(usize, Vec<i32>, Option<Vec<i32>>)> {
        // SAFETY: the caller vouches for it, and each group is freed once, after its last use.
        unsafe {
            let group_of = |query: Query<Handle>, comm| answer(Handle(0), |out| query(comm, out));
            let mut world = group_of(self.group, self.world())?;
            let ranks_of = |query| {
                let mut group = group_of(query, comm)?;
                let size = answer(0, |out| (self.group_size)(group, out))?;
                let (own, mut ranks): (Vec<_>, _) = ((0..size).collect(), vec![-1; size as usize]);
                (self.translate)(group, size, own.as_ptr(), world, ranks.as_mut_ptr());
                (self.group_free)(&mut group);
                Some(ranks)
            };
            let is_inter = answer(0, |out| (self.is_inter)(comm, out))? != 0;
            let (local, remote) =
                (ranks_of(self.group), is_inter.then(|| ranks_of(self.remote_group)).flatten());
            (self.group_free)(&mut world);
            Some((answer(0, |out| (self.comm_rank)(comm, out))?.try_into().ok()?, local?, remote))
        }
    }
}
