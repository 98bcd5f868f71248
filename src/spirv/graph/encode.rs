//! Hashes one function or global in a form that its module's numbering does not affect.
//!
//! The form is the node's instructions with each id replaced by a token, numbered in order of first
//! use, and then what each token stands for. A word that only might be an id is written both as it
//! is and as a token, so an unknown opcode can make equal code differ, but never the reverse.

use std::cell::Cell;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Floats, Node};
use crate::spirv::instruction::split_string_bytes;
use crate::spirv::module::annotations::is_host_access;
use crate::spirv::{Decoration, Id, Instruction, LinkageType, Module, Op};

/// Starts a part of the form. No instruction starts with a word this small.
#[repr(u32)]
enum Tag {
    Tokens,
    Local,
    Value,
    Edge,
    Unknown,
    Uncertain,
    Decoration,
}

/// Buffers that outlive one node, as a module has thousands of small ones.
#[derive(Default)]
struct Scratch {
    form: Vec<u32>,
    /// By id, counting from 1. All 0 between nodes.
    token_of: Vec<u32>,
    /// The ids that have a token, in order.
    ids: Vec<Id>,
    /// Ids that share the token of an equal value.
    aliases: Vec<Id>,
}

thread_local!(static SCRATCH: Cell<Scratch> = Cell::default());

pub(super) struct Encoder<'a> {
    module: &'a Module,
    globals: &'a FxHashMap<Id, Node>,
    /// The words of the node, whose ids are its own.
    range: Range<usize>,
    scratch: Scratch,
    edges: Vec<Id>,
    floats: Floats,
}

impl<'a> Encoder<'a> {
    pub fn new(module: &'a Module, globals: &'a FxHashMap<Id, Node>, range: Range<usize>) -> Self {
        let mut scratch = SCRATCH.take();
        if scratch.token_of.len() < module.bound() {
            scratch.token_of = vec![0; module.bound()];
        }
        Self {
            module,
            globals,
            range,
            scratch,
            edges: Vec::new(),
            floats: Floats::default(),
        }
    }

    pub fn node(mut self, instructions: impl Iterator<Item = Instruction<'a>>) -> Node {
        let mut words = 0;
        for instruction in instructions {
            match instruction.op() {
                _ if self.module.is_debug(instruction) => continue,
                // What follows the language and its version is the file's name and text.
                Some(Op::Source) => {
                    self.literals(&instruction.operands()[..instruction.operands().len().min(2)]);
                    continue;
                }
                Some(Op::TypeFloat) => {
                    self.floats = Floats {
                        half: instruction.operands() == [16],
                        double: instruction.operands() == [64],
                    };
                }
                _ => {}
            }
            self.instruction(instruction);
            words += instruction.words().len();
        }
        self.push(Tag::Tokens as u32);
        let mut next = 0;
        while let Some(&id) = self.scratch.ids.get(next) {
            self.describe(id);
            next += 1;
        }
        self.finish(words)
    }

    fn finish(mut self, words: usize) -> Node {
        let Scratch {
            form,
            token_of,
            ids,
            aliases,
        } = &mut self.scratch;
        let hash = bytemuck::cast(*blake3::hash(bytemuck::cast_slice(form)).as_bytes());
        form.clear();
        for id in ids.drain(..).chain(aliases.drain(..)) {
            token_of[id as usize] = 0;
        }
        SCRATCH.set(self.scratch);
        Node {
            hash,
            edges: self.edges,
            floats: self.floats,
            words,
            value: None,
        }
    }

    fn push(&mut self, word: u32) {
        self.scratch.form.push(word);
    }

    fn literals(&mut self, words: &[u32]) {
        self.push(words.len() as u32);
        self.scratch.form.extend_from_slice(words);
    }

    #[inline]
    fn instruction(&mut self, instruction: Instruction) {
        let start = self.scratch.form.len();
        self.scratch.form.extend_from_slice(instruction.words());
        if let Some(id) = instruction.result() {
            self.scratch.form[start + instruction.operands_start() - 1] = self.token(id);
        }
        self.module.mentions(instruction, |mention| {
            let token = self.token(mention.id);
            if mention.certain {
                self.scratch.form[start + mention.position] = token;
            } else {
                self.scratch.form.extend([Tag::Uncertain as u32, token]);
            }
        });
    }

