//! The body of a timer file: what the file had, plus the trees of this process.

use core::sync::atomic::Ordering::Relaxed;

use profmill_layout::times::{Binary, Body, NO_PARENT, Path};

use super::binaries::{self, NOWHERE};
use super::tree::{MAX_PATHS, Node};
use crate::buffer::Buffer;
use crate::error::{Error, Result};

/// Set in a node's `place` if it found no room, and the rest is the place of a caller.
const FOLDED: u32 = 1 << 31;

pub struct Sum<'a> {
    /// The ID and the path of each.
    binaries: Buffer<(&'a [u8], &'a [u8])>,
    paths: Buffer<Path>,
    /// A hash table of indices into `paths`, each plus one. It is never more than half full.
    table: Buffer<u32>,
    max_paths: usize,
}

/// The nodes of all trees, each after its parent.
pub fn nodes_below(roots: impl Iterator<Item = &'static Node>) -> Result<Buffer<&'static Node>> {
    let mut nodes = Buffer::new();
    roots.into_iter().try_for_each(|root| nodes.push(root))?;
    let mut next = 0;
    while let Some(&node) = nodes.get(next) {
        let [left, right] = &node.siblings;
        for relative in [&node.children, left, right].into_iter().filter_map(|link| link.get()) {
            nodes.push(relative)?;
        }
        next += 1;
    }
    Ok(nodes)
}

fn take<'a, const N: usize>(rest: &mut &'a [u8]) -> Result<&'a [u8; N]> {
    let (taken, left) = rest.split_first_chunk().ok_or(Error::Damaged)?;
    *rest = left;
    Ok(taken)
}

impl<'a> Sum<'a> {
    /// Starts from `body`, which may be empty, with room for `more` paths.
    pub fn new(mut body: &'a [u8], more: usize) -> Result<Self> {
        let counts = if body.is_empty() { Body::default() } else { Body::decode(take(&mut body)?) };
        let (binaries, paths, table) = (Buffer::new(), Buffer::new(), Buffer::new());
        let mut sum = Self { binaries, paths, table, max_paths: MAX_PATHS.load(Relaxed).max(more) };
        for _ in 0..counts.binaries {
            let Binary { id_size, path_size } = Binary::decode(take(&mut body)?);
            let mut text = |size: u32| body.split_off(..size as usize).ok_or(Error::Damaged);
            sum.binaries.push((text(id_size)?, text(path_size)?))?;
        }
        if body.len() != counts.paths as usize * Path::SIZE {
            return Err(Error::Damaged);
        }
        sum.table.resize((2 * (counts.paths as usize + more)).next_power_of_two(), 0)?;
        for (path, index) in body.as_chunks().0.iter().map(Path::decode).zip(0..) {
            let has_place = path.parent == NO_PARENT || path.parent < index;
            if !has_place || path.binary >= counts.binaries {
                return Err(Error::Damaged);
            }
            sum.insert(sum.slot(&path), path)?;
        }
        Ok(sum)
    }

    /// Where `table` has the path that leads where `path` does, or would have it.
    fn slot(&self, path: &Path) -> usize {
        let key = |path: &Path| (path.parent, path.binary, path.offset);
        let mixed = (u64::from(path.parent) << 32 | u64::from(path.binary)).rotate_left(61);
        let mut hash = ((mixed ^ path.offset).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize;
        loop {
            hash &= self.table.len().wrapping_sub(1);
            match self.index_at(hash).and_then(|index| self.paths.get(index as usize)) {
                Some(other) if key(other) != key(path) => hash += 1,
                _ => return hash,
            }
        }
    }

    fn index_at(&self, slot: usize) -> Option<u32> {
        self.table.get(slot)?.checked_sub(1)
    }

    fn insert(&mut self, slot: usize, path: Path) -> Result<u32> {
        self.paths.push(path)?;
        if let Some(entry) = self.table.get_mut(slot) {
            *entry = self.paths.len() as u32;
        }
        Ok(self.paths.len() as u32 - 1)
    }

    fn binary(&mut self, binary: &binaries::Binary) -> Result<u32> {
        let index = self.binaries.iter().position(|&(id, _)| id == binary.id);
        if index.is_none() {
            self.binaries.push((binary.id, binary.path))?;
        }
        Ok(index.unwrap_or(self.binaries.len() - 1) as u32)
    }

    /// The place of a function below `parent`. Different runs can fill a file past the limit too.
    fn place(&mut self, parent: u32, binary: u32, offset: usize) -> Result<u32> {
        let path = Path { parent, binary, offset: offset as u64, ..Path::default() };
        let slot = self.slot(&path);
        match self.index_at(slot) {
            Some(index) => Ok(index),
            None if self.paths.len() < self.max_paths || parent == NO_PARENT => {
                self.insert(slot, path)
            }
            None => Ok(parent | FOLDED),
        }
    }

    fn at(&mut self, place: u32) -> Result<&mut Path> {
        self.paths.get_mut((place & !FOLDED) as usize).ok_or(Error::OutOfMemory)
    }

    /// Adds one run. `total_ns` has the time of a node with all below it.
    pub fn add(&mut self, nodes: &[&'static Node], total_ns: impl Fn(&Node) -> u64) -> Result {
        let mut latest = (binaries::program(), self.binary(binaries::program())?);
        let program = self.place(NO_PARENT, latest.1, 0)?;
        self.at(program)?.calls += 1;
        for node in nodes {
            let Some(parent) = node.parent.get() else {
                node.place.store(program, Relaxed);
                self.at(program)?.folded_calls += node.folded_calls.load(Relaxed);
                continue;
            };
            let above = parent.place.load(Relaxed);
            let (place, calls) = match node.binary.get() {
                None => (node.catcher_or_frame().place.load(Relaxed), 0),
                Some(binary) => {
                    if !core::ptr::eq(binary, latest.0) {
                        latest = (binary, self.binary(binary)?);
                    }
                    let is_placed = !core::ptr::eq(binary, &NOWHERE);
                    let offset = node.function.load(Relaxed).wrapping_sub(binary.bias);
                    let offset = if is_placed { offset } else { 0 };
                    (self.place(above, latest.1, offset)?, node.calls.load(Relaxed))
                }
            };
            node.place.store(place, Relaxed);
            let (path, time) = (self.at(place)?, total_ns(node));
            *if place & FOLDED == 0 { &mut path.calls } else { &mut path.folded_calls } += calls;
            path.folded_calls += node.folded_calls.load(Relaxed);
            path.self_ns = path.self_ns.wrapping_add(time);
            let caller = self.at(above)?;
            caller.self_ns = caller.self_ns.wrapping_sub(time);
        }
        Ok(())
    }

    pub fn encode(&self) -> Result<Buffer<u8>> {
        let counts = Body { binaries: self.binaries.len() as u32, paths: self.paths.len() as u32 };
        let mut body = Buffer::copy_of(&counts.encode())?;
        for (id, path) in self.binaries.iter() {
            body.extend(
                &Binary { id_size: id.len() as u32, path_size: path.len() as u32 }.encode(),
            )?;
            body.extend(id)?;
            body.extend(path)?;
        }
        for path in self.paths.iter() {
            // Below zero are programs, and by a little the callers of very short calls.
            let self_ns = (path.self_ns as i64).max(0) as u64;
            body.extend(&Path { self_ns, ..*path }.encode())?;
        }
        Ok(body)
    }
}
