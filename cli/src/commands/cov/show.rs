//! `cov show` and `cov html`: source with its counts, on stdout or as a folder of pages.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use profmill_analyzer::coverage::html::{self, Place};
use profmill_analyzer::coverage::{
    BranchStyle, File, Function, Listing, ListingOptions, Selection, Share, SourceProblem, Totals,
};
use rayon::prelude::*;

use super::functions::FunctionArgs;
use super::gates::parse_percent;
use super::{CommonArgs, tristates};
use crate::io::messages::{self, count, some_of};
use crate::io::output::{self, Writer};
use crate::io::read::STDIO;

/// How many files' listings are in memory on their way to stdout.
const FILES_AT_ONCE: usize = 32;

#[derive(clap::Args)]
#[command(mut_args = tristates)]
pub struct Args {
    /// What to write
    #[arg(long, default_value = "text", hide_default_value = true)]
    format: Format,

    /// Write a page for each file and an index here [default for `html`: coverage]
    #[arg(long, short, value_name = "FOLDER")]
    output_dir: Option<PathBuf>,

    /// Show each line's count, even with --show-regions
    #[arg(long)]
    show_line_counts: bool,

    /// Show the counts of regions
    #[arg(long)]
    show_regions: bool,

    /// Show both
    #[arg(long)]
    show_line_counts_or_regions: bool,

    /// Show both sides of each condition
    #[arg(long, value_name = "HOW", value_parser = ["count", "percent"])]
    show_branches: Option<String>,

    /// Show the test vectors of MC/DC decisions
    #[arg(long)]
    show_mcdc: bool,

    /// Show each macro's body where it is used
    #[arg(long)]
    show_expansions: bool,

    /// Show each instantiation of a generic function [default: true, but false for `html`]
    #[arg(long)]
    show_instantiations: Option<bool>,

    /// Show 1 for any count above zero
    #[arg(long)]
    binary_counters: bool,

    /// The title of the web pages
    #[arg(long, value_name = "TITLE", default_value = "Coverage")]
    project_title: String,

    /// The percentages from which web pages show coverage as good and as fair [default: 100,80]
    #[arg(long, value_name = "HIGH,LOW", value_parser = parse_watermarks)]
    coverage_watermark: Option<[f64; 2]>,

    /// The width of a tab in web pages
    #[arg(long, value_name = "N", default_value_t = 4)]
    tab_size: u8,

    /// Pages always have the tree of folders
    #[arg(long, hide = true)]
    show_directory_coverage: bool,

    /// Pages never have the time, so that equal inputs give equal bytes
    #[arg(long, hide = true)]
    show_created_time: bool,

    #[command(flatten)]
    common: CommonArgs,

    #[command(flatten)]
    functions: FunctionArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Html,
}

impl Args {
    pub fn for_html(mut self) -> Self {
        self.format = Format::Html;
        self.output_dir.get_or_insert_with(|| "coverage".into());
        self.show_instantiations.get_or_insert(false);
        self
    }

    pub fn run(self) -> Result<()> {
        self.common.report(|selection| {
            let namer =
                self.common.demangler.namer(selection.coverage, self.format == Format::Html)?;
            let name = |function: &Function| namer.name(function);
            let read = |file: &File| read_source(&self.common.files.local(file));
            let listing = Listing::new(selection.coverage, self.options(), &read, &name);
            self.check_sources(selection, &listing)?;
            match &self.output_dir {
                Some(folder) => self.write_folder(selection, &listing, folder),
                None => output::write(Path::new(STDIO), |out| self.print(selection, &listing, out)),
            }
        })
    }

    fn options(&self) -> ListingOptions {
        let style =
            |how: &str| if how == "percent" { BranchStyle::Percent } else { BranchStyle::Count };
        ListingOptions {
            line_counts: self.show_line_counts
                || self.show_line_counts_or_regions
                || !self.show_regions,
            region_counts: self.show_regions || self.show_line_counts_or_regions,
            branches: self.show_branches.as_deref().map(style),
            mcdc: self.show_mcdc,
            expansions: self.show_expansions,
            instantiations: self.show_instantiations.unwrap_or(true),
            binary_counts: self.binary_counters,
            color: self.common.style.color(self.output_dir.is_none()),
        }
    }

    fn watermarks(&self) -> [f64; 2] {
        self.coverage_watermark.unwrap_or(Share::WATERMARKS)
    }

    /// Names the sources that are missing or changed, and fails if there is none to show.
    fn check_sources(&self, selection: &Selection, listing: &Listing) -> Result<()> {
        let problem = |&(file, _): &(&File, Totals)| {
            Some((self.common.files.local(file), listing.problem(file)?))
        };
        let problems: Vec<_> = selection.files.par_iter().filter_map(problem).collect();
        let mut unreadable = Vec::new();
        for (path, problem) in problems {
            let message = format!("{}: {problem}", path.display());
            if problem == SourceProblem::Changed {
                messages::warning(message)
            } else {
                unreadable.push(message)
            }
        }
        if !unreadable.is_empty() {
            let message = format!(
                "no source for {}: {}; if it has moved, use --path-equivalence=FROM,TO",
                count(unreadable.len(), "file"),
                some_of(&unreadable)
            );
            ensure!(unreadable.len() < selection.files.len(), message);
            messages::warning(message);
        }
        Ok(())
    }

