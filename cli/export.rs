//! `skillodds export`

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use skillodds_reports::{ReportError, TableFormat};
use skillodds_suites::{Problem, values};

use crate::exit::{Exit, Failure};
use crate::stored_runs::StoredRuns;
use crate::{formats, output};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    runs: StoredRuns,
    /// The file to write [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// parquet, csv or jsonl [default: by the file's extension, or else jsonl]
    #[arg(long, value_parser = format)]
    format: Option<TableFormat>,
}

fn format(text: &str) -> Result<TableFormat, String> {
    use TableFormat::{Csv, JsonLines, Parquet};
    values::word(
        text,
        &[("parquet", Parquet), ("csv", Csv), ("jsonl", JsonLines), ("ndjson", JsonLines)],
    )
}

pub(crate) fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    let runs = arguments.runs.read()?;
    match (&arguments.out, arguments.format) {
        (None, Some(TableFormat::Parquet)) => {
            return Err(Problem::error("Parquet is not text", "add `--out FILE`").into());
        }
        (None, chosen) => {
            let mut text = Vec::new();
            skillodds_reports::export(&runs, chosen.unwrap_or(TableFormat::JsonLines), &mut text)?;
            output::result(&String::from_utf8_lossy(&text))?;
        }
        (Some(path), chosen) => {
            let by_name = || format(&path.extension()?.to_string_lossy()).ok();
            let unknown = || {
                Problem::error(
                    format!("the name {} does not say which format", path.display()),
                    "add `--format parquet`, `csv` or `jsonl`",
                )
            };
            let format = chosen.or_else(by_name).ok_or_else(unknown)?;
            formats::check_writable(path)?;
            let mut file = BufWriter::new(File::create(path).map_err(ReportError::writing(path))?);
            skillodds_reports::export(&runs, format, &mut file)?;
            file.flush().map_err(ReportError::writing(path))?;
        }
    }
    Ok(Exit::Success)
}
