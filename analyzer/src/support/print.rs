//! Printing of names and numbers by the million, where `write!` is several times slower
//! and cannot take names that are not UTF-8.

use std::io::{self, Write};

pub(crate) trait Put {
    fn put(&self, out: &mut impl Write) -> io::Result<()>;
}

/// Writes each argument in turn, and returns from the caller on an error.
macro_rules! put {
    ($out:expr, $($item:expr),+) => {{
        use $crate::support::print::Put;
        $(($item).put($out)?;)+
    }};
}

pub(crate) use put;

impl Put for [u8] {
    #[inline]
    fn put(&self, out: &mut impl Write) -> io::Result<()> {
        out.write_all(self)
    }
}

impl Put for str {
    #[inline]
    fn put(&self, out: &mut impl Write) -> io::Result<()> {
        out.write_all(self.as_bytes())
    }
}

macro_rules! put_integers {
    ($($integer:ty),+) => {$(
        impl Put for $integer {
            #[inline]
            fn put(&self, out: &mut impl Write) -> io::Result<()> {
                itoa::Buffer::new().format(*self).put(out)
            }
        }
    )+};
}

put_integers!(u32, u64, usize);
