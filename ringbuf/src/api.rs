//! The APIs that the agent can follow.

/// A source of events inside a traced process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Api {
    Cuda,
    OpenCl,
    OpenGl,
    Vulkan,
    Nvtx,
    Osrt,
}

impl Api {
    pub const ALL: [Self; 6] = [Self::Cuda, Self::OpenCl, Self::OpenGl, Self::Vulkan, Self::Nvtx, Self::Osrt];

    /// The name on the command line and in a trace.
    pub fn name(self) -> &'static str {
        ["cuda", "opencl", "opengl", "vulkan", "nvtx", "osrt"][self as usize]
    }

    /// The name in a sentence.
    pub fn title(self) -> &'static str {
        ["CUDA", "OpenCL", "OpenGL", "Vulkan", "NVTX", "OS runtime"][self as usize]
    }

    pub fn is_gpu(self) -> bool {
        self <= Self::Vulkan
    }

    /// The API whose front door is the library at `path`.
    pub fn of_library(path: &[u8]) -> Option<Self> {
        match library_stem(path) {
            b"libcuda" => Some(Self::Cuda),
            b"libOpenCL" => Some(Self::OpenCl),
            b"libGL" | b"libGLX" | b"libEGL" | b"libOpenGL" | b"libGLESv2" | b"libGLESv1_CM" => {
                Some(Self::OpenGl)
            }
            b"libvulkan" => Some(Self::Vulkan),
            _ => None,
        }
    }
}

/// `libX` for a path to `libX.so.1`, or to `libX-hash.so`, as wheels rename their copies.
pub fn library_stem(path: &[u8]) -> &[u8] {
    let file = path.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    file.split(|&byte| byte == b'.' || byte == b'-').next().unwrap_or_default()
}

/// A set of [`Api`]s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Apis(pub(crate) u8);

impl Apis {
    pub fn contains(self, api: Api) -> bool {
        self.0 & 1 << api as u8 != 0
    }

    pub fn insert(&mut self, api: Api) {
        self.0 |= 1 << api as u8;
    }

    pub fn iter(self) -> impl Iterator<Item = Api> {
        Api::ALL.into_iter().filter(move |&api| self.contains(api))
    }
}

impl FromIterator<Api> for Apis {
    fn from_iter<I: IntoIterator<Item = Api>>(apis: I) -> Self {
        Self(apis.into_iter().fold(0, |bits, api| bits | 1 << api as u8))
    }
}

/// Whether the GPU is a Jetson board's own.
pub fn is_jetson() -> bool {
    ["/dev/nvgpu", "/dev/nvhost-ctrl-gpu"].iter().any(|path| std::path::Path::new(path).exists())
}
