//! Reads and writes a job's YAML.

use std::borrow::Cow;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::marker::PhantomData;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, DeserializeOwned, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_saphyr::{FlowMap, Spanned};

use super::format::{Copy, Expect, Fill, Job, Launch, Repeat, Save, Step, Write};
use super::{Error, Value};
use crate::limits::{MAX_JOB_BYTES, MAX_JOB_DEPTH, MAX_JOB_NODES};
use crate::text::nearest;

impl Job {
    /// Reads a job from YAML in UTF-8 or UTF-16.
    pub fn parse(yaml: &[u8]) -> Result<Self, Error> {
        parse(yaml)
    }

    /// Reads a job from a file.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let mut yaml = Vec::new();
        let read = File::open(path)
            .and_then(|file| file.take(MAX_JOB_BYTES as u64 + 1).read_to_end(&mut yaml));
        match read.map_err(|error| format!("cannot read the job: {error}"))? {
            ..=MAX_JOB_BYTES => parse(&yaml),
            _ => Err(format!(
                "a job has at most {MAX_JOB_BYTES} bytes\nhelp: put its data in files"
            )
            .into()),
        }
    }

    /// The job as YAML, with a line for each buffer and each step.
    pub fn to_yaml(&self) -> String {
        fn flow(value: impl Serialize) -> String {
            let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
            let text = serde_saphyr::to_string_with_options(&FlowMap(value), options);
            text.expect("a job's keys are strings")
                .trim_end()
                .to_owned()
        }
        let mut lines = Vec::new();
        match &self.image[..] {
            [] => {}
            [image] => lines.push(format!("image: {}", flow(image.to_string_lossy()))),
            images => {
                lines.push("image:".into());
                lines.extend(
                    images
                        .iter()
                        .map(|image| format!("  - {}", flow(image.to_string_lossy()))),
                );
            }
        }
        if !self.spec.is_empty() {
            lines.push(format!("spec: {}", flow(&self.spec)));
        }
        if !self.buffers.is_empty() {
            lines.push("buffers:".into());
            lines.extend(
                self.buffers
                    .iter()
                    .map(|(name, buffer)| format!("  {}: {}", flow(name), flow(buffer))),
            );
        }
        lines.push(
            if self.steps.is_empty() {
                "steps: []"
            } else {
                "steps:"
            }
            .into(),
        );
        lines.extend(self.steps.iter().map(|step| format!("  - {}", flow(step))));
        lines.join("\n") + "\n"
    }
}

impl Value {
    /// Reads one value from YAML.
    pub fn parse(yaml: &str) -> Result<Self, Error> {
        parse(yaml.as_bytes())
    }
}

fn parse<T: DeserializeOwned>(yaml: &[u8]) -> Result<T, Error> {
    let options = serde_saphyr::options! {
        // A buffer is often called `y` or `n`.
        strict_booleans: true,
        non_finite_float_policy: serde_saphyr::options::NonFiniteFloatPolicy::PassThrough,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_reader_input_bytes: Some(MAX_JOB_BYTES),
            max_total_scalar_bytes: MAX_JOB_BYTES,
            max_nodes: MAX_JOB_NODES,
            max_events: 2 * MAX_JOB_NODES,
            max_aliases: MAX_JOB_NODES,
            max_merge_keys: MAX_JOB_NODES,
            max_depth: MAX_JOB_DEPTH,
            enforce_alias_anchor_ratio: false,
        },
    };
    serde_saphyr::from_reader_with_options(yaml, options).map_err(|error| explain(&error, yaml))
}

/// A parser's error in the terms of a job.
fn explain(error: &serde_saphyr::Error, yaml: &[u8]) -> Error {
    use serde_saphyr::Error::{
        Eof, InvalidScalar, SerdeUnknownField, SerdeUnknownVariant, Unexpected,
    };
    use serde_saphyr::MessageFormatter;
    let mut message = match error {
        SerdeUnknownField {
            field, expected, ..
        } => unknown("key", field, expected.iter().copied()),
        SerdeUnknownVariant {
            variant, expected, ..
        } => unknown("type", variant, expected.iter().copied()),
        InvalidScalar {
            ty: "u64" | "usize",
            ..
        } => "a whole number goes here, not negative and not in quotes".into(),
        Unexpected {
            expected: "mapping start",
            ..
        } => "keys and values go here, as in `{ key: value }`".into(),
        Unexpected {
            expected: "sequence start",
            ..
        } => "a list goes here, as in `[1, 2]`".into(),
        Eof { .. } => "it ends before there are any `steps`".into(),
        other => serde_saphyr::UserMessageFormatter
            .format_message(other)
            .into_owned(),
    };
    // Text from a web page or a word processor looks right and is not.
    let text = String::from_utf8_lossy(yaml);
    let lookalike = |(number, line): (usize, &str)| {
        Some((
            number,
            line.split('#')
                .next()?
                .chars()
                .find(|c| "\u{a0}‘’“”−–".contains(*c))?,
        ))
    };
    if let Some((number, found)) = (1..).zip(text.lines()).find_map(lookalike) {
        message += &format!(
            "\nhelp: line {number} has U+{:04X}, which only looks like a space, a quote or a minus",
            u32::from(found)
        );
    }
    Error::invalid(message).at(error
        .location()
        .map_or(0, |location| location.line() as usize))
}

