mod parser;

/// Works out an expression such as `(1 + 2) * 3`.
pub fn evaluate(mut text: &str) -> Option<i64> {
    parser::sum(&mut text).filter(|_| text.trim().is_empty())
}
