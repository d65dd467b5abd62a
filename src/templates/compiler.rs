//! Compiling Jinja text, and finding at the start what the engine would report only while it renders: a filter that
//! does not exist, a file that is missing, a time zone that is misspelt.

use std::collections::BTreeSet;

use minijinja::machinery::{Instruction, Instructions, get_compiled_template};
use minijinja::{Environment, Value};

use super::engine::{Engine, Escaping, Links, Part};
use super::fault::{Fault, Origin};
use super::filters;
use super::folder::Folder;
use super::operands::Operands;
use super::render_error::problem;

/// The longest run of files that each name the next.
const MOST_NESTED: usize = 6;
/// The engine's functions, and the methods of `loop`.
const BUILT_IN: [&str; 7] = ["caller", "changed", "cycle", "dict", "loop", "range", "super"];
const ALWAYS_ESCAPED: &str = "cannot be used: a value is always escaped in HTML";

/// Adds parts to an engine, each with the files that it names. No other file is read, so a stray one does no harm.
pub(super) struct Compiler {
    pub(super) folder: Folder,
    engine: Engine,
    links: Links,
    strings: usize,
    added: BTreeSet<(String, Escaping)>,
    /// The files being added, each named by the one before.
    open: Vec<String>,
    calls: Calls,
}

/// A macro may be called in another file than defines it, so calls are checked once every file has been read.
#[derive(Default)]
struct Calls {
    defined: BTreeSet<String>,
    /// Each name that is called, with the fault to report if nothing defines it.
    made: Vec<(String, Fault)>,
}

/// An `extends`, `include` or `import`.
struct Reference {
    name: String,
    line: usize,
    may_be_missing: bool,
}

impl Compiler {
    pub(super) fn new(folder: Folder) -> Self {
        Self {
            folder,
            engine: Engine::new(),
            links: Links::new(),
            strings: 0,
            added: BTreeSet::new(),
            open: Vec::new(),
            calls: Calls::default(),
        }
    }

    pub(super) fn finish(mut self) -> Result<Engine, Vec<Fault>> {
        let Calls { defined, made } = self.calls;
        let unknown = made.into_iter().filter(|(name, _)| !defined.contains(name)).map(|(_, fault)| fault);
        let faults: Vec<_> = unknown.collect();
        self.engine.link(self.links);
        if faults.is_empty() { Ok(self.engine) } else { Err(faults) }
    }

    pub(super) fn add_string(&mut self, source: &str, origin: Origin, escaping: Escaping) -> Result<Part, Fault> {
        self.strings += 1;
        // No file's key has a colon.
        let part = Part { key: format!(":{}", self.strings), escaping };
        self.add(&part, source, &origin).map(|()| part)
    }

    pub(super) fn add_html_file(&mut self, name: &str, from: &str, line: usize) -> Result<Part, Fault> {
        self.add_file(name, from, line, Escaping::Html)?.ok_or_else(|| missing(name, from, line))
    }

    /// `None` if there is no such file.
    fn add_file(&mut self, name: &str, from: &str, line: usize, escaping: Escaping) -> Result<Option<Part>, Fault> {
        let fault = |problem: String| Fault::at(from, line, problem);
        let Some(path) = self.folder.find(name, from).map_err(fault)? else { return Ok(None) };
        if self.open.contains(&path) {
            return Err(fault(format!("{path} and this file name each other in a circle")));
        }
        if self.open.len() >= MOST_NESTED {
            return Err(fault(format!("files may be nested {MOST_NESTED} deep at most")));
        }
        let part = Part { key: path.clone(), escaping };
        if !self.added.contains(&(path.clone(), escaping)) {
            let source = self.folder.read(&path)?;
            self.open.push(path.clone());
            let added = self.add(&part, &source, &Origin::whole(&path));
            self.open.pop();
            added?;
            self.added.insert((path, escaping));
        }
        Ok(Some(part))
    }

