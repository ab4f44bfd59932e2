//! The benchmark's results: a table with our targets for the terminal, and the rows of the
//! performance page, which have none.

use std::fmt;
use std::time::Duration;

use serde::Deserialize;

/// One measurement, of which less is better wherever it is compared.
#[derive(Clone, Deserialize)]
pub struct Figure {
    amount: f64,
    unit: String,
    #[serde(default)]
    peak_bytes: Option<u64>,
}

#[derive(Deserialize)]
pub struct Row {
    name: String,
    peer: Option<Figure>,
    ours: Figure,
    /// The least ratio to the peer or, without a peer, the most that our figure may be.
    target: Option<f64>,
    #[serde(default)]
    note: String,
}

impl Figure {
    pub fn new(amount: f64, unit: &str) -> Self {
        Self { amount, unit: unit.into(), peak_bytes: None }
    }

    pub fn with_peak(self, bytes: u64) -> Self {
        Self { peak_bytes: Some(bytes), ..self }
    }
}

impl From<Duration> for Figure {
    fn from(time: Duration) -> Self {
        Self::new(time.as_secs_f64() * 1e3, "ms")
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.amount, &self.unit[..]) {
            (1000.0.., "ms") => write!(out, "{:.2} s", self.amount / 1e3)?,
            (..10.0, unit) => write!(out, "{:.1} {unit}", self.amount)?,
            (_, unit) => write!(out, "{:.0} {unit}", self.amount)?,
        }
        self.peak_bytes.map_or(Ok(()), |bytes| write!(out, ", {} MB", bytes / 1_000_000))
    }
}

impl Row {
    pub const HEADING: &str =
        "| Case | Peer | profmill | Ratio | Target | Note |\n|---|--:|--:|--:|--:|---|";

    pub fn alone(name: &str, ours: impl Into<Figure>) -> Self {
        Self { name: name.into(), peer: None, ours: ours.into(), target: None, note: String::new() }
    }

    pub fn beside(name: &str, peer: impl Into<Figure>, ours: impl Into<Figure>) -> Self {
        Self { peer: Some(peer.into()), ..Self::alone(name, ours) }
    }

    /// The same, for two amounts of one `unit`.
    pub fn of_unit(name: &str, [peer, ours]: [f64; 2], unit: &str) -> Self {
        Self::beside(name, Figure::new(peer, unit), Figure::new(ours, unit))
    }

    pub fn target(self, target: impl Into<Option<f64>>) -> Self {
        Self { target: target.into(), ..self }
    }

    pub fn note(self, note: impl Into<String>) -> Self {
        Self { note: note.into(), ..self }
    }

    /// `page`, with these figures in the row of this name, if it has one.
    pub fn written_into(&self, page: &str) -> String {
        let start = format!("| {} |", self.name);
        let lines = page.lines().map(|line| match line.starts_with(&start) {
            true => self.without_target() + "\n",
            false => format!("{line}\n"),
        });
        lines.collect()
    }

    fn ratio(&self) -> Option<f64> {
        Some(self.peer.as_ref()?.amount / self.ours.amount)
    }

    fn without_target(&self) -> String {
        let peer = self.peer.as_ref().map(Figure::to_string).unwrap_or_default();
        let ratio = self.ratio().map_or(String::new(), |ratio| {
            let decimals = usize::from(ratio < 10.0) + usize::from(ratio < 2.0);
            format!("{ratio:.decimals$}x")
        });
        format!("| {} | {peer} | {} | {ratio} |", self.name, self.ours)
    }

    fn verdict(&self) -> String {
        let Some(target) = self.target else { return String::new() };
        let (words, is_met) = match self.ratio() {
            Some(ratio) => (format!("{target}x"), ratio >= target),
            None => (format!("at most {target} {}", self.ours.unit), self.ours.amount <= target),
        };
        if is_met { words } else { words + ", missed" }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {} | {} |", self.without_target(), self.verdict(), self.note)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_page_gets_the_figures_and_the_terminal_the_miss() {
        let ours = Figure::new(90.0, "ms").with_peak(80_000_000);
        let row = Row::beside("merge", Duration::from_secs(9), ours).target(160.0).note("same");
        let page = "Text\n| merge | old |\n| merge more | old |\n";
        let written = "Text\n| merge | 9.00 s | 90 ms, 80 MB | 100x |\n| merge more | old |\n";
        assert_eq!(row.written_into(page), written);
        assert_eq!(
            row.to_string(),
            "| merge | 9.00 s | 90 ms, 80 MB | 100x | 160x, missed | same |"
        );
    }

    #[test]
    fn a_figure_without_a_peer_has_an_upper_bound() {
        let verdict =
            |amount| Row::alone("start", Figure::new(amount, "ms")).target(100.0).verdict();
        assert_eq!([verdict(99.0), verdict(101.0)], ["at most 100 ms", "at most 100 ms, missed"]);
    }
}
