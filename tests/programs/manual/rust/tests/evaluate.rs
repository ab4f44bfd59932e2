#[test]
fn adds() {
    assert_eq!(app::evaluate("(1 + 2)"), Some(3));
}

#[test]
fn multiplies() {
    assert_eq!(app::evaluate("2 * 3"), Some(6));
}
