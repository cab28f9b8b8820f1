//! Settings for the allocator.

/// Keeps freed buffers for the next commit. glibc would hand each back to the kernel, and faulting them in again took
/// a seventh of the worker's time on a Kafka backlog.
///
/// It also has threads share a few arenas. With glibc's eight for each core, a shard that moves or a fold mostly gets
/// another arena than the last, and each arena in turn grows to the largest need and stays so.
#[allow(unsafe_code, reason = "a call into C")]
pub(crate) fn keep_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointer, and `main` calls this before there is another thread.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 8 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 32 << 20);
        if std::env::var_os("MALLOC_ARENA_MAX").is_none() {
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            libc::mallopt(libc::M_ARENA_MAX, cores.clamp(2, 8) as libc::c_int);
        }
    }
}