    /// The functions of `file` to show in place of all of it, if some were chosen.
    fn chosen<'a>(&self, selection: &Selection<'a>, file: &'a File) -> Option<Vec<&'a Function>> {
        let wanted =
            || selection.coverage.functions_of(file).filter(|one| self.functions.wants(one));
        self.functions.is_given().then(|| wanted().collect())
    }

    /// One file's listing, or that of its chosen functions.
    fn content(
        &self,
        selection: &Selection,
        listing: &Listing,
        row @ (file, _): &(&File, Totals),
    ) -> io::Result<Vec<u8>> {
        let mut out = Vec::new();
        if self.format == Format::Html {
            self.write_html(selection, listing, row, &mut out)?;
        } else if let Some(functions) = self.chosen(selection, file) {
            functions.into_iter().try_for_each(|one| listing.write_function(one, &mut out))?;
            out.extend((!out.is_empty()).then_some(b'\n'));
        } else {
            let titled = selection.files.len() != 1 || self.output_dir.is_some();
            listing.write_file(file, titled, &mut out)?;
        }
        Ok(out)
    }

    fn write_html(
        &self,
        selection: &Selection,
        listing: &Listing,
        (file, totals): &(&File, Totals),
        out: &mut impl Write,
    ) -> io::Result<()> {
        let Some(functions) = self.chosen(selection, file) else {
            return write!(out, "{}", listing.display_source_html(file, totals, self.watermarks()));
        };
        functions
            .into_iter()
            .try_for_each(|one| out.write_all(listing.function_html(one).as_bytes()))
    }

    fn print(&self, selection: &Selection, listing: &Listing, out: &mut Writer) -> io::Result<()> {
        let print_all = |out: &mut Writer| {
            for batch in selection.files.chunks(FILES_AT_ONCE) {
                let contents = batch.par_iter().map(|row| self.content(selection, listing, row));
                for ((file, _), content) in
                    batch.iter().zip(contents.collect::<io::Result<Vec<_>>>()?)
                {
                    if self.format == Format::Html && !content.is_empty() {
                        out.write_all(html::heading(file).as_bytes())?;
                    }
                    out.write_all(&content)?;
                }
            }
            Ok(())
        };
        match self.format {
            Format::Text => print_all(out),
            Format::Html => self.write_page(Place::Alone, out, print_all),
        }
    }

    /// The index comes last, so that it never links to a page that is not there.
    fn write_folder(&self, selection: &Selection, listing: &Listing, folder: &Path) -> Result<()> {
        let path_of = |name: &str| {
            let path = folder.join(name);
            let parent = path.parent().unwrap_or(folder);
            fs::create_dir_all(parent)
                .with_context(|| format!("cannot make {}", parent.display()))?;
            anyhow::Ok(path)
        };
        let write =
            |name: &str, bytes: &[u8]| output::write(&path_of(name)?, |out| out.write_all(bytes));
        selection.files.par_iter().try_for_each(|row @ (file, _)| {
            let name = html::page_path(file);
            if self.format == Format::Text {
                let content = self.content(selection, listing, row)?;
                return if content.is_empty() {
                    Ok(())
                } else {
                    write(&format!("{name}.txt"), &content)
                };
            }
            let content = |out: &mut Writer| self.write_html(selection, listing, row, out);
            output::write(&path_of(&format!("{name}.html"))?, |out| {
                self.write_page(Place::Of(file), out, content)
            })
        })?;
        if self.format == Format::Text {
            let mut table = Vec::new();
            selection.write_table(self.common.style.table(false), &mut table)?;
            return write("index.txt", &table);
        }
        write(html::STYLE_FILE, html::STYLE.as_bytes())?;
        let (index, tree) =
            (folder.join("index.html"), selection.tree(&html::page_link, self.watermarks()));
        output::write(&index, |out| {
            self.write_page(Place::Index, out, |out| out.write_all(tree.as_bytes()))
        })?;
        if !crate::io::own_name::is_llvm_cov() {
            let Share { covered, count } = selection.totals.lines;
            messages::status(format_args!(
                "{covered} of {count} lines ran; see {}",
                index.display()
            ));
        }
        Ok(())
    }

    fn write_page(
        &self,
        place: Place,
        out: &mut Writer,
        content: impl FnOnce(&mut Writer) -> io::Result<()>,
    ) -> io::Result<()> {
        out.write_all(html::page_start(&self.project_title, place, self.tab_size).as_bytes())?;
        content(out)?;
        out.write_all(html::PAGE_END.as_bytes())
    }
}

/// A mapping may name anything, `/dev/stdin` too, and only a plain file can be read again.
fn read_source(path: &Path) -> Result<Vec<u8>, String> {
    match fs::metadata(path) {
        Ok(metadata) if !metadata.is_file() => Err("it is not a plain file".to_owned()),
        _ => fs::read(path).map_err(|cause| cause.to_string()),
    }
}

fn parse_watermarks(text: &str) -> Result<[f64; 2], &'static str> {
    let (high, low) = text.split_once(',').ok_or("expected HIGH,LOW")?;
    let marks = [parse_percent(low)?, parse_percent(high)?];
    marks.is_sorted().then_some(marks).ok_or("HIGH must not be below LOW")
}
