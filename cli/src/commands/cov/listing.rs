//! Source with its counts, on stdout or as a folder of pages.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use profmill_analyzer::coverage::html::{self, Order, Place};
use profmill_analyzer::coverage::{
    BranchStyle, File, Function, Listing, ListingOptions, Review, Rules, Selection, Share,
    SourceProblem, SourceTree, Title, Totals,
};
use rayon::prelude::*;

use super::analysis::Report;
use super::demangler::DemanglerArgs;
use super::functions::FunctionArgs;
use super::source_tree;
use super::style::{Destination, StyleArgs};
use crate::args::argv::percent;
use crate::io::messages::{self, count, some_of};
use crate::io::output::{self, Writer};
use crate::io::read::STDIO;

/// How many files' listings are in memory on their way to stdout.
const FILES_AT_ONCE: usize = 32;

const TITLE: &str = "Coverage";
const TAB_SIZE: u8 = 4;

/// How much of a file shows whether it is one of our pages.
const PAGE_HEAD_BYTES: u64 = 16 << 10;

#[derive(clap::Args, Default)]
#[group(skip)]
pub struct ListingArgs {
    /// What to write
    #[arg(long, default_value = "text", hide_default_value = true)]
    format: ListingFormat,

    /// Write a page for each file and an index here [default for `html`: coverage]
    #[arg(long, short, value_name = "FOLDER")]
    output_dir: Option<PathBuf>,

    /// Open the web pages in a browser
    #[arg(long)]
    open: bool,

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
    #[arg(long, value_name = "TITLE", default_value = TITLE)]
    project_title: String,

    /// The percentages from which web pages show coverage as good and as fair [default: 100,80]
    #[arg(long, value_name = "HIGH,LOW", value_parser = parse_watermarks)]
    coverage_watermark: Option<[f64; 2]>,

    /// The width of a tab in web pages
    #[arg(long, value_name = "N", default_value_t = TAB_SIZE)]
    tab_size: u8,

    /// Pages always have the tree of folders
    #[arg(long, hide = true)]
    show_directory_coverage: bool,

    /// Pages never have the time, so that equal inputs give equal bytes
    #[arg(long, hide = true)]
    show_created_time: bool,

    #[command(flatten)]
    functions: FunctionArgs,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum ListingFormat {
    #[default]
    Text,
    Html,
}

impl ListingArgs {
    /// What `cov html -o FOLDER` writes.
    pub fn pages_in(folder: PathBuf) -> Self {
        let (project_title, tab_size) = (TITLE.into(), TAB_SIZE);
        Self { output_dir: Some(folder), project_title, tab_size, ..Self::default() }.for_html()
    }

    pub fn for_html(mut self) -> Self {
        self.format = ListingFormat::Html;
        self.output_dir.get_or_insert_with(|| "coverage".into());
        self.show_instantiations.get_or_insert(false);
        self
    }

    pub fn write(
        &self,
        report: &Report,
        style: &StyleArgs,
        demangler: &DemanglerArgs,
    ) -> Result<()> {
        let has_pages = self.format == ListingFormat::Html && self.output_dir.is_some();
        ensure!(has_pages || !self.open, "--open needs web pages: use `cov html`");
        let Report { selection, sources, .. } = report;
        let namer = demangler.namer(selection.coverage, self.format == ListingFormat::Html)?;
        let name = |function: &Function| namer.name(function);
        let read =
            |file: &File| source_tree::read(&sources.local(file, selection.coverage.rules()));
        let listing = Listing::new(selection.coverage, self.options(style), &read, &name);
        let record = report.record.filter(|_| self.format == ListingFormat::Html);
        let index = record.map(|record| record.line_index(|path| sources.locate(path)));
        let listing = match &index {
            Some(index) => listing.with_tests(index),
            None => listing,
        };
        check_sources(report, &listing)?;
        match &self.output_dir {
            Some(folder) if has_pages => self.write_pages(selection, &listing, folder),
            Some(folder) => self.write_texts(selection, &listing, folder, style),
            None => output::write(Path::new(STDIO), |out| self.print(selection, &listing, out)),
        }
    }

    fn options(&self, text_style: &StyleArgs) -> ListingOptions {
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
            color: text_style.color(if self.output_dir.is_some() {
                Destination::File
            } else {
                Destination::Stdout
            }),
        }
    }

