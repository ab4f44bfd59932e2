use steps::{Halve, Step, Triple};

fn main() {
    let steps: [&dyn Step; 2] = std::hint::black_box([&Halve, &Triple]);
    let mut number = 27;
    while number != 1 {
        number = steps[number as usize % 2].apply(number);
    }
    if std::env::args().len() > 1 {
        std::process::abort();
    }
}
