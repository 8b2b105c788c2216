//! Hints to the processor and the kernel, for large tables that are read at random.

use std::sync::atomic::{AtomicU32, AtomicU64};

#[inline]
pub fn prefetch<T>(_address: *const T) {
    // SAFETY: a prefetch reads nothing that the program can see, and SSE is part of x86-64.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch(_address.cast(), std::arch::x86_64::_MM_HINT_T0)
    };
}

/// Random access to a large table spends much of its time on address translation, unless the pages are huge.
pub fn prefer_huge_pages<T>(_table: &Vec<T>) {
    #[cfg(target_os = "linux")]
    if let bytes @ 4_000_000.. = size_of::<T>() * _table.capacity() {
        let offset = _table.as_ptr() as usize % 4096;
        // SAFETY: this advice changes no content, and the range is within the pages of the allocation.
        unsafe {
            libc::madvise(_table.as_ptr().byte_sub(offset).cast_mut().cast(), offset + bytes, libc::MADV_HUGEPAGE)
        };
    }
}

/// The kernel clears each new page for the thread that first writes it, which is worth sharing.
pub fn extend_with_zeros(words: &mut Vec<u64>, len: usize, threads: usize) {
    const HUGE_PAGE: usize = 1 << 18;
    let more = len - words.len();
    words.reserve(more);
    prefer_huge_pages(words);
    let pages = words.spare_capacity_mut()[..more].chunks_mut(HUGE_PAGE).collect();
    crate::threads::map(threads, pages, |page| page.fill(std::mem::MaybeUninit::new(0)));
    // SAFETY: every new word has just been written.
    unsafe { words.set_len(len) };
}

pub fn atomic_u64(words: &mut [u64]) -> &[AtomicU64] {
    const { assert!(align_of::<u64>() == align_of::<AtomicU64>()) };
    // SAFETY: the two types have one layout, and the exclusive borrow lasts as long as the result.
    unsafe { &*(std::ptr::from_mut(words) as *const [AtomicU64]) }
}

pub fn atomic_u32(words: &mut [u32]) -> &[AtomicU32] {
    // SAFETY: as above.
    unsafe { &*(std::ptr::from_mut(words) as *const [AtomicU32]) }
}
