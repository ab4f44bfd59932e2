pub const LIMIT: u32 = 10;

pub type Small = u8;

macro_rules! doubled {
    ($value:expr) => {
        $value * 2
    };
}

const fn base() -> u32 {
    3
}

pub static BASE: u32 = base();

/// ```
/// assert_eq!(calc::add(0, 7), 7);
/// ```
pub fn add(a: u32, b: u32) -> u32 {
    if a > LIMIT {
        return LIMIT;
    }
    a + b
}

pub fn mul(a: u32, b: u32) -> u32 {
    a * b
}

pub fn twice<T: Into<u32>>(value: T) -> u32 {
    doubled!(value.into())
}

pub fn unused() -> u32 {
    5
}

pub fn line() -> u32 {
    line!()
}

/// ```should_panic
/// calc::first::<u8>(&[]);
/// ```
pub fn first<T: Copy>(all: &[T]) -> T {
    all[0]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small() {
        assert_eq!(add(1, 1), 2);
    }

    #[test]
    fn big() {
        assert_eq!(add(11, 1), 10);
    }

    #[test]
    fn times() {
        assert_eq!(mul(2, 3), twice(3_u8));
    }

    #[test]
    fn constants() {
        assert_eq!((BASE, size_of::<Small>()), (3, 1));
    }

    #[test]
    fn place() {
        assert_eq!(line(), 40);
    }
}
