//! Drawing a diagnostic. ariadne indexes every line it is given, so it gets only short excerpts.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use ariadne::{Color, Config, IndexType, Report, ReportKind};

use super::{Diagnostic, Label, Severity, Source};

/// A line is cut off this many bytes from a label.
const CONTEXT: usize = 160;
/// Labels this close share an excerpt, and no label is drawn longer.
const REACH: usize = 4000;

/// ariadne numbers an excerpt's margin from 1, so empty lines stand in for those before it, up to this many.
const MAX_PADDING: usize = 1 << 22;

/// A few lines of a source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Excerpt {
    name: String,
    number: usize,
}

impl fmt::Display for Excerpt {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}

impl Label {
    /// The range to underline, and the range to show around it.
    fn drawn(&self) -> (Range<usize>, Range<usize>) {
        let text = &self.source.text;
        // The end of the input is shown on its last line.
        let last = text.strip_suffix('\n').unwrap_or(text).len();
        let start = text.floor_char_boundary(self.range.start.min(last));
        let end = text.floor_char_boundary(self.range.end.clamp(start, last.min(start + REACH)));
        let from = text.floor_char_boundary(start.saturating_sub(CONTEXT));
        let to = text.floor_char_boundary(end + CONTEXT);
        let from = text[from..start].rfind('\n').map_or(from, |newline| from + newline + 1);
        let to = text[end..to].find('\n').map_or(to, |newline| end + newline + 1);
        (start..end, from..to)
    }
}

impl Diagnostic {
    /// The report as a terminal shows it, ending in a newline.
    pub fn render(&self, colour: bool) -> String {
        let (kind, main_colour) = match self.severity {
            Severity::Error => (ReportKind::Error, Color::Red),
            Severity::Warning => (ReportKind::Warning, Color::Yellow),
        };
        let mut windows: Vec<(&Arc<Source>, Range<usize>)> = Vec::new();
        let mut placed = Vec::new();
        for label in &self.labels {
            let (range, shown) = label.drawn();
            let near = windows.iter().position(|(source, window)| {
                Arc::ptr_eq(source, &label.source)
                    && shown.start < window.end + REACH
                    && window.start < shown.end + REACH
            });
            let number = near.unwrap_or_else(|| {
                windows.push((&label.source, shown.clone()));
                windows.len() - 1
            });
            let window = &mut windows[number].1;
            *window = window.start.min(shown.start)..window.end.max(shown.end);
            placed.push((number, range));
        }
        let lines_before: Vec<usize> =
            windows.iter().map(|(source, window)| source.line_column(window.start).0 - 1).collect();
        let padding = |number: usize| lines_before[number].min(MAX_PADDING);
        let span = |(number, range): &(usize, Range<usize>)| {
            let (source, window) = &windows[*number];
            let excerpt = Excerpt { name: source.name.clone(), number: *number };
            let start = padding(*number) + range.start - window.start;
            (excerpt, start..start + range.len())
        };
        let nowhere = (Excerpt { name: String::new(), number: 0 }, 0..0);
        let mut report = Report::build(kind, placed.first().map_or(nowhere, span))
            .with_config(Config::new().with_color(colour).with_index_type(IndexType::Byte))
            .with_message(&self.message);
        for (index, (label, place)) in self.labels.iter().zip(&placed).enumerate() {
            // ariadne underlines only the labels that have a message.
            let text = if label.text.is_empty() { "here" } else { &label.text };
            let colour = if index == 0 { main_colour } else { Color::Blue };
            report.add_label(ariadne::Label::new(span(place)).with_message(text).with_color(colour));
        }
        report.with_helps(&self.help);
        let excerpts = windows.iter().enumerate().map(|(number, (source, window))| {
            let lines = ariadne::Source::from("\n".repeat(padding(number)) + &source.text[window.clone()])
                .with_display_line_offset(lines_before[number] - padding(number));
            (Excerpt { name: source.name.clone(), number }, lines)
        });
        let cache = ariadne::FnCache::new(|_: &Excerpt| Err::<String, _>("no such excerpt"))
            .with_sources(excerpts.collect());
        let mut bytes = Vec::new();
        report.finish().write(cache, &mut bytes).expect("writing to memory cannot fail");
        let mut text = String::from_utf8_lossy(&bytes).into_owned();
        match (placed.first(), &self.help) {
            (Some((_, range)), _) => mend_column(text, windows[0].0, range.start),
            // ariadne shows the help only under an excerpt.
            (None, Some(help)) => {
                text.push_str(&format!("Help: {help}\n"));
                text
            }
            (None, None) => text,
        }
    }
}

/// ariadne counts columns from the start of the excerpt, which may lie within a long line.
fn mend_column(mut report: String, source: &Source, offset: usize) -> String {
    let (line, column) = source.line_column(offset);
    let place = format!(" {}:{line}:", source.name);
    if let Some(start) = report.find(&place).map(|found| found + place.len()) {
        let digits = report[start..].bytes().take_while(u8::is_ascii_digit).count();
        report.replace_range(start..start + digits, &column.to_string());
    }
    report
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_deep_in_a_long_line_keeps_its_line_and_column() {
        let text = format!("{}{} culprit\n", "\n".repeat(9999), "x".repeat(50_000));
        let at = text.find("culprit").unwrap();
        let report =
            Diagnostic::error("bad").label(&Source::new("a.mir", text), at..at + 7, "this").render(false);
        assert!(
            report.contains("a.mir:10000:50002") && report.contains("10000 │") && report.contains("culprit"),
            "{report}"
        );
        assert!(report.len() < 2000);
    }

    #[test]
    fn labels_may_lie_in_several_files_and_past_the_end() {
        let (first, second) = (Source::new("first", "one\n"), Source::new("second", ""));
        let report =
            Diagnostic::warning("odd").label(&first, 4..9, "end").label(&second, 0..0, "").to_string();
        assert!(report.contains("first:1:4") && report.contains("second"), "{report}");
    }

    #[test]
    fn help_is_shown_without_a_label() {
        assert_eq!(Diagnostic::error("bad").help("mend it").to_string(), "Error: bad\nHelp: mend it\n");
    }
}
