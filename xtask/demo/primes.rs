//! The program that `cargo xtask demo` profiles: it counts twin primes below its argument.

fn divides(divisor: u64, number: u64) -> bool {
    number % divisor == 0
}

fn is_prime(number: u64) -> bool {
    let mut divisor = 2;
    while divisor * divisor <= number {
        if divides(divisor, number) {
            return false;
        }
        divisor += 1;
    }
    number > 1
}

fn is_twin_prime(number: u64) -> bool {
    is_prime(number) && is_prime(number + 2)
}

fn main() {
    let limit: u64 = std::env::args().nth(1).and_then(|limit| limit.parse().ok()).expect("a limit");
    let twins = (0..limit).filter(|&number| is_twin_prime(number)).count();
    println!("{twins} twin primes below {limit}");
}
