//! Colour for terminals.

use std::io::{self, Write};

use anstyle::{AnsiColor, Color, Style};

/// Whether to use colour.
#[derive(Clone, Copy)]
pub(super) struct Paint(pub bool);

pub(super) const PLAIN: Style = Style::new();
pub(super) const HEADING: Style = AnsiColor::Cyan.on_default();
pub(super) const GOOD: Style = AnsiColor::Green.on_default();
pub(super) const FAIR: Style = AnsiColor::Yellow.on_default();
pub(super) const POOR: Style = AnsiColor::Red.on_default();
pub(super) const MIXED: Style = AnsiColor::Magenta.on_default();
pub(super) const MISSED: Style = PLAIN.bg_color(Some(Color::Ansi(AnsiColor::Red)));
pub(super) const EXPANDED: Style = PLAIN.bg_color(Some(Color::Ansi(AnsiColor::Cyan)));

impl Paint {
    pub fn write(
        self,
        style: Style,
        text: impl AsRef<[u8]>,
        out: &mut impl Write,
    ) -> io::Result<()> {
        if !self.0 || style == PLAIN || text.as_ref().is_empty() {
            return out.write_all(text.as_ref());
        }
        style.write_to(out)?;
        out.write_all(text.as_ref())?;
        style.write_reset_to(out)
    }
}
