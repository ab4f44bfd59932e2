//! The program behind the viewer's example: a calculator, and a count of words.

use std::collections::BTreeMap;

mod lexer {
    #[derive(Clone, Debug, PartialEq)]
    pub enum Token {
        Number(i64),
        Variable(String),
        Sign(char),
    }

    pub fn tokens(source: &str) -> Vec<Token> {
        source.split_whitespace().map(token).collect()
    }

    fn token(word: &str) -> Token {
        match (word.parse(), word.chars().next()) {
            (Ok(number), _) => Token::Number(number),
            (_, Some(sign)) if sign.is_ascii_punctuation() => Token::Sign(sign),
            _ => Token::Variable(word.to_owned()),
        }
    }
}

mod tree {
    pub type Variables = std::collections::BTreeMap<String, i64>;

    pub trait Node {
        fn value(&self, variables: &Variables) -> i64;
    }

    pub struct Number(pub i64);
    pub struct Variable(pub String);
    pub struct Operation(pub fn(i64, i64) -> i64, pub Box<dyn Node>, pub Box<dyn Node>);

    impl Node for Number {
        fn value(&self, _: &Variables) -> i64 {
            self.0
        }
    }

    impl Node for Variable {
        fn value(&self, variables: &Variables) -> i64 {
            variables.get(&self.0).copied().unwrap_or(0)
        }
    }

    impl Node for Operation {
        fn value(&self, variables: &Variables) -> i64 {
            self.0(self.1.value(variables), self.2.value(variables))
        }
    }
}

mod parser {
    use crate::lexer::Token;
    use crate::tree::{Node, Number, Operation, Variable};

    /// Reads prefix notation, such as `+ a * b 2`.
    pub fn parse(tokens: &mut impl Iterator<Item = Token>) -> Box<dyn Node> {
        match tokens.next().expect("an operand") {
            Token::Number(number) => Box::new(Number(number)),
            Token::Variable(name) => Box::new(Variable(name)),
            Token::Sign(sign) => Box::new(Operation(operator(sign), parse(tokens), parse(tokens))),
        }
    }

    fn operator(sign: char) -> fn(i64, i64) -> i64 {
        match sign {
            '+' => i64::wrapping_add,
            '*' => i64::wrapping_mul,
            _ => i64::rem_euclid,
        }
    }
}

fn calculate(source: &str, variables: &[(&str, i64)]) -> i64 {
    let variables = variables.iter().map(|&(name, value)| (name.to_owned(), value)).collect();
    parser::parse(&mut lexer::tokens(source).into_iter()).value(&variables)
}

fn primes(limit: i64) -> usize {
    let divides = |n, d| calculate("% number divisor", &[("number", n), ("divisor", d)]) == 0;
    (2..limit).filter(|&n| !(2..=n.isqrt()).any(|d| divides(n, d))).count()
}

fn fibonacci(steps: usize) -> i64 {
    let next = |a, b| calculate("% + * a 1 b 1000000007", &[("a", a), ("b", b)]);
    (0..steps).fold((0, 1), |(a, b), _| (b, next(a, b))).0
}

fn words(copies: usize) -> usize {
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    for word in include_str!("calc.rs").repeat(copies).split(|c: char| !c.is_alphabetic()) {
        *counts.entry(word.to_lowercase()).or_default() += 1;
    }
    counts.len()
}

fn main() {
    match std::env::args().nth(1).as_deref() {
        Some("primes") => println!("{}", primes(3_000)),
        Some("fibonacci") => println!("{}", fibonacci(20_000)),
        _ => println!("{}", words(20)),
    }
}
