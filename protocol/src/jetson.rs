//! NVIDIA's Jetson boards, on which CUPTI works only for root.

/// Whether the GPU is a Jetson board's own.
pub fn is_jetson() -> bool {
    ["/dev/nvgpu", "/dev/nvhost-ctrl-gpu"].iter().any(|path| std::path::Path::new(path).exists())
}
