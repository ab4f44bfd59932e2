//! Counts values in the running program.
//!
//! A record points at one list of nodes per site. Lists only ever grow, by compare-and-swap, and
//! nodes are never freed, so any thread or signal handler can walk them at any time. Counts are
//! plain loads and stores, like the compiler's own counters.

use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use core::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

use profmill_layout::MAX_VALUES_PER_SITE;

use super::Entry;
use crate::arena;
use crate::buffer::Buffer;
use crate::error::Result;
use crate::module::Module;

/// compiler-rt's limit where the compiler allocated the sites.
const DEFAULT_VALUES_PER_SITE: usize = 24;

/// How many values a site keeps, or zero for the default.
pub static VALUES_PER_SITE: AtomicUsize = AtomicUsize::new(0);
/// Where a record points at its sites, or zero until the layout is known.
static SITES_FIELD: AtomicUsize = AtomicUsize::new(0);

/// Valid when all zero.
#[repr(C)]
pub struct ValueNode {
    /// First, so that walking a list is one load per node.
    next: ValueLink,
    value: AtomicU64,
    count: AtomicU64,
    /// How much of `count` files hold already.
    written: AtomicU64,
}

#[repr(transparent)]
struct ValueLink(AtomicPtr<ValueNode>);

impl ValueLink {
    #[inline(always)]
    fn node(&self) -> Option<&'static ValueNode> {
        // SAFETY: a link is null or points into the arena.
        unsafe { self.0.load(Acquire).as_ref() }
    }
}

/// # Safety
/// `record` is one of this module's records, and `field` the offset of its pointer to the sites.
#[inline(always)]
unsafe fn sites_pointer(record: *const u8, field: usize) -> &'static AtomicPtr<ValueLink> {
    // SAFETY: records are aligned, writable and static, and all writes to this field are atomic.
    unsafe { AtomicPtr::from_ptr(record.add(field).cast_mut().cast()) }
}

/// Adds `count` sightings of `value`.
///
/// # Safety
/// `record` is one of this module's records, and has a site numbered `site`.
#[inline(always)]
pub unsafe fn observe(value: u64, record: *const u8, site: u32, count: u64) {
    let field = SITES_FIELD.load(Relaxed);
    // SAFETY: the caller vouches for `record` and `site`, and `field` fits the records.
    unsafe {
        if field != 0
            && let Some(sites) = NonNull::new(sites_pointer(record, field).load(Acquire))
        {
            count_at(sites.add(site as usize).as_ref(), value, count);
        } else {
            observe_first(value, record, site, count);
        }
    }
}

/// The same, for callers that are not worth a copy of it.
///
/// # Safety
/// As for [`observe`].
#[inline(never)]
pub unsafe fn observe_many(value: u64, record: *const u8, site: u32, count: u64) {
    if count != 0 {
        // SAFETY: the caller vouches for the arguments.
        unsafe { observe(value, record, site, count) }
    }
}

/// Settles the layout, and allocates the sites if the compiler did not.
///
/// # Safety
/// As for [`observe`].
#[cold]
#[inline(never)]
unsafe fn observe_first(value: u64, record: *const u8, site: u32, count: u64) {
    let Ok(Module { shape, .. }) = Module::own() else { return };
    let field = shape.record.values_pointer;
    SITES_FIELD.store(field, Relaxed);
    // SAFETY: the caller vouches for `record`, and inference for its layout.
    let (pointer, bytes) = unsafe {
        (sites_pointer(record, field), core::slice::from_raw_parts(record, shape.record.stride))
    };
    if pointer.load(Acquire).is_null() {
        let Some(sites) = arena::allocate(shape.sites(bytes).total()) else { return };
        _ = pointer.compare_exchange(ptr::null_mut(), sites.as_ptr().cast(), AcqRel, Acquire);
        _ = VALUES_PER_SITE.compare_exchange(0, MAX_VALUES_PER_SITE, Relaxed, Relaxed);
    }
    // SAFETY: the caller vouches for the arguments.
    unsafe { observe_many(value, record, site, count) };
}