    fn watermarks(&self) -> [f64; 2] {
        self.coverage_watermark.unwrap_or(Share::WATERMARKS)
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
        if self.format == ListingFormat::Html {
            self.write_html(selection, listing, row, &mut out)?;
        } else if let Some(functions) = self.chosen(selection, file) {
            functions.into_iter().try_for_each(|one| listing.write_function(one, &mut out))?;
            out.extend((!out.is_empty()).then_some(b'\n'));
        } else {
            let is_alone = selection.files.len() == 1 && self.output_dir.is_none();
            listing.write_file(file, if is_alone { Title::None } else { Title::Path }, &mut out)?;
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
                    if self.format == ListingFormat::Html && !content.is_empty() {
                        out.write_all(html::heading(file).as_bytes())?;
                    }
                    out.write_all(&content)?;
                }
            }
            Ok(())
        };
        match self.format {
            ListingFormat::Text => print_all(out),
            ListingFormat::Html => self.write_page(Place::Alone, out, print_all),
        }
    }

    fn write_texts(
        &self,
        selection: &Selection,
        listing: &Listing,
        folder: &Path,
        style: &StyleArgs,
    ) -> Result<()> {
        selection.files.par_iter().try_for_each(|row @ (file, _)| {
            let (content, path) = (
                self.content(selection, listing, row)?,
                folder.join(html::page_path(file) + ".txt"),
            );
            if content.is_empty() {
                Ok(())
            } else {
                write_with_folders(&path, |out| out.write_all(&content))
            }
        })?;
        let options = style.table(Destination::File);
        write_with_folders(&folder.join("index.txt"), |out| match selection.coverage.rules() {
            Rules::Profmill => selection.write_table(&Review::default(), options, out),
            Rules::Llvm => selection.write_llvm_table(options, out),
        })
    }

    /// The index comes after the pages, so that it never links to one that is not there.
    fn write_pages(&self, selection: &Selection, listing: &Listing, folder: &Path) -> Result<()> {
        let pages = selection.files.par_iter().map(|row @ (file, _)| {
            let path = folder.join(html::page_path(file) + ".html");
            let content = |out: &mut Writer| self.write_html(selection, listing, row, out);
            write_with_folders(&path, |out| self.write_page(Place::Of(file), out, content))
                .map(|()| path)
        });
        let pages: HashSet<PathBuf> = pages.collect::<Result<_>>()?;
        write_with_folders(&folder.join(html::STYLE_FILE), |out| {
            out.write_all(html::STYLE.as_bytes())
        })?;
        let index = folder.join("index.html");
        let tree = selection.tree(&html::page_link, Order::LeastCovered, self.watermarks());
        output::write(&index, |out| {
            self.write_page(Place::Index, out, |out| out.write_all(tree.as_bytes()))
        })?;
        remove_old_pages(&folder.join(html::PAGES_FOLDER), &pages)?;
        if selection.coverage.rules() == Rules::Profmill {
            let Share { covered, count } = selection.totals.lines;
            messages::status(format_args!(
                "{covered} of {count} lines ran; see {}",
                index.display()
            ));
        }
        if self.open
            && let Err(cause) = open::that_detached(std::path::absolute(&index)?)
        {
            messages::warning(format_args!("cannot start a browser: {cause}"));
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

fn write_with_folders(
    path: &Path,
    contents: impl FnOnce(&mut Writer) -> io::Result<()>,
) -> Result<()> {
    let parent = path.parent().unwrap_or(path);
    fs::create_dir_all(parent).with_context(|| format!("cannot make {}", parent.display()))?;
    output::write(path, contents)
}

/// Removes the pages of an earlier report, and the folders that only they were in. Any other file stays.
fn remove_old_pages(folder: &Path, current: &HashSet<PathBuf>) -> Result<()> {
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    let files =
        entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path);
    let is_old =
        |path: &PathBuf| path.extension().is_some_and(|it| it == "html") && !current.contains(path);
    for path in Vec::from_iter(files.filter(is_old)) {
        let mut head = Vec::new();
        let read = fs::File::open(&path)
            .and_then(|file| file.take(PAGE_HEAD_BYTES).read_to_end(&mut head));
        if read.is_ok() && html::is_page(&head) {
            fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
            // This stops at the first that is not empty.
            _ = path
                .ancestors()
                .skip(1)
                .take_while(|above| *above != folder)
                .try_for_each(fs::remove_dir);
        }
    }
    Ok(())
}

/// Names the sources that cannot be listed, and fails if there is none to show.
fn check_sources(Report { selection, sources, .. }: &Report, listing: &Listing) -> Result<()> {
    let problem = |&(file, _): &(&File, Totals)| {
        Some((sources.local(file, selection.coverage.rules()), listing.problem(file)?))
    };
    let mut unreadable = Vec::new();
    for (path, problem) in selection.files.par_iter().filter_map(problem).collect::<Vec<_>>() {
        let message = format!("{}: {problem}", path.display());
        match problem {
            SourceProblem::Unreadable(_) => unreadable.push(message),
            SourceProblem::Shorter => messages::warning(message),
            // Every report says this.
            SourceProblem::Changed => {}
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

fn parse_watermarks(text: &str) -> Result<[f64; 2], &'static str> {
    let (high, low) = text.split_once(',').ok_or("expected HIGH,LOW")?;
    let marks = [percent(low.trim())?, percent(high.trim())?];
    marks.is_sorted().then_some(marks).ok_or("HIGH must not be below LOW")
}
