//! Makes the body of a timer file, from the trees of this process or from other bodies.

use core::sync::atomic::Ordering::Relaxed;

use profmill_layout::times::{Binary, Body, NO_PARENT, Names, Path};

use super::binaries;
use super::tree::{MAX_PATHS, Node};
use crate::buffer::Buffer;
use crate::error::{Error, Result};

/// A *place* is an index into [`BodyBuilder::paths`]. This bit marks that of a call which found no
/// room, and the rest is then the place of its nearest caller that did.
const PATHLESS: u32 = 1 << 31;

struct BodyBuilder<'a> {
    /// The ID, the path and the names of each.
    binaries: Buffer<[&'a [u8]; 3]>,
    paths: Buffer<Path>,
    /// A hash table of indices into `paths`, each plus one. It is never more than half full.
    table: Buffer<u32>,
    max_paths: usize,
}

/// The nodes of all trees, each after its parent.
fn nodes_below(roots: impl Iterator<Item = &'static Node>) -> Result<Buffer<&'static Node>> {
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

/// One run. `total_ns` has the time of a node with all below it.
pub fn body_of(
    roots: impl Iterator<Item = &'static Node>,
    total_ns: impl Fn(&Node) -> u64,
) -> Result<Buffer<u8>> {
    let nodes = nodes_below(roots)?;
    let mut sum = BodyBuilder::with_room_for(nodes.len() + 1)?;
    sum.add_run(&nodes, total_ns)?;
    sum.encode()
}

/// The body `stored`, plus `now`, less `earlier`. The limit on paths holds for the result too, since
/// runs that each keep to it could together pass it.
pub fn add_difference(stored: &[u8], now: &[u8], earlier: &[u8]) -> Result<Buffer<u8>> {
    let mut sum =
        BodyBuilder::with_room_for((stored.len() + now.len() + earlier.len()) / Path::SIZE)?;
    sum.add_body(stored, 1)?;
    sum.max_paths = MAX_PATHS.load(Relaxed).max(now.len() / Path::SIZE);
    sum.add_body(now, 1)?;
    sum.add_body(earlier, 1u64.wrapping_neg())?;
    sum.encode()
}

fn take<'a, const N: usize>(rest: &mut &'a [u8]) -> Result<&'a [u8; N]> {
    let (taken, left) = rest.split_first_chunk().ok_or(Error::DAMAGED)?;
    *rest = left;
    Ok(taken)
}

impl<'a> BodyBuilder<'a> {
    fn with_room_for(paths: usize) -> Result<Self> {
        let mut table = Buffer::new();
        table.resize((2 * paths).next_power_of_two(), 0)?;
        Ok(Self { binaries: Buffer::new(), paths: Buffer::new(), table, max_paths: usize::MAX })
    }