#[inline(always)]
fn count_at(site: &ValueLink, value: u64, count: u64) {
    let Some(mut node) = site.node() else { return append(site, value, count) };
    let mut length = 0;
    let (mut rarest, mut rarest_count) = (node, u64::MAX);
    // Testing at the bottom saves a jump for each node, which the optimizer would not for size.
    loop {
        let seen = node.count.load(Relaxed);
        if node.value.load(Relaxed) == value {
            return node.count.store(seen.wrapping_add(count), Relaxed);
        }
        if seen < rarest_count {
            (rarest, rarest_count) = (node, seen);
        }
        length += 1;
        let Some(next) = node.next.node() else { break };
        node = next;
    }
    let limit = match VALUES_PER_SITE.load(Relaxed) {
        0 => DEFAULT_VALUES_PER_SITE,
        chosen => chosen,
    };
    if length < limit {
        append(&node.next, value, count);
    } else if rarest_count > count {
        // On a full site a new value wears the rarest one down, so that frequent values stay.
        rarest.count.store(rarest_count - count, Relaxed);
    } else {
        rarest.start(value, count);
    }
}

#[cold]
#[inline(never)]
fn append(end: &ValueLink, value: u64, count: u64) {
    let Some(memory) = arena::allocate(size_of::<ValueNode>() / 8) else { return };
    let fresh = memory.cast::<ValueNode>();
    // SAFETY: the memory is zeroed, aligned, large enough and never freed.
    unsafe { fresh.as_ref() }.start(value, count);
    if end.0.compare_exchange(ptr::null_mut(), fresh.as_ptr(), AcqRel, Acquire).is_err() {
        // Another thread added a node, perhaps for this very value.
        count_at(end, value, count);
    }
}

impl ValueNode {
    #[inline(always)]
    fn start(&self, value: u64, count: u64) {
        self.value.store(value, Relaxed);
        self.count.store(count, Relaxed);
        self.written.store(0, Relaxed);
    }
}

/// Visits every node, with the index of its record and of its site.
#[inline(always)]
fn visit(
    module: &Module,
    mut visitor: impl FnMut(&'static ValueNode, u32, u32) -> Result,
) -> Result {
    let (stride, field) = (module.shape.record.stride, module.shape.record.values_pointer);
    for (index, sites) in module.value_sites() {
        // SAFETY: this is one of the module's records, and it has this many sites or none.
        let heads = unsafe {
            let heads = sites_pointer(module.records.as_ptr().add(index * stride), field);
            let Some(heads) = NonNull::new(heads.load(Acquire)) else { continue };
            core::slice::from_raw_parts(heads.as_ptr(), sites.total())
        };
        let mut site = 0;
        while let Some(mut link) = heads.get(site) {
            while let Some(node) = link.node() {
                visitor(node, index as u32, site as u32)?;
                link = &node.next;
            }
            site += 1;
        }
    }
    Ok(())
}

/// The values that no file holds yet.
#[inline(never)]
pub fn unwritten(module: &Module) -> Result<Buffer<Entry>> {
    let mut entries = Buffer::new();
    // No value has been seen before this is set.
    if SITES_FIELD.load(Relaxed) != 0 {
        entries.reserve(arena::bytes_given() / size_of::<ValueNode>())?;
        visit(module, |node, record, site| {
            let value = node.value.load(Relaxed);
            match node.count.load(Relaxed).saturating_sub(node.written.load(Relaxed)) {
                0 => Ok(()),
                count => entries.push(Entry { record, site, value, count, node: Some(node) }),
            }
        })?;
    }
    Ok(entries)
}

pub fn mark_written(entries: &[Entry]) {
    for entry in entries {
        if let Some(node) = entry.node {
            node.written.fetch_add(entry.count, Relaxed);
        }
    }
}

pub fn mark_all_unwritten(module: &Module) {
    change_all(module, |node| node.written.store(0, Relaxed));
}

/// Marks all values as not seen.
pub fn reset(module: &Module) {
    change_all(module, |node| node.start(node.value.load(Relaxed), 0));
}

#[inline(never)]
fn change_all(module: &Module, change: fn(&ValueNode)) {
    _ = visit(module, |node, _, _| {
        change(node);
        Ok(())
    });
}

/// The size that stands for `size`: itself up to 8 and at powers of two, else one for each gap.
#[inline(always)]
pub fn size_bucket(size: u64) -> u64 {
    match size {
        513.. => 513,
        _ if size <= 8 || size.is_power_of_two() => size,
        _ => (1 << (size | 1).ilog2()) + 1,
    }
}
