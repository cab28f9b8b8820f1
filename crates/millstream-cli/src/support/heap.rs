//! Settings for the allocator.

/// Keeps freed buffers for the next commit. glibc would hand each back to the kernel, and faulting them in again took
/// a seventh of the worker's time on a Kafka backlog.
#[allow(unsafe_code, reason = "a call into C")]
pub(crate) fn keep_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointer, and `main` calls this before there is another thread.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 8 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 32 << 20);
    }
}
