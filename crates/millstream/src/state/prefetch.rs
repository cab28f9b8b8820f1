//! Asking the processor for memory before it is needed.

/// How many events ahead to ask. It is about as many as can be worked through during one cache miss.
pub(crate) const AHEAD: usize = 16;

#[inline]
#[allow(unsafe_code, reason = "keyed-sum runs about a tenth faster")]
pub(crate) fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch of any address reads nothing.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
    }
}

/// Asks for each cache line of `value`.
#[inline]
pub(super) fn prefetch_all<T>(value: &T) {
    let (start, size) = (std::ptr::from_ref(value).cast::<u8>(), size_of::<T>());
    (0..size).step_by(64).chain(size.checked_sub(1)).for_each(|offset| prefetch(start.wrapping_add(offset)));
}
