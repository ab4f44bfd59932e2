fn serve() {
    println!("{}", calc::add(2, 2));
    _ = std::io::stdin().read_line(&mut String::new());
}

fn main() {
    match std::env::args().nth(1) {
        Some(_) => serve(),
        None => println!("{}", calc::mul(4, 5)),
    }
}
