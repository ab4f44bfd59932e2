pub trait Step {
    fn apply(&self, number: u64) -> u64;
}

pub struct Halve;
pub struct Triple;

impl Step for Halve {
    fn apply(&self, number: u64) -> u64 {
        number / 2
    }
}

impl Step for Triple {
    fn apply(&self, number: u64) -> u64 {
        3 * number + 1
    }
}