/// Says that no `noun` is called `name`, and suggests the nearest of the `known` names or lists them.
pub(super) fn unknown<'a>(
    noun: &str,
    name: &str,
    known: impl Iterator<Item = &'a str> + Clone,
) -> String {
    const LISTED: usize = 24;
    let listed: Vec<_> = known.clone().take(LISTED).collect();
    let help = match nearest(name, known) {
        Some(near) => format!("did you mean `{near}`?"),
        None if listed.is_empty() => format!("there are no {noun}s"),
        None => format!("the {noun}s are {}", listed.join(", ")),
    };
    format!("unknown {noun} `{name}`\nhelp: {help}")
}

/// A part of a job, with the line that it starts on: 0 if it came from no file.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline)]
pub struct Located<T> {
    /// The part.
    pub value: T,
    /// The line, from 1.
    #[serde(skip)]
    pub line: usize,
}

impl<T> From<T> for Located<T> {
    fn from(value: T) -> Self {
        Self { value, line: 0 }
    }
}

impl<T: PartialEq> PartialEq for Located<T> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl<T> Deref for Located<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Located<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Spanned {
            value, referenced, ..
        } = Spanned::deserialize(deserializer)?;
        Ok(Self {
            value,
            line: referenced.line() as usize,
        })
    }
}

/// A list, whose brackets may be left out when it has one item.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct OneOrMany<T>(pub Vec<T>);

impl<T> OneOrMany<T> {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<T> Default for OneOrMany<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> From<Vec<T>> for OneOrMany<T> {
    fn from(items: Vec<T>) -> Self {
        Self(items)
    }
}

impl<T> Deref for OneOrMany<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T: JsonSchema> JsonSchema for OneOrMany<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("OneOrMany_{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [generator.subschema_for::<T>(), generator.subschema_for::<Vec<T>>()] })
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer
            .deserialize_any(ItemsVisitor(PhantomData))
            .map(Self)
    }
}

struct ItemsVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for ItemsVisitor<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list, such as [8, 32], or its one item")
    }

    fn visit_u64<E: de::Error>(self, item: u64) -> Result<Vec<T>, E> {
        Ok(vec![T::deserialize(item.into_deserializer())?])
    }

    fn visit_i64<E: de::Error>(self, item: i64) -> Result<Vec<T>, E> {
        Ok(vec![T::deserialize(item.into_deserializer())?])
    }

    fn visit_str<E: de::Error>(self, item: &str) -> Result<Vec<T>, E> {
        let one = T::deserialize(item.into_deserializer());
        one.map(|item| vec![item])
            .map_err(|_: E| E::invalid_type(de::Unexpected::Str(item), &self))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items))
    }
}

impl<'de> Deserialize<'de> for Step {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(StepVisitor)
    }
}

struct StepVisitor;

const STEPS: &str = "one of `kernel`, `copy`, `fill`, `write`, `barrier`, `repeat` (with `steps`), `expect`, `save` and `print`";

impl<'de> Visitor<'de> for StepVisitor {
    type Value = Step;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a step: {STEPS}")
    }

    fn visit_str<E: de::Error>(self, word: &str) -> Result<Step, E> {
        match word {
            "barrier" => Ok(Step::Barrier),
            _ => Err(E::invalid_value(de::Unexpected::Str(word), &self)),
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Step, A::Error> {
        let keys = StepKeys::deserialize(MapAccessDeserializer::new(map))?;
        let mixed = || {
            de::Error::custom(format!(
                "these keys do not make one step\nhelp: a step is {STEPS}, and starts with `- `"
            ))
        };
        keys.into_step().ok_or_else(mixed)
    }
}

/// The keys of all steps. Reading them as one struct lets an error name the key at fault.
#[derive(Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct StepKeys {
    kernel: Option<String>,
    copy: Option<Box<Copy>>,
    fill: Option<Box<Fill>>,
    write: Option<Box<Write>>,
    repeat: Option<u64>,
    expect: Option<Box<Expect>>,
    save: Option<Box<Save>>,
    print: Option<String>,
    steps: Option<Vec<Located<Step>>>,
    image: Option<PathBuf>,
    image_index: Option<usize>,
    range: Option<OneOrMany<usize>>,
    group: Option<OneOrMany<usize>>,
    global: Option<OneOrMany<usize>>,
    local: Option<OneOrMany<usize>>,
    offset: Option<OneOrMany<usize>>,
    args: Vec<Value>,
    spec: IndexMap<String, Value>,
    scratch: Option<usize>,
    options: Option<String>,
}

impl StepKeys {
    fn into_step(mut self) -> Option<Step> {
        use std::mem::take;
        let step = if let Some(kernel) = self.kernel.take() {
            Step::Kernel(Box::new(Launch {
                kernel,
                image: self.image.take(),
                image_index: self.image_index.take(),
                range: self.range.take(),
                group: self.group.take(),
                global: self.global.take(),
                local: self.local.take(),
                offset: self.offset.take(),
                args: take(&mut self.args),
                spec: take(&mut self.spec),
                scratch: self.scratch.take(),
                options: self.options.take(),
            }))
        } else if let Some(repeat) = self.repeat.take() {
            Step::Repeat(Repeat {
                repeat,
                steps: self.steps.take()?,
            })
        } else {
            (self.copy.take().map(Step::Copy))
                .or_else(|| self.fill.take().map(Step::Fill))
                .or_else(|| self.write.take().map(Step::Write))
                .or_else(|| self.expect.take().map(Step::Expect))
                .or_else(|| self.save.take().map(Step::Save))
                .or_else(|| self.print.take().map(Step::Print))?
        };
        (self == Self::default()).then_some(step)
    }
}