    /// Adds `body`, which may be empty, multiplied by `times`.
    fn add_body(&mut self, mut body: &'a [u8], times: u64) -> Result {
        let counts = if body.is_empty() { Body::default() } else { Body::decode(take(&mut body)?) };
        let (mut binaries, mut places) = (Buffer::new(), Buffer::new());
        for _ in 0..counts.binaries {
            let Binary { id_size, path_size } = Binary::decode(take(&mut body)?);
            let mut text = |size: u32| body.split_off(..size as usize).ok_or(Error::DAMAGED);
            binaries.push(self.binary([text(id_size)?, text(path_size)?, &[]])?)?;
        }
        let paths = body.split_off(..counts.paths as usize * Path::SIZE).ok_or(Error::DAMAGED)?;
        for &binary in binaries.iter().take(if body.is_empty() { 0 } else { usize::MAX }) {
            let Names { size } = Names::decode(take(&mut body)?);
            let names = body.split_off(..size as usize).ok_or(Error::DAMAGED)?;
            if let Some([_, _, known]) =
                self.binaries.get_mut(binary as usize).filter(|_| size != 0)
            {
                *known = names;
            }
        }
        if !body.is_empty() {
            return Err(Error::DAMAGED);
        }
        let look_up =
            |table: &[u32], at: u32| table.get(at as usize).copied().ok_or(Error::DAMAGED);
        for path in paths.as_chunks().0.iter().map(Path::decode) {
            let is_program = path.parent == NO_PARENT;
            let parent = if is_program { NO_PARENT } else { look_up(&places, path.parent)? };
            let place = self.place(parent, look_up(&binaries, path.binary)?, path.offset)?;
            let figures = [path.calls, path.self_ns, path.pathless_calls];
            self.add(place, figures.map(|figure| figure.wrapping_mul(times)))?;
            places.push(place)?;
        }
        Ok(())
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

    fn binary(&mut self, binary @ [id, ..]: [&'a [u8]; 3]) -> Result<u32> {
        let index = self.binaries.iter().position(|&[known, ..]| known == id);
        if index.is_none() {
            self.binaries.push(binary)?;
        }
        Ok(index.unwrap_or(self.binaries.len() - 1) as u32)
    }

    /// The place of a function below `parent`.
    fn place(&mut self, parent: u32, binary: u32, offset: u64) -> Result<u32> {
        let path = Path { parent, binary, offset, ..Path::default() };
        let slot = self.slot(&path);
        if let Some(index) = self.index_at(slot) {
            return Ok(index);
        }
        if self.paths.len() >= self.max_paths && parent != NO_PARENT {
            return Ok(parent | PATHLESS);
        }
        self.paths.push(path)?;
        *self.table.get_mut(slot).ok_or(Error::OUT_OF_MEMORY)? = self.paths.len() as u32;
        Ok(self.paths.len() as u32 - 1)
    }

    /// Figures wrap around, so adding the negation of one subtracts it.
    fn add(&mut self, place: u32, [calls, self_ns, pathless_calls]: [u64; 3]) -> Result {
        let path = self.paths.get_mut((place & !PATHLESS) as usize).ok_or(Error::OUT_OF_MEMORY)?;
        let counter =
            if place & PATHLESS == 0 { &mut path.calls } else { &mut path.pathless_calls };
        *counter = counter.wrapping_add(calls);
        path.self_ns = path.self_ns.wrapping_add(self_ns);
        path.pathless_calls = path.pathless_calls.wrapping_add(pathless_calls);
        Ok(())
    }

    fn add_run(&mut self, nodes: &[&'static Node], total_ns: impl Fn(&Node) -> u64) -> Result {
        let own = binaries::program();
        let mut latest = (own, self.binary([own.id, own.path, own.names])?);
        let program = self.place(NO_PARENT, latest.1, 0)?;
        self.add(program, [1, 0, 0])?;
        for node in nodes {
            let pathless_calls = node.pathless_calls.load(Relaxed);
            let Some(parent) = node.parent.get() else {
                node.place.store(program, Relaxed);
                self.add(program, [0, 0, pathless_calls])?;
                continue;
            };
            let (above, time) = (parent.place.load(Relaxed), total_ns(node));
            let (place, calls) = match node.binary.get() {
                None => (node.catcher_or_frame().place.load(Relaxed), 0),
                Some(binary) => {
                    if !core::ptr::eq(binary, latest.0) {
                        latest = (binary, self.binary([binary.id, binary.path, binary.names])?);
                    }
                    let offset = binary.offset_of(node.function.load(Relaxed));
                    (self.place(above, latest.1, offset)?, node.calls.load(Relaxed))
                }
            };
            node.place.store(place, Relaxed);
            self.add(place, [calls, time, pathless_calls])?;
            self.add(above, [0, time.wrapping_neg(), 0])?;
        }
        Ok(())
    }

    fn encode(&self) -> Result<Buffer<u8>> {
        let counts = Body { binaries: self.binaries.len() as u32, paths: self.paths.len() as u32 };
        let mut body = Buffer::copy_of(&counts.encode())?;
        for [id, path, _] in self.binaries.iter() {
            body.extend(
                &Binary { id_size: id.len() as u32, path_size: path.len() as u32 }.encode(),
            )?;
            body.extend(id)?;
            body.extend(path)?;
        }
        for path in self.paths.iter() {
            // Self time is the total less that of the callees. That is negative for a program, which
            // has no total, and can be slightly so for the caller of very short calls.
            let figures = [path.calls, path.self_ns, path.pathless_calls];
            let [calls, self_ns, pathless_calls] = figures.map(|it| (it as i64).max(0) as u64);
            body.extend(&Path { calls, self_ns, pathless_calls, ..*path }.encode())?;
        }
        if self.binaries.iter().any(|[.., names]| !names.is_empty()) {
            for [.., names] in self.binaries.iter() {
                body.extend(&Names { size: names.len() as u32 }.encode())?;
                body.extend(names)?;
            }
        }
        Ok(body)
    }
}