    fn add(&mut self, part: &Part, source: &str, origin: &Origin) -> Result<(), Fault> {
        let fault = |error: minijinja::Error| {
            let line = origin.line(source, error.line(), error.range().map(|range| range.start));
            Fault::at(&origin.file, line, problem(&error))
        };
        self.engine.add(part, source, origin.clone()).map_err(fault)?;
        let environment = self.engine.environment(part.escaping);
        let template = environment.get_template(&part.key).map_err(fault)?;
        let compiled = get_compiled_template(&template);
        let programs: Vec<_> = std::iter::once(&compiled.instructions).chain(compiled.blocks.values()).collect();
        let references = inspect(environment, &programs, origin, &mut self.calls)?;
        let mut operands = Operands::default();
        programs.iter().for_each(|program| operands.add_program(program));
        let is_given = |name: &String| name != filters::LANGUAGE && !BUILT_IN.contains(&name.as_str());
        let mut variables: BTreeSet<_> = template.undeclared_variables(false).into_iter().filter(is_given).collect();
        for Reference { name, line, may_be_missing } in references {
            match self.add_file(&name, &origin.file, line, part.escaping)? {
                Some(file) => {
                    self.engine.operands.get(&file.key).inspect(|theirs| operands.add_all(theirs));
                    variables.extend(self.engine.variables.get(&file.key).into_iter().flatten().cloned());
                    self.links.entry(part.key.clone()).or_default().insert(name, file.key);
                }
                None if may_be_missing => {}
                None => return Err(missing(&name, &origin.file, line)),
            }
        }
        self.engine.operands.insert(part.key.clone(), operands);
        self.engine.variables.insert(part.key.clone(), variables);
        Ok(())
    }
}

fn missing(name: &str, from: &str, line: usize) -> Fault {
    Fault::at(from, line, format!("there is no file {name}, beside this one or at the top of the folder"))
}

fn steps<'a, 's>(program: &'a Instructions<'s>) -> impl Iterator<Item = (u32, &'a Instruction<'s>)> {
    (0..).map_while(|at| Some((at, program.get(at)?)))
}

fn inspect(
    environment: &Environment<'_>,
    programs: &[&Instructions<'_>],
    origin: &Origin,
    calls: &mut Calls,
) -> Result<Vec<Reference>, Fault> {
    let (state, mut references) = (environment.empty_state(), Vec::new());
    for program in programs {
        for (at, step) in steps(program) {
            let offset = || program.get_span(at).map(|span| span.start_offset as usize);
            let line = || origin.line(program.source(), program.get_line(at), offset());
            let fault = |problem: String| Err(Fault::at(&origin.file, line(), problem));
            match step {
                Instruction::PushAutoEscape => return fault(format!("autoescape {ALWAYS_ESCAPED}")),
                Instruction::ApplyFilter("safe", ..) => return fault(format!("the filter `safe` {ALWAYS_ESCAPED}")),
                Instruction::ApplyFilter(name, ..) if !minijinja::tests::is_filter(&state, name) => {
                    return fault(format!("there is no filter `{name}`"));
                }
                Instruction::PerformTest(name, ..) if !minijinja::tests::is_test(&state, name) => {
                    return fault(format!("there is no test `{name}`"));
                }
                Instruction::ApplyFilter(name, Some(count), _) => {
                    let arguments = constants_before(program, at, u32::from(*count).saturating_sub(1));
                    if let Some(Err(error)) = arguments.map(|arguments| filters::try_out(environment, name, arguments))
                    {
                        return fault(format!("{name}: {}", problem(&error)));
                    }
                }
                Instruction::StoreLocal(name) => _ = calls.defined.insert((*name).to_owned()),
                Instruction::CallFunction(name, _) | Instruction::CallMethod(name, _) if !BUILT_IN.contains(name) => {
                    let unknown = format!("there is no function, method or macro `{name}`");
                    calls.made.push(((*name).to_owned(), Fault::at(&origin.file, line(), unknown)));
                }
                Instruction::LoadBlocks | Instruction::Include(_) => {
                    let named = constants_before(program, at, 1).unwrap_or_default();
                    let Some(name) = named.first().and_then(Value::as_str) else {
                        return fault("a file must be named in quotes, so that it can be checked at the start".into());
                    };
                    let may_be_missing = matches!(step, Instruction::Include(true));
                    references.push(Reference { name: name.to_owned(), line: line(), may_be_missing });
                }
                _ => {}
            }
        }
    }
    Ok(references)
}

/// The last `count` operands of the instruction `at`, if they are the same on every rendering.
fn constants_before(program: &Instructions<'_>, at: u32, count: u32) -> Option<Vec<Value>> {
    let first = at.checked_sub(count)?;
    // The constant is only the last branch of `a if b else "c"` or `a or "c"`.
    if let Some(Instruction::Jump(to) | Instruction::JumpIfTrueOrPop(to) | Instruction::JumpIfFalseOrPop(to)) =
        first.checked_sub(1).and_then(|before| program.get(before))
        && (first + 1..=at).contains(to)
    {
        return None;
    }
    let constant = |at| match program.get(at)? {
        Instruction::LoadConst(value) => Some(value.clone()),
        _ => None,
    };
    (first..at).map(constant).collect()
}
