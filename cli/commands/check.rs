//! `offload check`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use offload::build::{Catalog, RouteChoice};
use offload::check::{self, Finding, Options, Rule};
use offload::image::{Aspect, Binary};
use offload::text::{counted, escape};
use offload::{build, opencl};
use schemars::JsonSchema;
use serde::Serialize;

use crate::exit::Exit;
use crate::junit::{self, Case, Suite};
use crate::output::Format;
use crate::{input, settings};

/// How many findings of one rule the text shows, and how many kernels of one finding.
const FINDINGS_SHOWN: usize = 25;
const KERNELS_SHOWN: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    /// A program and the libraries that it takes device code from, or folders of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Fail unless some file has a kernel that matches
    #[arg(long, value_name = "PATTERN")]
    require_kernel: Vec<String>,
    /// Fail unless some file has an image for this target or architecture, such as `spir64_gen`
    #[arg(long, value_name = "TARGET", value_delimiter = ',')]
    require_target: Vec<String>,
    /// Fail for each kernel that needs this aspect, such as `fp64`
    #[arg(long, value_name = "ASPECT", value_delimiter = ',')]
    deny_aspect: Vec<Aspect>,
    /// Fail for one kernel name with different bodies in one file
    #[arg(long)]
    deny_different_bodies: bool,
    /// Fail for a file with more device code than this once decompressed, such as `40MiB`
    #[arg(long, value_name = "SIZE", value_parser = settings::parse_size)]
    max_size: Option<u64>,
    /// Fail for each kernel that this device cannot run: an index, `cpu`, `gpu` or part of a name
    #[arg(long)]
    device: Option<String>,
    /// How code would reach that device's driver
    #[arg(long, value_enum, default_value_t, requires = "device")]
    route: RouteChoice,
    /// Leave out these kernels
    #[arg(long, value_name = "PATTERN")]
    exclude: Vec<String>,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

/// What `offload check` found.
#[derive(Serialize, JsonSchema)]
pub struct Report {
    /// Whether there are no findings and no errors.
    ok: bool,
    /// The rules that were applied.
    rules: Vec<Rule>,
    /// How many images were read.
    images: usize,
    /// How many kernels were checked.
    kernels: usize,
    /// By rule, then in the order of the files.
    findings: Vec<Finding>,
    /// What could not be read, and so was not checked.
    errors: Vec<String>,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let options = Options {
        require_kernels: args.require_kernel,
        require_targets: args.require_target,
        deny_aspects: args.deny_aspect,
        max_size: args.max_size,
        deny_different_bodies: args.deny_different_bodies,
        exclude: args.exclude,
    };
    let (mut binaries, mut errors) = (Vec::new(), Vec::new());
    for path in &args.files {
        match Binary::open(path) {
            Ok(binary) => binaries.push(binary),
            Err(error) => errors.push(error),
        }
    }
    let mut outcome = check::check(&binaries, &options);
    errors.extend(
        binaries
            .iter()
            .flat_map(Binary::errors)
            .cloned()
            .chain(outcome.errors),
    );
    let exit = input::print_errors(&errors);
    let images = binaries.iter().map(|binary| binary.images().len()).sum();
    let mut rules = options.rules();
    if let Some(selector) = &args.device {
        let devices = opencl::devices().map_err(|error| Exit::Device.because(error))?;
        let devices: Vec<_> = devices.iter().map(|device| device.info().clone()).collect();
        let device = &devices[build::choose_device(&devices, Some(selector), |_| true)
            .map_err(settings::failure)?];
        rules.push(Rule::Unsupported);
        outcome.findings.extend(check::on_device(
            &Catalog::new(binaries),
            &outcome.kernels,
            device,
            args.route,
        ));
    }
    let report = Report {
        ok: outcome.findings.is_empty() && errors.is_empty(),
        rules,
        images,
        kernels: outcome.kernels.len(),
        findings: outcome.findings,
        errors: errors.iter().map(ToString::to_string).collect(),
    };
    if let Some(path) = &args.junit {
        junit::write(path, &report.suites())?;
    }
    args.format.print(&report, |out| report.write_text(out))?;
    Ok(exit.max(if report.findings.is_empty() {
        Exit::Done
    } else {
        Exit::No
    }))
}

impl Report {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        for findings in self.findings.chunk_by(|a, b| a.rule == b.rule) {
            for finding in findings.iter().take(FINDINGS_SHOWN) {
                writeln!(
                    out,
                    "{}: {}\n{}",
                    finding.rule,
                    subject(finding),
                    details(finding, KERNELS_SHOWN, "  ")
                )?;
            }
            if let Some(more @ 1..) = findings.len().checked_sub(FINDINGS_SHOWN) {
                writeln!(
                    out,
                    "{}: {more} more; `--json` lists them all\n",
                    findings[0].rule
                )?;
            }
        }
        let found = match self.findings.len() {
            0 => "no findings".to_owned(),
            count => counted(count, "finding"),
        };
        write!(
            out,
            "{found} in {} and {}",
            counted(self.images, "image"),
            counted(self.kernels, "kernel")
        )?;
        match self.errors.len() {
            0 => writeln!(out),
            count => writeln!(out, "; {} left parts unchecked", counted(count, "error")),
        }
    }

    /// A suite for each rule, with a failed case for each finding, or else one that passed.
    fn suites(&self) -> Vec<Suite> {
        let case = |name: String, outcome| Case {
            name,
            time: Duration::ZERO,
            outcome,
        };
        let suite = |name: String, mut cases: Vec<Case>| {
            if cases.is_empty() {
                cases.push(case(name.clone(), junit::Outcome::Passed));
            }
            Suite { name, cases }
        };
        let errors = self
            .errors
            .iter()
            .map(|error| case(error.clone(), junit::Outcome::Error(error.clone())));
        let rules = self.rules.iter().map(|&rule| {
            let findings = self.findings.iter().filter(|finding| finding.rule == rule);
            let failed = |finding| {
                case(
                    subject(finding),
                    junit::Outcome::Failed(details(finding, usize::MAX, "")),
                )
            };
            suite(rule.to_string(), findings.map(failed).collect())
        });
        [suite("readable".into(), errors.collect())]
            .into_iter()
            .chain(rules)
            .collect()
    }
}

/// Where a finding is, down to its kernel if it has only one.
fn subject(finding: &Finding) -> String {
    let mut subject = finding.file.clone().unwrap_or_else(|| "all files".into());
    subject.extend(finding.member.as_ref().map(|member| format!(" ({member})")));
    subject.extend(finding.image.map(|image| format!(", image {image}")));
    if let [kernel] = &finding.kernels[..] {
        subject += &format!(", kernel {kernel}");
    }
    escape(&subject).into_owned()
}

fn details(finding: &Finding, kernels_shown: usize, indent: &str) -> String {
    let mut lines = vec![finding.cause.clone()];
    let calls = finding.call_chain.iter().enumerate();
    lines.extend(
        calls.map(|(depth, call)| format!("  {} {call}", if depth == 0 { "in" } else { "->" })),
    );
    if finding.kernels.len() > 1 {
        lines.push(format!("in {}:", counted(finding.kernels.len(), "kernel")));
        lines.extend(
            finding
                .kernels
                .iter()
                .take(kernels_shown)
                .map(|kernel| format!("  {kernel}")),
        );
        let more = finding.kernels.len().saturating_sub(kernels_shown);
        lines.extend((more > 0).then(|| format!("  and {more} more")));
    }
    lines.push(format!("help: {}", finding.fix));
    lines
        .iter()
        .map(|line| format!("{indent}{}\n", escape(line)))
        .collect()
}