    #[inline]
    fn token(&mut self, id: Id) -> u32 {
        match self.scratch.token_of.get(id as usize) {
            Some(0) => self.new_token(id),
            Some(&token) => token,
            None => 0,
        }
    }

    fn new_token(&mut self, id: Id) -> u32 {
        let token = match self.value(id).and_then(|node| node.value) {
            Some(first) if first != id => {
                self.scratch.aliases.push(id);
                self.token(first)
            }
            _ if id as usize >= self.module.bound() => return 0,
            _ => {
                self.scratch.ids.push(id);
                self.scratch.ids.len() as u32
            }
        };
        self.scratch.token_of[id as usize] = token;
        token
    }

    #[inline]
    fn value(&self, id: Id) -> Option<&'a Node> {
        let is_outside = !self.range.contains(&self.module.offset_of(id)?);
        is_outside
            .then(|| self.globals.get(&id))?
            .filter(|node| node.value.is_some())
    }

    /// Writes what the token of `id` stands for.
    fn describe(&mut self, id: Id) {
        let offset = self.module.offset_of(id);
        if offset.is_some_and(|offset| self.range.contains(&offset)) {
            self.push(Tag::Local as u32);
            self.annotations(id);
        } else if let Some(value) = self.value(id) {
            self.push(Tag::Value as u32);
            self.scratch.form.extend(value.hash);
            self.floats.half |= value.floats.half;
            self.floats.double |= value.floats.double;
        } else if offset.is_some_and(|offset| self.is_node(offset)) {
            self.push(Tag::Edge as u32);
            self.edges.push(id);
        } else {
            self.scratch.form.extend([Tag::Unknown as u32, id]);
            match offset {
                Some(offset) => self.literals(self.module.at(offset).words()),
                None => self.annotations(id),
            }
        }
    }

    fn is_node(&self, offset: usize) -> bool {
        let definition = self.module.at(offset);
        let is_global = self.module.function_at(offset).is_none();
        definition.is(Op::Function)
            || (is_global && !definition.is(Op::String) && !self.module.is_debug(definition))
    }

    #[inline]
    fn annotations(&mut self, id: Id) {
        for annotation in self.module.annotations(id) {
            match (annotation.op(), annotation.operands()) {
                (Some(Op::Name | Op::MemberName | Op::TypeForwardPointer), _) => {}
                (Some(Op::Decorate), &[_, kind, ref operands @ ..]) => {
                    self.decoration(kind, operands)
                }
                (Some(Op::GroupDecorate), &[group, ..]) => {
                    let token = self.token(group);
                    self.scratch
                        .form
                        .extend([Tag::Decoration as u32, u32::MAX, token]);
                }
                _ => self.instruction(annotation),
            }
        }
    }

    fn decoration(&mut self, kind: u32, operands: &[u32]) {
        let is_linkage = kind == Decoration::LinkageAttributes as u32;
        if is_linkage && operands.last() != Some(&(LinkageType::Import as u32)) {
            return;
        }
        self.scratch.form.extend([Tag::Decoration as u32, kind]);
        if let ([access, name @ ..], true) = (operands, is_host_access(kind)) {
            let name = without_unique_prefix(split_string_bytes(name).0);
            self.scratch.form.extend([*access, name.len() as u32]);
            self.scratch
                .form
                .extend(name.iter().copied().map(u32::from));
        } else if kind != Decoration::SpecId as u32 {
            self.literals(operands);
        }
    }
}

/// The name of a variable with internal linkage, without the part that each compilation draws anew.
fn without_unique_prefix(name: &[u8]) -> &[u8] {
    let digits = name.strip_prefix(b"uid").unwrap_or(name);
    let count = digits
        .iter()
        .take_while(|byte| byte.is_ascii_hexdigit())
        .count();
    digits[count..]
        .strip_prefix(b"___")
        .filter(|_| count > 0)
        .unwrap_or(name)
}
