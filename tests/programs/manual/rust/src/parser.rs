pub fn sum(rest: &mut &str) -> Option<i64> {
    let mut value = product(rest)?;
    while take(rest, '+') {
        value += product(rest)?;
    }
    Some(value)
}

fn product(rest: &mut &str) -> Option<i64> {
    let mut value = factor(rest)?;
    while take(rest, '*') {
        value *= factor(rest)?;
    }
    Some(value)
}

fn factor(rest: &mut &str) -> Option<i64> {
    if take(rest, '(') {
        return sum(rest).filter(|_| take(rest, ')'));
    }
    let text = rest.trim_start();
    *rest = text.trim_start_matches(|next: char| next.is_ascii_digit());
    text[..text.len() - rest.len()].parse().ok()
}

fn take(rest: &mut &str, symbol: char) -> bool {
    rest.trim_start().strip_prefix(symbol).map(|after| *rest = after).is_some()
}
