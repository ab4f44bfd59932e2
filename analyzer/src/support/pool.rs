//! rayon, for the code that is in the page's first load. WebAssembly has one thread, so there
//! these are the standard iterators, and the module is spared rayon's code.

#[cfg(not(target_family = "wasm"))]
pub(crate) use rayon::{current_num_threads, join, prelude};

#[cfg(target_family = "wasm")]
pub(crate) use self::one_thread::*;

#[cfg(target_family = "wasm")]
mod one_thread {
    pub(crate) const fn current_num_threads() -> usize {
        1
    }

    pub(crate) fn join<A, B>(a: impl FnOnce() -> A, b: impl FnOnce() -> B) -> (A, B) {
        (a(), b())
    }

    pub(crate) mod prelude {
        use std::slice::{Chunks, Iter, IterMut};

        pub(crate) trait AsIfParallelSlice<T>: AsRef<[T]> + AsMut<[T]> {
            fn par_iter(&self) -> Iter<'_, T> {
                self.as_ref().iter()
            }

            fn par_iter_mut(&mut self) -> IterMut<'_, T> {
                self.as_mut().iter_mut()
            }

            fn par_chunks(&self, size: usize) -> Chunks<'_, T> {
                self.as_ref().chunks(size)
            }

            fn par_chunk_by_mut<'a>(
                &'a mut self,
                is_same: impl Fn(&T, &T) -> bool,
            ) -> impl Iterator<Item = &'a mut [T]>
            where
                T: 'a,
            {
                self.as_mut().chunk_by_mut(is_same)
            }

            fn par_sort_unstable_by_key<K: Ord>(&mut self, key: impl Fn(&T) -> K) {
                self.as_mut().sort_unstable_by_key(key);
            }
        }

        impl<T> AsIfParallelSlice<T> for [T] {}

        pub(crate) trait AsIfParallel: IntoIterator + Sized {
            fn into_par_iter(self) -> Self::IntoIter {
                self.into_iter()
            }

            fn with_min_len(self, _: usize) -> Self {
                self
            }

            fn flat_map_iter<I: IntoIterator>(
                self,
                each: impl Fn(Self::Item) -> I,
            ) -> impl Iterator<Item = I::Item> {
                self.into_iter().flat_map(each)
            }
        }

        impl<I: IntoIterator> AsIfParallel for I {}
    }
}
