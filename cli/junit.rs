//! Writes results as JUnit XML, which CI systems show as tests.

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use offload::text::escape_lines;
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

/// Related cases, such as those of one file.
pub struct Suite {
    pub name: String,
    pub cases: Vec<Case>,
}

pub struct Case {
    pub name: String,
    pub time: Duration,
    pub outcome: Outcome,
}

/// How a case ended. The first line of a message is its summary.
pub enum Outcome {
    Passed,
    /// It ran, and the answer was no.
    Failed(String),
    /// It could not give an answer.
    Error(String),
}

impl Outcome {
    /// The element that reports it, and its message.
    fn element(&self) -> Option<(&'static str, &str)> {
        match self {
            Self::Passed => None,
            Self::Failed(message) => Some(("failure", message)),
            Self::Error(message) => Some(("error", message)),
        }
    }
}

/// Writes the report whole or not at all.
pub fn write(path: &Path, suites: &[Suite]) -> anyhow::Result<()> {
    offload::files::replace(path, |out| write_document(out, suites))
        .with_context(|| format!("cannot write {}", path.display()))
}

fn write_document(out: &mut dyn Write, suites: &[Suite]) -> io::Result<()> {
    let mut xml = Writer::new_with_indent(out, ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let totals = totals(suites.iter().flat_map(|suite| &suite.cases));
    xml.create_element("testsuites")
        .with_attributes(totals.iter().map(|(key, value)| (*key, value.as_str())))
        .write_inner_content(|xml| suites.iter().try_for_each(|suite| write_suite(xml, suite)))?;
    writeln!(xml.into_inner())
}

fn write_suite(xml: &mut Writer<impl Write>, suite: &Suite) -> io::Result<()> {
    let name = clean(&suite.name);
    xml.create_element("testsuite")
        .with_attribute(("name", name.as_str()))
        .with_attributes(
            totals(suite.cases.iter())
                .iter()
                .map(|(key, value)| (*key, value.as_str())),
        )
        .write_inner_content(|xml| {
            suite
                .cases
                .iter()
                .try_for_each(|case| write_case(xml, &name, case))
        })?;
    Ok(())
}

fn write_case(xml: &mut Writer<impl Write>, suite: &str, case: &Case) -> io::Result<()> {
    let (name, time) = (clean(&case.name), seconds(case.time));
    let attributes = [
        ("name", name.as_str()),
        ("classname", suite),
        ("time", time.as_str()),
    ];
    let element = xml.create_element("testcase").with_attributes(attributes);
    let Some((tag, message)) = case.outcome.element() else {
        return element.write_empty().map(drop);
    };
    let message = clean(message);
    element.write_inner_content(|xml| {
        xml.create_element(tag)
            .with_attribute(("message", message.lines().next().unwrap_or_default()))
            .write_text_content(BytesText::new(&message))
            .map(drop)
    })?;
    Ok(())
}

fn totals<'a>(cases: impl Iterator<Item = &'a Case> + Clone) -> [(&'static str, String); 4] {
    let count = |wanted| {
        let tags = cases.clone().filter_map(|case| case.outcome.element());
        tags.filter(|(tag, _)| *tag == wanted).count().to_string()
    };
    [
        ("tests", cases.clone().count().to_string()),
        ("failures", count("failure")),
        ("errors", count("error")),
        ("time", seconds(cases.clone().map(|case| case.time).sum())),
    ]
}

fn seconds(time: Duration) -> String {
    format!("{:.3}", time.as_secs_f64())
}

/// `text` without the characters that XML cannot hold, even as entities.
fn clean(text: &str) -> String {
    escape_lines(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
