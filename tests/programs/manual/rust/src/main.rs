fn main() {
    let value = std::env::args().nth(1).and_then(|text| app::evaluate(&text));
    println!("{}", value.expect("usage: app EXPRESSION"));
}
