//! Trait objects, closures and generics. The argument sets the amount of each.

use std::collections::BTreeMap;

trait Rule {
    fn applies(&self, number: u32) -> bool;
}

struct Multiple(u32);
struct Above(u32);

impl Rule for Multiple {
    fn applies(&self, number: u32) -> bool {
        number % self.0 == 0
    }
}

impl Rule for Above {
    fn applies(&self, number: u32) -> bool {
        number > self.0
    }
}

#[inline(never)]
fn matching(rules: &[Box<dyn Rule>], number: u32) -> usize {
    rules.iter().filter(|rule| rule.applies(number)).count()
}

fn main() {
    let count: u32 = std::env::args().nth(1).and_then(|count| count.parse().ok()).unwrap_or(1);
    let rules: Vec<Box<dyn Rule>> = vec![Box::new(Multiple(3)), Box::new(Above(10)), Box::new(Multiple(5))];
    let mut words = BTreeMap::new();
    for number in 0..count {
        *words.entry("x".repeat(matching(std::hint::black_box(&rules), number))).or_insert(0) += 1;
    }
    println!("{words:?}");
}
