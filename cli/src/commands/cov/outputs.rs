//! The files that one run writes.

use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::{Result, bail};
use clap::ValueEnum;
use profmill_analyzer::coverage::{ExportOptions, TableOptions};

use super::analysis::Report;
use super::demangler::DemanglerArgs;
use super::listing::ListingArgs;
use super::style::StyleArgs;
use crate::io::output;
use crate::io::read::STDIO;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Outputs")]
pub struct OutputArgs {
    /// Write this too: .info or .lcov, .json, .xml (Cobertura), .md, or a folder/ of web pages.
    /// FORMAT=PATH says the format outright, as in sonar=sonar.xml or github=-
    #[arg(long, short, value_name = "[FORMAT=]PATH")]
    output: Vec<PathBuf>,

    /// Write whole paths to lcov, JSON and Sonar, not paths from the repository's root
    #[arg(long)]
    absolute_paths: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum ExportFormat {
    /// An lcov tracefile (.info, .lcov)
    Lcov,
    /// LLVM's JSON, which llvm-cov calls `text` (.json)
    #[value(alias = "text")]
    Json,
    /// Cobertura XML (.xml)
    Cobertura,
    /// SonarQube's generic XML
    Sonar,
    /// A comment for a pull request (.md)
    Markdown,
    /// Annotations for GitHub Actions
    Github,
    /// A folder of web pages (a path that ends in /)
    Html,
}

pub struct Output {
    pub format: ExportFormat,
    pub path: PathBuf,
}

impl OutputArgs {
    /// `format` is for those that do not say their own outright.
    pub fn list(&self, format: Option<ExportFormat>) -> Result<Vec<Output>> {
        self.output.iter().map(|given| Output::parse(given, format)).collect()
    }

    pub fn options(&self) -> ExportOptions {
        ExportOptions { absolute_paths: self.absolute_paths, ..ExportOptions::default() }
    }
}

impl Output {
    pub fn stdout(format: ExportFormat) -> Self {
        Self { format, path: STDIO.into() }
    }

    fn parse(given: &Path, format: Option<ExportFormat>) -> Result<Self> {
        let parts = given.to_str().and_then(|text| text.split_once('='));
        if let Some((Ok(format), path)) =
            parts.map(|(name, path)| (ExportFormat::from_str(name, true), path))
        {
            return Ok(Self { format, path: path.into() });
        }
        let extension = given.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let format = match (format, &extension[..]) {
            (Some(format), _) => format,
            _ if given.to_string_lossy().ends_with(std::path::is_separator) => ExportFormat::Html,
            (None, "info" | "lcov") => ExportFormat::Lcov,
            (None, "xml") => ExportFormat::Cobertura,
            (None, "md") => ExportFormat::Markdown,
            (None, "json") => ExportFormat::Json,
            _ if given == Path::new(STDIO) => ExportFormat::Json,
            _ => bail!(
                "-o {0}: its extension does not say what to write. Use .info, .json, .xml, .md or a folder/, or say it as in lcov={0}",
                given.display()
            ),
        };
        Ok(Self { format, path: given.into() })
    }

    pub fn write(&self, report: &Report, options: ExportOptions) -> Result<()> {
        let Report { selection, review, .. } = report;
        if self.format == ExportFormat::Html {
            if self.path == Path::new(STDIO) {
                bail!("web pages need a folder: name one with -o");
            }
            let pages = ListingArgs::pages_in(self.path.clone());
            return pages.write(report, &StyleArgs::default(), &DemanglerArgs::default());
        }
        let now = UNIX_EPOCH.elapsed()?.as_secs();
        output::write(&self.path, |out| match self.format {
            ExportFormat::Lcov => selection.write_lcov(options, out),
            ExportFormat::Json => selection.write_json(options, out),
            ExportFormat::Cobertura => selection.write_cobertura(options, now, out),
            ExportFormat::Sonar => selection.write_sonar(options, out),
            ExportFormat::Markdown => {
                selection.write_markdown(review, TableOptions::default(), out)
            }
            ExportFormat::Github => selection.write_annotations(review, out),
            ExportFormat::Html => unreachable!("pages are written above"),
        })
    }
}
